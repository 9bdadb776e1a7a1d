"""The row in Warp."""

from functools import partial

from rows.robot import peer_warp
from rows.robot_batch.problem import ROBOTS

prepare = partial(peer_warp.prepare, robots=ROBOTS)
