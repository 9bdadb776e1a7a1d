"""The row in Taichi."""

from contextlib import AbstractContextManager

from harness.contract import Contender, Options

from rows.robot import peer_taichi
from rows.robot_batch import problem


def prepare(options: Options) -> AbstractContextManager[Contender]:
    return peer_taichi.prepare(options, robots=problem.robots(options))
