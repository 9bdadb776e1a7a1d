"""The row in Warp, replayed from captured graphs, with a share of the particles on each core."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import warp as wp
from harness import machine, peer_warp
from harness.contract import Answer, Contender, Options

from rows.mpm3d import kernels_warp, problem
from rows.mpm3d.problem import MUSCLES, NODES, PARTICLES, TURNS


@contextmanager
def prepare(options: Options) -> Iterator[Contender]:
    peer_warp.start(options)
    on_cpu = options.device == "cpu"
    count = min(machine.core_count(), problem.MOST_LANES) if on_cpu else 1
    kernels = kernels_warp.build(on_cpu, count)
    wp.load_module(kernels_warp, device=options.device)

    x, F = (wp.zeros((TURNS + 1, PARTICLES), dtype=dtype) for dtype in (wp.vec3, wp.mat33))
    by_x, by_F = (wp.zeros(PARTICLES, dtype=dtype) for dtype in (wp.vec3, wp.mat33))
    x[0].assign(problem.initial_positions())
    F[0].fill_(wp.mat33(np.eye(3)))
    muscles = wp.array(problem.muscles())
    tensions, by_tensions = wp.zeros((TURNS, MUSCLES + 1)), wp.zeros((count, TURNS, MUSCLES + 1))
    totals, u = (wp.zeros((TURNS, NODES), dtype=wp.vec4) for _ in range(2))
    grids, by_total = wp.zeros((count, NODES), dtype=wp.vec4), wp.zeros(NODES, dtype=wp.vec4)

    def turn(lane: int, t: int, backward: bool) -> None:
        first, end = (index * (PARTICLES // kernels.block) // count for index in (lane, lane + 1))
        own = slice(first * kernels.block, end * kernels.block)
        inputs = [x[t, own], F[t, own], muscles[own], tensions[t], u[t], x[t + 1, own]]
        rest = [by_total, by_x[own], by_F[own], by_tensions[lane, t]] if backward else [F[t + 1, own]]
        kernel = kernels.advance_back if backward else kernels.advance
        arrays = [
            it.view(float).flatten() if wp.types.type_size(it.dtype) > 1 else it for it in inputs + rest
        ]
        wp.launch(kernel, end - first, [*arrays, grids[lane]])

    def update_nodes(t: int, backward: bool) -> None:
        kernel = kernels.update_nodes_back if backward else kernels.update_nodes
        wp.launch(kernel, NODES, [grids, totals[t], by_total if backward else u[t]])

    def sweep(backward: bool) -> tuple[list[list[wp.Graph]], list[wp.Graph]]:
        order = slice(None, None, -1 if backward else 1)
        lanes = [
            [peer_warp.capture(turn, lane, t, backward) for t in range(TURNS)[order]] for lane in range(count)
        ]
        return lanes, [peer_warp.capture(update_nodes, t, backward) for t in range(1, TURNS)[order]]

    forward, backward = sweep(False), sweep(True)
    policy = problem.policy()

    with ThreadPoolExecutor(count) as pool:

        def run() -> Answer:
            tension = problem.tensions(policy)
            tensions.assign(tension)
            grids.zero_()
            peer_warp.replay(*forward, pool)
            loss = -float(x[TURNS].numpy()[:, 0].mean(dtype=np.float64))

            for array in (grids, by_total, by_F, by_tensions):
                array.zero_()
            by_x.fill_(wp.vec3(-1 / PARTICLES, 0, 0))
            peer_warp.replay(*backward, pool)
            return Answer(loss, problem.gradient(tension, by_tensions.numpy().sum(axis=0)))

        yield Contender(wp.__version__, run)
