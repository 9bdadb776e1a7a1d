"""Animates particles in 3D as solids: the nearest wins each pixel, and the slope of the depth shades it."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from pullback._base.errors import invalid
from pullback._base.types import Array, FilePath
from pullback.plot._camera import camera, floor_under
from pullback.plot._film import (
    FIRST_COLOR,
    GRID,
    PAPER,
    PLAIN,
    check_options,
    positions,
    shades,
    spacing,
    titled,
)
from pullback.plot._picture import Picture
from pullback.plot._result import Result
from pullback.plot._sketch import Pen, check_numbers, sketch, view_of

_BRIGHTNESS = np.linspace(0.45, 1.1, 6)  # With the 32 colours of a ramp, these just fit in a GIF's palette.
_LIGHT = np.array([-0.3, 0.8, 0.52])  # Right, up and towards the viewer.
_LARGEST_RADIUS = 8  # Pixels.
_FLOOR_LINES = 8


def bodies(
    runs: Result | ArrayLike | Mapping[str, Result | ArrayLike],
    path: FilePath | None = None,
    *,
    color: ArrayLike | None = None,
    ground: float | None = None,
    azimuth: float = 30,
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
        size: The longer side of a panel, in pixels.
        fps: Frames a second.
    """
    check_options(path, size, fps)
    check_numbers(ground=ground, azimuth=azimuth)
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
    floor = np.empty((0, 2)) if ground is None else floor_under(films, ground) @ axes[:, :2]
    view = view_of([floor, *(x @ axes[:, :2] for x in films.values())], None, None, size)
    gap = max(spacing(x[0]) for x in films.values())
    radius = int(np.clip(np.ceil(gap * view.scale), 2, _LARGEST_RADIUS))

    def draw(pen: Pen, frames: Array) -> None:
        x = frames[-1]
        if ground is not None:
            pen.polygon(floor, GRID)
            steps = np.linspace(0, 1, _FLOOR_LINES + 1)[1:-1, None, None]
            pen.lines((1 - steps) * floor[[0, 3]] + steps * floor[[1, 2]], PAPER)
        panel = np.array(pen.image)
        if ground is not None:
            flat = (x * [1, 0, 1] + [0, ground, 0]) @ axes
            panel[_nearest(view.pixels(flat[:, :2]), flat[:, 2], panel.shape, radius) >= 0] = PLAIN
        seen = x @ axes
        owner = _nearest(view.pixels(seen[:, :2]), seen[:, 2], panel.shape, radius)
        covered = owner >= 0
        light = _light(seen[owner, 2] * view.scale, covered, radius)
        panel[covered] = (np.broadcast_to(darkest, len(x))[owner] + light)[covered]
        pen.image.frombytes(panel.tobytes())

    return sketch(films, draw, view, colors[:FIRST_COLOR].tobytes() + lit.tobytes(), path, fps, ruled=False)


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


def _light(nearness: Array, covered: Array, radius: int) -> Array:
    """Each pixel's index into the brightnesses. The depth is blurred first, to hide single particles."""
    sums = np.array([nearness * covered, covered])
    for _ in range(4):  # Twice along each axis, as differences of running sums.
        running = np.pad(sums, [(0, 0), (0, 0), (radius + 1, radius)]).cumsum(axis=2)
        sums = (running[..., 2 * radius + 1 :] - running[..., : -2 * radius - 1]).swapaxes(1, 2)
    down, right = np.gradient(sums[0] / np.maximum(sums[1], 1))
    normals = np.dstack([-right, down, np.ones_like(right)])
    facing = np.clip(normals @ _LIGHT / np.linalg.norm(normals, axis=-1), 0, 1)
    levels: Array = np.rint(facing * (len(_BRIGHTNESS) - 1)).astype(np.uint8)
    return levels
