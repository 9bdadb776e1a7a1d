"""The row in JAX."""

from functools import partial

from rows.wave import peer_jax
from rows.wave_uniform.problem import MEDIUM

prepare = partial(peer_jax.prepare, medium=MEDIUM)
