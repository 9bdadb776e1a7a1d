"""The row in Warp, replayed from captured graphs, with a share of the particles on each core."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import warp as wp
from harness import machine, peer_warp
from harness.contract import Answer, Contender, Options
from numpy.typing import NDArray

from rows.mpm2d import kernels_warp, problem
from rows.mpm2d.problem import DT, NODES, PARTICLES, TURNS
from rows.mpm2d_batch import kernels_warp_particles
from rows.mpm2d_batch.kernels_warp_particles import V

# The serial grid update and the threads' meeting at each step grow with the lanes; the work does not.
MOST_LANES = 8


class Simulation:
    def __init__(self, on_cpu: bool) -> None:
        self.lanes = min(machine.core_count(), MOST_LANES) if on_cpu else 1
        self.kernels = kernels_warp.build(on_cpu, self.lanes)
        self.states = [self.in_blocks(np.eye(2), problem.initial_positions())]
        self.states += [wp.zeros(6 * PARTICLES) for _ in range(TURNS)]
        self.by_states = wp.zeros(6 * PARTICLES)
        self.u = [wp.zeros(3 * NODES) for _ in range(TURNS)]
        self.grids, self.by_grid = wp.zeros((self.lanes, 4 * NODES)), wp.zeros(3 * NODES)

    def in_blocks(self, F: NDArray[np.floating], x: NDArray[np.floating]) -> wp.array:
        states = np.empty((PARTICLES, 2, 3), dtype=np.float32)
        states[:, :, :V], states[:, :, V] = F, x
        return wp.array(states.reshape(-1, self.kernels.block, 6).mT.ravel())

    def total_x(self, states: wp.array) -> NDArray[np.float64]:
        x = states.numpy().reshape(-1, 2, 3, self.kernels.block)[:, :, V]
        return np.asarray(x.sum(axis=(0, 2), dtype=np.float64))

    def turn(self, lane: int, t: int, backward: bool) -> None:
        block = self.kernels.block
        first, end = (index * (PARTICLES // block) // self.lanes for index in (lane, lane + 1))
        own = slice(6 * block * first, 6 * block * end)
        tape = [self.states[t][own], None, None, self.u[t], self.states[t + 1][own]]
        adjoints = [self.by_grid, self.by_states[own], None] if backward else []
        kernel = self.kernels.advance_back if backward else self.kernels.advance
        wp.launch(kernel, end - first, [*tape, *adjoints, self.grids[lane]])

    def update_nodes(self, t: int, backward: bool) -> None:
        kernel = self.kernels.update_nodes_back if backward else self.kernels.update_nodes
        adjoints = [self.by_grid] if backward else []
        wp.launch(kernel, NODES // self.kernels.column, [self.grids.flatten(), self.u[t], *adjoints])

    def sweep(self, backward: bool, pool: ThreadPoolExecutor) -> Callable[[], None]:
        order = slice(None, None, -1 if backward else 1)
        turns, updates = range(TURNS)[order], range(1, TURNS)[order]

        def issue_all() -> None:
            for t, update in zip(turns, updates, strict=False):
                self.turn(0, t, backward)
                self.update_nodes(update, backward)
            self.turn(0, turns[-1], backward)

        if self.lanes == 1:
            graph = peer_warp.capture(issue_all)
            return lambda: wp.capture_launch(graph)
        lanes = [
            [peer_warp.capture(self.turn, lane, t, backward) for t in turns] for lane in range(self.lanes)
        ]
        between = [peer_warp.capture(self.update_nodes, t, backward) for t in updates]
        return lambda: peer_warp.replay(lanes, between, pool)

    def velocity_gradient(self) -> NDArray[np.float64]:
        """A shared initial velocity is a uniform first grid, less the move that the first turn would make."""
        by_u = self.grids.numpy().reshape(-1, 4)[:, :2].sum(axis=0, dtype=np.float64)
        return np.asarray(by_u - DT * self.total_x(self.by_states))


@contextmanager
def prepare(options: Options) -> Iterator[Contender]:
    peer_warp.start(options)
    simulation = Simulation(options.device == "cpu")
    for module in (kernels_warp, kernels_warp_particles):
        wp.load_module(module, device=options.device)

    with ThreadPoolExecutor(simulation.lanes) as pool:
        forward, backward = simulation.sweep(False, pool), simulation.sweep(True, pool)

        def run() -> Answer:
            simulation.grids.zero_()
            forward()
            mean_x = simulation.total_x(simulation.states[TURNS]) / PARTICLES
            loss, cotangent = problem.loss_and_cotangent(mean_x)

            simulation.grids.zero_()
            simulation.by_grid.zero_()
            simulation.by_states.assign(simulation.in_blocks(np.zeros((2, 2)), cotangent / PARTICLES))
            backward()
            return Answer(loss, simulation.velocity_gradient())

        yield Contender(wp.__version__, run)
