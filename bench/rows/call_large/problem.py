"""The values that every contender sends, and must get back."""

import numpy as np
from harness.contract import Answer
from numpy.typing import NDArray

VALUES = np.random.default_rng(1).standard_normal((500, 1000, 2))


def answer(values: NDArray[np.float64]) -> Answer:
    """They must be exact, and a tolerance of 0 would mean the default."""
    return Answer(None, values, tolerance=float(np.finfo(np.float64).tiny))


EXPECTED = answer(VALUES)
