"""The row in plain Taichi.

Its tape keeps every step's particles. A grid for each step would take 14 GiB, so there is one, which the way
back fills again. Taichi cannot differentiate `ti.svd`, so that alone has an adjoint by hand. Particles are
alike, so masses are in units of one particle's.
"""

from functools import partial

import taichi as ti
from harness import peer_taichi
from taichi.math import mat3, vec3

from rows.plasticine import problem
from rows.plasticine.problem import (
    CELL,
    DT,
    GRID,
    LAME_LAMBDA,
    LAME_MU,
    MARGIN,
    PARTICLES,
    STEPS,
    STEPS_PER_POINT,
)

ORIGIN, GRAVITY, TOOL_START = vec3(problem.ORIGIN), vec3(problem.GRAVITY), vec3(problem.TOOL_START)
# Under a square root, so that a zero vector's length has a derivative.
TINY = 1e-20
# The SVD's adjoint divides by differences of squared singular values, which are zero at rest.
LEAST_GAP = 1e-6


@ti.func
def diagonal(values):
    return mat3(values.x, 0, 0, 0, values.y, 0, 0, 0, values.z)


@ti.func
def stencil(position):
    in_cells = (position - ORIGIN) / CELL
    base = ti.cast(in_cells - 0.5, ti.i32)
    f = in_cells - base
    return base, f, ti.Matrix.rows([0.5 * (1.5 - f) ** 2, 0.75 - (f - 1) ** 2, 0.5 * (f - 0.5) ** 2])


@ti.func
def svd_adjoint(U, s, V, by_U, by_s, by_V):
    left, right = U.transpose() @ by_U, V.transpose() @ by_V
    inner = diagonal(by_s)
    for i, j in ti.static([(0, 1), (0, 2), (1, 2)]):
        gap = s[j] ** 2 - s[i] ** 2
        gap = ti.select(gap > 0, ti.max(gap, LEAST_GAP), ti.min(gap, -LEAST_GAP))
        a, b = (left[i, j] - left[j, i]) / gap, (right[i, j] - right[j, i]) / gap
        inner[i, j] = a * s[j] + b * s[i]
        inner[j, i] = a * s[i] + b * s[j]
    return U @ inner @ V.transpose()


