"""The row in plain Warp. Its tape needs every step's fields and every sweep's pressure."""

from collections.abc import Callable
from functools import partial
from typing import Any

import warp as wp
from harness import peer_warp

from rows.smoke import problem
from rows.smoke.problem import DT, SIDE, STEPS, SWEEPS
from rows.wave.kernels_plain_warp import SquaredDistance

Scalars, Vectors = wp.array2d[float], wp.array2d[wp.vec2]


@wp.func
def wrap(index: int) -> int:
    return (index + SIDE) % SIDE


@wp.func
def upstream(field: wp.array2d[Any], u: Vectors, i: int, j: int):
    source = wp.vec2(float(i), float(j)) - DT * u[i, j]
    row, column = int(wp.floor(source[0])), int(wp.floor(source[1]))
    down, across = source[0] - float(row), source[1] - float(column)
    top, bottom, left, right = wrap(row), wrap(row + 1), wrap(column), wrap(column + 1)
    upper = wp.lerp(field[top, left], field[top, right], across)
    lower = wp.lerp(field[bottom, left], field[bottom, right], across)
    return wp.lerp(upper, lower, down)


# One generic kernel for both would get a wrong gradient in a CPU's graph.
@wp.kernel
def advect_velocity(u: Vectors, advected: Vectors):
    i, j = wp.tid()
    advected[i, j] = upstream(u, u, i, j)


@wp.kernel
def advect_density(density: Scalars, u: Vectors, advected: Scalars):
    i, j = wp.tid()
    advected[i, j] = upstream(density, u, i, j)


@wp.kernel
def find_divergence(u: Vectors, divergence: Scalars):
    i, j = wp.tid()
    along_i, along_j = u[wrap(i + 1), j] - u[wrap(i - 1), j], u[i, wrap(j + 1)] - u[i, wrap(j - 1)]
    divergence[i, j] = 0.5 * (along_i[0] + along_j[1])


@wp.kernel
def sweep(p: Scalars, divergence: Scalars, next_p: Scalars):
    i, j = wp.tid()
    neighbours = p[wrap(i - 1), j] + p[wrap(i + 1), j] + p[i, wrap(j - 1)] + p[i, wrap(j + 1)]
    next_p[i, j] = 0.25 * (neighbours - divergence[i, j])


@wp.kernel
def project(u: Vectors, p: Scalars, next_u: Vectors):
    i, j = wp.tid()
    slope = wp.vec2(p[wrap(i + 1), j] - p[wrap(i - 1), j], p[i, wrap(j + 1)] - p[i, wrap(j - 1)])
    next_u[i, j] = u[i, j] - 0.5 * slope


def build() -> tuple[Callable, wp.array]:
    cells = (SIDE, SIDE)
    u, advected = (peer_warp.history(STEPS, cells, wp.vec2) for _ in range(2))
    density, divergence = (peer_warp.history(STEPS, cells, float) for _ in range(2))
    pressures = [peer_warp.history(SWEEPS, cells, float) for _ in range(STEPS)]
    u[0].assign(problem.initial_velocity())
    density[0].assign(problem.initial_density())
    distance = SquaredDistance(problem.target())

    def forward(loss: wp.array) -> None:
        for t, p in enumerate(pressures):
            wp.launch(advect_velocity, cells, [u[t]], [advected[t]])
            wp.launch(find_divergence, cells, [advected[t]], [divergence[t]])
            for k in range(SWEEPS):
                wp.launch(sweep, cells, [p[k], divergence[t]], [p[k + 1]])
            wp.launch(project, cells, [advected[t], p[SWEEPS]], [u[t + 1]])
            wp.launch(advect_density, cells, [density[t], u[t + 1]], [density[t + 1]])
        distance.add_to(loss, density[STEPS])

    return forward, u[0]


prepare = partial(peer_warp.plain, build)
