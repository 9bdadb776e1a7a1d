"""The row in Warp, replayed from captured graphs.

Warp runs a CPU launch on one thread. To use every core, the particles are cut into shards with grids of
their own, and a Python thread replays each shard's graphs, which releases the GIL.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import warp as wp
from harness import machine
from harness.contract import Answer, Contender, Options
from numpy.typing import NDArray

from rows.mpm2d import kernels_warp as kernels
from rows.mpm2d import problem
from rows.mpm2d.problem import NODES, PARTICLES, STEPS

# The serial grid update and the threads' meeting at each step grow with the shards; the work does not.
MOST_SHARDS = 8


@dataclass
class Launch:
    kernel: wp.Kernel
    size: int
    arrays: list[wp.array]
    zero_before: Sequence[wp.array] = ()
    zero_after: Sequence[wp.array] = ()
    adjoint: bool = False

    def issue(self) -> None:
        for array in self.zero_before:
            array.zero_()
        adjoints = [array.grad for array in self.arrays] if self.adjoint else []
        wp.launch(self.kernel, self.size, self.arrays, adj_inputs=adjoints, adjoint=self.adjoint)
        for array in self.zero_after:
            array.zero_()


def history(length: int, shape: tuple[int, ...], dtype: type) -> list[wp.array]:
    """An array a step. They take turns with two adjoints, which stay in the cache."""
    adjoints = [wp.zeros(shape, dtype=dtype) for _ in range(2)]
    arrays = [wp.zeros(shape, dtype=dtype) for _ in range(length)]
    for t, array in enumerate(arrays):
        array.grad = adjoints[t % 2]
    return arrays


class Shard:
    def __init__(self, positions: NDArray[np.float32], grid: list[wp.array], u: list[wp.array]) -> None:
        size = len(positions)
        x = history(STEPS + 1, (size,), wp.vec2)
        F = history(STEPS, (size,), wp.mat22)
        x[0].assign(positions)
        F[0].fill_(wp.mat22(1, 0, 0, 1))
        self.initial_v = wp.zeros(size, dtype=wp.vec2, requires_grad=True)
        self.final_x = x[STEPS]
        # The rest are zeroed as they are read, by the adjoints of the stores.
        self.stale_adjoints = [self.initial_v.grad, x[0].grad, F[0].grad]
        self.forward = [Launch(kernels.begin, size, [x[0], self.initial_v, F[0], grid[0]], [grid[0]])]
        for t in range(STEPS - 1):
            arrays = [x[t], F[t], u[t], x[t + 1], F[t + 1], grid[t + 1]]
            self.forward.append(Launch(kernels.advance, size, arrays, [grid[t + 1]]))
        self.forward.append(Launch(kernels.finish, size, [x[STEPS - 1], u[STEPS - 1], x[STEPS]]))
        self.backward = [Launch(it.kernel, size, it.arrays, adjoint=True) for it in reversed(self.forward)]

    def seed(self, cotangent: NDArray[np.float64]) -> None:
        for adjoint in self.stale_adjoints:
            adjoint.zero_()
        self.final_x.grad.fill_(wp.vec2(*cotangent))


def capture(*launches: Launch) -> wp.Graph:
    with wp.ScopedCapture() as captured:
        for launch in launches:
            launch.issue()
    return captured.graph


def sweep(lanes: list[list[Launch]], between: list[Launch], pool: ThreadPoolExecutor) -> Callable[[], None]:
    """Runs the lanes side by side. When all have done their launch t, between[t] runs alone."""
    if len(lanes) == 1:
        pairs = zip(lanes[0], between, strict=False)
        graph = capture(*[launch for pair in pairs for launch in pair], lanes[0][-1])
        return lambda: wp.capture_launch(graph)

    lane_graphs = [[capture(launch) for launch in lane] for lane in lanes]
    between_graphs = [capture(launch) for launch in between]

    def replay() -> None:
        pending = iter(between_graphs)
        barrier = threading.Barrier(len(lanes), lambda: wp.capture_launch(next(pending)))

        def replay_lane(graphs: list[wp.Graph]) -> None:
            for graph in graphs[:-1]:
                wp.capture_launch(graph)
                barrier.wait()
            wp.capture_launch(graphs[-1])

        list(pool.map(replay_lane, lane_graphs))

    return replay


def total(arrays: list[wp.array]) -> NDArray[np.float64]:
    return sum(array.numpy().sum(axis=0, dtype=np.float64) for array in arrays)


@contextmanager
def prepare(options: Options) -> Iterator[Contender]:
    # With no cache, the warm-up shows the time to compile.
    wp.config.cache_kernels = False
    wp.config.log_level = wp.LOG_WARNING
    wp.set_device(options.device)
    count = min(machine.core_count(), MOST_SHARDS) if options.device == "cpu" else 1
    update_nodes = kernels.node_kernel(count)
    wp.load_module(kernels, device=options.device)

    grids = history(STEPS, (count, NODES), wp.vec3)
    velocities = history(STEPS, (count, NODES), wp.vec2)
    shards = [
        Shard(positions, [grid[index] for grid in grids], [u[index] for u in velocities])
        for index, positions in enumerate(np.array_split(problem.initial_positions(), count))
    ]
    steps = list(zip(grids, velocities, strict=True))
    nodes_forward = [Launch(update_nodes, NODES, [grid, u]) for grid, u in steps]
    nodes_backward = [
        Launch(update_nodes, NODES, [grid, u], [grid.grad], [u.grad], adjoint=True) for grid, u in steps[::-1]
    ]

    with ThreadPoolExecutor(count) as pool:
        forward = sweep([shard.forward for shard in shards], nodes_forward, pool)
        backward = sweep([shard.backward for shard in shards], nodes_backward, pool)

        def run() -> Answer:
            forward()
            loss, cotangent = problem.loss_and_cotangent(total([it.final_x for it in shards]) / PARTICLES)
            for shard in shards:
                shard.seed(cotangent / PARTICLES)
            backward()
            return Answer(loss, total([shard.initial_v.grad for shard in shards]))

        yield Contender(wp.__version__, run)
