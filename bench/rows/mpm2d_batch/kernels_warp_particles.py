"""Warp's kernels for particles, here and in mpm2d. A group's members lie end to end in flat arrays.

The way back is written out: a gather and a scatter are each other's transposes.

On a CPU a thread takes a block of particles. A first loop writes only to local variables, so Clang vectorises
it across the particles, and a second scatters. A `vec2` or a `mat22` would stop that, since the calling
convention packs their numbers in pairs. So a matrix and a vector go side by side in one `Affine`: a
particle's state is (F | x), and what it takes from a grid or gives to one is (A | v), the field v + A r.
"""

from types import ModuleType, SimpleNamespace

import warp as wp
from harness.peer_warp import MODULE_OPTIONS, dense

wp.set_module_options(MODULE_OPTIONS)

Numbers = wp.array[float]
Affine = wp.types.matrix((2, 3), float)
# The column of an `Affine` that is its vector.
V = 2
# A field to scatter, [column, component]. Its components are a grid's: momentum, mass and a spare.
Wide = wp.types.matrix((3, 4), float)
# Where things lie in what the first loop hands on for a particle. Going back, the state is its adjoint.
STATE, WEIGHTS, BY_TENSION, RESULTS = 0, 6, 12, 13


@wp.func
def square(a: float, b: float, c: float, d: float):
    return Affine(a, b, 0.0, c, d, 0.0)


@wp.func
def with_vector(A: Affine, x: float, y: float):
    return Affine(A[0, 0], A[0, 1], x, A[1, 0], A[1, 1], y)


@wp.func
def transposed(A: Affine):
    return square(A[0, 0], A[1, 0], A[0, 1], A[1, 1])


@wp.func
def product(A: Affine, B: Affine):
    """Of the matrices alone."""
    result = Affine()
    for i in range(2):
        for j in range(2):
            result[i, j] = A[i, 0] * B[0, j] + A[i, 1] * B[1, j]
    return result


@wp.func
def spline(x: float, y: float):
    """The weights, [axis, offset]."""
    return Affine(
        0.5 * (0.5 - x) * (0.5 - x),
        0.75 - x * x,
        0.5 * (0.5 + x) * (0.5 + x),
        0.5 * (0.5 - y) * (0.5 - y),
        0.75 - y * y,
        0.5 * (0.5 + y) * (0.5 + y),
    )


@wp.func
def centred(field: Affine, x: float, y: float):
    """The same field, with r taken from the middle node."""
    return with_vector(
        field,
        field[0, V] - field[0, 0] * x - field[0, 1] * y,
        field[1, V] - field[1, 0] * x - field[1, 1] * y,
    )


@wp.func
def polar(F: Affine):
    """The rotation, one over the sum of the singular values, and the determinant."""
    cos, sin = F[0, 0] + F[1, 1], F[1, 0] - F[0, 1]
    scale = 1.0 / wp.sqrt(cos * cos + sin * sin)
    return scale * square(cos, -sin, sin, cos), scale, F[0, 0] * F[1, 1] - F[0, 1] * F[1, 0]


