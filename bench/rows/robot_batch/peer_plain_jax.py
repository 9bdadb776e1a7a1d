"""The row in plain JAX."""

from contextlib import AbstractContextManager

from harness.contract import Contender, Options

from rows.robot import peer_plain_jax
from rows.robot_batch import problem


def prepare(options: Options) -> AbstractContextManager[Contender]:
    return peer_plain_jax.prepare(options, robots=problem.robots(options))
