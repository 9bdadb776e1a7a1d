"""The row in Pullback, as one session with a batch."""

from contextlib import AbstractContextManager

from harness.contract import Contender, Options

from rows.robot import with_pullback
from rows.robot_batch import problem


def prepare(options: Options) -> AbstractContextManager[Contender]:
    return with_pullback.prepare(options, robots=problem.robots(options), strays=problem.strays(options))
