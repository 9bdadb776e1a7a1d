"""How the animations look at a scene in 3D: from a little above, with no perspective."""

from collections.abc import Mapping

import numpy as np

from pullback._base.types import Array

_ELEVATION = np.radians(20)


def camera(azimuth: float) -> Array:
    """Its columns point right, up and at the viewer."""
    turn = np.radians(azimuth)
    right, level = np.array([np.cos(turn), 0, -np.sin(turn)]), np.array([np.sin(turn), 0, np.cos(turn)])
    towards = np.cos(_ELEVATION) * level + [0, np.sin(_ELEVATION), 0]
    return np.column_stack([right, np.cross(towards, right), towards])


def floor_under(films: Mapping[str, Array], height: float) -> Array:
    """The corners of the ground under all of the motion."""
    points = np.vstack([x.reshape(-1, 3) for x in films.values()])
    border = 0.1 * (np.ptp(points, axis=0).max() or 1)
    (left, _, back), (right, _, front) = points.min(axis=0) - border, points.max(axis=0) + border
    return np.array([[x, height, z] for x, z in [(left, back), (right, back), (right, front), (left, front)]])
