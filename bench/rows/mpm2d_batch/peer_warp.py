"""The row in Warp. One captured graph takes a group of members forwards and back.

On a CPU a group is one member, and each core has a Python thread with a graph and a tape of its own.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import warp as wp
from harness import machine, peer_warp
from harness.contract import Answer, Contender, Options
from numpy.typing import NDArray

from rows.mpm2d_batch import kernels_warp, kernels_warp_particles, problem
from rows.mpm2d_batch.kernels_warp_particles import V
from rows.mpm2d_batch.problem import MUSCLES, NODES, PADDED, PARTICLES, TURNS


def numbers(vectors: wp.array) -> wp.array:
    return vectors.view(float).flatten()


class Lane:
    def __init__(self, kernels: SimpleNamespace, group: int) -> None:
        self.kernels, self.group = kernels, group
        start, seed = np.zeros((2, PADDED, 2, 3), dtype=np.float32)
        start[:, :, :V] = np.eye(2)
        start[:, :, V] = problem.padded(problem.initial_positions())
        seed[:PARTICLES, 0, V] = -1 / PARTICLES

        self.states = [self.in_blocks(start), *(wp.zeros(group * start.size) for _ in range(TURNS))]
        self.seed, self.by_states = self.in_blocks(seed), wp.zeros(group * seed.size)
        self.muscles = wp.array(problem.padded(problem.muscles()))
        self.tensions, self.by_tensions = (wp.zeros((TURNS, group * (MUSCLES + 1))) for _ in range(2))
        self.u = [wp.zeros(group * NODES, dtype=wp.vec3) for _ in range(TURNS)]
        self.grid, self.by_grid = (wp.zeros(group * NODES, dtype=dtype) for dtype in (wp.vec4, wp.vec3))
        self.graph = peer_warp.capture(self.issue)

    def in_blocks(self, states: NDArray[np.float32]) -> wp.array:
        return wp.array(np.tile(states.reshape(-1, self.kernels.block, 6).mT.ravel(), self.group))

    def issue(self) -> None:
        kernels = self.kernels
        blocks, columns = self.group * PADDED // kernels.block, self.group * NODES // kernels.column

        def tape_at(t: int) -> list[wp.array]:
            return [self.states[t], self.muscles, self.tensions[t], numbers(self.u[t]), self.states[t + 1]]

        self.grid.zero_()
        for t in range(TURNS):
            if t > 0:
                wp.launch(kernels.update_nodes, columns, [self.grid, self.u[t]])
            wp.launch(kernels.advance, blocks, [*tape_at(t), numbers(self.grid)])

        for array in (self.grid, self.by_grid, self.by_tensions):
            array.zero_()
        wp.copy(self.by_states, self.seed)
        for t in reversed(range(TURNS)):
            adjoints = [numbers(self.by_grid), self.by_states, self.by_tensions[t], numbers(self.grid)]
            wp.launch(kernels.advance_back, blocks, tape_at(t) + adjoints)
            if t > 0:
                wp.launch(kernels.update_nodes_back, columns, [self.grid, self.u[t], self.by_grid])

    def run(self, tension: NDArray[np.float32]) -> tuple[NDArray[np.float64], NDArray[np.float32]]:
        """The members' losses, and the gradient by their tensions."""
        self.tensions.assign(tension.swapaxes(0, 1).reshape(TURNS, -1))
        wp.capture_launch(self.graph)
        x = self.states[TURNS].numpy().reshape(self.group, -1, 6, self.kernels.block)[:, :, V]
        losses = -x.reshape(self.group, -1)[:, :PARTICLES].mean(axis=1, dtype=np.float64)
        return losses, self.by_tensions.numpy().reshape(TURNS, self.group, -1).swapaxes(0, 1)


@contextmanager
def prepare(options: Options) -> Iterator[Contender]:
    peer_warp.start(options)
    on_cpu, members = options.device == "cpu", problem.member_count(options)
    count, group = (min(machine.core_count(), members), 1) if on_cpu else (1, problem.GPU_GROUP)
    kernels = kernels_warp.build(on_cpu)
    for module in (kernels_warp, kernels_warp_particles):
        wp.load_module(module, device=options.device)
    lanes = [Lane(kernels, group) for _ in range(count)]
    policies = problem.policies(members)

    with ThreadPoolExecutor(count) as pool:

        def run() -> Answer:
            tension = problem.tensions(policies)
            losses, by_tension = np.empty(members, dtype=np.float32), np.empty_like(tension)
            pending = iter(range(0, members, group))

            def work(lane: Lane) -> None:
                for first in pending:
                    own = slice(first, first + group)
                    losses[own], by_tension[own] = lane.run(tension[own])

            list(pool.map(work, lanes))
            return problem.answer(losses, tension, by_tension)

        yield Contender(wp.__version__, run)
