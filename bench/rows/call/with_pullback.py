"""The row in Pullback, timed from a Python client through gRPC on loopback."""

from collections.abc import Iterator
from contextlib import contextmanager

import pullback
from harness import server
from harness.contract import Answer, Contender, Options

from rows.call import problem

SCENE = {
    "simulator": "bounce",
    "settings": {"dt": problem.DURATION, "steps": 1},
    "inputs": {**problem.INPUTS, "gravity": [0.0, -problem.GRAVITY]},
    "outputs": ["x"],
    "wrt": list(problem.INPUTS),
}


@contextmanager
def prepare(options: Options) -> Iterator[Contender]:
    with (
        server.serve(options) as running,
        pullback.connect(running.address) as client,
        client.session(SCENE) as session,
    ):

        def run() -> Answer:
            with session.rollout(inputs=problem.INPUTS, keep_tape=True) as rollout:
                loss, cotangent = problem.loss_and_cotangent(rollout.outputs["x"])
                return problem.answer(loss, rollout.vjp({"x": cotangent}, keep_tape=False))

        yield Contender(client.info().version, run, server_pid=running.pid, expected=problem.EXPECTED)
