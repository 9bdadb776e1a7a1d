"""The row in Pullback."""

from functools import partial

from rows.cloth import with_pullback
from rows.cloth_large import SIDE

prepare = partial(with_pullback.prepare, side=SIDE)
