"""Warp's kernels. A grid holds momentum then mass, or velocity then zero.

The way back is written out: a gather and a scatter are each other's transposes.

On a CPU a thread takes a block of particles. A first loop writes only to local variables, so Clang vectorises
it across the particles, and a second stores the results and scatters. A `vec3` or a `vec4` would stop that,
since the calling convention packs them in pairs. So in the first loop a vector is a matrix's first column.
"""

from types import SimpleNamespace

import warp as wp
from harness.peer_warp import MODULE_OPTIONS, dense

from rows.mpm3d.problem import (
    DT,
    EMPTY_MASS,
    FIRST_X,
    FIRST_Y,
    FIRST_Z,
    FRICTION,
    GRAVITY,
    GRID,
    LAME_LAMBDA,
    LAME_MU,
    MUSCLES,
    NODES_Y,
    NODES_Z,
    SCALE,
    WALL_NODES,
)

wp.set_module_options({**MODULE_OPTIONS, "max_unroll": 32})

CELLS = float(GRID)
CPU_BLOCK = 48
Grid = wp.array[wp.vec4]
Numbers = wp.array[float]
Column = wp.mat33
# Where things lie in what the first loop hands to the second for a particle. Going back, they are adjoints.
X, F_ROWS, V, A_ROWS, EXTRA, RESULTS = 0, 3, 12, 15, 24, 25
Result = wp.types.vector(RESULTS, float)


@wp.func
def log(x: float):
    """Good to float32 from 0.45 to 2.2. A call to the C library would keep a loop from being vectorised."""
    s = (x - 1.0) / (x + 1.0)
    series = 0.0
    for term in range(8):
        series = series * (s * s) + 2.0 / float(15 - 2 * term)
    return s * series


@wp.func
def column(x: float, y: float, z: float):
    return Column(x, 0.0, 0.0, y, 0.0, 0.0, z, 0.0, 0.0)


@wp.func
def column_at(numbers: Numbers, first: int):
    return column(numbers[first], numbers[first + 1], numbers[first + 2])


@wp.func
def matrix_at(numbers: Numbers, first: int):
    matrix = wp.mat33()
    for i in range(3):
        for j in range(3):
            matrix[i, j] = numbers[first + 3 * i + j]
    return matrix


@wp.func
def along(axis: int):
    """A product with this turns a column into that column of a matrix."""
    unit = wp.mat33()
    unit[0, axis] = 1.0
    return unit


@wp.func
def spline(f: Column):
    """The weights and their slopes, [offset, axis]."""
    weights, slopes = wp.mat33(), wp.mat33()
    for axis in range(3):
        way = f[axis, 0]
        weights[0, axis] = 0.5 * (1.5 - way) * (1.5 - way)
        weights[1, axis] = 0.75 - (way - 1.0) * (way - 1.0)
        weights[2, axis] = 0.5 * (way - 0.5) * (way - 0.5)
        slopes[0, axis] = way - 1.5
        slopes[1, axis] = 2.0 - 2.0 * way
        slopes[2, axis] = way - 0.5
    return weights, slopes


@wp.func
def stencil_at(x: Column):
    """The first node, and the way from it to x."""
    i, j, k = int(x[0, 0] * CELLS - 0.5), int(x[1, 0] * CELLS - 0.5), int(x[2, 0] * CELLS - 0.5)
    first = ((i - FIRST_X) * NODES_Y + j - FIRST_Y) * NODES_Z + k - FIRST_Z
    # The masks show the compiler that no index is negative, and so none needs wrapping.
    return first & 0xFFFFFF, x * CELLS - column(float(i), float(j), float(k))


@wp.func
def node_at(first: int, i: int, j: int, k: int):
    return first + (i * NODES_Y + j) * NODES_Z + k


@wp.func
def head(u: wp.vec4):
    return wp.vec3(u[0], u[1], u[2])


@wp.func
def padded(u: wp.vec3, last: float):
    return wp.vec4(u[0], u[1], u[2], last)


@wp.func
def gather(grid: Numbers, first: int, f: Column):
    """Σ w u and Σ w u rᵀ."""
    w, _slopes = spline(f)
    total, moment = Column(), wp.mat33()
    for i in range(3):
        plane, plane_moment = Column(), wp.mat33()
        for j in range(3):
            low = w[0, 2] * column_at(grid, 4 * node_at(first, i, j, 0))
            high = w[2, 2] * column_at(grid, 4 * node_at(first, i, j, 2))
            line = w[j, 1] * (low + high + w[1, 2] * column_at(grid, 4 * node_at(first, i, j, 1)))
            plane += line
            plane_moment += float(j - 1) * line * along(1) + w[j, 1] * (high - low) * along(2)
        total += w[i, 0] * plane
        moment += w[i, 0] * plane_moment + float(i - 1) * (w[i, 0] * plane)
    return total, moment + total * wp.transpose(column(1.0, 1.0, 1.0) - f)


