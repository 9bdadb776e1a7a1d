"""The row in plain JAX."""

from functools import partial

import jax.numpy as jnp
from harness import peer_jax
from jax import lax

from rows.own_reaction import problem
from rows.own_reaction.problem import DIFFUSION_U, DIFFUSION_V, DT, KILL


def laplacian(a):
    return jnp.roll(a, 1, 0) + jnp.roll(a, -1, 0) + jnp.roll(a, 1, 1) + jnp.roll(a, -1, 1) - 4 * a


def loss(feed, u, v, target):
    def step(state, _):
        u, v = state
        reaction = u * v**2
        du = DIFFUSION_U * laplacian(u) - reaction + feed * (1 - u)
        dv = DIFFUSION_V * laplacian(v) + reaction - (feed + KILL) * v
        return (u + DT * du, v + DT * dv), None

    (u, v), _ = lax.scan(step, (u, v), length=problem.STEPS)
    return 0.5 * jnp.sum((v - target) ** 2)


prepare = partial(peer_jax.plain, loss, (problem.FEED, problem.INITIAL_U, problem.INITIAL_V, problem.TARGET))
