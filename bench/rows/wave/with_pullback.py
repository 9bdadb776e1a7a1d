"""The row in Pullback, timed from a Python client through gRPC on loopback."""

from contextlib import AbstractContextManager

from harness import evaluation
from harness.contract import Contender, Options

from rows.wave import problem
from rows.wave.problem import MEDIUM, Medium


def prepare(options: Options, *, medium: Medium = MEDIUM) -> AbstractContextManager[Contender]:
    scene = {
        "simulator": "wave",
        "settings": {"precision": "float32", "dx": problem.DX, "dt": problem.DT, "steps": problem.STEPS},
        "inputs": {"height": problem.initial_height(), "speed": medium.speed, "damping": medium.damping},
    }
    return evaluation.fit(options, scene, output="height", target=problem.target(), wrt="height")
