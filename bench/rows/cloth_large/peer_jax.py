"""The row in JAX."""

from functools import partial

from rows.cloth import peer_jax
from rows.cloth_large import SIDE

prepare = partial(peer_jax.prepare, side=SIDE)
