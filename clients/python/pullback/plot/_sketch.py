"""Animations that are drawn with lines, discs and polygons, in the coordinates of the scene."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike

from pullback._base.errors import invalid
from pullback._base.types import Array, FilePath
from pullback._wire.tensors import real_array
from pullback.plot._film import GRID, INK, MARGIN, PAPER, View, backdrop, finite, save
from pullback.plot._picture import Picture, arranged


class Pen:
    """Draws on one panel. Points are in the scene's units, widths in pixels, and shades in the palette."""

    def __init__(self, panel: Array, view: View, title: str = "") -> None:
        from PIL import Image, ImageDraw

        self.view, self.title = view, title
        self.image = Image.fromarray(panel).copy()
        self._draw = ImageDraw.Draw(self.image)

    def lines(self, points: Array, shades: ArrayLike, width: int = 1) -> None:
        """`points` is [line, point, 2]."""
        for line, shade in zip(self.view.pixels(points), np.broadcast_to(shades, len(points)), strict=True):
            self._draw.line(line.ravel().tolist(), int(shade), width)

    def discs(self, centers: Array, radius: int, shade: int, outline: int | None = None) -> None:
        for column, row in self.view.pixels(centers).tolist():
            self._draw.ellipse([column - radius, row - radius, column + radius, row + radius], shade, outline)

    def polygon(self, corners: Array, shade: int, outline: int | None = None) -> None:
        self._draw.polygon(self.view.pixels(corners).ravel().tolist(), shade, outline)

    @contextmanager
    def pixels(self) -> Iterator[Array]:
        """The panel as an array, to change in place."""
        panel = np.array(self.image)
        yield panel
        self.image.frombytes(panel.tobytes())

    def ground(self, height: float) -> None:
        (left, bottom), right = self.view.low, self.view.high[0]
        if height > bottom:
            self.polygon(np.array([[left, bottom], [right, bottom], [right, height], [left, height]]), GRID)
            self.lines(np.array([[[left, height], [right, height]]]), INK)


def view_of(points: Sequence[Array], ground: float | None, bounds: ArrayLike | None, size: int) -> View:
    """The caller's `bounds`, or else a view of all the points that stands on the ground."""
    if bounds is not None:
        corners = finite(bounds, "bounds")
        if corners.shape != (2, 2) or not (corners[0] < corners[1]).all():
            raise invalid("bounds", bounds, "must be [[left, bottom], [right, top]]")
        return View(corners[0], corners[1], size / float(np.max(corners[1] - corners[0])))
    if ground is None:
        return View.around(points, size, border=0.03)
    everything = np.vstack([some.reshape(-1, 2) for some in points])
    everything = np.vstack([everything, [everything[0, 0], ground]])
    border = 0.015 * (np.ptp(everything, axis=0).max() or 1)
    return view_of([], None, [everything.min(axis=0) - border, everything.max(axis=0) + border], size)


def check_numbers(**options: float | None) -> None:
    for name, value in options.items():
        if value is not None and finite(value, name).shape != ():
            raise invalid(name, value, "must be a number")


def require(inputs: Mapping[str, ArrayLike], name: str) -> None:
    if name not in inputs:
        raise invalid("inputs", list(inputs), f"must include `{name}`")


def each(inputs: Mapping[str, ArrayLike], name: str, shape: tuple[int, ...]) -> Array:
    """An input in its full shape, with left-out axes repeated. A missing one is zero."""
    value = finite(inputs.get(name, 0), f"inputs.{name}")
    if value.shape != shape[len(shape) - value.ndim :]:
        raise invalid(f"the shape of inputs.{name}", value.shape, f"must be {list(shape)}, as in the run")
    return np.broadcast_to(value, shape)


def pairs(inputs: Mapping[str, ArrayLike], name: str, count: int) -> Array:
    """An input that joins elements two by two, as [pair, 2]."""
    value = real_array(inputs.get(name, []), f"inputs.{name}")
    if value.size and (value.shape[-1:] != (2,) or value.ndim > 2):
        raise invalid(f"the shape of inputs.{name}", value.shape, "must end in [2]")
    if not np.isin(value, np.arange(count)).all():
        raise invalid(f"inputs.{name}", value, f"must hold indices of the run's {count} elements")
    return value.reshape(-1, 2).astype(np.intp)


def sketch(
    films: Mapping[str, Array],
    draw: Callable[[Pen, Array], None],
    view: View,
    palette: bytes,
    path: FilePath | None,
    fps: float,
    *,
    ruled: bool = True,
) -> Picture:
    """Animates a panel for each title. `draw` gets a film's frames up to the one to show."""
    backdrops = {title: backdrop(view, title, ruled=ruled) for title in films}
    width, height = view.high - view.low
    inside = np.s_[MARGIN - 1 : 1 - MARGIN, MARGIN - 1 : 1 - MARGIN]

    def panel(title: str, frame: int) -> Array:
        pen = Pen(backdrops[title], view, title)
        draw(pen, films[title][: frame + 1])
        clipped = backdrops[title].copy()
        clipped[inside] = np.asarray(pen.image)[inside]
        return clipped

    def picture(frame: int) -> Array:
        return arranged([panel(title, frame) for title in films], PAPER, stacked=width > 1.5 * height)

    return save(map(picture, range(max(len(film) for film in films.values()))), palette, path, fps)
