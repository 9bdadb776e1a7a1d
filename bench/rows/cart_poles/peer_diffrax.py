"""The row in Diffrax, tuned: forward mode, which is the faster for four gains, in one loop on each core."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import jax
import numpy as np
from harness import machine, peer_jax
from harness.contract import Answer, Contender, Options
from jax import Array

from rows.cart_poles import problem
from rows.cart_poles.kernels_diffrax import cost, diffrax

# Under `vmap`, on a CPU. Both more and fewer are slower.
CARTS_AT_ONCE = 4


def gradient_and_cost(cart: tuple[Array, Array]) -> tuple[Array, Array]:
    gains, angle = cart
    return jax.jacfwd(lambda gains: (cost(gains, angle, diffrax.ForwardMode()),) * 2, has_aux=True)(gains)


@contextmanager
def prepare(options: Options) -> Iterator[Contender]:
    on_cpu = options.device == "cpu"
    peer_jax.start(options, whole_loops=on_cpu)
    jax.config.update("jax_enable_x64", True)
    at_once = CARTS_AT_ONCE if on_cpu else problem.CARTS
    compiled = peer_jax.jit(lambda carts: jax.lax.map(gradient_and_cost, carts, batch_size=at_once), options)
    members = np.array_split(np.arange(problem.CARTS), machine.core_count() if on_cpu else 1)
    groups = jax.device_put([(problem.GAINS[chosen], problem.INITIAL_ANGLE[chosen]) for chosen in members])

    with ThreadPoolExecutor(len(groups)) as pool:

        def run() -> Answer:
            gradients, costs = zip(
                *pool.map(lambda group: jax.device_get(compiled(group)), groups), strict=True
            )
            return Answer(float(np.concatenate(costs).mean()), np.concatenate(gradients) / problem.CARTS)

        yield Contender(diffrax.__version__, run)
