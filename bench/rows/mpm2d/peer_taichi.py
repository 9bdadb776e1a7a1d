"""The row in Taichi. Calling each kernel's `grad` spares `ti.ad.Tape`'s clearing of every adjoint."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import taichi as ti
from harness import machine, peer_taichi
from harness.contract import Answer, Contender, Options

from rows.mpm2d import problem
from rows.mpm2d.kernels_taichi import Simulation


@contextmanager
def prepare(options: Options, *, serial: bool = False) -> Iterator[Contender]:
    peer_taichi.start(options, 1 if serial else machine.core_count(), splits_loops=not serial)
    simulation = Simulation()
    simulation.initial_x.from_numpy(problem.initial_positions())
    advance = simulation.advance

    def run() -> Answer:
        simulation.reset()
        simulation.begin()
        for t in range(problem.STEPS - 1):
            advance(t)
        simulation.finish()

        loss, cotangent = problem.loss_and_cotangent(simulation.mean_x().to_numpy())
        simulation.seed_mean_x(ti.math.vec2(*cotangent))

        simulation.finish.grad()
        for t in reversed(range(problem.STEPS - 1)):
            advance.grad(t)
        simulation.begin.grad()
        return Answer(loss, simulation.initial_v.grad.to_numpy().sum(axis=0, dtype=np.float64))

    yield Contender(peer_taichi.VERSION, run)
