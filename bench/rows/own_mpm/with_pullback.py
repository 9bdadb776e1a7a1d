"""The row in Pullback, timed from a Python client through gRPC on loopback."""

from pathlib import Path

from harness.own import Task

from rows.mpm2d import problem

TASK = Task(
    Path(__file__).with_name("program.py"),
    settings={"grid": problem.GRID, "dt": problem.DT, "steps": problem.STEPS},
    inputs={
        "x": problem.initial_positions(),
        "v": [0.0, 0.0],
        "lame_mu": problem.LAME_MU,
        "lame_lambda": problem.LAME_LAMBDA,
        "gravity": [0.0, -problem.GRAVITY],
    },
    term={"kind": "squared_distance", "output": "x", "mean": True, "target": problem.TARGET, "weight": 0.5},
    wrt="v",
)
prepare = TASK.prepare
