"""The row in Pullback: a rollout of no steps, which gives back the velocity that it is sent.

Of all the simulators, `smoke` holds the least other state beside such an input.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pullback
from harness import server
from harness.contract import Answer, Contender, Options

from rows.call_large import problem

SCENE = {
    "simulator": "smoke",
    "settings": {"steps": 0, "dt": 0.5},
    "inputs": {"density": np.zeros(problem.VALUES.shape[:2]), "velocity": [0, 0]},
    "outputs": ["velocity"],
}


@contextmanager
def prepare(options: Options) -> Iterator[Contender]:
    with (
        server.serve(options) as running,
        pullback.connect(running.address) as client,
        client.session(SCENE) as session,
    ):

        def run() -> Answer:
            return problem.answer(session.rollout(inputs={"velocity": problem.VALUES}).outputs["velocity"][0])

        yield Contender(client.info().version, run, server_pid=running.pid, expected=problem.EXPECTED)
