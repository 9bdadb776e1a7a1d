"""The row in plain Taichi. Its tape needs every step's particles and grids."""

from functools import partial

import taichi as ti
from harness import peer_taichi
from taichi.math import mat2, vec2

from rows.mpm2d import problem
from rows.mpm2d.problem import DT, GRAVITY, GRID, LAME_LAMBDA, LAME_MU, PARTICLES, STEPS, WALL_NODES


@ti.func
def stencil(position):
    base = ti.cast(position * GRID - 0.5, ti.i32)
    f = position * GRID - base
    return base, f, ti.Matrix.rows([0.5 * (1.5 - f) ** 2, 0.75 - (f - 1) ** 2, 0.5 * (f - 0.5) ** 2])


@ti.func
def rotation(F):
    c, s = vec2(F[0, 0] + F[1, 1], F[1, 0] - F[0, 1]).normalized()
    return mat2(c, -s, s, c)


def build():
    x, v = (vec2.field(shape=(STEPS + 1, PARTICLES), needs_grad=True) for _ in range(2))
    C, F = (mat2.field(shape=(STEPS + 1, PARTICLES), needs_grad=True) for _ in range(2))
    momentum, node_v = (vec2.field(shape=(STEPS, GRID + 1, GRID + 1), needs_grad=True) for _ in range(2))
    node_mass = ti.field(float, (STEPS, GRID + 1, GRID + 1), needs_grad=True)
    velocity, mean_x = (vec2.field(shape=(), needs_grad=True) for _ in range(2))
    loss = ti.field(float, (), needs_grad=True)
    initial_x = vec2.field(shape=PARTICLES)
    initial_x.from_numpy(problem.initial_positions())

    @ti.ad.no_grad
    def clear():
        for total in (momentum, node_mass, mean_x):
            total.fill(0)

    @ti.kernel
    def begin():
        for p in range(PARTICLES):
            x[0, p] = initial_x[p]
            v[0, p] = velocity[None]
            F[0, p] = mat2(1, 0, 0, 1)

    @ti.kernel
    def to_grid(t: int):
        for p in range(PARTICLES):
            eye = mat2(1, 0, 0, 1)
            new_F = (eye + DT * C[t, p]) @ F[t, p]
            F[t + 1, p] = new_F
            J = new_F.determinant()
            stress = (
                2 * LAME_MU * (new_F - rotation(new_F)) @ new_F.transpose() + LAME_LAMBDA * (J - 1) * J * eye
            )
            affine = C[t, p] - 4 * GRID**2 * DT * stress
            base, f, w = stencil(x[t, p])
            for i, j in ti.static(ti.ndrange(3, 3)):
                weight = w[i, 0] * w[j, 1]
                momentum[t, base.x + i, base.y + j] += weight * (v[t, p] + affine @ ((vec2(i, j) - f) / GRID))
                node_mass[t, base.x + i, base.y + j] += weight

    @ti.kernel
    def update_grid(t: int):
        for i, j in ti.ndrange(GRID + 1, GRID + 1):
            u = momentum[t, i, j] / ti.max(node_mass[t, i, j], problem.EMPTY_MASS) + vec2(0, -DT * GRAVITY)
            if (i < WALL_NODES and u.x < 0) or (i > GRID - WALL_NODES and u.x > 0):
                u.x = 0
            if (j < WALL_NODES and u.y < 0) or (j > GRID - WALL_NODES and u.y > 0):
                u.y = 0
            node_v[t, i, j] = u

    @ti.kernel
    def to_particles(t: int):
        for p in range(PARTICLES):
            base, f, w = stencil(x[t, p])
            new_v, new_C = vec2(0), mat2(0)
            for i, j in ti.static(ti.ndrange(3, 3)):
                share = w[i, 0] * w[j, 1] * node_v[t, base.x + i, base.y + j]
                new_v += share
                new_C += 4 * GRID * share.outer_product(vec2(i, j) - f)
            v[t + 1, p] = new_v
            C[t + 1, p] = new_C
            x[t + 1, p] = x[t, p] + DT * new_v

    @ti.kernel
    def average():
        for p in range(PARTICLES):
            mean_x[None] += x[STEPS, p] / PARTICLES

    @ti.kernel
    def measure():
        loss[None] = 0.5 * (mean_x[None] - vec2(problem.TARGET)).norm_sqr()

    def forward():
        clear()
        begin()
        for t in range(STEPS):
            to_grid(t)
            update_grid(t)
            to_particles(t)
        average()
        measure()

    return forward, loss, velocity


prepare = partial(peer_taichi.plain, build)
