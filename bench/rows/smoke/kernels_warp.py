"""Warp's kernels, on the flat padded grid. A state's cell is the velocity, the density and a spare.

The way back is written out. The projection is its own transpose, and Warp's adjoint would not vectorise.
"""

from types import SimpleNamespace

import warp as wp
from harness.peer_warp import MODULE_OPTIONS, dense

from rows.smoke.padding import BORDER, PADDED
from rows.smoke.problem import DT, REACH, SIDE

wp.set_module_options(MODULE_OPTIONS)

Plane = wp.array[float]
State = wp.array[wp.vec4]


@wp.func
def source_of(cell: int, here: wp.vec4):
    """The first corner, and the way from it along each axis."""
    x, y = float(REACH) - DT * here[0], float(REACH) - DT * here[1]
    i, j = int(x), int(y)
    return (cell + (i - REACH) * PADDED + j - REACH) & 0xFFFFFF, x - float(i), y - float(j)


def build(on_cpu: bool) -> SimpleNamespace:
    """A launch is [row, part of the row]. On a CPU, a row is one part."""
    span, padded_span = (SIDE, PADDED) if on_cpu else (1, 1)

    @wp.func
    def first_inside(row: int, part: int):
        # The masks show the compiler that no index is negative, and so none needs wrapping.
        return ((row & 0xFF) + BORDER) * PADDED + BORDER + (part & 0xFF) * span

    @wp.func
    def first_padded(row: int, part: int):
        """The outermost two rows are left out."""
        return ((row & 0xFF) + 1) * PADDED + (part & 0xFF) * padded_span

    @wp.func
    def add(total: State, cell: int, share: wp.vec4):
        if wp.static(on_cpu):
            total[cell] = total[cell] + share
        else:
            wp.atomic_add(total, cell, share)

    @wp.kernel
    def advect(states: State, us: Plane, vs: Plane, densities: Plane):
        row, part = wp.tid()
        state, u, v, density = dense(states), dense(us), dense(vs), dense(densities)
        for j in range(span):
            c = first_inside(row, part) + j
            first, x, y = source_of(c, state[c])
            low = state[first] + y * (state[first + 1] - state[first])
            high = state[first + PADDED] + y * (state[first + PADDED + 1] - state[first + PADDED])
            sample = low + x * (high - low)
            u[c] = sample[0]
            v[c] = sample[1]
            density[c] = sample[2]

    @wp.kernel
    def advect_back(states: State, cotangents: State, totals: State, us: Plane, vs: Plane):
        """Adds to `totals` through the samples, and sets `us` and `vs` through their positions."""
        row, part = wp.tid()
        state, cotangent, total, u, v = dense(states), dense(cotangents), dense(totals), dense(us), dense(vs)
        for j in range(span):
            c = first_inside(row, part) + j
            first, x, y = source_of(c, state[c])
            g = cotangent[c]
            low_slope = state[first + 1] - state[first]
            twist = state[first + PADDED + 1] - state[first + PADDED] - low_slope
            u[c] = -DT * wp.dot(g, state[first + PADDED] - state[first] + y * twist)
            v[c] = -DT * wp.dot(g, low_slope + x * twist)
            high = x * g
            low = g - high
            add(total, first, low - y * low)
            add(total, first + 1, y * low)
            add(total, first + PADDED, high - y * high)
            add(total, first + PADDED + 1, y * high)

    @wp.kernel
    def fold(copies: wp.array[wp.vec2i], total: State):
        copy = copies[wp.tid()]
        add(total, copy[1], total[copy[0]])
        total[copy[0]] = wp.vec4()

    @wp.kernel
    def collect(totals: State, us: Plane, vs: Plane, densities: Plane):
        row, part = wp.tid()
        total, u, v, density = dense(totals), dense(us), dense(vs), dense(densities)
        for j in range(span):
            c = first_inside(row, part) + j
            here = total[c]
            u[c] = u[c] + here[0]
            v[c] = v[c] + here[1]
            density[c] = here[2]
            total[c] = wp.vec4()

    @wp.func
    def wrap_row(f: Plane, first: int):
        for j in range(BORDER):
            f[first + SIDE + j] = f[first + j]
            f[first - BORDER + j] = f[first + SIDE - BORDER + j]

    @wp.kernel
    def wrap_columns(us: Plane, vs: Plane, densities: Plane):
        first = first_inside(wp.tid(), 0)
        wrap_row(dense(us), first)
        wrap_row(dense(vs), first)
        wrap_row(dense(densities), first)

    @wp.kernel
    def first_sweep(us: Plane, vs: Plane, pressures: Plane):
        row, part = wp.tid()
        u, v, p = dense(us), dense(vs), dense(pressures)
        for j in range(padded_span):
            c = first_padded(row, part) + j
            p[c] = -0.125 * (u[c + PADDED] - u[c - PADDED] + v[c + 1] - v[c - 1])

    @wp.kernel
    def sweep(firsts: Plane, pressures: Plane, results: Plane):
        row, part = wp.tid()
        first, p, result = dense(firsts), dense(pressures), dense(results)
        for j in range(padded_span):
            c = first_padded(row, part) + j
            result[c] = first[c] + 0.25 * (p[c - PADDED] + p[c + PADDED] + p[c - 1] + p[c + 1])

    @wp.kernel
    def subtract_gradient(us: Plane, vs: Plane, densities: Plane, pressures: Plane, states: State):
        row, part = wp.tid()
        u, v, density, p, state = dense(us), dense(vs), dense(densities), dense(pressures), dense(states)
        for j in range(padded_span):
            c = first_padded(row + BORDER - REACH - 1, part) + j
            state[c] = wp.vec4(
                u[c] - 0.5 * (p[c + PADDED] - p[c - PADDED]),
                v[c] - 0.5 * (p[c + 1] - p[c - 1]),
                density[c],
                0.0,
            )

    @wp.kernel
    def seed(density: Plane, target: Plane, cotangent: State):
        c = wp.tid()
        cotangent[c] = wp.vec4(0.0, 0.0, density[c] - target[c], 0.0)

    return SimpleNamespace(
        inside=(SIDE, SIDE // span),
        parts=PADDED // padded_span,
        advect=advect,
        advect_back=advect_back,
        fold=fold,
        collect=collect,
        wrap_columns=wrap_columns,
        first_sweep=first_sweep,
        sweep=sweep,
        subtract_gradient=subtract_gradient,
        seed=seed,
    )
