"""The row in Warp."""

from functools import partial

from rows.wave import peer_warp
from rows.wave_uniform.problem import MEDIUM

prepare = partial(peer_warp.prepare, medium=MEDIUM)
