"""The scene and the loss that every contender shares.

A beam of 1 × ¼ × ¼ m is held at one end and let go. The loss is ½ |final x − rest|².
"""

import numpy as np
from numpy.typing import NDArray

# Of five tetrahedra each.
CUBES = (40, 10, 10)
SPACING = 0.025
STEPS = 500
DT = 4e-4
DENSITY = 1000.0
POISSON = 0.3
GRAVITY = (0.0, -9.8, 0.0)

_NODES = tuple(count + 1 for count in CUBES)


def _tetrahedra() -> NDArray[np.int32]:
    """Every other cube is mirrored, so that the faces' diagonals meet."""
    bits = np.array(list(np.ndindex(2, 2, 2)))
    split = bits[np.array([[0, 3, 5, 6], [1, 0, 3, 5], [2, 0, 3, 6], [4, 0, 5, 6], [7, 3, 5, 6]])]
    places = np.concatenate([np.add(cube, split ^ (sum(cube) % 2)) for cube in np.ndindex(CUBES)])
    return np.asarray(np.ravel_multi_index(tuple(np.moveaxis(places, -1, 0)), _NODES), dtype=np.int32)


REST = (SPACING * np.array(list(np.ndindex(_NODES)))).astype(np.float32)
CORNERS = _tetrahedra()
# Each column is an edge from the first corner.
_EDGES = (REST[CORNERS[:, 1:]] - REST[CORNERS[:, :1]]).transpose(0, 2, 1)
REST_INVERSE = np.ascontiguousarray(np.linalg.inv(_EDGES))
VOLUME = np.abs(np.linalg.det(_EDGES)) / 6
_MASS = np.bincount(CORNERS.ravel(), np.repeat(DENSITY * VOLUME / 4, 4))
INVERSE_MASS = np.where(REST[:, 0] > 0, 1 / _MASS, 0).astype(np.float32)
STIFFNESS = np.random.default_rng(0).uniform(1.6e5, 2.4e5, len(CORNERS)).astype(np.float32)