@wp.func
def weight_gradient(grid: Numbers, first: int, f: Column, v: Column, mass: float, A: wp.mat33):
    """Σ ∇w u · (v + A r, mass)."""
    w, slope = spline(f)
    at_first = v - A * f
    total = Column()
    for i in range(3):
        plane = Column()
        for j in range(3):
            line, line_z = 0.0, 0.0
            for k in range(3):
                at = 4 * node_at(first, i, j, k)
                value = at_first + A * column(float(i), float(j), float(k))
                product = wp.ddot(column_at(grid, at), value) + mass * grid[at + 3]
                line += w[k, 2] * product
                line_z += slope[k, 2] * product
            plane += column(w[j, 1] * line, slope[j, 1] * line, w[j, 1] * line_z)
        total += wp.cw_mul(column(slope[i, 0], w[i, 0], w[i, 0]), plane)
    return total


@wp.func
def cofactors_of(F: wp.mat33):
    cofactors = wp.mat33()
    for i in range(3):
        for j in range(3):
            cofactors[i, j] = F[i - 2, j - 2] * F[i - 1, j - 1] - F[i - 2, j - 1] * F[i - 1, j - 2]
    return cofactors


@wp.func
def fibre_of(F: wp.mat33):
    return column(F[0, 1], F[1, 1], F[2, 1])


@wp.func
def determinant(F: wp.mat33):
    return wp.ddot(fibre_of(F), fibre_of(cofactors_of(F)))


@wp.func
def affine_momentum(moment: wp.mat33, F: wp.mat33, tension: float):
    dilation = (LAME_LAMBDA * log(determinant(F)) - LAME_MU) * wp.identity(3, dtype=float)
    stress = LAME_MU * F * wp.transpose(F) + dilation + tension * fibre_of(F) * wp.transpose(fibre_of(F))
    return 4.0 * moment - SCALE * stress


@wp.func
def free_velocity(total: wp.vec4):
    return head(total) / total[3] - wp.vec3(0.0, DT * GRAVITY, 0.0)


