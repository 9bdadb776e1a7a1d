"""The row in MJX."""

from functools import partial

from rows.cheetah import peer_plain_mjx

prepare = partial(peer_plain_mjx.prepare, name="humanoid")
