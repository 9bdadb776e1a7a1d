"""The row in plain Warp.

Its tape keeps every step's particles. A grid for each step would take 14 GiB, so there is one, which the tape
fills again before it takes a step back. Particles are alike, so masses are in units of one particle's.
"""

from functools import partial

import numpy as np
import warp as wp
from harness import peer_warp

from rows.plasticine import problem
from rows.plasticine.problem import (
    CELL,
    DEEPEST,
    DENSITY,
    DT,
    EMPTY_MASS,
    GRID,
    LAME_LAMBDA,
    LAME_MU,
    MARGIN,
    PARTICLES,
    STEPS,
    STEPS_PER_POINT,
    TOOL_FRICTION,
    TOOL_RADIUS,
    WALL_FRICTION,
    YIELD_STRESS,
)
from rows.robot.kernels_plain_warp import in_groups

ORIGIN, GRAVITY, TOOL_START = wp.vec3(problem.ORIGIN), wp.vec3(problem.GRAVITY), wp.vec3(problem.TOOL_START)
Vectors, Matrices = wp.array[wp.vec3], wp.array[wp.mat33]


@wp.func
def capped(vector: wp.vec3, limit: float) -> float:
    """The factor that makes a vector no longer than a limit."""
    length = wp.length(vector)
    if length > limit:
        return limit / length
    return 1.0


@wp.func
def stencil(position: wp.vec3):
    """The first node, the position from it in cells, and the weights [offset, axis]."""
    in_cells = (position - ORIGIN) / CELL
    base = wp.vec3i(in_cells - wp.vec3(0.5))
    f = in_cells - wp.vec3(base)
    low, middle, high = wp.vec3(1.5) - f, f - wp.vec3(1.0), f - wp.vec3(0.5)
    w = wp.matrix_from_rows(
        0.5 * wp.cw_mul(low, low), wp.vec3(0.75) - wp.cw_mul(middle, middle), 0.5 * wp.cw_mul(high, high)
    )
    return base, f, w


@wp.func
def slide(u: wp.vec3, node: int, axis: wp.vec3) -> wp.vec3:
    into = wp.dot(u, axis)
    if (node <= MARGIN and into < 0.0) or (node >= GRID - MARGIN and into > 0.0):
        along = u - into * axis
        return (1.0 - capped(along, WALL_FRICTION * wp.abs(into))) * along
    return u


@wp.func
def point_of(path: wp.array2d[float], point: int) -> wp.vec3:
    if point < 0:
        return wp.vec3()
    return wp.vec3(path[point, 0], path[point, 1], path[point, 2])


@wp.kernel
def move_tool(path: wp.array2d[float], tool_x: Vectors, tool_v: Vectors):
    t = wp.tid()
    point = t // STEPS_PER_POINT
    before = point_of(path, point - 1)
    stride = (point_of(path, point) - before) / float(STEPS_PER_POINT)
    tool_x[t + 1] = TOOL_START + before + float(t % STEPS_PER_POINT + 1) * stride
    tool_v[t + 1] = stride / DT


@wp.kernel
def deform(C: Matrices, F: Matrices, next_F: Matrices, affine: Matrices):
    p = wp.tid()
    trial = F[p] + DT * C[p] @ F[p]
    U, s, V = wp.svd3(trial)
    strain = wp.vec3(wp.log(s[0]), wp.log(s[1]), wp.log(s[2]))
    growth = wp.vec3(strain[0] + strain[1] + strain[2])
    shear = strain - growth / 3.0
    share = capped(shear, YIELD_STRESS / (2.0 * LAME_MU))
    kept = share * shear + growth / 3.0
    # Only what yields is rebuilt from its SVD, whose rounding would add up over the steps.
    if share < 1.0:
        next_F[p] = U @ wp.diag(wp.vec3(wp.exp(kept[0]), wp.exp(kept[1]), wp.exp(kept[2]))) @ wp.transpose(V)
    else:
        next_F[p] = trial
    stress = U @ wp.diag(2.0 * LAME_MU * kept + LAME_LAMBDA * growth) @ wp.transpose(U)
    affine[p] = CELL * C[p] - 4.0 * DT / (CELL * DENSITY) * stress


@wp.kernel
def touch(
    t: int,
    tool_x: Vectors,
    tool_v: Vectors,
    x: Vectors,
    v: Vectors,
    slip: Vectors,
    pushed_v: Vectors,
    next_slip: Vectors,
):
    p = wp.tid()
    arm, relative = x[p] - tool_x[t], v[p] - tool_v[t]
    normal = wp.normalize(arm)
    push = -0.5 * (wp.max(wp.length(arm) - TOOL_RADIUS, -DEEPEST) / DT + wp.dot(relative, normal))
    if push > 0.0:
        sliding = relative - wp.dot(relative, normal) * normal
        strayed = slip[p] - wp.dot(slip[p], normal) * normal + DT * sliding
        hold = 0.25 / DT * strayed + 0.5 * sliding
        share = capped(hold, TOOL_FRICTION * push)
        pushed_v[p] = v[p] + push * normal - share * hold
        next_slip[p] = share * strayed
    else:
        pushed_v[p] = v[p]
        next_slip[p] = wp.vec3()


