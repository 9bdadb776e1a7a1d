"""The walls of a room, of which a picture shows only those that the motion comes near."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pullback._base.errors import invalid
from pullback._base.types import Array
from pullback.plot._film import GRID, INK, MARGIN, View, finite

# How far off a wall may be, in lengths of the motion. A floor helps the eye from further away.
_NEAR, _NEAR_FLOOR = 0.15, 0.6


@dataclass(frozen=True)
class Walls:
    box: Array  # [low or high, axis]: around the motion, and out to the near walls.
    near: Array  # [low or high, axis]: which sides of the box are walls.

    @staticmethod
    def around(films: Mapping[str, Array], walls: ArrayLike) -> Walls:
        dimensions = next(iter(films.values())).shape[-1]
        room = finite(walls, "walls")
        if room.shape != (2, dimensions) or not (room[0] < room[1]).all():
            raise invalid("walls", walls, f"must be a low corner and a high one, in {dimensions}D")
        axes = [np.concatenate([x[..., axis].ravel() for x in films.values()]) for axis in range(dimensions)]
        box = np.array([[axis.min() for axis in axes], [axis.max() for axis in axes]])
        limits = np.full(room.shape, _NEAR)
        limits[0, 1] = _NEAR_FLOOR
        near = (room - box) * [[-1], [1]] <= limits * (np.max(box[1] - box[0]) or np.inf)
        return Walls(np.where(near, room, box), near)

    @property
    def ground(self) -> float | None:
        return float(self.box[0, 1]) if self.near[0, 1] else None

    def spread(self, corners: Array) -> Array:
        """Moves the corners of a box about the motion to the near walls."""
        side, axis = (corners > self.box.mean(axis=0)).astype(int), np.arange(corners.shape[1])
        return np.where(self.near[side, axis], self.box[side, axis], corners)

    def paint(self, panel: Array, view: View) -> None:
        """In 2D, fills what lies beyond them."""
        outside = np.array([view.low - 2 / view.scale, view.high + 2 / view.scale])
        (left, bottom), (right, top) = view.pixels(self.spread(outside))
        rows, columns = np.ogrid[MARGIN : len(panel) - MARGIN, MARGIN : panel.shape[1] - MARGIN]
        beyond = np.maximum(
            np.maximum(left - columns, columns - right), np.maximum(top - rows, rows - bottom)
        )
        inside = panel[MARGIN:-MARGIN, MARGIN:-MARGIN]
        inside[beyond > 0] = GRID
        inside[beyond == 0] = INK

    def faces(self, floor: Array, camera: Array) -> list[Array]:
        """In 3D, the corners of the upright walls on a `floor` that stand behind the motion, as seen."""
        faces = []
        top = self.box[1, 1]
        # In the order of the floor's edges: back, right, front, left.
        for edge, (side, axis) in enumerate([(0, 2), (1, 0), (1, 2), (0, 0)]):
            if self.near[side, axis] and camera[axis, 2] * (1 - 2 * side) > 0:
                foot = floor[[edge, (edge + 1) % 4]]
                faces.append(np.vstack([foot, foot[::-1] * [1, 0, 1] + [0, top, 0]]) @ camera[:, :2])
        return faces