def build(scene: ModuleType, on_cpu: bool) -> SimpleNamespace:
    """The scene is a row's `problem`. If it has no muscles, their arrays may be None.

    States are [member, block, number, particle in the block].
    """
    CELLS, DT, SCALE = float(scene.GRID), scene.DT, scene.SCALE
    LAME_LAMBDA, LAME_MU, MUSCLES = scene.LAME_LAMBDA, scene.LAME_MU, scene.MUSCLES
    NODES, NODES_Y, PARTICLES = scene.NODES, scene.NODES_Y, scene.PARTICLES
    block = scene.CPU_BLOCK if on_cpu else 1
    blocks = -(-PARTICLES // block)
    Results = wp.types.matrix((RESULTS, block), float)
    # The block's `Wide` fields. With whole rows in memory, Clang scatters a node's four numbers at once.
    Fields = wp.types.matrix((3 * block, 4), float)
    Firsts = wp.types.vector(block, int)

    @wp.func
    def stencil_at(state: Affine):
        """The first node, and the way from the middle one to x."""
        i, j = int(state[0, V] * CELLS - 0.5), int(state[1, V] * CELLS - 0.5)
        # The masks show the compiler that no index is negative, and so none needs wrapping.
        first = (i * NODES_Y + j) & 0xFFFF
        return first, state[0, V] * CELLS - float(i + 1), state[1, V] * CELLS - float(j + 1)

    @wp.func
    def node_value(grid: Numbers, first: int, i: int, j: int, component: int):
        return grid[3 * (first + i * NODES_Y + j) + component]

    @wp.func
    def gather(grid: Numbers, first: int, x: float, y: float):
        """(Σ w u rᵀ | Σ w u)."""
        w, result = spline(x, y), Affine()
        for c in range(2):
            total, along_x, along_y = 0.0, 0.0, 0.0
            for i in range(3):
                low, high = (
                    w[1, 0] * node_value(grid, first, i, 0, c),
                    w[1, 2] * node_value(grid, first, i, 2, c),
                )
                line = w[0, i] * (low + high + w[1, 1] * node_value(grid, first, i, 1, c))
                total += line
                along_x += float(i - 1) * line
                along_y += w[0, i] * (high - low)
            result[c, 0] = along_x - total * x
            result[c, 1] = along_y - total * y
            result[c, V] = total
        return result

    @wp.func
    def position_gradient(grid: Numbers, first: int, x: float, y: float, field: Affine, mass: float):
        """Of Σ w u · (v + A r, mass)."""
        w, slope = spline(x, y), Affine(x - 0.5, -2.0 * x, x + 0.5, y - 0.5, -2.0 * y, y + 0.5)
        A, gathered = centred(field, x, y), gather(grid, first, x, y)
        by_x = -gathered[0, V] * A[0, 0] - gathered[1, V] * A[1, 0]
        by_y = -gathered[0, V] * A[0, 1] - gathered[1, V] * A[1, 1]
        for i in range(3):
            line, line_y = 0.0, 0.0
            for j in range(3):
                dot = 0.0
                for c in range(2):
                    value = A[c, V] + float(i - 1) * A[c, 0] + float(j - 1) * A[c, 1]
                    dot += value * node_value(grid, first, i, j, c)
                if mass != 0.0:
                    dot += mass * node_value(grid, first, i, j, 2)
                line += w[1, j] * dot
                line_y += slope[1, j] * dot
            by_x += slope[0, i] * line
            by_y += w[0, i] * line_y
        return CELLS * by_x, CELLS * by_y

    @wp.func
    def moved(state: Affine, flow: Affine):
        F = state + SCALE * product(flow, state)
        return with_vector(F, state[0, V] + DT * flow[0, V], state[1, V] + DT * flow[1, V])

    @wp.func
    def momentum_field(flow: Affine, F: Affine, tension: float):
        R, _scale, J = polar(F)
        dilation = LAME_LAMBDA * (J - 1.0) * J
        strain = 2.0 * LAME_MU * (F - R) + square(0.0, tension * F[0, 1], 0.0, tension * F[1, 1])
        stress = product(strain, transposed(F)) + square(dilation, 0.0, 0.0, dilation)
        return with_vector(4.0 * flow - SCALE * stress, flow[0, V], flow[1, V])

    @wp.func
    def stress_gradient(F: Affine, tension: float, S: Affine):
        """Of S : τ for a symmetric S, by F and by the tension."""
        R, scale, J = polar(F)
        SF, turned = product(S, F), square(R[0, 1], -R[0, 0], R[0, 0], R[0, 1])
        by_angle = R[0, 1] * (SF[0, 0] + SF[1, 1]) + R[0, 0] * (SF[1, 0] - SF[0, 1])
        by_F = 2.0 * LAME_MU * (2.0 * SF - product(S, R) - scale * by_angle * turned)
        by_F += (
            LAME_LAMBDA * (2.0 * J - 1.0) * (S[0, 0] + S[1, 1]) * square(F[1, 1], -F[1, 0], -F[0, 1], F[0, 0])
        )
        by_F += square(0.0, 2.0 * tension * SF[0, 1], 0.0, 2.0 * tension * SF[1, 1])
        return by_F, F[0, 1] * SF[0, 1] + F[1, 1] * SF[1, 1]

    @wp.func
    def place(thread: int):
        """The member, its first particle in this block, and where the block's states begin."""
        member = 0 if wp.static(on_cpu) else thread // blocks
        return member, ((thread - member * blocks) & 0xFFFF) * block, (thread & 0xFFFFF) * 6 * block

    @wp.func
    def state_at(states: Numbers, at: int):
        state = Affine()
        for k in range(6):
            state[k // 3, k % 3] = states[at + k * block]
        return state

    @wp.func
    def tension_of(muscles: wp.array[int], tensions: Numbers, member: int, particle: int):
        tension = 0.0
        if wp.static(MUSCLES > 0):
            tension = dense(tensions)[member * (MUSCLES + 1) + (dense(muscles)[particle] & 0xFF)]
        return tension

    @wp.func
    def scatter(grid: Numbers, first: int, w: Affine, field: Wide):
        """Adds w (v + A r) for a centred field."""
        for j in range(3):
            for i in range(3):
                for c in range(4):
                    line = w[1, j] * (field[V, c] + float(j - 1) * field[1, c])
                    share = w[0, i] * (line + float(i - 1) * (w[1, j] * field[0, c]))
                    at = 4 * ((first & 0xFFFFFF) + i * NODES_Y + j) + c
                    if wp.static(on_cpu):
                        grid[at] = grid[at] + share
                    elif share != 0.0:
                        wp.atomic_add(grid, at, share)

    @wp.kernel
    def advance(
        states: Numbers,
        muscles: wp.array[int],
        tensions: Numbers,
        u: Numbers,
        next_states: Numbers,
        grid: Numbers,
    ):
        member, start, at = place(wp.tid())
        results, fields, firsts = Results(), Fields(), Firsts()
        for b in range(block):
            tension = tension_of(muscles, tensions, member, start + b)
            old = state_at(dense(states), at + b)
            first, x, y = stencil_at(old)
            flow = gather(dense(u), member * NODES + first, x, y)
            state = moved(old, flow)
            first, x, y = stencil_at(state)
            field, w = centred(momentum_field(flow, state, tension), x, y), spline(x, y)
            firsts[b] = member * NODES + first
            for k in range(6):
                results[STATE + k, b] = state[k // 3, k % 3]
                results[WEIGHTS + k, b] = w[k // 3, k % 3]
            for k in range(3):
                fields[k * block + b, 0] = field[0, k]
                fields[k * block + b, 1] = field[1, k]
                fields[k * block + b, 2] = float(k == V)
                fields[k * block + b, 3] = 0.0
        stored = dense(next_states)
        for k in range(6):
            for b in range(block):
                stored[at + k * block + b] = results[STATE + k, b]
        for b in range(block):
            if start + b >= PARTICLES:
                break
            w, wide = Affine(), Wide()
            for k in range(12):
                wide[k // 4, k % 4] = fields[k // 4 * block + b, k % 4]
            for k in range(6):
                w[k // 3, k % 3] = results[WEIGHTS + k, b]
            scatter(dense(grid), firsts[b], w, wide)

    @wp.kernel
    def advance_back(
        states: Numbers,
        muscles: wp.array[int],
        tensions: Numbers,
        u: Numbers,
        next_states: Numbers,
        by_grid: Numbers,
        by_states: Numbers,
        by_tensions: Numbers,
        by_u: Numbers,
    ):
        member, start, at = place(wp.tid())
        results, fields, firsts = Results(), Fields(), Firsts()
        for b in range(block):
            tension = tension_of(muscles, tensions, member, start + b)
            old, state = state_at(dense(states), at + b), state_at(dense(next_states), at + b)
            first, x, y = stencil_at(old)
            first += member * NODES
            flow = gather(dense(u), first, x, y)

            next_first, next_x, next_y = stencil_at(state)
            next_first += member * NODES
            field = momentum_field(flow, state, tension)
            by_field = gather(dense(by_grid), next_first, next_x, next_y)
            by_x, by_y = position_gradient(dense(by_grid), next_first, next_x, next_y, field, 1.0)
            by_F, by_tension = stress_gradient(
                state, tension, -0.5 * SCALE * (by_field + transposed(by_field))
            )
            by_state = state_at(dense(by_states), at + b) + with_vector(by_F, by_x, by_y)

            by_flow = with_vector(
                4.0 * by_field + SCALE * product(by_state, transposed(old)),
                by_field[0, V] + DT * by_state[0, V],
                by_field[1, V] + DT * by_state[1, V],
            )
            by_x, by_y = position_gradient(dense(u), first, x, y, by_flow, 0.0)
            by_state += with_vector(SCALE * product(transposed(flow), by_state), by_x, by_y)

            field, w = centred(by_flow, x, y), spline(x, y)
            firsts[b] = first
            results[BY_TENSION, b] = by_tension
            for k in range(6):
                results[STATE + k, b] = by_state[k // 3, k % 3]
                results[WEIGHTS + k, b] = w[k // 3, k % 3]
            for k in range(3):
                fields[k * block + b, 0] = field[0, k]
                fields[k * block + b, 1] = field[1, k]
                fields[k * block + b, 2] = 0.0
                fields[k * block + b, 3] = 0.0
        stored = dense(by_states)
        for k in range(6):
            for b in range(block):
                stored[at + k * block + b] = results[STATE + k, b]
        for b in range(block):
            if start + b >= PARTICLES:
                break
            w, wide = Affine(), Wide()
            for k in range(12):
                wide[k // 4, k % 4] = fields[k // 4 * block + b, k % 4]
            for k in range(6):
                w[k // 3, k % 3] = results[WEIGHTS + k, b]
            scatter(dense(by_u), firsts[b], w, wide)
            if wp.static(MUSCLES > 0):
                muscle = dense(muscles)[start + b] & 0xFF
                if muscle < MUSCLES:
                    wp.atomic_add(dense(by_tensions), member * (MUSCLES + 1) + muscle, results[BY_TENSION, b])

    return SimpleNamespace(block=block, advance=advance, advance_back=advance_back)
