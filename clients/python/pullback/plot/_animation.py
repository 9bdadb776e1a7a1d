"""Animates particles. Dots go straight into arrays of palette indices, so it is quick."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from pullback._base.errors import invalid
from pullback._base.types import Array, FilePath
from pullback.plot._film import (
    PAPER,
    View,
    backdrop,
    check_options,
    check_radius,
    disc_radius,
    positions,
    save,
    shades,
    spacing,
    titled,
    widened,
)
from pullback.plot._picture import Picture, arranged
from pullback.plot._result import Result
from pullback.plot._tool_painter import ToolPainter
from pullback.plot._tools import read_tools, tool_reach
from pullback.plot._walls import Walls


def animation(
    runs: Result | ArrayLike | Mapping[str, Result | ArrayLike],
    path: FilePath | None = None,
    *,
    color: ArrayLike | None = None,
    radius: float | None = None,
    walls: ArrayLike | None = None,
    tools: Mapping[str, ArrayLike] | None = None,
    size: int = 440,
    fps: float = 25,
) -> Picture:
    """Animates particles. In 3D it looks along the last axis.

    Args:
        runs: A run with the output `x`, or positions [frame, particle, axis], or a dict of them by title to
            show side by side on one scale. A shorter one holds its last frame.
        path: A looping GIF to write, or a PNG of the last frame.
        color: A value for each particle. Integers are categories, with negative ones grey, and real
            numbers lie on a ramp. Strings name matplotlib's colours.
        radius: A particle's, in the scene's units. By default it is a few pixels.
        walls: The low and the high corner of a room. Walls that the motion comes near are drawn.
        tools: The runs' inputs, to draw tools at the outputs `tool_position` and `tool_rotation`.
        size: The longer side of a panel, in pixels.
        fps: Frames a second.
    """
    check_options(path, size, fps)
    check_radius(radius)
    films = {title: positions(run, field, "particle") for title, run, field in titled(runs)}
    held = read_tools(runs, films, tools)
    if any(held[title] and x.shape[2] == 3 for title, x in films.items()):
        raise invalid("tools", "given", "must be left out in 3D, where `bodies` draws them")
    films = {title: x[..., :2] for title, x in films.items()}
    indices, palette = shades(color, {x.shape[1] for x in films.values()}, "particle")
    room = None if walls is None else Walls.around(films, walls)
    shown = [*widened(list(films.values()), radius), tool_reach(held, films, np.eye(3, 2))]
    if room is None and not any(held.values()):
        view = View.around(shown, size)
    else:
        view = View.around(shown if room is None else [*shown, room.box], size, border=0.03)
    painter = ToolPainter(view, None, palette) if any(held.values()) else None
    palette = painter.palette if painter else palette
    backdrops = [backdrop(view, title) for title in films]
    dots = [_dot(x[0], view, radius) for x in films.values()]

    def picture(frame: int) -> Array:
        panels = [empty.copy() for empty in backdrops]
        for panel, (title, x), dot in zip(panels, films.items(), dots, strict=True):
            last = min(frame, len(x) - 1)
            pixels = view.pixels(x[last])[:, None] + dot
            panel[pixels[..., 1], pixels[..., 0]] = indices[:, None]
            # Contact is at a particle's centre, so these go over the half of a disc that overlaps them.
            if painter is not None:
                painter.paint(panel, held[title], last)
            if room is not None:
                room.paint(panel, view)
        return arranged(panels, PAPER)

    return save(map(picture, range(max(len(x) for x in films.values()))), palette, path, fps)


def _dot(x: Array, view: View, radius: float | None) -> Array:
    """The pixel offsets of a disc. By default it just closes the gaps between neighbouring particles."""
    reach = np.clip(spacing(x) * view.scale, 1.5, 4.5) if radius is None else disc_radius(radius, view)
    offsets = np.argwhere(np.ones((2 * int(reach) + 1,) * 2)) - int(reach)
    disc: Array = offsets[np.linalg.norm(offsets, axis=1) <= reach]
    return disc
