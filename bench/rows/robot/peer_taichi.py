"""The row in Taichi. Calling the kernel's `grad` spares `ti.ad.Tape`'s clearing of every adjoint."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import taichi as ti
from harness import machine, peer_taichi
from harness.contract import Answer, Contender, Options

from rows.robot import problem
from rows.robot.kernels_taichi import Simulation

# On a CPU, groups of robots take turns with one small tape, which so stays in the cache.
ROBOTS_FOR_EACH_CORE = 4


@contextmanager
def prepare(options: Options, *, robots: int = 1) -> Iterator[Contender]:
    on_cpu = options.device == "cpu"
    threads = min(machine.core_count(), robots)
    peer_taichi.start(options, threads, default_fp=ti.f32 if problem.PRECISION == "float32" else ti.f64)
    wanted = min(ROBOTS_FOR_EACH_CORE * threads, robots) if on_cpu else robots
    group = next(size for size in range(wanted, robots + 1) if robots % size == 0)
    simulation = Simulation(robots, group)
    simulation.edges.from_numpy(problem.EDGES)
    simulation.rest_length.from_numpy(problem.REST_LENGTHS)
    simulation.initial_x.from_numpy(problem.POSITIONS)
    simulation.clock.from_numpy(problem.clock())
    w0, b0, w1, b1 = problem.policies(robots)
    for layer, weights, bias in zip(simulation.layers, (w0, w1), (b0, b1), strict=True):
        layer.columns.from_numpy(np.ascontiguousarray(weights.mT))
        layer.bias.from_numpy(bias)

    def run() -> Answer:
        for first in range(0, robots, group):
            simulation.reset(first)
            simulation.rollout(first, 1)
            simulation.score_and_seed(first)
            simulation.rollout.grad(first, -1)
            for layer in simulation.layers:
                layer.collect_gradient(first)
        gradients = []
        for layer in simulation.layers:
            gradients += [layer.by_columns.to_numpy().mT, layer.by_bias.to_numpy()]
        return Answer(float(simulation.loss.to_numpy().sum(dtype=np.float64)), problem.packed(gradients))

    yield Contender(peer_taichi.VERSION, run)
