"""Taichi's fields and kernels. Each slot has a tape for one member.

The way back is written out: a gather and a scatter are each other's transposes.

On a CPU a thread takes a block of particles. A first loop writes only to a local variable, so LLVM vectorises
it across the particles, and a second stores the results and scatters.
"""

import taichi as ti
from taichi.math import mat2, vec2, vec3, vec4

from rows.mpm2d_batch import problem
from rows.mpm2d_batch.problem import (
    CPU_BLOCK,
    DT,
    EMPTY_MASS,
    GRAVITY,
    GRID,
    LAME_LAMBDA,
    LAME_MU,
    MUSCLES,
    NODES,
    NODES_Y,
    PADDED,
    PARTICLES,
    SCALE,
    TURNS,
    WALL_NODES,
)
from rows.mpm3d.kernels_taichi import spline

# The first loop hands on x, F, v and A for a particle. Going back, their adjoints and then the tension's.
RESULTS = 12


@ti.func
def stencil_at(x):
    """The first node, and the way from it to x."""
    first = int(x * GRID - 0.5)
    return first.x * NODES_Y + first.y, x * GRID - first


@ti.func
def nodes_near(grids: ti.template(), first):
    """[3 i + j, component]."""
    return ti.Matrix.rows([grids[first + (k // 3 * NODES_Y + k % 3)] for k in ti.static(range(9))])


@ti.func
def gather(near, f):
    """Σ w u and Σ w u rᵀ."""
    w = spline(f)
    total, along_x, along_y = vec2(0), vec2(0), vec2(0)
    for i in ti.static(range(3)):
        low, high = w[0, 1] * near[3 * i, :2], w[2, 1] * near[3 * i + 2, :2]
        line = w[i, 0] * (low + high + w[1, 1] * near[3 * i + 1, :2])
        total += line
        along_x += (i - 1) * line
        along_y += w[i, 0] * (high - low)
    return total, ti.Matrix.cols([along_x, along_y]) + total.outer_product(1 - f)


@ti.func
def weight_gradient(near, f, v, mass, A):
    """Σ ∇w u · (v + A r, mass)."""
    w, slope = spline(f), ti.Matrix.rows([f - 1.5, 2 - 2 * f, f - 0.5])
    at_first, total = v - A @ f, vec2(0)
    for i in ti.static(range(3)):
        line = vec2(0)
        for j in ti.static(range(3)):
            dot = near[3 * i + j, :].dot(vec3(at_first + i * A[:, 0] + j * A[:, 1], mass))
            line += dot * vec2(w[j, 1], slope[j, 1])
        total += line * vec2(slope[i, 0], w[i, 0])
    return total


@ti.func
def polar(F):
    """The rotation, and one over the sum of the singular values."""
    turn = vec2(F[0, 0] + F[1, 1], F[1, 0] - F[0, 1])
    scale = ti.rsqrt(turn.norm_sqr())
    return scale * mat2(turn.x, -turn.y, turn.y, turn.x), scale


@ti.func
def affine_momentum(moment, F, tension):
    R, _ = polar(F)
    J = F.determinant()
    strain = 2 * LAME_MU * (F - R) + ti.Matrix.cols([vec2(0), tension * F[:, 1]])
    return 4 * moment - SCALE * (strain @ F.transpose() + LAME_LAMBDA * (J - 1) * J * mat2(1, 0, 0, 1))


@ti.func
def stress_gradient(F, tension, S):
    """Of S : τ for a symmetric S, by F and by the tension."""
    R, scale = polar(F)
    SF, turned = S @ F, mat2(R[0, 1], -R[0, 0], R[0, 0], R[0, 1])
    by_F = 2 * LAME_MU * (2 * SF - S @ R - scale * (SF * turned).sum() * turned)
    by_F += LAME_LAMBDA * (2 * F.determinant() - 1) * S.trace() * mat2(F[1, 1], -F[1, 0], -F[0, 1], F[0, 0])
    return by_F + ti.Matrix.cols([vec2(0), 2 * tension * SF[:, 1]]), F[:, 1].dot(SF[:, 1])


@ti.data_oriented
class Simulation:
    """The grids are flat, so a stencil's nodes are at fixed offsets. The nodes' updates clear `grid`."""

    def __init__(self, on_cpu: bool, slots: int, members: int) -> None:
        self.on_cpu, self.slots, self.members = on_cpu, slots, members
        self.block = CPU_BLOCK if on_cpu else 1
        self.x, self.F = (kind.field(shape=(slots, TURNS + 1, PADDED)) for kind in (vec2, mat2))
        self.by_x, self.by_F = (kind.field(shape=(slots, PADDED)) for kind in (vec2, mat2))
        # The velocity, then one over the mass. All are zero if the node is empty or stuck.
        self.u = vec3.field(shape=slots * TURNS * NODES)
        self.grid, self.by_total = vec4.field(shape=slots * NODES), vec3.field(shape=slots * NODES)
        self.muscle = ti.field(int, PADDED)
        self.tension, self.by_tension = (ti.field(float, (members, TURNS, MUSCLES + 1)) for _ in range(2))
        self.loss, self.next_member = ti.field(ti.f64, members), ti.field(int, ())
        self.muscle.from_numpy(problem.padded(problem.muscles()))
        self.set_start(problem.padded(problem.initial_positions()))

    @ti.kernel
    def set_start(self, x: ti.types.ndarray(vec2, 1)):
        for slot, p in ti.ndrange(self.slots, PADDED):
            self.x[slot, 0, p] = x[p]
            self.F[slot, 0, p] = mat2(1, 0, 0, 1)

    @ti.func
    def scatter(self, first, f, v, mass: ti.template(), A):
        """Adds w (v + A r, mass)."""
        w = spline(f)
        at_first, along_x, along_y = vec4(v - A @ f, mass, 0), vec4(A[:, 0], 0, 0), vec4(A[:, 1], 0, 0)
        for i, j in ti.static(ti.ndrange(3, 3)):
            node = first + (i * NODES_Y + j)
            share = w[i, 0] * w[j, 1] * (at_first + i * along_x + j * along_y)
            for c in ti.static(range(3 if mass else 2)):
                if ti.static(self.on_cpu):
                    self.grid[node][c] = self.grid[node][c] + share[c]
                else:
                    self.grid[node][c] += share[c]

    @ti.func
    def update_node(self, slot, t, node):
        """Turn 0 drops what the slot's last member left in the grid."""
        total, u = self.grid[slot * NODES + node], vec3(0)
        if t > 0 and total.z > EMPTY_MASS:
            u = vec3(total.xy, 1) * (1 / total.z) - vec3(0, DT * GRAVITY, 0)
            if (node < WALL_NODES * NODES_Y and u.x < 0) or (node % NODES_Y < WALL_NODES and u.y < 0):
                u = vec3(0)
        self.grid[slot * NODES + node] = 0
        self.u[(slot * TURNS + t) * NODES + node] = u

    @ti.func
    def hand_over(self, results: ti.template(), b, x, F, v, A):
        numbers = ti.types.vector(RESULTS, float)(x, F[0, :], F[1, :], v, A[0, :], A[1, :])
        for k in ti.static(range(RESULTS)):
            results[k * self.block + b] = numbers[k]

    @ti.func
    def take_over(self, results: ti.template(), b):
        it = ti.Vector([results[k * self.block + b] for k in ti.static(range(RESULTS))])
        return it[0:2], mat2(it[2:4], it[4:6]), it[6:8], mat2(it[8:10], it[10:12])

    @ti.func
    def advance(self, slot, member, t, start):
        results = ti.Vector.zero(float, RESULTS * self.block)
        for b in range(self.block):
            x, F = self.x[slot, t, start + b], self.F[slot, t, start + b]
            first, f = stencil_at(x)
            v, moment = gather(nodes_near(self.u, (slot * TURNS + t) * NODES + first), f)
            F += SCALE * moment @ F
            A = affine_momentum(moment, F, self.tension[member, t, self.muscle[start + b]])
            self.hand_over(results, b, x + DT * v, F, v, A)
        for b in range(self.block):
            x, F, v, A = self.take_over(results, b)
            self.x[slot, t + 1, start + b] = x
            self.F[slot, t + 1, start + b] = F
            if start + b < PARTICLES:
                first, f = stencil_at(x)
                self.scatter(slot * NODES + first, f, v, 1, A)

    @ti.func
    def score_and_seed(self, slot, member, p):
        self.loss[member] -= ti.f64(self.x[slot, TURNS, p].x) / PARTICLES
        self.by_x[slot, p] = vec2(-1 / PARTICLES, 0)
        self.by_F[slot, p] = mat2(0)

    @ti.func
    def update_node_back(self, slot, t, node):
        """Prepares turn t. The last turn drops what it scattered on the way forwards."""
        by_u, by_total = self.grid[slot * NODES + node].xy, vec3(0)
        if t < TURNS - 1:
            u = self.u[(slot * TURNS + t + 1) * NODES + node]
            by_total = u.z * vec3(by_u, -by_u.dot(u.xy + vec2(0, DT * GRAVITY)))
        self.grid[slot * NODES + node] = 0
        self.by_total[slot * NODES + node] = by_total

    @ti.func
    def advance_back(self, slot, member, t, start):
        results = ti.Vector.zero(float, (RESULTS + 1) * self.block)
        for b in range(self.block):
            p = start + b
            first, f = stencil_at(self.x[slot, t, p])
            near = nodes_near(self.u, (slot * TURNS + t) * NODES + first)
            v, moment = gather(near, f)
            F = self.F[slot, t + 1, p]
            tension = self.tension[member, t, self.muscle[p]]
            A = affine_momentum(moment, F, tension)

            next_first, next_f = stencil_at(self.x[slot, t + 1, p])
            by_near = nodes_near(self.by_total, slot * NODES + next_first)
            by_v, by_A = gather(by_near, next_f)
            by_x = self.by_x[slot, p] + GRID * (weight_gradient(by_near, next_f, v, 1.0, A) - by_v @ A)
            by_F, by_tension = stress_gradient(F, tension, -0.5 * SCALE * (by_A + by_A.transpose()))
            by_F += self.by_F[slot, p]

            by_moment = 4 * by_A + SCALE * by_F @ self.F[slot, t, p].transpose()
            by_v += DT * by_x
            by_x += GRID * (weight_gradient(near, f, by_v, 0.0, by_moment) - v @ by_moment)
            self.hand_over(results, b, by_x, by_F + SCALE * moment.transpose() @ by_F, by_v, by_moment)
            results[RESULTS * self.block + b] = by_tension
        for b in range(ti.min(self.block, PARTICLES - start)):
            p = start + b
            by_x, by_F, by_v, by_moment = self.take_over(results, b)
            self.by_x[slot, p] = by_x
            self.by_F[slot, p] = by_F
            first, f = stencil_at(self.x[slot, t, p])
            self.scatter(slot * NODES + first, f, by_v, 0, by_moment)
            muscle, by_tension = self.muscle[p], results[RESULTS * self.block + b]
            if muscle < MUSCLES:
                if ti.static(self.on_cpu):
                    self.by_tension[member, t, muscle] = self.by_tension[member, t, muscle] + by_tension
                else:
                    self.by_tension[member, t, muscle] += by_tension

    @ti.kernel
    def reset(self):
        self.loss.fill(0)
        self.by_tension.fill(0)
        self.next_member[None] = 0

    @ti.kernel
    def run_all(self):
        """For a CPU: each thread has a slot, and takes one member after another forwards and back."""
        ti.loop_config(block_dim=1)
        for slot in range(self.slots):
            member = ti.atomic_add(self.next_member[None], 1)
            while member < self.members:
                for t in range(TURNS):
                    for node in range(NODES):
                        self.update_node(slot, t, node)
                    for index in range(PADDED // self.block):
                        self.advance(slot, member, t, index * self.block)
                for p in range(PARTICLES):
                    self.score_and_seed(slot, member, p)
                for done in range(TURNS):
                    for node in range(NODES):
                        self.update_node_back(slot, TURNS - 1 - done, node)
                    for index in range(PADDED // self.block):
                        self.advance_back(slot, member, TURNS - 1 - done, index * self.block)
                member = ti.atomic_add(self.next_member[None], 1)

    @ti.kernel
    def forward(self, first_member: int, t: int):
        for slot, node in ti.ndrange(self.slots, NODES):
            self.update_node(slot, t, node)
        for slot, p in ti.ndrange(self.slots, PARTICLES):
            self.advance(slot, first_member + slot, t, p)

    @ti.kernel
    def turn_round(self, first_member: int):
        for slot, p in ti.ndrange(self.slots, PARTICLES):
            self.score_and_seed(slot, first_member + slot, p)

    @ti.kernel
    def backward(self, first_member: int, t: int):
        for slot, node in ti.ndrange(self.slots, NODES):
            self.update_node_back(slot, t, node)
        for slot, p in ti.ndrange(self.slots, PARTICLES):
            self.advance_back(slot, first_member + slot, t, p)

    def run_groups(self) -> None:
        """For a GPU: the slots go through each turn together, with a thread for each particle."""
        for first_member in range(0, self.members, self.slots):
            for t in range(TURNS):
                self.forward(first_member, t)
            self.turn_round(first_member)
            for t in reversed(range(TURNS)):
                self.backward(first_member, t)