@wp.kernel
def to_grid(x: Vectors, v: Vectors, affine: Matrices, momentum: wp.array3d[wp.vec3], mass: wp.array3d[float]):
    p = wp.tid()
    base, f, w = stencil(x[p])
    velocity, per_cell = v[p], affine[p]
    for i in range(3):
        for j in range(3):
            for k in range(3):
                weight = w[i, 0] * w[j, 1] * w[k, 2]
                share = weight * (velocity + per_cell @ (wp.vec3(float(i), float(j), float(k)) - f))
                wp.atomic_add(momentum, base[0] + i, base[1] + j, base[2] + k, share)
                wp.atomic_add(mass, base[0] + i, base[1] + j, base[2] + k, weight)


@wp.kernel
def update_grid(momentum: wp.array3d[wp.vec3], mass: wp.array3d[float], node_v: wp.array3d[wp.vec3]):
    i, j, k = wp.tid()
    if mass[i, j, k] > EMPTY_MASS:
        u = momentum[i, j, k] / mass[i, j, k] + DT * GRAVITY
        u = slide(u, i, wp.vec3(1.0, 0.0, 0.0))
        u = slide(u, j, wp.vec3(0.0, 1.0, 0.0))
        node_v[i, j, k] = slide(u, k, wp.vec3(0.0, 0.0, 1.0))


@wp.kernel
def to_particles(x: Vectors, node_v: wp.array3d[wp.vec3], next_x: Vectors, next_v: Vectors, next_C: Matrices):
    p = wp.tid()
    base, f, w = stencil(x[p])
    velocity, moment = wp.vec3(), wp.mat33()
    for i in range(3):
        for j in range(3):
            for k in range(3):
                share = w[i, 0] * w[j, 1] * w[k, 2] * node_v[base[0] + i, base[1] + j, base[2] + k]
                velocity += share
                moment += wp.outer(share, wp.vec3(float(i), float(j), float(k)) - f)
    next_x[p] = x[p] + DT * velocity
    next_v[p] = velocity
    next_C[p] = 4.0 / CELL * moment


@wp.kernel
def measure(x: Vectors, target: Vectors, loss: wp.array[float]):
    p = wp.tid()
    wp.atomic_add(loss, 0, 0.5 * wp.length_sq(x[p] - target[p]))


def build(path):
    x, v, slip, pushed_v = (peer_warp.history(STEPS, PARTICLES, wp.vec3) for _ in range(4))
    C, F, affine = (peer_warp.history(STEPS, PARTICLES, wp.mat33) for _ in range(3))
    zeros, nodes = partial(wp.zeros, requires_grad=True), (GRID + 1,) * 3
    grid = momentum, mass, node_v = [zeros(nodes, kind) for kind in (wp.vec3, float, wp.vec3)]
    tool_x, tool_v = (zeros(STEPS + 1, wp.vec3) for _ in range(2))
    target = wp.array(problem.TARGET, dtype=wp.vec3)
    x[0].assign(problem.START)
    F[0].fill_(wp.mat33(np.eye(3)))
    tool_x.fill_(TOOL_START)

    def fill_grid(t):
        momentum.zero_()
        mass.zero_()
        wp.launch(to_grid, PARTICLES, [x[t], pushed_v[t], affine[t]], [momentum, mass])
        wp.launch(update_grid, nodes, [momentum, mass], [node_v])

    def restore_grid(t):
        fill_grid(t)
        for array in grid:
            array.grad.zero_()

    def forward(loss, tape):
        wp.launch(move_tool, STEPS, [path], [tool_x, tool_v])
        for t in range(STEPS):
            wp.launch(deform, PARTICLES, [C[t], F[t]], [F[t + 1], affine[t]])
            wp.launch(touch, PARTICLES, [t, tool_x, tool_v, x[t], v[t], slip[t]], [pushed_v[t], slip[t + 1]])
            fill_grid(t)
            wp.launch(to_particles, PARTICLES, [x[t], node_v], [x[t + 1], v[t + 1], C[t + 1]])
            tape.record_func(partial(restore_grid, t), grid)
        wp.launch(measure, PARTICLES, [x[STEPS], target], [loss])

    return forward


# The whole path is one group.
prepare = partial(in_groups, build, problem.PATH, problem.PATH_POINTS)
