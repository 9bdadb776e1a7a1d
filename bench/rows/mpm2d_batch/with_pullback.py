"""The row in Pullback, as one session with a batch, timed from a Python client through gRPC on loopback."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pullback
from harness import server
from harness.contract import Answer, Contender, Options

from rows.mpm2d_batch import problem
from rows.robot.problem import packed


@contextmanager
def prepare(options: Options) -> Iterator[Contender]:
    batch = problem.policies(problem.member_count(options))._asdict()
    with (
        server.serve(options) as running,
        pullback.connect(running.address) as client,
        client.session({**problem.SCENE, "batch": batch}) as session,
    ):

        def run() -> Answer:
            rollout = session.rollout(keep_tape=True)
            mean_x = rollout.outputs["x"]
            cotangent = np.broadcast_to([-1.0, 0.0], mean_x.shape)
            gradients = rollout.vjp({"x": cotangent}, wrt=list(batch), keep_tape=False)
            return Answer(float(np.sum(cotangent * mean_x)), packed(gradients[name] for name in batch))

        yield Contender(client.info().version, run, server_pid=running.pid)
