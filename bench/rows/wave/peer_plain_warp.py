"""The row in plain Warp. Its tape needs every step's height."""

from collections.abc import Callable
from functools import partial

import warp as wp
from harness import peer_warp

from rows.wave import problem
from rows.wave.kernels_plain_warp import SquaredDistance
from rows.wave.problem import DT, DX, MEDIUM, SIDE, STEPS

DAMPING = MEDIUM.damping
Cells = wp.array2d[float]


@wp.func
def height_at(h: Cells, i: int, j: int) -> float:
    if i < 0 or i >= SIDE or j < 0 or j >= SIDE:
        return 0.0
    return h[i, j]


@wp.func
def laplacian(h: Cells, i: int, j: int) -> float:
    along_i = height_at(h, i - 1, j) + height_at(h, i + 1, j)
    return (along_i + height_at(h, i, j - 1) + height_at(h, i, j + 1) - 4.0 * h[i, j]) / (DX * DX)


@wp.kernel
def step(h: Cells, old: Cells, speed: Cells, next_h: Cells):
    i, j = wp.tid()
    reach = speed[i, j] * DT
    curvature = laplacian(h, i, j)
    viscous = reach * DAMPING * (curvature - laplacian(old, i, j))
    next_h[i, j] = 2.0 * h[i, j] - old[i, j] + reach * reach * curvature + viscous


def build() -> tuple[Callable, wp.array]:
    h = peer_warp.history(STEPS, (SIDE, SIDE), float)
    h[0].assign(problem.initial_height())
    speed = wp.array(MEDIUM.speed, dtype=float)
    distance = SquaredDistance(problem.target())

    def forward(loss: wp.array) -> None:
        for t in range(STEPS):
            wp.launch(step, (SIDE, SIDE), [h[t], h[max(t - 1, 0)], speed], [h[t + 1]])
        distance.add_to(loss, h[STEPS])

    return forward, h[0]


prepare = partial(peer_warp.plain, build)
