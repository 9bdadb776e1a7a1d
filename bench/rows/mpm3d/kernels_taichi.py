"""Taichi's fields and kernels. A grid holds momentum then mass, or velocity then zero.

The way back is written out: a gather and a scatter are each other's transposes.
"""

import taichi as ti
from taichi.math import mat3, vec3, vec4

from rows.mpm3d import problem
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
    NODES,
    NODES_Y,
    NODES_Z,
    PARTICLES,
    SCALE,
    TURNS,
    WALL_NODES,
)


@ti.func
def stencil_at(x):
    """The first node, and the way from it to x."""
    first = int(x * GRID - 0.5)
    return ((first.x - FIRST_X) * NODES_Y + first.y - FIRST_Y) * NODES_Z + first.z - FIRST_Z, x * GRID - first


@ti.func
def spline(f):
    """[offset, axis]."""
    return ti.Matrix.rows([0.5 * (1.5 - f) ** 2, 0.75 - (f - 1) ** 2, 0.5 * (f - 0.5) ** 2])


@ti.func
def node_at(first, i, j, k):
    return first + ((i * NODES_Y + j) * NODES_Z + k)


@ti.func
def columns(A):
    return vec4(A[:, 0], 0), vec4(A[:, 1], 0), vec4(A[:, 2], 0)


@ti.func
def gather(grids: ti.template(), t, first, f):
    """Σ w u and Σ w u rᵀ."""
    w = spline(f)
    total, along_x, along_y, along_z = vec4(0), vec4(0), vec4(0), vec4(0)
    for i in ti.static(range(3)):
        plane, plane_y, plane_z = vec4(0), vec4(0), vec4(0)
        for j in ti.static(range(3)):
            low, high = (
                w[0, 2] * grids[t, node_at(first, i, j, 0)],
                w[2, 2] * grids[t, node_at(first, i, j, 2)],
            )
            line = w[j, 1] * (low + high + w[1, 2] * grids[t, node_at(first, i, j, 1)])
            plane += line
            plane_y += (j - 1) * line
            plane_z += w[j, 1] * (high - low)
        total += w[i, 0] * plane
        along_x += (i - 1) * w[i, 0] * plane
        along_y += w[i, 0] * plane_y
        along_z += w[i, 0] * plane_z
    return total.xyz, ti.Matrix.cols([along_x.xyz, along_y.xyz, along_z.xyz]) + total.xyz.outer_product(1 - f)


@ti.func
def weight_gradient(grids: ti.template(), t, first, f, v, mass, A):
    """Σ ∇w u · (v + A r, mass)."""
    w, slope = spline(f), ti.Matrix.rows([f - 1.5, 2 - 2 * f, f - 0.5])
    at_first = vec4(v - A @ f, mass)
    ax, ay, az = columns(A)
    by_x, by_y, by_z = vec4(0), vec4(0), vec4(0)
    for i in ti.static(range(3)):
        plane, plane_y, plane_z = vec4(0), vec4(0), vec4(0)
        for j in ti.static(range(3)):
            line, line_z = vec4(0), vec4(0)
            for k in ti.static(range(3)):
                product = grids[t, node_at(first, i, j, k)] * (at_first + i * ax + j * ay + k * az)
                line += w[k, 2] * product
                line_z += slope[k, 2] * product
            plane += w[j, 1] * line
            plane_y += slope[j, 1] * line
            plane_z += w[j, 1] * line_z
        by_x += slope[i, 0] * plane
        by_y += w[i, 0] * plane_y
        by_z += w[i, 0] * plane_z
    return vec3(by_x.sum(), by_y.sum(), by_z.sum())


@ti.func
def affine_momentum(moment, F, tension):
    fibre = F[:, 1]
    dilation = (LAME_LAMBDA * ti.log(F.determinant()) - LAME_MU) * ti.Matrix.identity(float, 3)
    return 4 * moment - SCALE * (
        LAME_MU * F @ F.transpose() + dilation + fibre.outer_product(tension * fibre)
    )


@ti.func
def free_velocity(total):
    return total.xyz / total.w - vec3(0, DT * GRAVITY, 0)


@ti.func
def meets_floor(node, u):
    return u.y < 0 and node // NODES_Z % NODES_Y + FIRST_Y < WALL_NODES


