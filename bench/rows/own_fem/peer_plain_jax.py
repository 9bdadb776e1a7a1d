"""The row in plain JAX. The forces are derived from the energy."""

from functools import partial

import jax
import jax.numpy as jnp
from harness import peer_jax
from jax import lax

from rows.own_fem import problem
from rows.own_fem.problem import DT, GRAVITY, POISSON


def loss(stiffness, rest, inverse_mass, corners, rest_inverse, volume):
    mu = stiffness / (2 * (1 + POISSON))
    lam = 2 * mu * POISSON / (1 - 2 * POISSON)

    def energy(x):
        points = x[corners]
        F = (points[:, 1:] - points[:, :1]).mT @ rest_inverse
        log_J = jnp.log(jnp.linalg.det(F))
        return jnp.sum(volume * (mu / 2 * ((F * F).sum(axis=(1, 2)) - 3) - mu * log_J + lam / 2 * log_J**2))

    def step(state, _):
        x, v = state
        acceleration = jnp.array(GRAVITY) - inverse_mass[:, None] * jax.grad(energy)(x)
        v = jnp.where(inverse_mass[:, None] > 0, v + DT * acceleration, 0)
        return (x + DT * v, v), None

    (x, _), _ = lax.scan(step, (rest, jnp.zeros_like(rest)), length=problem.STEPS)
    return 0.5 * jnp.sum((x - rest) ** 2)


MESH = (problem.REST, problem.INVERSE_MASS, problem.CORNERS, problem.REST_INVERSE, problem.VOLUME)
prepare = partial(peer_jax.plain, loss, (problem.STIFFNESS, *MESH))
