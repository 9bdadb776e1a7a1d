"""The row in Warp, replayed from captured graphs. A step is too short for two threads to share it."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import warp as wp
from harness import fields, peer_warp
from harness.contract import Answer, Contender, Options

from rows.smoke import kernels_warp, padding, problem
from rows.smoke.padding import BORDER, PADDED
from rows.smoke.problem import REACH, SIDE, STEPS, SWEEPS

CELLS = PADDED * PADDED


def inside(plane: wp.array) -> fields.Field:
    return plane.numpy().reshape(PADDED, PADDED)[BORDER:-BORDER, BORDER:-BORDER]


@contextmanager
def prepare(options: Options) -> Iterator[Contender]:
    peer_warp.start(options)
    kernels = kernels_warp.build(on_cpu=options.device == "cpu")
    wp.load_module(kernels_warp, device=options.device)

    target = problem.target()
    initial_density, padded_target = (
        wp.array(padding.padded(field).ravel()) for field in (problem.initial_density(), target)
    )
    copies = wp.array(padding.copies(REACH).reshape(-1, 2, 2) @ [PADDED, 1], dtype=wp.vec2i)
    u, v, density, final_density, first, *pressures = (wp.zeros(CELLS) for _ in range(7))
    cotangent, total, *states = (wp.zeros(CELLS, dtype=wp.vec4) for _ in range(STEPS + 3))
    states[0].assign(np.pad(padding.padded(problem.initial_velocity()).reshape(-1, 2), ((0, 0), (0, 2))))

    def project(state: wp.array) -> None:
        wp.launch(kernels.wrap_columns, SIDE, [u, v, density])
        for plane in (u, v, density):
            wp.copy(plane, plane, 0, SIDE * PADDED, BORDER * PADDED)
            wp.copy(plane, plane, (SIDE + BORDER) * PADDED, BORDER * PADDED, BORDER * PADDED)
        size = (PADDED - 2, kernels.parts)
        wp.launch(kernels.first_sweep, size, [u, v, first])
        p = first
        for sweep in range(1, SWEEPS):
            wp.launch(kernels.sweep, size, [first, p, pressures[sweep % 2]])
            p = pressures[sweep % 2]
        wp.launch(kernels.subtract_gradient, (SIDE + 2 * REACH, kernels.parts), [u, v, density, p, state])

    def forwards_and_back() -> None:
        for t in range(STEPS):
            wp.launch(kernels.advect, kernels.inside, [states[t], u, v, density])
            if t == 0:
                wp.copy(density, initial_density)
            project(states[t + 1])
        wp.launch(kernels.advect, kernels.inside, [states[STEPS], u, v, final_density])
        wp.launch(kernels.seed, CELLS, [final_density, padded_target, cotangent])
        for t in reversed(range(STEPS + 1)):
            wp.launch(kernels.advect_back, kernels.inside, [states[t], cotangent, total, u, v])
            wp.launch(kernels.fold, len(copies), [copies, total])
            wp.launch(kernels.collect, kernels.inside, [total, u, v, density])
            if t > 0:
                project(cotangent)

    graph = peer_warp.capture(forwards_and_back)

    def run() -> Answer:
        wp.capture_launch(graph)
        loss, _ = fields.loss_and_cotangent(inside(final_density), target)
        return Answer(loss, np.stack([inside(u), inside(v)], axis=-1))

    yield Contender(wp.__version__, run)
