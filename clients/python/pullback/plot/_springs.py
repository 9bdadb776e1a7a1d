"""Animates a network of springs, in 2D or 3D."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from pullback._base.types import Array, FilePath
from pullback.plot._camera import camera, floor_under
from pullback.plot._film import GRID, INK, check_options, common_shape, positions, shades, titled
from pullback.plot._picture import Picture
from pullback.plot._result import Result
from pullback.plot._sketch import Pen, check_numbers, each, pairs, require, sketch, view_of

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
        inputs: The runs' inputs, as `Session.inputs` gives them.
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

    floor = None
    if dimensions == 3:
        axes = camera(azimuth)
        if ground is not None:
            floor, ground = floor_under(films, ground) @ axes[:, :2], None
        films = {title: x @ axes for title, x in films.items()}
    shown = [x[..., :2] for x in films.values()]
    view = view_of(shown if floor is None else [*shown, floor], ground, bounds, size)

    def draw(pen: Pen, frames: Array) -> None:
        x = frames[-1]
        if ground is not None:
            pen.ground(ground)
        if floor is not None:
            pen.polygon(floor, GRID)
        far_first = np.argsort(x[edges][..., 2:].sum(axis=(1, 2)), kind="stable")
        pen.lines(x[edges[far_first], :2], indices[far_first], 2 if few else 1)
        if few:
            pen.discs(x[:, :2], 2, INK)
        pen.discs(x[pinned, :2], 4, INK)

    return sketch(films, draw, view, palette, path, fps, ruled=dimensions == 2)
