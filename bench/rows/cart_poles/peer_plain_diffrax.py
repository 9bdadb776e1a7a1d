"""The row as Diffrax's tutorials would write it: `vmap` over the carts, and reverse mode."""

from collections.abc import Iterator
from contextlib import contextmanager

import jax
from harness import peer_jax
from harness.contract import Contender, Options
from jax import Array

from rows.cart_poles import problem
from rows.cart_poles.kernels_diffrax import MAX_STEPS, cost, diffrax


def loss(gains: Array, angles: Array) -> Array:
    # With a checkpoint for each step, none is taken twice.
    adjoint = diffrax.RecursiveCheckpointAdjoint(checkpoints=MAX_STEPS)
    return jax.vmap(cost, (0, 0, None))(gains, angles, adjoint).mean()


@contextmanager
def prepare(options: Options) -> Iterator[Contender]:
    jax.config.update("jax_enable_x64", True)
    with peer_jax.plain(loss, (problem.GAINS, problem.INITIAL_ANGLE), options) as contender:
        yield Contender(diffrax.__version__, contender.run)
