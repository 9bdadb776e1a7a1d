"""The row in plain JAX. `own-mpm` has the same scene."""

from rows.own_mpm import peer_plain_jax

prepare = peer_plain_jax.prepare
