"""Smoke in a periodic fluid, by advection and projection."""

# ruff: noqa: F403, F405, F821, F823, F841, RUF100
from pullback.language import *

H: Axis = about(min=1, max=8192)
W: Axis = about(min=1, max=8192)
pressure_iterations: Setting = about(10, min=0, max=1e5, help="The Jacobi sweeps of each step's projection.")

density: State[H, W] = about(help="The smoke, which the fluid carries.")
velocity: State[H, W, 2] = about(0, unit="cells/time", help="The fluid's velocity along axes 0 and 1.")

wide_velocity: Field[H, W + 1, 4]
wide_density: Field[H, W + 1, 2]
carried: Field[H, W, 2]
source: Field[H, W]
pressure: Field[H, W]
other_pressure: Field[H, W]


def wrap(cell, cells):
    """Any whole real, as an index. One that is too large to be exact gives some index too."""
    cell -= cells * floor((cell + 0.5) * (1 / cells))
    return int(cell if 0 <= cell < cells else 0)


def extend(u, wide):
    """Pairs each cell with the one below and repeats the first column, so a sample's cells are one run."""
    for i, j in parallel(H, W + 1):
        below = (i + 1) % H
        wide[i, j] = vec(u[i, j], u[below, j]) if j < W else vec(u[i, j - W], u[below, j - W])


def mix(a, b, share):
    return a + share * (b - a)


def advect(wide, i, j, flow):
    shift = -dt * flow
    cells = floor(shift)
    row, column = wrap(i + cells[0], H), wrap(j + cells[1], W)
    down, across = shift - cells
    rows = mix(wide[row, column], wide[row, column + 1], across)
    n = len(rows) // 2
    return mix(rows[:n], rows[n:], down)


def around(u, i, j):
    return u[(i - 1) % H, j], u[(i + 1) % H, j], u[i, (j - 1) % W], u[i, (j + 1) % W]


def sweep(old, new):
    for i, j in parallel(H, W):
        up, down, left, right = around(old, i, j)
        new[i, j] = source[i, j] + 0.25 * ((up + down) + (left + right))


def step(k, t):
    extend(velocity, wide_velocity)
    extend(density, wide_density)
    for i, j in parallel(H, W):
        carried[i, j] = advect(wide_velocity, i, j, velocity[i, j])

    # From no pressure, the first sweep gives the source itself.
    for i, j in parallel(H, W):
        up, down, left, right = around(carried, i, j)
        source[i, j] = -0.125 * ((down[0] - up[0]) + (right[1] - left[1]))
    if pressure_iterations % 2 == 1:
        pressure = source
    elif pressure_iterations > 0:
        sweep(source, pressure)
    for _ in range((pressure_iterations - 1) // 2):
        sweep(pressure, other_pressure)
        sweep(other_pressure, pressure)

    for i, j in parallel(H, W):
        up, down, left, right = around(pressure, i, j)
        velocity[i, j] = carried[i, j] - 0.5 * vec(down - up, right - left)
    for i, j in parallel(H, W):
        density[i, j] = advect(wide_density, i, j, velocity[i, j])[0]
