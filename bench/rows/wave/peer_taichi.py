"""The row in Taichi, with a strip of the grid on each core."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from harness import peer_taichi
from harness.contract import Answer, Contender, Options

from rows.wave.kernels_taichi import Simulation
from rows.wave.problem import MEDIUM, STEPS, Medium
from rows.wave.strips import STEPS_ALONE, Strips


@contextmanager
def prepare(options: Options, *, medium: Medium = MEDIUM) -> Iterator[Contender]:
    strips = Strips.of(options)
    peer_taichi.start(options, strips.count)
    simulation = Simulation(medium, strips, on_cpu=options.device == "cpu")
    squares = np.zeros((strips.count, strips.window_rows), dtype=np.float32)
    gradient = strips.split(0.0)

    def run() -> Answer:
        simulation.begin()
        for _ in range(STEPS // STEPS_ALONE):
            simulation.advance(False)
        simulation.score_and_seed(squares)
        for _ in range(STEPS // STEPS_ALONE):
            simulation.advance(True)
        simulation.finish(gradient)
        return Answer(0.5 * float(strips.join(squares).sum(dtype=np.float64)), strips.join(gradient))

    yield Contender(peer_taichi.VERSION, run)
