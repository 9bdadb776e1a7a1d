"""The row in Pullback, timed from a Python client through gRPC on loopback."""

import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import pullback
from harness import evaluation
from harness.contract import Answer, Contender, Options

from rows.bounce import problem

# About half of the particles are meant to reach `max_impacts`.
warnings.filterwarnings("ignore", "EVENT_LIMIT", pullback.SimulationWarning)


def scene(particles: problem.Particles, terrain: problem.Terrain) -> dict[str, Any]:
    return {
        "simulator": "bounce",
        "settings": {"dt": problem.DURATION, "steps": 1, "max_impacts": problem.MAX_IMPACTS},
        "inputs": {
            "x": particles.x,
            "v": particles.v,
            "restitution": particles.restitution,
            "tangential_loss": problem.TANGENTIAL_LOSS,
            "gravity": [0.0, -problem.GRAVITY],
            **terrain._asdict(),
        },
    }


def loss_and_gradient(
    session: pullback.Session, particles: problem.Particles, wrt: Sequence[str], timeout: float | None = None
) -> Answer:
    with session.rollout(outputs=["x"], keep_tape=True, timeout=timeout) as rollout:
        loss, cotangent = problem.loss_and_cotangent(rollout.outputs["x"], particles.target)
        gradients = rollout.vjp({"x": cotangent}, wrt=wrt, timeout=timeout)
    return Answer(loss, np.concatenate([gradients[name].ravel() for name in wrt]), problem.TOLERANCE)


def prepare(options: Options) -> AbstractContextManager[Contender]:
    particles = problem.particles()
    wrt = problem.Terrain._fields
    term = {
        "kind": "squared_distance",
        "output": "x",
        "target": np.stack([particles.target, np.zeros(problem.PARTICLES)], axis=1),
        "weight": [1 / problem.PARTICLES, 0],
    }

    def answer(result: pullback.Evaluation) -> Answer:
        gradient = np.concatenate([result.gradients[name].ravel() for name in wrt])
        return Answer(result.loss, gradient, problem.TOLERANCE)

    return evaluation.prepare(options, scene(particles, problem.terrain()), answer, objective=[term], wrt=wrt)
