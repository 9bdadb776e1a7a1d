"""The Taichi peer on one CPU thread, where its atomics become plain adds.

On two cores either one may win, so both run, and the faster is Taichi's figure. On CUDA they are the same.
"""

from functools import partial

from rows.mpm2d import peer_taichi

prepare = partial(peer_taichi.prepare, serial=True)
