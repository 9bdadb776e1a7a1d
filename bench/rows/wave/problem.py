"""The scene and the loss that every contender shares.

The loss is ½ |final height − target|², and the gradient is by the initial height, which is also the previous.
"""

from typing import NamedTuple

import numpy as np
from harness.fields import Field, smooth_noise

SIDE = 256
STEPS = 256
DX = 0.02
# The stability limit is 3.2e-5.
DT = 2.5e-5
MEAN_SPEED = 340.0


class Medium(NamedTuple):
    speed: Field | float
    damping: float

    @property
    def is_plain(self) -> bool:
        """Then a step needs no arrays but the two heights, and the rollout is its own transpose."""
        return isinstance(self.speed, float) and self.damping == 0

    @property
    def courant(self) -> Field | float:
        """With k this, r the viscosity and L the Laplacian in cells, h′ = 2h − h₀ + k² Lh + k r L(h − h₀)."""
        return self.speed * (DT / DX)

    @property
    def viscosity(self) -> float:
        return self.damping / DX


_SPEEDS = MEAN_SPEED * (1 + 0.2 * smooth_noise((SIDE, SIDE), waves=3, seed=0))
MEDIUM = Medium(_SPEEDS.astype(np.float32), damping=1e-3)


def initial_height() -> Field:
    return smooth_noise((SIDE, SIDE), waves=8, seed=1)


def target() -> Field:
    return smooth_noise((SIDE, SIDE), waves=4, seed=2)
