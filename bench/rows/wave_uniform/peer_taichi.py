"""The row in Taichi."""

from functools import partial

from rows.wave import peer_taichi
from rows.wave_uniform.problem import MEDIUM

prepare = partial(peer_taichi.prepare, medium=MEDIUM)
