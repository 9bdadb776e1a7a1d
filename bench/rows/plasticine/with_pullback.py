"""The row in Pullback, timed from a Python client through gRPC on loopback."""

from contextlib import AbstractContextManager

from harness import evaluation
from harness.contract import Answer, Contender, Options

from rows.plasticine import problem

PLASTICINE = 3
SPHERE = 0
SCENE = {
    "simulator": "mpm",
    "settings": {
        "precision": "float32",
        "domain": {"low": problem.LOW.tolist(), "high": problem.HIGH.tolist(), "cell": problem.CELL},
        "dt": problem.DT,
        "steps": problem.STEPS,
    },
    "inputs": {
        "x": problem.START,
        "volume": problem.VOLUME,
        "density": problem.DENSITY,
        "material": PLASTICINE,
        "lame_mu": problem.LAME_MU,
        "lame_lambda": problem.LAME_LAMBDA,
        "yield_stress": problem.YIELD_STRESS,
        "gravity": problem.GRAVITY,
        "friction": problem.WALL_FRICTION,
        "tool_shape": [SPHERE],
        "tool_size": [[problem.TOOL_RADIUS, 0, 0]],
        "tool_friction": problem.TOOL_FRICTION,
        "tool_position": problem.TOOL_START[None],
        "tool_path": problem.PATH[:, None],
    },
}


def prepare(options: Options) -> AbstractContextManager[Contender]:
    return evaluation.prepare(
        options,
        SCENE,
        lambda result: Answer(result.loss, result.gradients["tool_path"][:, 0]),
        objective=[{"kind": "squared_distance", "output": "x", "target": problem.TARGET, "weight": 0.5}],
        wrt=["tool_path"],
    )
