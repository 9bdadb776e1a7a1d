"""The row in plain JAX, with `vmap` over the robots."""

from contextlib import AbstractContextManager
from functools import partial

import jax
import jax.numpy as jnp
from harness import peer_jax
from harness.contract import Contender, Options
from jax import Array, lax
from jax.flatten_util import ravel_pytree

from rows.robot import problem
from rows.robot.problem import DT, GROUND_HEIGHT, POSITIONS, PRECISION, Policies

FIRST, SECOND = problem.EDGES.T
# A robot's residuals are about 2 MB. Larger batches keep only each step's state.
MOST_WITHOUT_CHECKPOINTS = 2048

State = tuple[Array, Array]


def step(policy: Policies, state: State, clock: Array) -> tuple[State, None]:
    x, v = state
    mean = x.mean(axis=0)
    features = jnp.concatenate([clock, problem.SENSOR_SCALE * jnp.hstack([x - mean, v]).ravel(), mean])
    hidden = jnp.tanh(policy.policy_w0 @ features + policy.policy_b0)
    control = jnp.tanh(policy.policy_w1 @ hidden + policy.policy_b1)

    d = x[SECOND] - x[FIRST]
    target = problem.REST_LENGTHS * (1 + problem.GAIN * control)
    pull = problem.STIFFNESS * (1 - target / jnp.linalg.norm(d, axis=1))[:, None] * d
    force = jnp.zeros_like(x).at[FIRST].add(pull).at[SECOND].add(-pull)
    v = problem.DECAY * v + DT * (force + jnp.array([0, -problem.GRAVITY]))

    height, climb = x[:, 1:], v[:, 1:]
    hit = (climb < 0) & (height + DT * climb < GROUND_HEIGHT)
    flight = jnp.where(hit, jnp.maximum((GROUND_HEIGHT - height) / jnp.where(hit, climb, -1), 0), DT)
    return (x + flight * v, jnp.where(hit, 0, v)), None


def prepare(options: Options, *, robots: int = 1) -> AbstractContextManager[Contender]:
    jax.config.update("jax_enable_x64", PRECISION == "float64")
    policies = problem.policies(robots)
    advance = step if robots <= MOST_WITHOUT_CHECKPOINTS else jax.checkpoint(step)

    def robot_loss(weights: Array) -> Array:
        _, unpack = ravel_pytree(Policies(*(field[0] for field in policies)))
        start = (POSITIONS, jnp.zeros_like(POSITIONS))
        (x, _), _ = lax.scan(partial(advance, unpack(weights)), start, problem.clock())
        return -x[:, 0].mean()

    def loss(weights: Array) -> Array:
        return jax.vmap(robot_loss)(weights).sum()

    return peer_jax.plain(loss, (problem.packed(policies).astype(PRECISION),), options)
