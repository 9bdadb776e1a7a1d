"""The row in plain JAX."""

from functools import partial

import jax.numpy as jnp
import numpy as np
from harness import peer_jax
from jax import lax

from rows.mpm2d import problem
from rows.mpm2d.problem import DT, EMPTY_MASS, GRAVITY, GRID, LAME_LAMBDA, LAME_MU, PARTICLES, WALL_NODES

OFFSETS = np.array(list(np.ndindex(3, 3)))
NODES = np.stack(np.indices((GRID + 1, GRID + 1)), axis=-1)


def kirchhoff_stress(F):
    J = (F[:, 0, 0] * F[:, 1, 1] - F[:, 0, 1] * F[:, 1, 0])[:, None, None]
    c, s = F[:, 0, 0] + F[:, 1, 1], F[:, 1, 0] - F[:, 0, 1]
    R = (jnp.stack([c, -s, s, c], axis=1) / jnp.sqrt(c**2 + s**2)[:, None]).reshape(-1, 2, 2)
    return 2 * LAME_MU * (F - R) @ F.mT + LAME_LAMBDA * (J - 1) * J * jnp.eye(2)


def step(state, _):
    x, v, C, F = state
    F = F + DT * C @ F
    affine = C - 4 * GRID**2 * DT * kirchhoff_stress(F)

    base = jnp.floor(x * GRID - 0.5).astype(int)
    f = x * GRID - base
    w = jnp.stack([0.5 * (1.5 - f) ** 2, 0.75 - (f - 1) ** 2, 0.5 * (f - 0.5) ** 2], axis=1)
    weight = (w[:, :, None, 0] * w[:, None, :, 1]).reshape(-1, 9, 1)
    i, j = jnp.unstack(base[:, None] + OFFSETS, axis=-1)
    reach = (OFFSETS - f[:, None]) / GRID

    momentum = jnp.zeros(NODES.shape).at[i, j].add(weight * (v[:, None] + reach @ affine.mT))
    mass = jnp.zeros((GRID + 1, GRID + 1, 1)).at[i, j].add(weight)
    u = momentum / jnp.maximum(mass, EMPTY_MASS) + DT * jnp.array([0, -GRAVITY])
    u = jnp.where(((NODES < WALL_NODES) & (u < 0)) | ((NODES > GRID - WALL_NODES) & (u > 0)), 0, u)

    shares = weight * u[i, j]
    v = shares.sum(axis=1)
    return (x + DT * v, v, 4 * GRID**2 * shares.mT @ reach, F), None


def loss(velocity, x):
    C = jnp.zeros((PARTICLES, 2, 2))
    start = (x, jnp.broadcast_to(velocity, x.shape), C, C + jnp.eye(2))
    (x, *_), _ = lax.scan(step, start, length=problem.STEPS)
    return 0.5 * jnp.sum((x.mean(axis=0) - jnp.array(problem.TARGET)) ** 2)


prepare = partial(peer_jax.plain, loss, (np.zeros(2, np.float32), problem.initial_positions()))
