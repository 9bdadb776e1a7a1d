"""The row in Pullback, timed from a Python client through gRPC on loopback."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pullback
from harness import server
from harness.contract import Answer, Contender, Options

from rows.mpm3d import problem
from rows.mpm3d.problem import SCENE, Policy


@contextmanager
def prepare(options: Options) -> Iterator[Contender]:
    scene = {**SCENE, "inputs": SCENE["inputs"] | problem.policy()._asdict()}
    with (
        server.serve(options) as running,
        pullback.connect(running.address) as client,
        client.session(scene) as session,
    ):

        def run() -> Answer:
            with session.rollout(outputs=[{"name": "x", "mean": True}], keep_tape=True) as rollout:
                mean_x = rollout.outputs["x"]
                cotangent = np.broadcast_to([-1.0, 0.0, 0.0], mean_x.shape)
                gradients = rollout.vjp({"x": cotangent}, wrt=Policy._fields)
            loss = float(np.sum(cotangent * mean_x))
            return Answer(loss, problem.packed(gradients[name] for name in Policy._fields))

        yield Contender(client.info().version, run, server_pid=running.pid)
