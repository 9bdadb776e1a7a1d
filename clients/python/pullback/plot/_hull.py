"""The faces of a convex hull, which a scene gives only as vertices."""

import numpy as np

from pullback._base.types import Array

_MOST_CORNERS = 100  # The farthest point is added first, so the rest would hardly show.


def hull_planes(points: Array) -> Array | None:
    """[face, 4]: each outward unit normal, and its distance from the origin. None if the points are flat."""
    tolerance = 1e-6 * np.ptp(points, axis=0).max()
    corners = [int(points[:, 0].argmin())]
    away = points - points[corners[0]]
    for _ in range(3):
        lengths = np.linalg.norm(away, axis=1)
        if lengths.max() <= tolerance:
            return None
        corners.append(int(lengths.argmax()))
        direction = away[corners[-1]] / lengths.max()
        away = away - np.outer(away @ direction, direction)

    inside = points[corners].mean(axis=0)
    faces = np.sort([np.delete(corners, skipped) for skipped in range(4)])
    planes = _planes(points[faces], inside)
    for _ in range(_MOST_CORNERS - 4):
        heights = planes[:, :3] @ points.T - planes[:, 3:]
        if heights.max() <= tolerance:
            break
        corner = heights.max(axis=0).argmax()
        seen = heights[:, corner] > tolerance
        edges, uses = np.unique(faces[seen][:, [0, 1, 0, 2, 1, 2]].reshape(-1, 2), axis=0, return_counts=True)
        added = np.sort(np.insert(edges[uses == 1], 2, corner, axis=1))
        faces = np.vstack([faces[~seen], added])
        planes = np.vstack([planes[~seen], _planes(points[added], inside)])
    return planes


def _planes(triangles: Array, inside: Array) -> Array:
    a, b, c = triangles.swapaxes(0, 1)
    normals = np.cross(b - a, c - a)
    normals *= np.sign(np.sum(normals * (a - inside), axis=1, keepdims=True))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(min=1e-300)
    return np.column_stack([normals, np.sum(normals * a, axis=1)])
