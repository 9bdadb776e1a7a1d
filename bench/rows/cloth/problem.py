"""The scene and the loss that every contender shares.

A square cloth starts flat and level, pinned at the two corners of one edge, and swings down. The loss is its
final mean height.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

SIDE = 32
STEPS = 100
DT = 0.005
GRAVITY = 9.81
DAMPING = 1.0
NEWTON_TOLERANCE = 1e-10

# More nodes make a wider cloth of the same weave, so that the same step suits it.
SPACING = 0.032
NODE_MASS = 2e-4
# The force for each unit of a small stretch. With this, symplectic Euler overflows in about 10 steps.
SPRING_CONSTANT = 100.0

# How near the contenders' losses and gradients must be.
TOLERANCE = 1e-6


class Cloth(NamedTuple):
    """The fields have the names of Pullback's inputs."""

    x: NDArray[np.float64]
    mass: NDArray[np.float64]
    pinned: NDArray[np.int32]
    edges: NDArray[np.int32]
    rest_length: NDArray[np.float64]
    stiffness: NDArray[np.float64]


def cloth(side: int = SIDE) -> Cloth:
    """`side` × `side` nodes, with springs along the edges and both diagonals of each cell."""
    nodes = np.arange(side * side, dtype=np.int32)
    row, column = np.divmod(nodes, side)
    x = np.stack([column, np.zeros_like(nodes), row], axis=1) * SPACING
    grid = nodes.reshape(side, side)
    ends = [
        (grid[:, :-1], grid[:, 1:]),
        (grid[:-1], grid[1:]),
        (grid[:-1, :-1], grid[1:, 1:]),
        (grid[:-1, 1:], grid[1:, :-1]),
    ]
    edges = np.concatenate([np.stack([a.ravel(), b.ravel()], axis=1) for a, b in ends])
    rest_length = np.linalg.norm(x[edges[:, 1]] - x[edges[:, 0]], axis=1)
    return Cloth(
        x=x,
        mass=np.full(len(nodes), NODE_MASS),
        pinned=np.isin(nodes, [0, side - 1]).astype(np.int32),
        edges=edges,
        rest_length=rest_length,
        # Near its rest length L, an stvk spring of stiffness k is a Hookean one of 4 k L².
        stiffness=SPRING_CONSTANT / (4 * rest_length**2),
    )
