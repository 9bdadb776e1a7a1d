"""How the animations look at a scene in 3D: from a little above, with no perspective."""

from collections.abc import Iterable

import numpy as np

from pullback._base.types import Array

_LIGHT = np.array([-0.3, 0.8, 0.52])  # Right, up and towards the viewer.


def camera(azimuth: float, elevation: float = 20) -> Array:
    """Its columns point right, up and at the viewer."""
    turn, tilt = np.radians([azimuth, elevation])
    right, level = np.array([np.cos(turn), 0, -np.sin(turn)]), np.array([np.sin(turn), 0, np.cos(turn)])
    towards = np.cos(tilt) * level + [0, np.sin(tilt), 0]
    return np.column_stack([right, np.cross(towards, right), towards])


def facing(nearness: Array) -> Array:
    """How squarely a surface faces the light, from 0 to 1. `nearness` is [row, column], in pixels."""
    down, right = np.gradient(nearness)
    light: Array = (down * _LIGHT[1] - right * _LIGHT[0] + _LIGHT[2]) / np.sqrt(right**2 + down**2 + 1)
    return light.clip(0, 1)


def floor_under(motions: Iterable[Array], height: float) -> Array:
    """The corners of the ground under all of the points."""
    points = np.vstack([x.reshape(-1, 3) for x in motions])
    border = 0.1 * (np.ptp(points, axis=0).max() or 1)
    (left, _, back), (right, _, front) = points.min(axis=0) - border, points.max(axis=0) + border
    return np.array([[x, height, z] for x, z in [(left, back), (right, back), (right, front), (left, front)]])
