"""Pullback's built-in `mpm`, which the program must agree with."""

from rows.mpm2d import with_pullback

prepare = with_pullback.prepare
