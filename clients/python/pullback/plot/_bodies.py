"""Animates particles in 3D as solids: the nearest wins each pixel, and the slope of the depth shades it."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from pullback._base.errors import invalid
from pullback._base.types import Array, FilePath
from pullback.plot._camera import camera, facing, floor_under
from pullback.plot._film import (
    FIRST_COLOR,
    GRID,
    PAPER,
    PLAIN,
    check_options,
    check_radius,
    disc_radius,
    positions,
    shades,
    spacing,
    titled,
    widened,
)
from pullback.plot._picture import Picture
from pullback.plot._result import Result
from pullback.plot._sketch import Pen, check_numbers, sketch, view_of
from pullback.plot._tool_painter import ToolPainter
from pullback.plot._tools import read_tools, tool_reach
from pullback.plot._walls import Walls

_BRIGHTNESS = np.linspace(0.45, 1.1, 6)  # With the 32 colours of a ramp, these just fit in a GIF's palette.
_LARGEST_RADIUS = 8  # Pixels.
_FLOOR_LINES = 8


def bodies(
    runs: Result | ArrayLike | Mapping[str, Result | ArrayLike],
    path: FilePath | None = None,
    *,
    color: ArrayLike | None = None,
    ground: float | None = None,
    azimuth: float = 30,
    radius: float | None = None,
    walls: ArrayLike | None = None,
    tools: Mapping[str, ArrayLike] | None = None,
    size: int = 440,
    fps: float = 25,
) -> Picture:
    """Animates particles in 3D, shaded and seen from a little above.

    Args:
        runs: A run with the output `x`, or positions [frame, particle, 3], or a dict of them by title to
            show on one scale. Wide panels are stacked. A shorter run holds its last frame.
        path: A looping GIF to write, or a PNG of the last frame.
        color: A value for each particle, as in `animation`.
        ground: The height at which to draw a ruled floor, with shadows on it.
        azimuth: The camera's turn about the vertical, in degrees from looking along the last axis.
        radius: A particle's, in the scene's units. By default it is a few pixels.
        walls: The low and the high corner of a room. Walls that the motion comes near are drawn.
        tools: The runs' inputs, to draw tools at the outputs `tool_position` and `tool_rotation`.
        size: The longer side of a panel, in pixels.
        fps: Frames a second.
    """
    check_options(path, size, fps)
    check_numbers(ground=ground, azimuth=azimuth)
    check_radius(radius)
    films = {}
    for title, run, field in titled(runs):
        films[title] = positions(run, field, "particle")
        if films[title].shape[2] != 3:
            raise invalid(f"the shape of {field}", films[title].shape, "must be [frame, particle, 3]")
    indices, palette = shades(color, {x.shape[1] for x in films.values()}, "particle")
    colors = np.frombuffer(palette, np.uint8).reshape(-1, 3)
    lit = np.clip(np.rint(colors[PLAIN:, None] * _BRIGHTNESS[:, None]), 0, 255).astype(np.uint8)
    darkest = FIRST_COLOR + (indices - PLAIN) * len(_BRIGHTNESS)

    axes = camera(azimuth)
    held = read_tools(runs, films, tools)
    room = None if walls is None else Walls.around(films, walls)
    if ground is None and room is not None:
        ground = room.ground
    floor, faces = np.empty((0, 3)), []
    if ground is not None:
        floor = floor_under([*films.values(), tool_reach(held, films, np.eye(3))], ground)
        floor[:, ::2] += (radius or 0) * np.sign(floor - floor.mean(axis=0))[:, ::2]
        if room is not None:
            floor[:, ::2] = room.spread(floor)[:, ::2]
            faces = room.faces(floor, axes)
    floor = floor @ axes[:, :2]
    shown = widened([x @ axes[:, :2] for x in films.values()], radius)
    view = view_of([floor, *faces, *shown, tool_reach(held, films, axes[:, :2])], None, None, size)
    if radius is None:
        gap = max(spacing(x[0]) for x in films.values())
        reach = int(np.clip(np.ceil(gap * view.scale), 2, _LARGEST_RADIUS))
    else:
        reach = round(disc_radius(radius, view))
    palette = colors[:FIRST_COLOR].tobytes() + lit.tobytes()
    painter = None
    if any(held.values()):
        painter = ToolPainter(view, axes, palette, np.unique(darkest)[:, None] + np.arange(len(_BRIGHTNESS)))

    def draw_floor(pen: Pen, x: Array, frame: int, height: float) -> None:
        for face in faces:
            pen.polygon(face, PAPER, PLAIN)
        pen.polygon(floor, GRID)
        bare = np.asarray(pen.image)
        steps = np.linspace(0, 1, _FLOOR_LINES + 1)[1:-1, None, None]
        pen.lines((1 - steps) * floor[[0, 3]] + steps * floor[[1, 2]], PAPER)
        # A disc is not foreshortened, so a large one would spill over the floor's edge.
        spread = reach if radius is None else math.ceil(0.6 * reach)
        flat = (x * [1, 0, 1] + [0, height, 0]) @ axes
        with pen.pixels() as panel:
            panel[_nearest(view.pixels(flat[:, :2]), flat[:, 2], panel.shape, spread) >= 0] = PLAIN
            if painter is not None:
                panel[painter.shadows(bare, held[pen.title], frame, height)] = PLAIN

    def draw(pen: Pen, frames: Array) -> None:
        x, frame = frames[-1], len(frames) - 1
        if ground is not None:
            draw_floor(pen, x, frame, ground)
        seen = x @ axes
        with pen.pixels() as panel:
            owner = _nearest(view.pixels(seen[:, :2]), seen[:, 2], panel.shape, reach)
            covered, nearness = owner >= 0, seen[owner, 2]
            light = facing(_smoothed(nearness * view.scale, covered, reach))
            levels = np.rint(light * (len(_BRIGHTNESS) - 1)).astype(np.uint8)
            panel[covered] = (np.broadcast_to(darkest, len(x))[owner] + levels)[covered]
            if painter is not None:
                painter.paint(panel, held[pen.title], frame, np.where(covered, nearness, -np.inf), ground)

    return sketch(films, draw, view, painter.palette if painter else palette, path, fps, ruled=False)


def _nearest(pixels: Array, nearness: Array, shape: tuple[int, ...], radius: int) -> Array:
    """The nearest particle whose disc covers each pixel, or -1."""
    far_first = np.argsort(nearness, kind="stable")
    centres = np.full(shape, -1, np.int32)
    np.maximum.at(centres, (pixels[far_first, 1], pixels[far_first, 0]), np.arange(len(pixels)))
    # A disc is a stack of rows. `spans[k]` is the nearest within k pixels to either side.
    spans = [centres]
    # The panel's margin is wider than a disc, so nothing rolls round.
    for reach in range(1, radius + 1):
        sides = np.maximum(np.roll(centres, reach, axis=1), np.roll(centres, -reach, axis=1))
        spans.append(np.maximum(spans[-1], sides))
    ranks = centres.copy()
    for row in range(-radius, radius + 1):
        np.maximum(ranks, np.roll(spans[math.isqrt(radius**2 - row**2)], row, axis=0), out=ranks)
    return np.where(ranks >= 0, far_first[ranks], -1)


def _smoothed(nearness: Array, covered: Array, radius: int) -> Array:
    """Blurs the depth, to hide single particles."""
    sums = np.array([nearness * covered, covered])
    for _ in range(4):  # Twice along each axis, as differences of running sums.
        running = np.pad(sums, [(0, 0), (0, 0), (radius + 1, radius)]).cumsum(axis=2)
        sums = (running[..., 2 * radius + 1 :] - running[..., : -2 * radius - 1]).swapaxes(1, 2)
    smooth: Array = sums[0] / np.maximum(sums[1], 1)
    return smooth
