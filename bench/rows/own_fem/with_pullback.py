"""The row in Pullback, timed from a Python client through gRPC on loopback."""

from pathlib import Path

from harness.own import Task

from rows.own_fem import problem

TASK = Task(
    Path(__file__).with_name("program.py"),
    settings={"dt": problem.DT, "steps": problem.STEPS},
    inputs={
        "x": problem.REST,
        "inverse_mass": problem.INVERSE_MASS,
        "corners": problem.CORNERS,
        "rest_inverse": problem.REST_INVERSE,
        "volume": problem.VOLUME,
        "stiffness": problem.STIFFNESS,
        "poisson": problem.POISSON,
        "gravity": problem.GRAVITY,
    },
    term={"kind": "squared_distance", "output": "x", "target": problem.REST, "weight": 0.5},
    wrt="stiffness",
)
prepare = TASK.prepare
