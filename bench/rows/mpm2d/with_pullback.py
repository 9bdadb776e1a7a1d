"""The row in Pullback, timed from a Python client through gRPC on loopback."""

from contextlib import AbstractContextManager

from harness import evaluation
from harness.contract import Answer, Contender, Options

from rows.mpm2d import problem


def prepare(options: Options) -> AbstractContextManager[Contender]:
    scene = {
        "simulator": "mpm",
        "settings": {"precision": "float32", "grid": problem.GRID, "dt": problem.DT, "steps": problem.STEPS},
        "inputs": {
            "x": problem.initial_positions(),
            "v": [0.0, 0.0],
            "lame_mu": problem.LAME_MU,
            "lame_lambda": problem.LAME_LAMBDA,
            "gravity": [0.0, -problem.GRAVITY],
        },
    }
    term = {"kind": "squared_distance", "output": "x", "mean": True, "target": problem.TARGET, "weight": 0.5}
    return evaluation.prepare(
        options, scene, lambda result: Answer(result.loss, result.gradients["v"]), objective=[term], wrt=["v"]
    )
