"""The row in plain Taichi. `own-mpm` has the same scene."""

from rows.own_mpm import peer_plain_taichi

prepare = peer_plain_taichi.prepare
