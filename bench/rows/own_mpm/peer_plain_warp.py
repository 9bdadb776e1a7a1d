"""The row in plain Warp. Its tape needs every step's particles and grids."""

from functools import partial

import numpy as np
import warp as wp
from harness import peer_warp

from rows.mpm2d import problem
from rows.mpm2d.problem import (
    DT,
    EMPTY_MASS,
    GRAVITY,
    GRID,
    LAME_LAMBDA,
    LAME_MU,
    PARTICLES,
    STEPS,
    WALL_NODES,
)

CELLS = float(GRID)
TARGET = wp.vec2(*problem.TARGET)
Vectors, Matrices = wp.array[wp.vec2], wp.array[wp.mat22]


@wp.func
def spline(f: float):
    return wp.vec3(0.5 * (1.5 - f) * (1.5 - f), 0.75 - (f - 1.0) * (f - 1.0), 0.5 * (f - 0.5) * (f - 0.5))


@wp.func
def stencil(position: float):
    base = int(position * CELLS - 0.5)
    f = position * CELLS - float(base)
    return base, f, spline(f)


@wp.kernel
def begin(velocity: Vectors, v: Vectors):
    v[wp.tid()] = velocity[0]


@wp.kernel
def to_grid(
    x: Vectors,
    v: Vectors,
    C: Matrices,
    F: Matrices,
    next_F: Matrices,
    momentum: wp.array2d[wp.vec2],
    mass: wp.array2d[float],
):
    p = wp.tid()
    eye = wp.identity(2, dtype=float)
    new_F = (eye + DT * C[p]) @ F[p]
    next_F[p] = new_F
    J = wp.determinant(new_F)
    turn = wp.normalize(wp.vec2(new_F[0, 0] + new_F[1, 1], new_F[1, 0] - new_F[0, 1]))
    R = wp.mat22(turn[0], -turn[1], turn[1], turn[0])
    stress = 2.0 * LAME_MU * (new_F - R) @ wp.transpose(new_F) + LAME_LAMBDA * (J - 1.0) * J * eye
    affine = C[p] - 4.0 * CELLS * CELLS * DT * stress
    base_i, fx, wx = stencil(x[p][0])
    base_j, fy, wy = stencil(x[p][1])
    for i in range(3):
        for j in range(3):
            weight = wx[i] * wy[j]
            reach = wp.vec2(float(i) - fx, float(j) - fy) / CELLS
            wp.atomic_add(momentum, base_i + i, base_j + j, weight * (v[p] + affine @ reach))
            wp.atomic_add(mass, base_i + i, base_j + j, weight)


@wp.kernel
def update_grid(momentum: wp.array2d[wp.vec2], mass: wp.array2d[float], node_v: wp.array2d[wp.vec2]):
    i, j = wp.tid()
    if mass[i, j] > EMPTY_MASS:
        u = momentum[i, j] / mass[i, j] + wp.vec2(0.0, -DT * GRAVITY)
        stops_x = (i < WALL_NODES and u[0] < 0.0) or (i > GRID - WALL_NODES and u[0] > 0.0)
        stops_y = (j < WALL_NODES and u[1] < 0.0) or (j > GRID - WALL_NODES and u[1] > 0.0)
        node_v[i, j] = wp.vec2(wp.where(stops_x, 0.0, u[0]), wp.where(stops_y, 0.0, u[1]))


@wp.kernel
def to_particles(x: Vectors, node_v: wp.array2d[wp.vec2], next_x: Vectors, next_v: Vectors, next_C: Matrices):
    p = wp.tid()
    base_i, fx, wx = stencil(x[p][0])
    base_j, fy, wy = stencil(x[p][1])
    v = wp.vec2()
    C = wp.mat22()
    for i in range(3):
        for j in range(3):
            share = wx[i] * wy[j] * node_v[base_i + i, base_j + j]
            v += share
            C += 4.0 * CELLS * wp.outer(share, wp.vec2(float(i) - fx, float(j) - fy))
    next_x[p] = x[p] + DT * v
    next_v[p] = v
    next_C[p] = C


@wp.kernel
def average(x: Vectors, mean_x: Vectors):
    wp.atomic_add(mean_x, 0, x[wp.tid()] / float(PARTICLES))


@wp.kernel
def measure(mean_x: Vectors, loss: wp.array[float]):
    loss[0] = 0.5 * wp.length_sq(mean_x[0] - TARGET)


def build():
    nodes = (GRID + 1, GRID + 1)
    x, v, C, F = (
        peer_warp.history(STEPS, PARTICLES, kind) for kind in (wp.vec2, wp.vec2, wp.mat22, wp.mat22)
    )
    momentum, mass, node_v = (peer_warp.history(STEPS, nodes, kind) for kind in (wp.vec2, float, wp.vec2))
    velocity, mean_x = (wp.zeros(1, dtype=wp.vec2, requires_grad=True) for _ in range(2))
    x[0].assign(problem.initial_positions())
    F[0].assign(np.tile(np.eye(2, dtype=np.float32), (PARTICLES, 1, 1)))

    def forward(loss):
        wp.launch(begin, PARTICLES, [velocity], [v[0]])
        for t in range(STEPS):
            momentum[t].zero_()
            mass[t].zero_()
            wp.launch(to_grid, PARTICLES, [x[t], v[t], C[t], F[t]], [F[t + 1], momentum[t], mass[t]])
            wp.launch(update_grid, nodes, [momentum[t], mass[t]], [node_v[t]])
            wp.launch(to_particles, PARTICLES, [x[t], node_v[t]], [x[t + 1], v[t + 1], C[t + 1]])
        mean_x.zero_()
        wp.launch(average, PARTICLES, [x[STEPS]], [mean_x])
        wp.launch(measure, 1, [mean_x], [loss])

    return forward, velocity


prepare = partial(peer_warp.plain, build)
