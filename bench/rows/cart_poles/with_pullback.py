"""The row in Pullback, timed from a Python client through gRPC on loopback."""

from contextlib import AbstractContextManager

import numpy as np
import pullback
from harness import evaluation
from harness.contract import Answer, Contender, Options

from rows.cart_poles import problem

GAINS = ["by_x", "by_v", "by_angle", "by_spin"]

SCENE = {
    "simulator": "hybrid",
    "settings": {
        "dt": problem.DURATION,
        "steps": 1,
        "precision": "float64",
        "tolerance": problem.STEP_TOLERANCE,
        "absolute_tolerance": problem.STEP_TOLERANCE,
    },
    "model": {
        "state": ["x", "v", "angle", "spin", "cost"],
        "let": {
            "push": "by_x * x + by_v * v + by_angle * angle + by_spin * spin",
            "mass": "cart_mass + pole_mass",
            "shove": "(push + pole_mass * half_length * spin^2 * sin(angle)) / mass",
            "inertia": "half_length * (4 / 3 - pole_mass * cos(angle)^2 / mass)",
            "turn": "(gravity * sin(angle) - cos(angle) * shove) / inertia",
        },
        "flow": {
            "x": "v",
            "v": "shove - pole_mass * half_length * turn * cos(angle) / mass",
            "angle": "spin",
            "spin": "turn",
            "cost": "x^2 + angle^2 + push_cost * push^2",
        },
    },
    "inputs": {
        "cart_mass": problem.CART_MASS,
        "pole_mass": problem.POLE_MASS,
        "half_length": problem.HALF_LENGTH,
        "gravity": problem.GRAVITY,
        "push_cost": problem.PUSH_COST,
    },
    "batch": {"angle": problem.INITIAL_ANGLE, **dict(zip(GAINS, problem.GAINS.T, strict=True))},
}


def answer(result: pullback.Evaluation) -> Answer:
    gradient = np.stack([result.gradients[name] for name in GAINS], axis=1)
    return Answer(result.loss, gradient, problem.TOLERANCE)


def prepare(options: Options) -> AbstractContextManager[Contender]:
    objective = [{"kind": "linear", "output": "cost", "weight": 1 / problem.CARTS}]
    return evaluation.prepare(options, SCENE, answer, objective=objective, wrt=GAINS)
