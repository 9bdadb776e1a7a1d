"""The row in Pullback."""

from functools import partial

from rows.cheetah import with_pullback

prepare = partial(with_pullback.prepare, name="ant")
