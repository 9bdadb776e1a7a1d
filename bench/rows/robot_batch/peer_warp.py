"""The row in Warp."""

from contextlib import AbstractContextManager

from harness.contract import Contender, Options

from rows.robot import peer_warp
from rows.robot_batch import problem


def prepare(options: Options) -> AbstractContextManager[Contender]:
    return peer_warp.prepare(options, robots=problem.robots(options))
