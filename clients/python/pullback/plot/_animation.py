"""Animates particles. Dots go straight into arrays of palette indices, so it is quick."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from pullback._base.types import Array, FilePath
from pullback.plot._film import PAPER, View, backdrop, check_options, positions, save, shades, spacing, titled
from pullback.plot._picture import Picture, arranged
from pullback.plot._result import Result


def animation(
    runs: Result | ArrayLike | Mapping[str, Result | ArrayLike],
    path: FilePath | None = None,
    *,
    color: ArrayLike | None = None,
    size: int = 440,
    fps: float = 25,
) -> Picture:
    """Animates particles. In 3D it looks along the last axis.

    Args:
        runs: A run with the output `x`, or positions [frame, particle, axis], or a dict of them by title to
            show side by side on one scale. A shorter one holds its last frame.
        path: A looping GIF to write, or a PNG of the last frame.
        color: A value for each particle. Integers are categories, with negative ones grey, and real
            numbers lie on a ramp.
        size: The longer side of a panel, in pixels.
        fps: Frames a second.
    """
    check_options(path, size, fps)
    films = {title: positions(run, field, "particle")[..., :2] for title, run, field in titled(runs)}
    indices, palette = shades(color, {x.shape[1] for x in films.values()}, "particle")
    view = View.around(list(films.values()), size)
    backdrops = [backdrop(view, title) for title in films]
    dots = [_dot(x[0], view) for x in films.values()]

    def picture(frame: int) -> Array:
        panels = [empty.copy() for empty in backdrops]
        for panel, x, dot in zip(panels, films.values(), dots, strict=True):
            pixels = view.pixels(x[min(frame, len(x) - 1)])[:, None] + dot
            panel[pixels[..., 1], pixels[..., 0]] = indices[:, None]
        return arranged(panels, PAPER)

    return save(map(picture, range(max(len(x) for x in films.values()))), palette, path, fps)


def _dot(x: Array, view: View) -> Array:
    """The pixel offsets of a disc that just closes the gaps between neighbouring particles."""
    radius = np.clip(spacing(x) * view.scale, 1.5, 4.5)
    offsets = np.argwhere(np.ones((9, 9))) - 4
    disc: Array = offsets[np.linalg.norm(offsets, axis=1) <= radius]
    return disc
