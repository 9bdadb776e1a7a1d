"""What the animations share: a view, ruled panels, and a GIF. Panels hold palette indices, so it is small."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pullback._base.errors import invalid
from pullback._base.types import Array, FilePath
from pullback._wire.tensors import real_array
from pullback.plot._extra import plot_extra
from pullback.plot._picture import Picture, check_path
from pullback.plot._result import Result

PAPER, GRID, INK, PLAIN, FIRST_COLOR = range(5)
FIXED_PALETTE = [(255, 255, 255), (228, 231, 235), (55, 62, 72), (160, 170, 184)]
_RAMP_LEVELS = 32
MARGIN = 24  # Pixels around a panel, for its title and its axis.
_FARTHEST = 1e5  # Pixels. Pillow's coordinates overflow, and a run may have exploded.

Subject = Result | ArrayLike


def check_options(path: FilePath | None, size: int, fps: float) -> None:
    check_path(path)
    if not 0 < fps <= 50:
        raise invalid("fps", fps, "must be over 0 and at most 50, the fastest that GIF players go")
    if size < 16:
        raise invalid("size", size, "must be at least 16")


def titled(runs: Subject | Mapping[str, Subject]) -> list[tuple[str, Subject, str]]:
    """Each panel's title, its run, and the name that errors give that run."""
    by_title = runs if isinstance(runs, Mapping) else {"": runs}
    if not by_title:
        raise invalid("runs", runs, "must hold at least one run")
    return [(title, run, f"runs[{title!r}]" if title else "runs") for title, run in by_title.items()]


def finite(value: ArrayLike, field: str) -> Array:
    array = real_array(value, field)
    if not np.isfinite(array).all():
        raise invalid(field, array, "must be finite")
    return array.astype(np.float64)


def motion(run: Subject, name: str, field: str) -> Array:
    """A run's output, or the array that stands in for it."""
    if isinstance(run, Result) and name not in run.outputs:
        raise invalid(f"{field}.outputs", list(run.outputs), f"must include `{name}`")
    return finite(run.outputs[name] if isinstance(run, Result) else run, field)


def positions(run: Subject, field: str, element: str) -> Array:
    x = motion(run, "x", field)
    if x.ndim != 3 or x.shape[2] not in (2, 3) or x.size == 0:
        raise invalid(f"the shape of {field}", x.shape, f"must be [frame, {element}, 2 or 3]")
    return x


def common_shape(films: Mapping[str, Array]) -> tuple[int, ...]:
    """The shape of one frame. The runs must agree on it."""
    shapes = {x.shape[1:] for x in films.values()}
    if len(shapes) > 1:
        raise invalid("the shapes of the runs' frames", sorted(shapes), "must be equal")
    return shapes.pop()


