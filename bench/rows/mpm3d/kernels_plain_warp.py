"""Soft robots in plain Warp, in 2D or 3D. A row gives its `problem`, its material and its walls.

Particles' arrays are [step, member, particle]. A grid for each step would not fit in memory, so there is one,
[member, node], which the tape fills again before it takes a step back.
"""

from collections.abc import Callable
from functools import partial
from types import ModuleType

import numpy as np
import warp as wp

from rows.robot.kernels_plain_warp import affine


def build(
    problem: ModuleType, kirchhoff_stress: wp.Function, meet_walls: wp.Function, weights: wp.array
) -> Callable:
    """A row of `weights` is a matrix, then its biases. `meet_walls` takes a velocity and its node."""
    positions, settings = problem.initial_positions(), problem.SCENE["settings"]
    members, (particles, dimensions) = len(weights), positions.shape
    dt, steps, cells, side = problem.DT, problem.STEPS, float(problem.GRID), problem.GRID + 1
    muscle_count, waves = problem.MUSCLES, settings["clock_waves"]

    Vector, Matrix = (wp.vec2, wp.mat22) if dimensions == 2 else (wp.vec3, wp.mat33)
    Node = wp.types.vector(dimensions, int)
    Vectors, Matrices = wp.array3d[Vector], wp.array3d[Matrix]
    gravity = Vector(*problem.SCENE["inputs"]["gravity"])
    offsets = list(np.ndindex((3,) * dimensions))
    strides = Node(*(side**axis for axis in reversed(range(dimensions))))

    @wp.func
    def stencil(position: Vector):
        """The first node's index, the position from it in cells, and the weights [offset, axis]."""
        base = Node(position * cells - Vector(0.5))
        f = position * cells - Vector(base)
        low, middle, high = Vector(1.5) - f, f - Vector(1.0), f - Vector(0.5)
        w = wp.matrix_from_rows(
            0.5 * wp.cw_mul(low, low), Vector(0.75) - wp.cw_mul(middle, middle), 0.5 * wp.cw_mul(high, high)
        )
        return wp.dot(base, strides), f, w

    @wp.func
    def weight_at(w: wp.types.matrix((3, dimensions), float), offset: Node) -> float:
        weight = w[offset[0], 0]
        for axis in range(1, dimensions):
            weight = weight * w[offset[axis], axis]
        return weight

    @wp.kernel
    def act(weights: wp.array2d[float], clock: wp.array2d[float], tension: wp.array3d[float]):
        t, member, muscle = wp.tid()
        total = affine(weights[member], muscle * waves, muscle_count * waves + muscle, clock[t])
        tension[t, member, muscle] = problem.MUSCLE_STRENGTH * wp.tanh(total)

    @wp.kernel
    def to_grid(
        t: int,
        muscles: wp.array[int],
        tension: wp.array3d[float],
        x: Vectors,
        v: Vectors,
        C: Matrices,
        F: Matrices,
        momentum: wp.array2d[Vector],
        mass: wp.array2d[float],
    ):
        member, p = wp.tid()
        velocity, old_C, old_F = v[t, member, p], C[t, member, p], F[t, member, p]
        new_F = old_F + dt * old_C @ old_F
        F[t + 1, member, p] = new_F
        fibre = wp.transpose(new_F)[1]
        stress = kirchhoff_stress(new_F) + tension[t, member, muscles[p]] * wp.outer(fibre, fibre)
        per_cell = old_C / cells - 4.0 * cells * dt * stress
        first, f, w = stencil(x[t, member, p])
        for k in range(wp.static(len(offsets))):
            offset = wp.static(Node(*offsets[k]))
            node, weight = first + wp.dot(offset, strides), weight_at(w, offset)
            wp.atomic_add(momentum, member, node, weight * (velocity + per_cell @ (Vector(offset) - f)))
            wp.atomic_add(mass, member, node, weight)

    @wp.kernel
    def update_grid(momentum: wp.array2d[Vector], mass: wp.array2d[float], node_v: wp.array2d[Vector]):
        member, index = wp.tid()
        if mass[member, index] > problem.EMPTY_MASS:
            node = Node()
            for axis in range(dimensions):
                node[axis] = (index // strides[axis]) % side
            node_v[member, index] = meet_walls(
                momentum[member, index] / mass[member, index] + dt * gravity, node
            )

    @wp.kernel
    def to_particles(t: int, node_v: wp.array2d[Vector], x: Vectors, v: Vectors, C: Matrices):
        member, p = wp.tid()
        first, f, w = stencil(x[t, member, p])
        velocity, moment = Vector(), Matrix()
        for k in range(wp.static(len(offsets))):
            offset = wp.static(Node(*offsets[k]))
            share = weight_at(w, offset) * node_v[member, first + wp.dot(offset, strides)]
            velocity += share
            moment += wp.outer(share, Vector(offset) - f)
        x[t + 1, member, p] = x[t, member, p] + dt * velocity
        v[t + 1, member, p] = velocity
        C[t + 1, member, p] = 4.0 * cells * moment

    @wp.kernel
    def measure(x: Vectors, loss: wp.array[float]):
        member, p = wp.tid()
        wp.atomic_sub(loss, 0, x[steps, member, p][0] / float(particles))

    zeros = partial(wp.zeros, requires_grad=True)
    x, v, C, F = (zeros((steps + 1, members, particles), kind) for kind in (Vector, Vector, Matrix, Matrix))
    grid = momentum, mass, node_v = [
        zeros((members, side**dimensions), kind) for kind in (Vector, float, Vector)
    ]
    # The last column is for the particles of no muscle.
    tension = zeros((steps, members, muscle_count + 1), float)
    x[0].assign(np.tile(positions, (members, 1, 1)))
    F[0].fill_(Matrix(np.eye(dimensions)))
    muscles = wp.array(problem.muscles(), dtype=int)
    angles = np.add.outer(
        settings["clock_omega"] * dt * np.arange(steps), 2 * np.pi * np.arange(waves) / waves
    )
    clock = wp.array(np.sin(angles), dtype=float)

    def fill_grid(t: int) -> None:
        for array in grid:
            array.zero_()
        wp.launch(to_grid, (members, particles), [t, muscles, tension, x, v, C, F], [momentum, mass])
        wp.launch(update_grid, mass.shape, [momentum, mass], [node_v])

    def restore_grid(t: int) -> None:
        fill_grid(t)
        for array in grid:
            array.grad.zero_()

    def forward(loss: wp.array, tape: wp.Tape) -> None:
        wp.launch(act, (steps, members, muscle_count), [weights, clock], [tension])
        for t in range(steps):
            fill_grid(t)
            wp.launch(to_particles, (members, particles), [t, node_v], [x, v, C])
            tape.record_func(partial(restore_grid, t), grid)
        wp.launch(measure, (members, particles), [x], [loss])

    return forward
