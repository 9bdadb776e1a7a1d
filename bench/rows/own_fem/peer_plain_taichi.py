"""The row in plain Taichi. Its tape cannot differentiate a derivative, so the stress is written out."""

from functools import partial

import taichi as ti
from harness import peer_taichi
from taichi.math import ivec4, mat3, vec3

from rows.own_fem import problem
from rows.own_fem.problem import DT, GRAVITY, POISSON, STEPS

NODES, ELEMENTS = len(problem.REST), len(problem.CORNERS)


def build():
    x, v, force = (vec3.field(shape=(STEPS + 1, NODES), needs_grad=True) for _ in range(3))
    inverse_mass = ti.field(float, NODES)
    corners = ivec4.field(shape=ELEMENTS)
    rest_inverse = mat3.field(shape=ELEMENTS)
    volume = ti.field(float, ELEMENTS)
    stiffness = ti.field(float, ELEMENTS, needs_grad=True)
    loss = ti.field(float, (), needs_grad=True)
    peer_taichi.set_first_step(x, problem.REST)
    inverse_mass.from_numpy(problem.INVERSE_MASS)
    corners.from_numpy(problem.CORNERS)
    rest_inverse.from_numpy(problem.REST_INVERSE)
    volume.from_numpy(problem.VOLUME)
    stiffness.from_numpy(problem.STIFFNESS)

    @ti.ad.no_grad
    def clear():
        force.fill(0)

    @ti.kernel
    def add_forces(t: int):
        for e in range(ELEMENTS):
            a, b, c, d = corners[e]
            mu = stiffness[e] / (2 * (1 + POISSON))
            lam = 2 * mu * POISSON / (1 - 2 * POISSON)
            F = ti.Matrix.cols([x[t, b] - x[t, a], x[t, c] - x[t, a], x[t, d] - x[t, a]]) @ rest_inverse[e]
            stress = mu * F + (lam * ti.log(F.determinant()) - mu) * F.inverse().transpose()
            pull = volume[e] * stress @ rest_inverse[e].transpose()
            force[t, a] += pull[:, 0] + pull[:, 1] + pull[:, 2]
            force[t, b] -= pull[:, 0]
            force[t, c] -= pull[:, 1]
            force[t, d] -= pull[:, 2]

    @ti.kernel
    def advance(t: int):
        for i in range(NODES):
            new_v = vec3(0)
            if inverse_mass[i] > 0:
                new_v = v[t, i] + DT * (inverse_mass[i] * force[t, i] + vec3(GRAVITY))
            v[t + 1, i] = new_v
            x[t + 1, i] = x[t, i] + DT * new_v

    @ti.kernel
    def measure():
        for i in range(NODES):
            loss[None] += 0.5 * (x[STEPS, i] - x[0, i]).norm_sqr()

    def forward():
        clear()
        for t in range(STEPS):
            add_forces(t)
            advance(t)
        measure()

    return forward, loss, stiffness


prepare = partial(peer_taichi.plain, build)