def spacing(x: Array) -> float:
    """The usual distance from a particle to its nearest neighbour."""
    distances = np.linalg.norm(x[:: max(1, len(x) // 16), None] - x, axis=-1)
    return float(np.median(np.where(distances > 0, distances, np.inf).min(axis=1)))


@dataclass(frozen=True)
class View:
    """The part of the plane that a panel shows."""

    low: Array
    high: Array
    scale: float  # Pixels to a unit of length.

    @staticmethod
    def around(points: Sequence[Array], size: int, border: float = 0.008) -> View:
        """The view of some arrays [..., 2], with a border that is a share of its longer side."""
        everything = np.vstack([some.reshape(-1, 2) for some in points])
        low, high = everything.min(axis=0), everything.max(axis=0)
        extent = float(np.max(high - low)) or 1.0
        # A straight path still gets a panel with some breadth.
        pad = np.maximum(border * extent, (0.25 * extent - (high - low)) / 2)
        low, high = low - pad, high + pad
        return View(low, high, size / float(np.max(high - low)))

    def pixels(self, points: Array) -> Array:
        """The column and row of each point."""
        offsets = (points - [self.low[0], self.high[1]]) * [self.scale, -self.scale]
        reach = np.abs(offsets).max(axis=-1, keepdims=True, initial=_FARTHEST)
        pixels: Array = np.rint(offsets * (_FARTHEST / reach)).astype(np.intp) + MARGIN
        return pixels


def shades(color: ArrayLike | None, counts: set[int], element: str) -> tuple[Array, bytes]:
    """Each element's index into a palette, or one index for all, and that palette."""
    with plot_extra():
        from matplotlib import colormaps

    named = _is_text(color)
    if named:
        names, places = np.unique(np.asarray(color), return_inverse=True)
        color = places.reshape(np.shape(np.asarray(color)))
    values = real_array(0 if color is None else color, "color")
    if values.ndim > 1 or (values.ndim == 1 and counts != {values.size}):
        raise invalid("the shape of color", values.shape, f"must be [{element}]")
    if not np.isfinite(values).all():
        raise invalid("color", color, "must be finite")
    values = values.reshape(-1)
    if named:
        colors, indices = _named(names.tolist()), FIRST_COLOR + values
    elif values.dtype.kind == "f" and values.size:
        colors = colormaps["viridis"](np.linspace(0, 1, _RAMP_LEVELS), bytes=True)
        indices = FIRST_COLOR + np.rint((values - values.min()) / (np.ptp(values) or 1) * (_RAMP_LEVELS - 1))
    else:
        colors = colormaps["tab10"](np.arange(10), bytes=True)
        indices = np.where(values < 0, PLAIN, FIRST_COLOR + values % len(colors))
    return indices.astype(np.uint8), np.vstack([FIXED_PALETTE, colors[:, :3]]).astype(np.uint8).tobytes()


def _is_text(color: object) -> bool:
    if isinstance(color, list | tuple):
        return bool(color) and all(isinstance(one, str) for one in color)
    return isinstance(color, str) or (isinstance(color, np.ndarray) and color.dtype.kind == "U")


def _named(names: list[str]) -> Array:
    from matplotlib.colors import is_color_like, to_rgba_array

    if len(names) > _RAMP_LEVELS or not all(map(is_color_like, names)):
        raise invalid("color", names, f"must name at most {_RAMP_LEVELS} of matplotlib's colours")
    colors: Array = np.rint(255 * to_rgba_array(names))
    return colors


def disc_radius(radius: float, view: View) -> float:
    """In pixels, with a half for the rounding of its centre. One at the view's edge must fit the margin."""
    return float(np.clip(radius * view.scale + 0.5, 1.5, MARGIN - 2))


def check_radius(radius: float | None) -> None:
    if radius is not None and not (finite(radius, "radius").shape == () and radius > 0):
        raise invalid("radius", radius, "must be a number over 0")


def widened(points: Sequence[Array], radius: float | None) -> list[Array]:
    """Points [..., 2] that bound the discs of a `radius` about these."""
    if radius is None:
        return list(points)
    axes = [np.concatenate([some[..., axis].ravel() for some in points]) for axis in (0, 1)]
    return [np.array([[axis.min() - radius for axis in axes], [axis.max() + radius for axis in axes]])]


def backdrop(view: View, title: str, *, ruled: bool = True) -> Array:
    """A panel's title, and a ruled horizontal axis against which motion shows."""
    with plot_extra():
        from PIL import Image, ImageDraw, ImageFont

    right, bottom = view.pixels(np.array([view.high[0], view.low[1]])).tolist()
    image = Image.new("L", (right + MARGIN, bottom + MARGIN), PAPER)
    draw = ImageDraw.Draw(image)
    draw.fontmode = "1"  # Smoothing would blend palette indices.
    if ruled:
        least_step = 45 / view.scale
        decade = 10.0 ** math.floor(math.log10(least_step))
        step = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= least_step)
        for tick in range(math.ceil(view.low[0] / step), math.floor(view.high[0] / step) + 1):
            column = int(view.pixels(np.array([tick * step, 0]))[0])
            draw.line([(column, MARGIN), (column, bottom)], GRID)
            draw.text((column, bottom + 5), f"{tick * step:g}", INK, ImageFont.load_default(12), anchor="mt")
        draw.line([(MARGIN, bottom), (right, bottom)], INK)
    draw.text((image.width // 2, MARGIN - 7), title, INK, ImageFont.load_default(16), anchor="ms")
    return np.array(image)


def save(frames: Iterable[Array], palette: bytes, path: FilePath | None, fps: float) -> Picture:
    from PIL import Image

    images = [Image.fromarray(frame) for frame in frames]
    for image in images:
        image.putpalette(palette)
    picture = Picture(images, fps)
    if path is not None:
        picture.save(path)
    return picture
