"""The row in Pullback, timed from a Python client through gRPC on loopback."""

from pathlib import Path

from harness.own import Task

from rows.own_reaction import problem

TASK = Task(
    Path(__file__).with_name("program.py"),
    settings={"dt": problem.DT, "steps": problem.STEPS},
    inputs={
        "u": problem.INITIAL_U,
        "v": problem.INITIAL_V,
        "feed": problem.FEED,
        "kill": problem.KILL,
        "diffusion_u": problem.DIFFUSION_U,
        "diffusion_v": problem.DIFFUSION_V,
    },
    term={"kind": "squared_distance", "output": "v", "target": problem.TARGET, "weight": 0.5},
    wrt="feed",
)
prepare = TASK.prepare
