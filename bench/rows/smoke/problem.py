"""The scene and the loss that every contender shares.

The loss is ½ |final density − target|², and the gradient is by the initial velocity.
"""

import numpy as np
from harness.fields import Field, smooth_noise

SIDE = 110
STEPS = 100
DT = 1.0
SWEEPS = 6
SQUARES = 10
TOP_SPEED = 1.5

# No cell's smoke comes from this many cells away or more along an axis. The peers are told so, and keep a
# border of copies in place of wrapping each index. Pullback has to allow for any speed.
REACH = 2


def initial_density() -> Field:
    stripes = np.arange(SIDE) * SQUARES // SIDE
    return np.asarray(np.add.outer(stripes, stripes) % 2, dtype=np.float32)


def initial_velocity() -> Field:
    """The curl of a smooth field, so a few eddies."""
    stream = smooth_noise((SIDE, SIDE), waves=2, seed=0)
    slopes = [np.roll(stream, -1, axis) - np.roll(stream, 1, axis) for axis in (0, 1)]
    curl = np.stack([slopes[1], -slopes[0]], axis=-1)
    return np.asarray(curl * (TOP_SPEED / np.linalg.norm(curl, axis=-1).max()), dtype=np.float32)


def target() -> Field:
    return np.asarray(0.5 + 0.5 * smooth_noise((SIDE, SIDE), waves=4, seed=1), dtype=np.float32)
