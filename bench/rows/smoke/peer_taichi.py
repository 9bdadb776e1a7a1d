"""The row in Taichi. On a CPU a pass is too short for threads to share, so one launch takes every step."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from harness import peer_taichi
from harness.contract import Answer, Contender, Options

from rows.smoke.kernels_taichi import Simulation
from rows.smoke.problem import SIDE, STEPS


@contextmanager
def prepare(options: Options) -> Iterator[Contender]:
    on_cpu = options.device == "cpu"
    peer_taichi.start(options, threads=1)
    simulation = Simulation(on_cpu)
    count = STEPS if on_cpu else 1

    def run() -> Answer:
        for first in range(0, STEPS, count):
            simulation.forward(first, count)
        loss = simulation.score_and_seed()
        for first in range(0, STEPS, count):
            simulation.backward(first, count)
        gradient = np.empty((SIDE, SIDE, 2), dtype=np.float32)
        simulation.finish(gradient)
        return Answer(loss, gradient)

    yield Contender(peer_taichi.VERSION, run)
