"""The row in plain JAX."""

from functools import partial

import jax.numpy as jnp
from harness import peer_jax
from jax import Array, lax
from jax.scipy.ndimage import map_coordinates

from rows.smoke import problem
from rows.smoke.problem import DT, SWEEPS


def advect(field: Array, u: Array, v: Array) -> Array:
    i, j = jnp.indices(field.shape)
    return map_coordinates(field, [i - DT * u, j - DT * v], order=1, mode="wrap")


def difference(field: Array, axis: int) -> Array:
    return (jnp.roll(field, -1, axis) - jnp.roll(field, 1, axis)) / 2


def project(u: Array, v: Array) -> tuple[Array, Array]:
    divergence = difference(u, 0) + difference(v, 1)

    def sweep(_: int, p: Array) -> Array:
        return (
            jnp.roll(p, 1, 0) + jnp.roll(p, -1, 0) + jnp.roll(p, 1, 1) + jnp.roll(p, -1, 1) - divergence
        ) / 4

    p = lax.fori_loop(0, SWEEPS, sweep, jnp.zeros_like(u))
    return u - difference(p, 0), v - difference(p, 1)


def step(state: tuple[Array, ...], _: None) -> tuple[tuple[Array, ...], None]:
    u, v, density = state
    u, v = project(advect(u, u, v), advect(v, u, v))
    return (u, v, advect(density, u, v)), None


def loss(velocity: Array, density: Array, target: Array) -> Array:
    (*_, density), _ = lax.scan(step, (velocity[..., 0], velocity[..., 1], density), length=problem.STEPS)
    return 0.5 * jnp.sum((density - target) ** 2)


prepare = partial(
    peer_jax.plain, loss, (problem.initial_velocity(), problem.initial_density(), problem.target())
)
