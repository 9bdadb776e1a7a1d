"""The row in plain JAX."""

from functools import partial

import jax.numpy as jnp
from harness import peer_jax
from jax import lax

from rows.own_swarm import problem
from rows.own_swarm.problem import CART_MASS, DT, GRAVITY, HALF_LENGTH, POLE_MASS


def step(state, push):
    x, v, angle, spin, cost = state
    s, c = jnp.sin(angle), jnp.cos(angle)
    mass = CART_MASS + POLE_MASS
    drive = (push + POLE_MASS * HALF_LENGTH * spin**2 * s) / mass
    turn = (GRAVITY * s - c * drive) / (HALF_LENGTH * (4 / 3 - POLE_MASS * c**2 / mass))
    v += DT * (drive - POLE_MASS * HALF_LENGTH * turn * c / mass)
    spin += DT * turn
    x += DT * v
    angle += DT * spin
    cost += DT * (1 - c + 0.1 * x**2 + 0.01 * push**2)
    return (x, v, angle, spin, cost), None


def loss(controls, angle):
    zero = jnp.zeros_like(angle)
    (*_, cost), _ = lax.scan(step, (zero, zero, angle, zero, zero), controls)
    return cost.mean()


prepare = partial(peer_jax.plain, loss, (problem.CONTROLS, problem.INITIAL_ANGLE))
