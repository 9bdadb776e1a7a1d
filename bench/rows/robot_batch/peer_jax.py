"""The row in JAX."""

from functools import partial

from rows.robot import peer_jax
from rows.robot_batch.problem import ROBOTS

prepare = partial(peer_jax.prepare, robots=ROBOTS)
