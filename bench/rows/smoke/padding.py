"""The grid with a border of copies, so wide that a step refreshes it only once.

A step's advection of density and the next step's of velocity follow the same velocity. So the peers do both
at once, on a state that holds the velocity after a step and the density before it.
"""

import numpy as np
from harness.fields import Field
from numpy.typing import NDArray

from rows.smoke.problem import REACH, SIDE, SWEEPS

# The divergence, each sweep but the first and the pressure's gradient each use up one ring.
BORDER = SWEEPS + 1 + REACH
PADDED = SIDE + 2 * BORDER


def padded(field: Field) -> Field:
    return np.pad(field, [(BORDER, BORDER)] * 2 + [(0, 0)] * (field.ndim - 2), mode="wrap")


def copies(rings: int) -> NDArray[np.int32]:
    """For each cell of the border's inner rings: its row and column, then those of its original."""
    cells = np.indices((SIDE + 2 * rings,) * 2).reshape(2, -1).T - rings
    outside = cells[(cells % SIDE != cells).any(axis=1)]
    return np.asarray(np.hstack([outside, outside % SIDE]) + BORDER, dtype=np.int32)
