"""The row in MuJoCo."""

from functools import partial

from rows.cheetah import peer_plain_mujoco

prepare = partial(peer_plain_mujoco.prepare, name="ant")
