"""Taichi's fields and kernels. Every step's x, F and grids are stored, so nothing is recomputed."""

import taichi as ti
from taichi.math import mat2, vec2, vec3

from rows.mpm2d.problem import (
    DT,
    EMPTY_MASS,
    GRAVITY,
    GRID,
    LAME_LAMBDA,
    LAME_MU,
    NODES,
    NODES_Y,
    PARTICLES,
    STEPS,
    WALL_NODES,
)


@ti.func
def stencil_at(x):
    """The first node, the way from it to x in cells, and the weights by offset and axis."""
    first = ti.cast(x * GRID - 0.5, ti.i32)
    f = x * GRID - first
    weights = ti.Matrix.rows([0.5 * (1.5 - f) ** 2, 0.75 - (f - 1) ** 2, 0.5 * (f - 0.5) ** 2])
    return first[0] * NODES_Y + first[1], f, weights


@ti.func
def kirchhoff_stress(F):
    J = F.determinant()
    turn = vec2(F[0, 0] + F[1, 1], F[1, 0] - F[0, 1])
    unit = turn * ti.rsqrt(turn.norm_sqr())
    R = mat2(unit[0], -unit[1], unit[1], unit[0])
    return 2 * LAME_MU * (F - R) @ F.transpose() + LAME_LAMBDA * (J - 1) * J * mat2(1, 0, 0, 1)


@ti.data_oriented
class Simulation:
    def __init__(self) -> None:
        self.initial_v = vec2.field(shape=PARTICLES, needs_grad=True)
        self.initial_x = vec2.field(shape=PARTICLES)
        self.x = vec2.field(shape=(STEPS + 1, PARTICLES), needs_grad=True)
        self.F = mat2.field(shape=(STEPS, PARTICLES), needs_grad=True)
        # Momentum, then mass.
        self.grid = vec3.field(shape=(STEPS, NODES), needs_grad=True)
        self.u = vec2.field(shape=(STEPS, NODES), needs_grad=True)

    @ti.func
    def scatter(self, t, x, v, C, F):
        affine = C * (1 / GRID) - 4 * GRID * DT * kirchhoff_stress(F)
        first, fraction, w = stencil_at(x)
        at_first = v - affine @ fraction
        for i, j in ti.static(ti.ndrange(3, 3)):
            momentum = at_first + affine @ vec2(i, j)
            self.grid[t, first + i * NODES_Y + j] += w[i, 0] * w[j, 1] * vec3(momentum[0], momentum[1], 1)

    @ti.func
    def update_node(self, t, node):
        total = self.grid[t, node]
        u = vec2(total[0], total[1]) * (1 / ti.max(total[2], EMPTY_MASS)) + vec2(0, -DT * GRAVITY)
        self.u[t, node] = vec2(
            ti.select(node < WALL_NODES * NODES_Y and u[0] < 0, 0.0, u[0]),
            ti.select(node % NODES_Y < WALL_NODES and u[1] < 0, 0.0, u[1]),
        )

    @ti.func
    def gather(self, t, x):
        first, fraction, w = stencil_at(x)
        v = vec2(0)
        moment = mat2(0)
        for i, j in ti.static(ti.ndrange(3, 3)):
            share = w[i, 0] * w[j, 1] * self.u[t, first + i * NODES_Y + j]
            v += share
            moment += share.outer_product(vec2(i, j))
        return v, 4 * GRID * (moment - v.outer_product(fraction))

    @ti.kernel
    def reset(self):
        """The other adjoints need no clearing: the adjoint of a store zeroes what it has read."""
        for t, node in self.grid:
            self.grid[t, node] = vec3(0)
            self.grid.grad[t, node] = vec3(0)
        for p in range(PARTICLES):
            self.x[0, p] = self.initial_x[p]
            self.F[0, p] = mat2(1, 0, 0, 1)
            self.initial_v.grad[p] = vec2(0)

    @ti.kernel
    def begin(self):
        for p in range(PARTICLES):
            self.scatter(0, self.x[0, p], self.initial_v[p], mat2(0), self.F[0, p])

    @ti.kernel
    def advance(self, t: ti.i32):
        """Ends step t and begins the next, so v and C never reach memory and a step is one launch."""
        for node in range(NODES):
            self.update_node(t, node)
        for p in range(PARTICLES):
            v, C = self.gather(t, self.x[t, p])
            x = self.x[t, p] + DT * v
            F = self.F[t, p] + DT * C @ self.F[t, p]
            self.x[t + 1, p] = x
            self.F[t + 1, p] = F
            self.scatter(t + 1, x, v, C, F)

    @ti.kernel
    def finish(self):
        for node in range(NODES):
            self.update_node(STEPS - 1, node)
        for p in range(PARTICLES):
            v, _ = self.gather(STEPS - 1, self.x[STEPS - 1, p])
            self.x[STEPS, p] = self.x[STEPS - 1, p] + DT * v

    @ti.kernel
    def mean_x(self) -> vec2:
        total = ti.Vector.zero(ti.f64, 2)
        for p in range(PARTICLES):
            total += self.x[STEPS, p]
        return ti.cast(total / PARTICLES, ti.f32)

    @ti.kernel
    def seed_mean_x(self, cotangent: vec2):
        for p in range(PARTICLES):
            self.x.grad[STEPS, p] = cotangent / PARTICLES
