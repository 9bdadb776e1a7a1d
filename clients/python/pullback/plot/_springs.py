"""Animates a network of springs, in 2D or 3D."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from pullback._base.types import Array, FilePath
from pullback.plot._camera import camera, floor_under
from pullback.plot._film import GRID, INK, PLAIN, View, check_options, common_shape, positions, shades, titled
from pullback.plot._picture import Picture
from pullback.plot._result import Result
from pullback.plot._sketch import Pen, check_numbers, each, pairs, require, sketch, view_of
from pullback.plot._tool_painter import ToolPainter
from pullback.plot._tools import read_tools, tool_reach

_MOST_DOTTED_NODES = 60  # More would hide the springs.


def springs(
    runs: Result | ArrayLike | Mapping[str, Result | ArrayLike],
    inputs: Mapping[str, ArrayLike],
    path: FilePath | None = None,
    *,
    color: ArrayLike | None = None,
    ground: float | None = None,
    bounds: ArrayLike | None = None,
    azimuth: float = 30,
    size: int = 440,
    fps: float = 25,
) -> Picture:
    """Animates a `springs` run. Pinned nodes are large dots.

    Args:
        runs: A run with the output `x`, or positions [frame, node, axis], or a dict of them by title to show
            on one scale. Wide panels are stacked. A shorter run holds its last frame.
        inputs: The runs' inputs, as `Session.inputs` gives them. With `tool_shape` among them, tools are
            drawn at the outputs `tool_position` and `tool_rotation`.
        path: A looping GIF to write, or a PNG of the last frame.
        color: A value for each spring, as in `animation`. By default actuated ones are orange, others blue.
        ground: The height at which to draw a ground.
        bounds: What to show, as [[left, bottom], [right, top]]. By default, all of the motion.
        azimuth: In 3D, the camera's turn about the vertical, in degrees from looking along the last axis.
        size: The longer side of a panel, in pixels.
        fps: Frames a second.
    """
    check_options(path, size, fps)
    check_numbers(ground=ground, azimuth=azimuth)
    require(inputs, "edges")
    films = {title: positions(run, field, "node") for title, run, field in titled(runs)}
    nodes, dimensions = common_shape(films)
    edges = pairs(inputs, "edges", nodes)
    pinned = each(inputs, "pinned", (nodes,)) != 0
    if color is None:
        color = (each(inputs, "actuation_gain", (len(edges),)) != 0).astype(int)
    indices, palette = shades(color, {len(edges)}, "spring")
    indices = np.broadcast_to(indices, len(edges))
    few = nodes <= _MOST_DOTTED_NODES

    held = read_tools(runs, films, inputs)
    axes = camera(azimuth) if dimensions == 3 else None
    reach = tool_reach(held, films, np.eye(3, 2) if axes is None else axes[:, :2])
    floor = None
    if axes is not None:
        if ground is not None:
            floor = floor_under([*films.values(), tool_reach(held, films, np.eye(3))], ground) @ axes[:, :2]
        films = {title: x @ axes for title, x in films.items()}
    shown = [*(x[..., :2] for x in films.values()), reach]
    level = ground if axes is None else None
    view = view_of(shown if floor is None else [*shown, floor], level, bounds, size)
    painter = ToolPainter(view, axes, palette, indices) if any(held.values()) else None

    def draw(pen: Pen, frames: Array) -> None:
        x, frame, tools = frames[-1], len(frames) - 1, held[pen.title]
        if painter is not None and axes is None:
            with pen.pixels() as panel:
                painter.paint(panel, tools, frame)
        if level is not None:
            pen.ground(level)
        if floor is not None:
            pen.polygon(floor, GRID)
        if painter is not None and axes is not None and ground is not None:
            with pen.pixels() as panel:
                panel[painter.shadows(panel, tools, frame, ground)] = PLAIN
        far_first = np.argsort(x[edges][..., 2:].sum(axis=(1, 2)), kind="stable")
        lines, width = x[edges[far_first]], 2 if few else 1
        pen.lines(lines[..., :2], indices[far_first], width)
        if painter is not None and axes is not None:
            with pen.pixels() as panel:
                painter.paint(panel, tools, frame, _nearness(lines, width, view, panel.shape), ground)
        if few:
            pen.discs(x[:, :2], 2, INK)
        pen.discs(x[pinned, :2], 4, INK)

    return sketch(
        films, draw, view, painter.palette if painter else palette, path, fps, ruled=dimensions == 2
    )


def _nearness(lines: Array, width: int, view: View, shape: tuple[int, ...]) -> Array:
    """How near the last of the lines [line, end, 3] that covers each pixel is there, or -inf."""
    pen = Pen(np.full(shape, -1, np.int32), view)
    pen.lines(lines[..., :2], np.arange(len(lines)), width)
    owners = np.asarray(pen.image)
    rows, columns = np.nonzero(owners >= 0)
    ends = lines[owners[rows, columns]]
    first, second = view.pixels(ends[..., :2]).swapaxes(0, 1)
    along = ((np.column_stack([columns, rows]) - first) * (second - first)).sum(axis=1)
    share = along / np.maximum(((second - first) ** 2).sum(axis=1), 1)
    nearness = np.full(shape, -np.inf)
    nearness[rows, columns] = ends[:, 0, 2] + share * (ends[:, 1, 2] - ends[:, 0, 2])
    return nearness
