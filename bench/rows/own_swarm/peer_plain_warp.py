"""The row in plain Warp. Its tape needs every step's state."""

from functools import partial

import warp as wp
from harness import peer_warp

from rows.own_swarm import problem
from rows.own_swarm.problem import CART_MASS, CARTS, DT, GRAVITY, HALF_LENGTH, POLE_MASS, STEPS

Numbers = wp.array[float]


@wp.kernel
def step(
    t: int,
    controls: wp.array2d[float],
    x: Numbers,
    v: Numbers,
    angle: Numbers,
    spin: Numbers,
    cost: Numbers,
    next_x: Numbers,
    next_v: Numbers,
    next_angle: Numbers,
    next_spin: Numbers,
    next_cost: Numbers,
):
    i = wp.tid()
    push = controls[t, i]
    s, c = wp.sin(angle[i]), wp.cos(angle[i])
    mass = CART_MASS + POLE_MASS
    drive = (push + POLE_MASS * HALF_LENGTH * spin[i] * spin[i] * s) / mass
    turn = (GRAVITY * s - c * drive) / (HALF_LENGTH * (4.0 / 3.0 - POLE_MASS * c * c / mass))
    new_v = v[i] + DT * (drive - POLE_MASS * HALF_LENGTH * turn * c / mass)
    new_spin = spin[i] + DT * turn
    new_x = x[i] + DT * new_v
    next_x[i] = new_x
    next_v[i] = new_v
    next_angle[i] = angle[i] + DT * new_spin
    next_spin[i] = new_spin
    next_cost[i] = cost[i] + DT * (1.0 - c + 0.1 * new_x * new_x + 0.01 * push * push)


@wp.kernel
def measure(cost: Numbers, loss: Numbers):
    wp.atomic_add(loss, 0, cost[wp.tid()] / float(CARTS))


def build():
    x, v, angle, spin, cost = (peer_warp.history(STEPS, CARTS, float) for _ in range(5))
    states = list(zip(x, v, angle, spin, cost, strict=True))
    angle[0].assign(problem.INITIAL_ANGLE)
    controls = wp.array(problem.CONTROLS, dtype=float, requires_grad=True)

    def forward(loss):
        for t in range(STEPS):
            wp.launch(step, CARTS, [t, controls, *states[t]], states[t + 1])
        wp.launch(measure, CARTS, [cost[STEPS]], [loss])

    return forward, controls


prepare = partial(peer_warp.plain, build)