@wp.func
def meets_floor(node: int, u: wp.vec3):
    return u[1] < 0.0 and (node // NODES_Z) % NODES_Y + FIRST_Y < WALL_NODES


def build(on_cpu: bool, lanes: int) -> SimpleNamespace:
    """Each lane scatters to a grid of its own. The nodes' kernels sum those grids, and clear them."""
    block = CPU_BLOCK if on_cpu else 1
    Results = wp.types.matrix((RESULTS, block), float)

    @wp.func
    def scatter(grid: Grid, x: Column, v: Column, mass: float, A: wp.mat33):
        """Adds w (v + A r, mass)."""
        first, f = stencil_at(x)
        w, _slopes = spline(f)
        at_first = padded((v - A * f)[:, 0], mass)
        ax, ay, az = padded(A[:, 0], 0.0), padded(A[:, 1], 0.0), padded(A[:, 2], 0.0)
        for i in range(3):
            for j in range(3):
                at_line = at_first + float(i) * ax + float(j) * ay
                for k in range(3):
                    node = node_at(first, i, j, k)
                    share = w[i, 0] * w[j, 1] * w[k, 2] * (at_line + float(k) * az)
                    if wp.static(on_cpu):
                        grid[node] = grid[node] + share
                    else:
                        wp.atomic_add(grid, node, share)

    @wp.func
    def hand_over(x: Column, F: wp.mat33, v: Column, A: wp.mat33):
        result = Result()
        for i in range(3):
            result[X + i] = x[i, 0]
            result[V + i] = v[i, 0]
            for j in range(3):
                result[F_ROWS + 3 * i + j] = F[i, j]
                result[A_ROWS + 3 * i + j] = A[i, j]
        return result

    @wp.func
    def take_over(result: Result, p: int, xs: Numbers, Fs: Numbers):
        """Stores x and F, and returns v and A."""
        v, A = Column(), wp.mat33()
        for i in range(3):
            xs[3 * p + i] = result[X + i]
            v[i, 0] = result[V + i]
            for j in range(3):
                Fs[9 * p + 3 * i + j] = result[F_ROWS + 3 * i + j]
                A[i, j] = result[A_ROWS + 3 * i + j]
        return v, A

    @wp.kernel
    def advance(
        xs: Numbers,
        Fs: Numbers,
        muscles: wp.array[int],
        tensions: Numbers,
        u: Numbers,
        next_xs: Numbers,
        next_Fs: Numbers,
        grid: Grid,
    ):
        start = (wp.tid() & 0xFFFFF) * block
        results = Results()
        for b in range(block):
            p = start + b
            x, old_F = column_at(dense(xs), 3 * p), matrix_at(dense(Fs), 9 * p)
            first, f = stencil_at(x)
            v, moment = gather(dense(u), first, f)
            F = old_F + SCALE * moment * old_F
            A = affine_momentum(moment, F, dense(tensions)[dense(muscles)[p] & 0xFF])
            result = hand_over(x + DT * v, F, v, A)
            for row in range(RESULTS):
                results[row, b] = result[row]
        for b in range(block):
            p, result = start + b, Result()
            for row in range(RESULTS):
                result[row] = results[row, b]
            v, A = take_over(result, p, dense(next_xs), dense(next_Fs))
            scatter(dense(grid), column_at(dense(next_xs), 3 * p), v, 1.0, A)

    @wp.kernel
    def advance_back(
        xs: Numbers,
        Fs: Numbers,
        muscles: wp.array[int],
        tensions: Numbers,
        u: Numbers,
        next_xs: Numbers,
        by_grid: Numbers,
        by_xs: Numbers,
        by_Fs: Numbers,
        by_tensions: Numbers,
        by_u: Grid,
    ):
        start = (wp.tid() & 0xFFFFF) * block
        results = Results()
        for b in range(block):
            p = start + b
            old_F, tension = matrix_at(dense(Fs), 9 * p), dense(tensions)[dense(muscles)[p] & 0xFF]
            first, f = stencil_at(column_at(dense(xs), 3 * p))
            v, moment = gather(dense(u), first, f)
            F = old_F + SCALE * moment * old_F
            A = affine_momentum(moment, F, tension)

            next_first, next_f = stencil_at(column_at(dense(next_xs), 3 * p))
            by_v, by_A = gather(dense(by_grid), next_first, next_f)
            by_weights = weight_gradient(dense(by_grid), next_first, next_f, v, 1.0, A)
            by_x = column_at(dense(by_xs), 3 * p) + CELLS * (by_weights - wp.transpose(A) * by_v)

            by_stress = -SCALE * (by_A + wp.transpose(by_A))
            pull = by_stress * fibre_of(F)
            by_F = matrix_at(dense(by_Fs), 9 * p) + LAME_MU * by_stress * F + tension * pull * along(1)
            by_F += 0.5 * LAME_LAMBDA * wp.trace(by_stress) / determinant(F) * cofactors_of(F)

            by_moment = 4.0 * by_A + SCALE * by_F * wp.transpose(old_F)
            by_v += DT * by_x
            by_F += SCALE * wp.transpose(moment) * by_F
            by_weights = weight_gradient(dense(u), first, f, by_v, 0.0, by_moment)
            by_x += CELLS * (by_weights - wp.transpose(by_moment) * v)
            result = hand_over(by_x, by_F, by_v, by_moment)
            result[EXTRA] = 0.5 * wp.ddot(fibre_of(F), pull)
            for row in range(RESULTS):
                results[row, b] = result[row]
        for b in range(block):
            p, result = start + b, Result()
            for row in range(RESULTS):
                result[row] = results[row, b]
            by_v, by_moment = take_over(result, p, dense(by_xs), dense(by_Fs))
            if muscles[p] < MUSCLES:
                wp.atomic_add(by_tensions, muscles[p], result[EXTRA])
            scatter(dense(by_u), column_at(dense(xs), 3 * p), by_v, 0.0, by_moment)

    @wp.func
    def drain(grids: wp.array2d[wp.vec4], node: int):
        total = wp.vec4()
        for lane in range(lanes):
            total += grids[lane, node]
            grids[lane, node] = wp.vec4()
        return total

    @wp.kernel
    def update_nodes(grids: wp.array2d[wp.vec4], totals: Grid, velocities: Grid):
        node = wp.tid()
        total = drain(grids, node)
        u = wp.vec3()
        if total[3] > EMPTY_MASS:
            u = free_velocity(total)
            if meets_floor(node, u):
                t = wp.vec3(u[0], 0.0, u[2])
                u = wp.max(wp.length(t) + FRICTION * u[1], 0.0) * wp.normalize(t)
        totals[node] = total
        velocities[node] = padded(u, 0.0)

    @wp.kernel
    def update_nodes_back(by_velocities: wp.array2d[wp.vec4], totals: Grid, by_totals: Grid):
        node = wp.tid()
        by_u = head(drain(by_velocities, node))
        total = totals[node]
        by_total = wp.vec4()
        if total[3] > EMPTY_MASS:
            u = free_velocity(total)
            if meets_floor(node, u):
                t, by_t = wp.vec3(u[0], 0.0, u[2]), wp.vec3(by_u[0], 0.0, by_u[2])
                by_u = wp.vec3()
                if wp.length(t) + FRICTION * u[1] > 0.0:
                    along = wp.dot(wp.normalize(t), by_t)
                    across = by_t - along * wp.normalize(t)
                    by_u = by_t + FRICTION * (u[1] / wp.length(t) * across + wp.vec3(0.0, along, 0.0))
            by_total = padded(by_u, -wp.dot(by_u, head(total)) / total[3]) / total[3]
        by_totals[node] = by_total

    return SimpleNamespace(
        block=block,
        advance=advance,
        advance_back=advance_back,
        update_nodes=update_nodes,
        update_nodes_back=update_nodes_back,
    )