@ti.data_oriented
class Simulation:
    """Each lane scatters to a grid of its own. The nodes' updates sum those grids, and clear them."""

    def __init__(self, on_cpu: bool, lanes: int) -> None:
        self.on_cpu, self.lanes = on_cpu, lanes
        self.x, self.F = vec3.field(shape=(TURNS + 1, PARTICLES)), mat3.field(shape=(TURNS + 1, PARTICLES))
        self.by_x, self.by_F = vec3.field(shape=PARTICLES), mat3.field(shape=PARTICLES)
        self.totals, self.u = vec4.field(shape=(TURNS, NODES)), vec4.field(shape=(TURNS, NODES))
        self.grids, self.by_total = vec4.field(shape=(lanes, NODES)), vec4.field(shape=(1, NODES))
        self.muscle = ti.field(int, PARTICLES)
        self.tension = ti.field(float, (TURNS, MUSCLES + 1))
        self.by_tension = ti.field(float, (lanes, TURNS, MUSCLES + 1))
        self.muscle.from_numpy(problem.muscles())
        self.set_start(problem.initial_positions())

    @ti.kernel
    def set_start(self, x: ti.types.ndarray(vec3, 1)):
        for p in x:
            self.x[0, p] = x[p]
            self.F[0, p] = ti.Matrix.identity(float, 3)

    @ti.func
    def scatter(self, lane, first, f, v, mass, A):
        """Adds w (v + A r, mass)."""
        w = spline(f)
        at_first = vec4(v - A @ f, mass)
        ax, ay, az = columns(A)
        for i, j, k in ti.static(ti.ndrange(3, 3, 3)):
            node = node_at(first, i, j, k)
            share = w[i, 0] * w[j, 1] * w[k, 2] * (at_first + i * ax + j * ay + k * az)
            if ti.static(self.on_cpu):
                self.grids[lane, node] = self.grids[lane, node] + share
            else:
                self.grids[lane, node] += share

    @ti.func
    def advance(self, lane, t, p):
        first, f = stencil_at(self.x[t, p])
        v, moment = gather(self.u, t, first, f)
        x = self.x[t, p] + DT * v
        F = self.F[t, p] + SCALE * moment @ self.F[t, p]
        self.x[t + 1, p] = x
        self.F[t + 1, p] = F
        next_first, next_f = stencil_at(x)
        self.scatter(
            lane, next_first, next_f, v, 1.0, affine_momentum(moment, F, self.tension[t, self.muscle[p]])
        )

    @ti.func
    def advance_back(self, lane, t, p):
        first, f = stencil_at(self.x[t, p])
        v, moment = gather(self.u, t, first, f)
        old_F, muscle = self.F[t, p], self.muscle[p]
        F = old_F + SCALE * moment @ old_F
        tension = self.tension[t, muscle]
        A = affine_momentum(moment, F, tension)

        next_first, next_f = stencil_at(self.x[t + 1, p])
        by_v, by_A = gather(self.by_total, 0, next_first, next_f)
        by_x = self.by_x[p] + GRID * (
            weight_gradient(self.by_total, 0, next_first, next_f, v, 1.0, A) - by_v @ A
        )

        by_stress = -SCALE * (by_A + by_A.transpose())
        fibre = F[:, 1]
        pull = by_stress @ fibre
        if muscle < MUSCLES:
            self.by_tension[lane, t, muscle] += 0.5 * fibre.dot(pull)
        by_F = self.by_F[p] + LAME_MU * by_stress @ F + ti.Matrix.cols([vec3(0), tension * pull, vec3(0)])
        by_F += 0.5 * LAME_LAMBDA * by_stress.trace() * F.inverse().transpose()

        by_moment = 4 * by_A + SCALE * by_F @ old_F.transpose()
        by_v += DT * by_x
        self.by_F[p] = by_F + SCALE * moment.transpose() @ by_F
        self.by_x[p] = by_x + GRID * (
            weight_gradient(self.u, t, first, f, by_v, 0.0, by_moment) - v @ by_moment
        )
        self.scatter(lane, first, f, by_v, 0.0, by_moment)

    @ti.func
    def each_particle(self, turn: ti.template(), t):
        if ti.static(self.on_cpu):
            ti.loop_config(block_dim=1)
            for lane in range(self.lanes):
                for p in range(lane * PARTICLES // self.lanes, (lane + 1) * PARTICLES // self.lanes):
                    turn(lane, t, p)
        else:
            for p in range(PARTICLES):
                turn(0, t, p)

    @ti.func
    def drain(self, node):
        total = vec4(0)
        for lane in ti.static(range(self.lanes)):
            total += self.grids[lane, node]
            self.grids[lane, node] = 0
        return total

    @ti.kernel
    def forward(self, t: int):
        """Turn 0 drops what the last run left in the grids."""
        ti.loop_config(serialize=self.on_cpu)
        for node in range(NODES):
            total, u = self.drain(node), vec3(0)
            if t > 0 and total.w > EMPTY_MASS:
                u = free_velocity(total)
                if meets_floor(node, u):
                    speed = u.xz.norm()
                    u = ti.select(speed + FRICTION * u.y > 0, 1 + FRICTION * u.y / speed, 0) * vec3(
                        u.x, 0, u.z
                    )
            self.totals[t, node] = total
            self.u[t, node] = vec4(u, 0)
        self.each_particle(self.advance, t)

    @ti.kernel
    def score_and_seed(self) -> ti.f64:
        loss = ti.f64(0.0)
        for p in range(PARTICLES):
            loss -= ti.f64(self.x[TURNS, p].x) / PARTICLES
            self.by_x[p] = vec3(-1 / PARTICLES, 0, 0)
            self.by_F[p] = mat3(0)
        for node in range(NODES):
            self.by_total[0, node] = 0
            for lane in ti.static(range(self.lanes)):
                self.grids[lane, node] = 0
        for index in ti.grouped(self.by_tension):
            self.by_tension[index] = 0
        return loss

    @ti.kernel
    def backward(self, t: int):
        self.each_particle(self.advance_back, t)
        ti.loop_config(serialize=self.on_cpu)
        for node in range(NODES):
            by_u, total, by_total = self.drain(node).xyz, self.totals[t, node], vec4(0)
            if total.w > EMPTY_MASS:
                u = free_velocity(total)
                if meets_floor(node, u):
                    speed, by_t = u.xz.norm(), vec3(by_u.x, 0, by_u.z)
                    by_u = vec3(0)
                    if speed + FRICTION * u.y > 0:
                        way = vec3(u.x, 0, u.z) / speed
                        along = way.dot(by_t)
                        by_u = by_t + FRICTION * (u.y / speed * (by_t - along * way) + vec3(0, along, 0))
                by_total = vec4(by_u, -by_u.dot(total.xyz) / total.w) / total.w
            self.by_total[0, node] = by_total
