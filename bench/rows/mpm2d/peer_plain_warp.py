"""The row in plain Warp. `own-mpm` has the same scene."""

from rows.own_mpm import peer_plain_warp

prepare = peer_plain_warp.prepare
