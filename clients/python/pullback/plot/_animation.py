"""Animates particles. Dots go straight into arrays of palette indices, so it is quick and the GIF small."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from pullback._errors import invalid
from pullback._run import Run
from pullback._tensors import real_array
from pullback._types import Array, FilePath
from pullback.plot._extra import plot_extra

_PAPER, _GRID, _INK, _PLAIN, _FIRST_COLOR = range(5)
_FIXED_PALETTE = [(255, 255, 255), (228, 231, 235), (55, 62, 72), (160, 170, 184)]
_RAMP_LEVELS = 32
_MARGIN = 24  # Pixels around a panel, for its title and its axis.


def animation(
    runs: Run | ArrayLike | Mapping[str, Run | ArrayLike],
    path: FilePath,
    *,
    color: ArrayLike | None = None,
    size: int = 440,
    fps: float = 25,
) -> None:
    """Saves a looping GIF of particles. In 3D it looks along the last axis.

    Args:
        runs: A run with the output `x`, or positions [frame, particle, axis], or a dict of them by title to
            show side by side on one scale. A shorter one holds its last frame.
        path: The file to write, which must end in `.gif`.
        color: A value for each particle. Integers are categories, with negative ones grey, and real
            numbers lie on a ramp.
        size: The longer side of a panel, in pixels.
        fps: Frames a second.
    """
    with plot_extra():
        from PIL import Image

    if Path(path).suffix.lower() != ".gif":
        raise invalid("path", Path(path).name, "must end in .gif, the only format of an animation")
    titled = runs if isinstance(runs, Mapping) else {"": runs}
    positions = [_positions(run, f"runs[{title!r}]" if title else "runs") for title, run in titled.items()]
    if not positions:
        raise invalid("runs", runs, "must hold at least one run")
    if not 0 < fps <= 50:
        raise invalid("fps", fps, "must be over 0 and at most 50, the fastest that GIF players go")
    if size < 16:
        raise invalid("size", size, "must be at least 16")
    shades, palette = _shades(color, {x.shape[1] for x in positions})
    view = _View.around(positions, size)
    backdrops = [_backdrop(view, title) for title in titled]
    dots = [_dot(x[0], view) for x in positions]

    images = []
    for frame in range(max(len(x) for x in positions)):
        panels = [backdrop.copy() for backdrop in backdrops]
        for panel, x, dot in zip(panels, positions, dots, strict=True):
            pixels = view.pixels(x[min(frame, len(x) - 1)])[:, None] + dot
            panel[pixels[..., 1], pixels[..., 0]] = shades[:, None]
        images.append(Image.fromarray(np.hstack(panels)))
        images[-1].putpalette(palette)
    images[0].save(path, "GIF", save_all=True, append_images=images[1:], duration=1000 / fps, loop=0)


@dataclass(frozen=True)
class _View:
    """The part of the plane that a panel shows."""

    low: Array
    high: Array
    scale: float  # Pixels to a unit of length.

    @staticmethod
    def around(positions: list[Array], size: int) -> "_View":
        low = np.min([x.min(axis=(0, 1)) for x in positions], axis=0)
        high = np.max([x.max(axis=(0, 1)) for x in positions], axis=0)
        extent = float(np.max(high - low)) or 1.0
        # A straight path still gets a panel with some breadth.
        pad = np.maximum(0.008 * extent, (0.25 * extent - (high - low)) / 2)
        low, high = low - pad, high + pad
        return _View(low, high, size / float(np.max(high - low)))

    def pixels(self, points: Array) -> Array:
        """The column and row of each point."""
        offsets = (points - [self.low[0], self.high[1]]) * [self.scale, -self.scale]
        pixels: Array = np.rint(offsets).astype(np.intp) + _MARGIN
        return pixels


def _positions(run: Run | ArrayLike, field: str) -> Array:
    if isinstance(run, Run) and "x" not in run.outputs:
        raise invalid(f"{field}.outputs", list(run.outputs), "must include `x`")
    x = real_array(run.outputs["x"] if isinstance(run, Run) else run, field)
    if x.ndim != 3 or x.shape[2] not in (2, 3) or x.size == 0:
        raise invalid(f"the shape of {field}", x.shape, "must be [frame, particle, 2 or 3]")
    if not np.isfinite(x).all():
        raise invalid(field, x, "must be finite")
    return x[..., :2].astype(np.float64)


def _shades(color: ArrayLike | None, particle_counts: set[int]) -> tuple[Array, bytes]:
    """Each particle's index into a palette, or one index for all, and that palette."""
    with plot_extra():
        from matplotlib import colormaps

    values = real_array(0 if color is None else color, "color")
    if values.ndim > 1 or (values.ndim == 1 and particle_counts != {values.size}):
        raise invalid("the shape of color", values.shape, "must be [particle]")
    if not np.isfinite(values).all():
        raise invalid("color", color, "must be finite")
    values = values.reshape(-1)
    if values.dtype.kind == "f":
        colors = colormaps["viridis"](np.linspace(0, 1, _RAMP_LEVELS), bytes=True)
        shades = _FIRST_COLOR + np.rint((values - values.min()) / (np.ptp(values) or 1) * (_RAMP_LEVELS - 1))
    else:
        colors = colormaps["tab10"](np.arange(10), bytes=True)
        shades = np.where(values < 0, _PLAIN, _FIRST_COLOR + values % len(colors))
    return shades.astype(np.uint8), np.vstack([_FIXED_PALETTE, colors[:, :3]]).astype(np.uint8).tobytes()


def _dot(x: Array, view: _View) -> Array:
    """The pixel offsets of a disc that just closes the gaps between neighbouring particles."""
    sample = x[:: max(1, len(x) // 16)]
    distances = np.linalg.norm(sample[:, None] - x, axis=-1)
    spacing = np.median(np.where(distances > 0, distances, np.inf).min(axis=1))
    radius = np.clip(spacing * view.scale, 1.5, 4.5)
    offsets = np.argwhere(np.ones((9, 9))) - 4
    disc: Array = offsets[np.linalg.norm(offsets, axis=1) <= radius]
    return disc


def _backdrop(view: _View, title: str) -> Array:
    """A panel's title, and a ruled horizontal axis against which motion shows."""
    from PIL import Image, ImageDraw, ImageFont

    right, bottom = view.pixels(np.array([view.high[0], view.low[1]])).tolist()
    image = Image.new("L", (right + _MARGIN, bottom + _MARGIN), _PAPER)
    draw = ImageDraw.Draw(image)
    draw.fontmode = "1"  # Smoothing would blend palette indices.
    least_step = 45 / view.scale
    decade = 10.0 ** math.floor(math.log10(least_step))
    step = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= least_step)
    for tick in range(math.ceil(view.low[0] / step), math.floor(view.high[0] / step) + 1):
        column = int(view.pixels(np.array([tick * step, 0]))[0])
        draw.line([(column, _MARGIN), (column, bottom)], _GRID)
        draw.text((column, bottom + 5), f"{tick * step:g}", _INK, ImageFont.load_default(12), anchor="mt")
    draw.line([(_MARGIN, bottom), (right, bottom)], _INK)
    draw.text((image.width // 2, _MARGIN - 7), title, _INK, ImageFont.load_default(16), anchor="ms")
    return np.array(image)
