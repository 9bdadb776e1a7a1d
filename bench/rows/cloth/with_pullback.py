"""The row in Pullback, timed from a Python client through gRPC on loopback."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pullback
from harness import server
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


@contextmanager
def prepare(options: Options, *, side: int = problem.SIDE) -> Iterator[Contender]:
    with (
        server.serve(options) as running,
        pullback.connect(running.address) as client,
        client.session(scene(side)) as session,
    ):

        def run() -> Answer:
            with session.rollout(outputs=[{"name": "x", "mean": True}], keep_tape=True) as rollout:
                gradients = rollout.vjp({"x": [[0.0, 1.0, 0.0]]}, wrt=["stiffness"])
            gradient = np.asarray(gradients["stiffness"], dtype=np.float64)
            return Answer(float(rollout.outputs["x"][-1, 1]), gradient, problem.TOLERANCE)

        yield Contender(client.info().version, run, server_pid=running.pid)
