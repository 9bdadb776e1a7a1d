"""One cart-pole in Diffrax, with the row's solver and tolerances."""

import os

# Equinox reads this on import. Its default checks for errors through calls back into Python.
os.environ.setdefault("EQX_ON_ERROR", "nan")

import diffrax
import jax.numpy as jnp
from jax import Array

from rows.cart_poles import problem
from rows.cart_poles.problem import CART_MASS, GRAVITY, HALF_LENGTH, POLE_MASS, PUSH_COST, STEP_TOLERANCE

MAX_STEPS = 128

# A tuple is twice as fast as an array.
State = tuple[Array, ...]


def flow(t: Array, state: State, gains: Array) -> State:
    x, v, angle, spin, _ = state
    sin, cos = jnp.sin(angle), jnp.cos(angle)
    push = gains[0] * x + gains[1] * v + gains[2] * angle + gains[3] * spin
    mass = CART_MASS + POLE_MASS
    shove = (push + POLE_MASS * HALF_LENGTH * spin**2 * sin) / mass
    turn = (GRAVITY * sin - cos * shove) / (HALF_LENGTH * (4 / 3 - POLE_MASS * cos**2 / mass))
    acceleration = shove - POLE_MASS * HALF_LENGTH * turn * cos / mass
    return v, acceleration, spin, turn, x**2 + angle**2 + PUSH_COST * push**2


def cost(gains: Array, angle: Array, adjoint: diffrax.AbstractAdjoint) -> Array:
    zero = jnp.zeros(())
    solution = diffrax.diffeqsolve(
        diffrax.ODETerm(flow),
        diffrax.Tsit5(),
        0.0,
        problem.DURATION,
        None,
        (zero, zero, angle, zero, zero),
        gains,
        stepsize_controller=diffrax.PIDController(rtol=STEP_TOLERANCE, atol=STEP_TOLERANCE),
        adjoint=adjoint,
        max_steps=MAX_STEPS,
        throw=False,
    )
    return solution.ys[-1][0]
