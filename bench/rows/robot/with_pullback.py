"""The row in Pullback, timed from a Python client through gRPC on loopback."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pullback
from harness import server
from harness.contract import Answer, Contender, Options

from rows.robot import problem
from rows.robot.problem import Policies


def scene(robots: int) -> dict[str, Any]:
    policies = problem.policies(robots)._asdict()
    inputs = {name: value for name, value in problem.SCENE["inputs"].items() if name not in policies}
    if robots > 1:
        return {**problem.SCENE, "inputs": inputs, "batch": policies}
    return {**problem.SCENE, "inputs": inputs | {name: value[0] for name, value in policies.items()}}


@contextmanager
def prepare(options: Options, *, robots: int = 1, strays: int = 0) -> Iterator[Contender]:
    with (
        server.serve(options) as running,
        pullback.connect(running.address) as client,
        client.session(scene(robots)) as session,
    ):

        def run() -> Answer:
            with session.rollout(keep_tape=True) as rollout:
                mean_x = rollout.outputs["x"]
                cotangent = np.broadcast_to([-1.0, 0.0], mean_x.shape)
                gradients = rollout.vjp({"x": cotangent}, wrt=Policies._fields)
            loss = float(np.sum(cotangent * mean_x))
            gradient = problem.packed(gradients[name].reshape(robots, -1) for name in Policies._fields)
            if problem.PRECISION == "float64":
                return Answer(loss, gradient, problem.FLOAT64_TOLERANCE)
            return Answer(loss, gradient, strays=strays)

        yield Contender(client.info().version, run, server_pid=running.pid)
