"""The row in Pullback, timed from a Python client through gRPC on loopback."""

from contextlib import AbstractContextManager
from typing import Any

from harness import evaluation
from harness.contract import Answer, Contender, Options

from rows.cloth import problem


def scene(side: int) -> dict[str, Any]:
    return {
        "simulator": "springs",
        "settings": {
            "dt": problem.DT,
            "steps": problem.STEPS,
            "potential": "stvk",
            "integrator": "avf",
            "tolerance": problem.NEWTON_TOLERANCE,
        },
        "inputs": {
            "gravity": [0.0, -problem.GRAVITY, 0.0],
            "damping": problem.DAMPING,
            **problem.cloth(side)._asdict(),
        },
    }


def prepare(options: Options, *, side: int = problem.SIDE) -> AbstractContextManager[Contender]:
    return evaluation.prepare(
        options,
        scene(side),
        lambda result: Answer(result.loss, result.gradients["stiffness"], problem.TOLERANCE),
        objective=evaluation.along([0.0, 1.0, 0.0]),
        wrt=["stiffness"],
    )
