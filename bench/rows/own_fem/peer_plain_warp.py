"""The row in plain Warp. Its tape cannot differentiate a derivative, so the stress is written out."""

from functools import partial

import warp as wp
from harness import peer_warp

from rows.own_fem import problem
from rows.own_fem.problem import DT, POISSON, STEPS

NODES, ELEMENTS = len(problem.REST), len(problem.CORNERS)
GRAVITY = wp.vec3(*problem.GRAVITY)
Numbers, Vectors = wp.array[float], wp.array[wp.vec3]


@wp.kernel
def add_forces(
    x: Vectors,
    corners: wp.array2d[int],
    rest_inverse: wp.array[wp.mat33],
    volume: Numbers,
    stiffness: Numbers,
    force: Vectors,
):
    e = wp.tid()
    a, b, c, d = corners[e, 0], corners[e, 1], corners[e, 2], corners[e, 3]
    mu = stiffness[e] / (2.0 * (1.0 + POISSON))
    lam = 2.0 * mu * POISSON / (1.0 - 2.0 * POISSON)
    F = wp.matrix_from_cols(x[b] - x[a], x[c] - x[a], x[d] - x[a]) @ rest_inverse[e]
    stress = mu * F + (lam * wp.log(wp.determinant(F)) - mu) * wp.transpose(wp.inverse(F))
    pull = volume[e] * rest_inverse[e] @ wp.transpose(stress)
    wp.atomic_add(force, a, pull[0] + pull[1] + pull[2])
    wp.atomic_sub(force, b, pull[0])
    wp.atomic_sub(force, c, pull[1])
    wp.atomic_sub(force, d, pull[2])


@wp.kernel
def advance(x: Vectors, v: Vectors, force: Vectors, inverse_mass: Numbers, next_x: Vectors, next_v: Vectors):
    i = wp.tid()
    new_v = wp.vec3()
    if inverse_mass[i] > 0.0:
        new_v = v[i] + DT * (inverse_mass[i] * force[i] + GRAVITY)
    next_v[i] = new_v
    next_x[i] = x[i] + DT * new_v


@wp.kernel
def measure(x: Vectors, rest: Vectors, loss: Numbers):
    i = wp.tid()
    wp.atomic_add(loss, 0, 0.5 * wp.length_sq(x[i] - rest[i]))


def build():
    x, v, force = (peer_warp.history(STEPS, NODES, wp.vec3) for _ in range(3))
    x[0].assign(problem.REST)
    inverse_mass = wp.array(problem.INVERSE_MASS, dtype=float)
    corners = wp.array(problem.CORNERS, dtype=int)
    rest_inverse = wp.array(problem.REST_INVERSE, dtype=wp.mat33)
    volume = wp.array(problem.VOLUME, dtype=float)
    stiffness = wp.array(problem.STIFFNESS, dtype=float, requires_grad=True)

    def forward(loss):
        for t in range(STEPS):
            force[t].zero_()
            wp.launch(add_forces, ELEMENTS, [x[t], corners, rest_inverse, volume, stiffness], [force[t]])
            wp.launch(advance, NODES, [x[t], v[t], force[t], inverse_mass], [x[t + 1], v[t + 1]])
        wp.launch(measure, NODES, [x[STEPS], x[0]], [loss])

    return forward, stiffness


prepare = partial(peer_warp.plain, build)
