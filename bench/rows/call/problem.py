"""The throw and the loss that every contender shares, and their answer."""

import numpy as np
from harness.contract import Answer
from numpy.typing import NDArray

DURATION = 0.8
GRAVITY = 10.0
# What every call sends, and what the gradient is by, in this order.
INPUTS = {"x": np.array([[0.0, 1.25]]), "v": np.array([[1.0, 0.0]]), "restitution": np.array(0.8)}
TARGET = np.array([1.0, 0.5])

# The ball lands after 0.5 s at a speed of 5, and ends at (0.8, 0.75), which misses by (−0.2, 0.25). Its last
# height has the derivatives 0.28 by its first height, −0.1 by its upward speed and 1.5 by the restitution.
EXPECTED = Answer(
    loss=(0.2**2 + 0.25**2) / 2,
    gradient=np.array([-0.2, 0.25 * 0.28, -0.2 * DURATION, 0.25 * -0.1, 0.25 * 1.5]),
    tolerance=1e-10,
)


def loss_and_cotangent(x: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
    """½ |x − target|², and its derivative by x."""
    miss = x - TARGET
    return 0.5 * float(np.vdot(miss, miss)), miss


def answer(loss: float, gradients: dict[str, NDArray[np.float64]]) -> Answer:
    return Answer(loss, np.concatenate([np.ravel(gradients[name]) for name in INPUTS]), EXPECTED.tolerance)