def build():
    # The adjoint of a matrix product draws a harmless warning for each element.
    ti.set_logging_level(ti.ERROR)

    def history(kind):
        return kind.field(shape=(STEPS + 1, PARTICLES), needs_grad=True)

    x, v, slip, pushed_v, stretches = (history(vec3) for _ in range(5))
    C, F, U, V, affine = (history(mat3) for _ in range(5))
    nodes = (GRID + 1,) * 3
    momentum, node_v = (vec3.field(shape=nodes, needs_grad=True) for _ in range(2))
    mass = ti.field(float, nodes, needs_grad=True)
    path = vec3.field(shape=problem.PATH_POINTS, needs_grad=True)
    tool_x, tool_v = (vec3.field(shape=STEPS + 1, needs_grad=True) for _ in range(2))
    loss = ti.field(float, (), needs_grad=True)
    start, target = (vec3.field(shape=PARTICLES) for _ in range(2))
    path.from_numpy(problem.PATH)
    start.from_numpy(problem.START)
    target.from_numpy(problem.TARGET)
    tool_x[0] = TOOL_START

    @ti.kernel
    def begin():
        for p in range(PARTICLES):
            x[0, p] = start[p]
            F[0, p] = diagonal(vec3(1))

    @ti.kernel
    def move_tool():
        for t in range(STEPS):
            point = t // STEPS_PER_POINT
            before = ti.select(point > 0, path[ti.max(point - 1, 0)], 0)
            stride = (path[point] - before) / STEPS_PER_POINT
            tool_x[t + 1] = TOOL_START + before + (t % STEPS_PER_POINT + 1) * stride
            tool_v[t + 1] = stride / DT

    @ti.kernel
    def decompose(t: int):
        for p in range(PARTICLES):
            left, S, right = ti.svd(F[t, p] + DT * C[t, p] @ F[t, p])
            U[t, p], stretches[t, p], V[t, p] = left, vec3(S[0, 0], S[1, 1], S[2, 2]), right

    @ti.kernel
    def decompose_back(t: int):
        for p in range(PARTICLES):
            by_trial = svd_adjoint(
                U[t, p], stretches[t, p], V[t, p], U.grad[t, p], stretches.grad[t, p], V.grad[t, p]
            )
            F.grad[t, p] += by_trial + DT * C[t, p].transpose() @ by_trial
            C.grad[t, p] += DT * by_trial @ F[t, p].transpose()

    @ti.kernel
    def deform(t: int):
        for p in range(PARTICLES):
            strain = ti.log(stretches[t, p])
            growth = strain.sum()
            shear = strain - growth / 3
            share = problem.YIELD_STRESS / (2 * LAME_MU * shear.norm(TINY))
            kept = ti.min(share, 1) * shear + growth / 3
            # Only what yields is rebuilt from its SVD, whose rounding would add up over the steps.
            if share < 1:
                F[t + 1, p] = U[t, p] @ diagonal(ti.exp(kept)) @ V[t, p].transpose()
            else:
                F[t + 1, p] = F[t, p] + DT * C[t, p] @ F[t, p]
            stress = U[t, p] @ diagonal(2 * LAME_MU * kept + LAME_LAMBDA * growth) @ U[t, p].transpose()
            affine[t, p] = CELL * C[t, p] - 4 * DT / (CELL * problem.DENSITY) * stress

    @ti.kernel
    def touch(t: int):
        for p in range(PARTICLES):
            arm, relative = x[t, p] - tool_x[t], v[t, p] - tool_v[t]
            normal = arm.normalized()
            gap = ti.max(arm.norm() - problem.TOOL_RADIUS, -problem.DEEPEST)
            push = -0.5 * (gap / DT + relative.dot(normal))
            kick, new_slip = vec3(0), vec3(0)
            if push > 0:
                sliding = relative - relative.dot(normal) * normal
                strayed = slip[t, p] - slip[t, p].dot(normal) * normal + DT * sliding
                hold = 0.25 / DT * strayed + 0.5 * sliding
                share = ti.min(1, problem.TOOL_FRICTION * push / hold.norm(TINY))
                kick, new_slip = push * normal - share * hold, share * strayed
            pushed_v[t, p] = v[t, p] + kick
            slip[t + 1, p] = new_slip

    @ti.kernel
    def clear_grid():
        for node in ti.grouped(mass):
            # No other node has been written to.
            if mass[node] > 0:
                momentum[node], momentum.grad[node], node_v.grad[node] = vec3(0), vec3(0), vec3(0)
                mass[node], mass.grad[node] = 0, 0

    @ti.kernel
    def to_grid(t: int):
        for p in range(PARTICLES):
            base, f, w = stencil(x[t, p])
            velocity, per_cell = pushed_v[t, p], affine[t, p]
            for i, j, k in ti.static(ti.ndrange(3, 3, 3)):
                node, weight = base + ti.Vector([i, j, k]), w[i, 0] * w[j, 1] * w[k, 2]
                momentum[node] += weight * (velocity + per_cell @ (vec3(i, j, k) - f))
                mass[node] += weight

    @ti.kernel
    def update_grid():
        for node in ti.grouped(mass):
            if mass[node] > problem.EMPTY_MASS:
                u = momentum[node] / mass[node] + DT * GRAVITY
                for axis in ti.static(range(3)):
                    into = u[axis]
                    if (node[axis] <= MARGIN and into < 0) or (node[axis] >= GRID - MARGIN and into > 0):
                        u[axis] = 0
                        u *= ti.max(0, 1 - problem.WALL_FRICTION * ti.abs(into) / u.norm(TINY))
                node_v[node] = u

    @ti.kernel
    def to_particles(t: int):
        for p in range(PARTICLES):
            base, f, w = stencil(x[t, p])
            velocity, moment = vec3(0), mat3(0)
            for i, j, k in ti.static(ti.ndrange(3, 3, 3)):
                share = w[i, 0] * w[j, 1] * w[k, 2] * node_v[base + ti.Vector([i, j, k])]
                velocity += share
                moment += share.outer_product(vec3(i, j, k) - f)
            x[t + 1, p] = x[t, p] + DT * velocity
            v[t + 1, p] = velocity
            C[t + 1, p] = 4 / CELL * moment

    @ti.kernel
    def measure():
        for p in range(PARTICLES):
            loss[None] += 0.5 * (x[STEPS, p] - target[p]).norm_sqr()

    def fill_grid(t):
        clear_grid()
        to_grid(t)
        update_grid()

    @ti.ad.grad_replaced
    def step(t):
        decompose(t)
        deform(t)
        touch(t)
        fill_grid(t)
        to_particles(t)

    @ti.ad.grad_for(step)
    def step_back(t):
        fill_grid(t)
        to_particles.grad(t)
        update_grid.grad()
        to_grid.grad(t)
        touch.grad(t)
        deform.grad(t)
        decompose_back(t)

    def forward():
        begin()
        move_tool()
        for t in range(STEPS):
            step(t)
        measure()

    return forward, loss, path


prepare = partial(peer_taichi.plain, build)
