"""The row in Pullback, timed from a Python client through gRPC on loopback."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pullback
from harness import server
from harness.contract import Answer, Contender, Options

from rows.mpm2d import problem


@contextmanager
def prepare(options: Options) -> Iterator[Contender]:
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
    with (
        server.serve(options) as running,
        pullback.connect(running.address) as client,
        client.session(scene) as session,
    ):

        def run() -> Answer:
            rollout = session.rollout(outputs=[{"name": "x", "mean": True}], keep_tape=True)
            loss, cotangent = problem.loss_and_cotangent(rollout.outputs["x"])
            gradients = rollout.vjp({"x": cotangent}, wrt=["v"])
            rollout.close()
            return Answer(loss, np.asarray(gradients["v"], dtype=np.float64))

        yield Contender(client.info().version, run, server_pid=running.pid)
