"""The row in Pullback, timed from a Python client through gRPC on loopback."""

from pathlib import Path

from harness.own import Task

from rows.own_swarm import problem

TASK = Task(
    Path(__file__).with_name("program.py"),
    settings={"dt": problem.DT, "steps": problem.STEPS},
    inputs={
        "angle": problem.INITIAL_ANGLE,
        "controls": problem.CONTROLS,
        "cart_mass": problem.CART_MASS,
        "pole_mass": problem.POLE_MASS,
        "half_length": problem.HALF_LENGTH,
        "gravity": problem.GRAVITY,
    },
    term={"kind": "linear", "output": "cost", "weight": 1 / problem.CARTS},
    wrt="controls",
)
prepare = TASK.prepare
