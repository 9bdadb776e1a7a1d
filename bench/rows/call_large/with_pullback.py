"""The row in Pullback: a rollout of no steps, which gives back the heights of the water that it is sent."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pullback
from harness import server
from harness.contract import Answer, Contender, Options

from rows.call_large import problem

SCENE = {
    "simulator": "wave",
    "settings": {"steps": 0, "dt": 0.5, "dx": 1},
    "inputs": {"height": np.zeros_like(problem.VALUES), "speed": 1},
    "outputs": ["height"],
}


@contextmanager
def prepare(options: Options) -> Iterator[Contender]:
    with (
        server.serve(options) as running,
        pullback.connect(running.address) as client,
        client.session(SCENE) as session,
    ):

        def run() -> Answer:
            return problem.answer(session.rollout(inputs={"height": problem.VALUES}).outputs["height"][0])

        yield Contender(client.info().version, run, server_pid=running.pid, expected=problem.EXPECTED)
