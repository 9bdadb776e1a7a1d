"""The row in Pullback, timed from a Python client through gRPC on loopback."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pullback
from harness import server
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


@contextmanager
def prepare(options: Options) -> Iterator[Contender]:
    particles = problem.particles()
    with (
        server.serve(options) as running,
        pullback.connect(running.address) as client,
        client.session(scene(particles, problem.terrain())) as session,
    ):
        yield Contender(
            client.info().version,
            lambda: loss_and_gradient(session, particles, problem.Terrain._fields),
            server_pid=running.pid,
        )
