"""The rays and the table of voxels that the peers share.

The cameras are level, so each ray in a picture's upper half has a mirror image in the lower, with the same
weights. The peers march only the upper rays, through a table [x, z, y] of the cube's upper half. Its cell
holds eight voxels: two along z, by two along y, by the voxel and its mirror image.

The cameras are fixed, so the rays are clipped to the cube once, before any timing.
"""

from typing import NamedTuple

import numpy as np
from harness.fields import Field
from numpy.typing import NDArray

from rows.volume import problem
from rows.volume.problem import RESOLUTION, SIDE

HALF = SIDE // 2
# Voxels of zero around the cube: one that the density fades into, and one in case of rounding.
BORDER = 2
WIDE = SIDE + 2 * BORDER
# The table's first layer is the one under the middle.
TALL = HALF + BORDER
CELLS = WIDE * WIDE * TALL
# Each core adds to a table of its own, and the work of summing those grows with their number.
MOST_LANES = 8

# A cell's weights along z are RAMPS[0] + fraction · RAMPS[1], and along y likewise with the other two. Peers
# pass these as data, since compilers fold constant zeros and ones and then no longer see a vector.
_Z, _Y, _ = np.indices((2, 2, 2), dtype=np.float32).reshape(3, 8)
RAMPS = np.array([1 - _Z, 2 * _Z - 1, 1 - _Y, 2 * _Y - 1])


class Rays(NamedTuple):
    """The first axes are [view, column, upper row]. Vectors are (x, z, y), in the table's cells."""

    first_sample: Field
    stride: Field
    samples: NDArray[np.int32]
    # The ray's, then its mirror image's.
    targets: Field


def rays() -> Rays:
    angle = problem.CAMERA_ANGLES.astype(np.float64)[:, None, None]
    sin, cos = np.sin(angle), np.cos(angle)
    across = problem.FIELD_OF_VIEW * (2 * (np.arange(RESOLUTION) + 0.5) / RESOLUTION - 1)
    a, b = across[:, None], -across[: RESOLUTION // 2]
    way = np.stack(np.broadcast_arrays(a * cos - sin, -a * sin - cos, b), axis=-1)
    stride = problem.RAY_STEP * SIDE * way / np.linalg.norm(way, axis=-1, keepdims=True)
    camera = problem.CAMERA_DISTANCE * SIDE * np.stack([sin, cos, 0 * sin], axis=-1)

    crossings = [(face - camera) / stride for face in (-HALF - 0.5, HALF + 0.5)]
    first = np.ceil(np.minimum(*crossings).max(axis=-1))
    samples = np.maximum(np.floor(np.maximum(*crossings).min(axis=-1)) - first + 1, 0)
    centre = (BORDER + HALF - 0.5, BORDER + HALF - 0.5, 0.5)
    first_sample = camera + first[..., None] * stride + centre

    columns = problem.targets().mT
    targets = np.stack([columns, columns[..., ::-1]], axis=-1)[:, :, : RESOLUTION // 2]
    return Rays(
        first_sample.astype(np.float32), stride.astype(np.float32), samples.astype(np.int32), targets.copy()
    )
