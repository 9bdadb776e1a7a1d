"""The row in Taichi, with a share of the rays on each core."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from harness import machine, peer_taichi
from harness.contract import Answer, Contender, Options

from rows.volume.kernels_taichi import Simulation
from rows.volume.mirror import MOST_LANES
from rows.volume.problem import SIDE


@contextmanager
def prepare(options: Options) -> Iterator[Contender]:
    on_cpu = options.device == "cpu"
    lanes = min(machine.core_count(), MOST_LANES) if on_cpu else 1
    peer_taichi.start(options, lanes)
    simulation = Simulation(on_cpu, lanes)
    gradient = np.zeros((SIDE,) * 3, dtype=np.float32)

    def run() -> Answer:
        simulation.tabulate()
        loss = simulation.march()
        simulation.collect(gradient)
        return Answer(loss, gradient)

    yield Contender(peer_taichi.VERSION, run)
