"""The row in Pullback."""

from functools import partial

from rows.wave import with_pullback
from rows.wave_uniform.problem import MEDIUM

prepare = partial(with_pullback.prepare, medium=MEDIUM)
