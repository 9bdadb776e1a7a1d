"""The row in Pullback, as one session with a batch."""

from functools import partial

from rows.robot import with_pullback
from rows.robot_batch.problem import ROBOTS, STRAYS

prepare = partial(with_pullback.prepare, robots=ROBOTS, strays=STRAYS)
