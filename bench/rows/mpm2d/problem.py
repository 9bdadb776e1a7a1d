"""The scene and the loss that every contender shares.

Mean x ends at (0.24792, 0.28029), and the gradient by the shared initial velocity is (−0.0163, 0.0317).
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

SIDE = 80
PARTICLES = SIDE * SIDE
GRID = 120
DT = 3e-4
STEPS = 1024
LAME_MU = 100.0
LAME_LAMBDA = 100.0
GRAVITY = 9.8
TARGET = (0.3, 0.6)

WALL_NODES = 3
EMPTY_MASS = 1e-10

# No stencil reaches past node (52, 66). The peers are told so, and keep only this corner of the grid, flat
# and row-major, with the two walls that touch it. Pullback has to find the occupied region for itself.
NODES_X = 56
NODES_Y = 68
NODES = NODES_X * NODES_Y

# For the Warp kernels of mpm2d_batch, whose problem explains these. A block divides the particles evenly.
MUSCLES = 0
TURNS = STEPS + 1
SCALE = 4 * GRID * DT
CPU_BLOCK = 32


def initial_positions() -> NDArray[np.float32]:
    i, j = np.divmod(np.arange(PARTICLES), SIDE)
    return (np.stack([10 + i / 2, 25 + j / 2], axis=1) / GRID).astype(np.float32)


def loss_and_cotangent(mean_x: ArrayLike) -> tuple[float, NDArray[np.float64]]:
    """½ |mean x − target|², and its derivative by mean x."""
    miss = np.asarray(mean_x, dtype=np.float64) - TARGET
    return 0.5 * float(np.sum(miss * miss)), miss
