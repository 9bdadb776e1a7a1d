"""The row in Pullback, timed from a Python client through gRPC on loopback."""

from contextlib import AbstractContextManager

from harness import evaluation
from harness.contract import Contender, Options

from rows.smoke import problem
from rows.smoke.problem import DT, STEPS, SWEEPS


def prepare(options: Options) -> AbstractContextManager[Contender]:
    scene = {
        "simulator": "smoke",
        "settings": {"precision": "float32", "dt": DT, "steps": STEPS, "pressure_iterations": SWEEPS},
        "inputs": {"density": problem.initial_density(), "velocity": problem.initial_velocity()},
    }
    return evaluation.fit(options, scene, output="density", target=problem.target(), wrt="velocity")
