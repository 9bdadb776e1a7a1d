"""The row in plain JAX."""

from functools import partial

import jax.numpy as jnp
from harness import peer_jax
from jax import Array, lax

from rows.wave import problem
from rows.wave.problem import DT, DX, MEDIUM


def laplacian(h: Array) -> Array:
    padded = jnp.pad(h, 1)
    return (padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:] - 4 * h) / DX**2


def loss(height: Array, speed: Array, target: Array) -> Array:
    def step(state: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], None]:
        h, old = state
        curvature = laplacian(h)
        viscous = speed * MEDIUM.damping * DT * (curvature - laplacian(old))
        return (2 * h - old + (speed * DT) ** 2 * curvature + viscous, h), None

    (height, _), _ = lax.scan(step, (height, height), length=problem.STEPS)
    return 0.5 * jnp.sum((height - target) ** 2)


prepare = partial(peer_jax.plain, loss, (problem.initial_height(), MEDIUM.speed, problem.target()))
