"""The row in Taichi."""

from functools import partial

from rows.robot import peer_taichi
from rows.robot_batch.problem import ROBOTS

prepare = partial(peer_taichi.prepare, robots=ROBOTS)
