"""The row in plain Taichi. Its tape needs every step's state."""

from functools import partial

import taichi as ti
from harness import peer_taichi

from rows.own_swarm import problem
from rows.own_swarm.problem import CART_MASS, CARTS, DT, GRAVITY, HALF_LENGTH, POLE_MASS, STEPS


def build():
    x, v, angle, spin, cost = (ti.field(float, (STEPS + 1, CARTS), needs_grad=True) for _ in range(5))
    controls = ti.field(float, (STEPS, CARTS), needs_grad=True)
    loss = ti.field(float, (), needs_grad=True)
    controls.from_numpy(problem.CONTROLS)
    peer_taichi.set_first_step(angle, problem.INITIAL_ANGLE)

    @ti.kernel
    def step(t: int):
        for i in range(CARTS):
            push = controls[t, i]
            s, c = ti.sin(angle[t, i]), ti.cos(angle[t, i])
            mass = CART_MASS + POLE_MASS
            drive = (push + POLE_MASS * HALF_LENGTH * spin[t, i] ** 2 * s) / mass
            turn = (GRAVITY * s - c * drive) / (HALF_LENGTH * (4 / 3 - POLE_MASS * c**2 / mass))
            new_v = v[t, i] + DT * (drive - POLE_MASS * HALF_LENGTH * turn * c / mass)
            new_spin = spin[t, i] + DT * turn
            new_x = x[t, i] + DT * new_v
            x[t + 1, i] = new_x
            v[t + 1, i] = new_v
            angle[t + 1, i] = angle[t, i] + DT * new_spin
            spin[t + 1, i] = new_spin
            cost[t + 1, i] = cost[t, i] + DT * (1 - c + 0.1 * new_x**2 + 0.01 * push**2)

    @ti.kernel
    def measure():
        for i in range(CARTS):
            loss[None] += cost[STEPS, i] / CARTS

    def forward():
        for t in range(STEPS):
            step(t)
        measure()

    return forward, loss, controls


prepare = partial(peer_taichi.plain, build)
