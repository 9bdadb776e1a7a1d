"""Paints tools onto panels of palette indices. A body behind one shows through it."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from pullback._base.types import Array
from pullback.plot._camera import facing
from pullback.plot._film import GRID, INK, MARGIN, PAPER, PLAIN, View
from pullback.plot._rays import covers, first_hit
from pullback.plot._tools import PLANE, Tool

Window = tuple[slice, slice]

_STEEL = np.linspace((62, 71, 86), (196, 204, 216), 16)
_FLAT, _FLAT_PLANE = 9, 15  # Shades in 2D. A plane fills much of the view, so it is pale.
_MARK = 3  # How many shades darker a tool's marks are.
_OPACITY = 0.42
_STRIPE = 24  # Pixels.
_CACHED = 32  # Casts. A tool that does not turn needs one for all frames.


class ToolPainter:
    """For one picture.

    Attributes:
        palette: The picture's palette, with the tools' shades and their blends with what is behind them.
    """

    def __init__(self, view: View, camera: Array | None, palette: bytes, body: ArrayLike = ()) -> None:
        """`camera` is None in 2D, and `body` lists the palette indices that may show through a tool."""
        self._view, self._flat = view, camera is None
        self._camera = np.eye(3) if camera is None else camera
        colors = np.frombuffer(palette, np.uint8).reshape(-1, 3)
        self._steel = len(colors)
        colors = np.vstack([colors, np.rint(_STEEL)])
        if not self._flat:
            behind = colors[np.union1d(body, [PAPER, GRID, PLAIN]).astype(int)]
            colors = np.vstack([colors, _fewer(_blends(behind), 256 - len(colors))])
            # The nearest colour to each blend, as [tool's shade, index behind it].
            errors = (colors**2).sum(axis=1) - 2 * _blends(colors) @ colors.T
            self._veiled = errors.argmin(axis=-1).astype(np.uint8)
        self.palette = colors.astype(np.uint8).tobytes()
        self._look = functools.lru_cache(_CACHED)(self._cast_look)
        self._top = functools.lru_cache(_CACHED)(self._cast_down)

    def paint(
        self,
        panel: Array,
        tools: Sequence[Tool],
        frame: int,
        body: Array | None = None,
        ground: float | None = None,
    ) -> None:
        """In 3D, `body` is its nearness in each pixel, or -inf, and `ground` hides what is below it."""
        body = np.full(panel.shape, -np.inf) if body is None else body
        bare, front = panel.copy(), body.copy()
        # In 3D planes are glass, and go over the rest. In 2D they go under it.
        for tool in sorted(tools, key=lambda tool: (tool.shape == PLANE) != self._flat):
            centre = tool.centres[frame] @ self._camera
            window, offsets = self._window(panel, tool, frame, centre, self._camera)
            if offsets is None:
                continue
            nearness, shade, edge = self._look(tool, _turn(tool, frame), offsets)
            nearness = nearness + centre[2]
            if self._flat:
                shown, shades = np.isfinite(nearness), self._steel + shade
            else:
                shown = nearness > front[window]
                if ground is not None:
                    pixel, up = 1 / self._view.scale, self._camera[1]
                    rows = centre[1] - pixel * np.arange(*offsets[:2])[:, None]
                    shown &= rows * up[1] + nearness * up[2] > ground - pixel
                np.copyto(front[window], nearness, where=shown)
                glass = tool.shape == PLANE
                veiled = self._veiled[shade, (panel if glass else bare)[window]]
                shades = np.where(glass | np.isfinite(body[window]), veiled, self._steel + shade)
            panel[window][shown] = np.where(edge, INK, shades)[shown]

    def shadows(self, panel: Array, tools: Sequence[Tool], frame: int, ground: float) -> Array:
        """Which pixels of a panel's bare floor lie straight below a tool."""
        dark = np.zeros(panel.shape, bool)
        down = self._camera * [[1], [0], [1]]
        for tool in tools:
            centre = tool.centres[frame]
            window, offsets = self._window(panel, tool, frame, centre @ down + ground * self._camera[1], down)
            if offsets is not None and tool.shape != PLANE:
                dark[window] |= centre[1] + self._top(tool, _turn(tool, frame), offsets) > ground
        dark[panel != GRID] = False
        return dark

    def _window(
        self, panel: Array, tool: Tool, frame: int, centre: Array, projection: Array
    ) -> tuple[Window, tuple[int, ...] | None]:
        """The pixels that a tool may cover, and their bounds from its centre's pixel, if there are any."""
        view = self._view
        middle = np.rint(np.array([view.high[1] - centre[1], centre[0] - view.low[0]]) * view.scale) + MARGIN
        (left, bottom), (right, top) = tool.bounds(frame, projection[:, :2]) * view.scale
        low, high = middle + np.floor([-top, left]) - 1, middle + np.ceil([-bottom, right]) + 2
        least, most = np.full(2, MARGIN), np.array(panel.shape) - MARGIN
        if self._flat and tool.shape == PLANE:
            low, high = least, most
        low, high = np.clip(low, least, most).astype(int), np.clip(high, least, most).astype(int)
        window = np.s_[low[0] : high[0], low[1] : high[1]]
        if (high - low).min() < 2:
            return window, None
        return window, tuple(int(end[axis] - middle[axis]) for axis in (0, 1) for end in (low, high))

    def _screen(self, offsets: tuple[int, ...]) -> Array:
        """Right, up and no depth for each pixel, as [3, row, column]."""
        rows, columns = np.mgrid[offsets[0] : offsets[1], offsets[2] : offsets[3]]
        screen: Array = np.array([columns, -rows, 0 * rows]) / self._view.scale
        return screen

    def _cast_look(self, tool: Tool, turn: bytes, offsets: tuple[int, ...]) -> tuple[Array, Array, Array]:
        """Each pixel's nearness from the tool's centre or NaN, its shade, and if it is on the outline."""
        screen = self._screen(offsets)
        own = np.frombuffer(turn).reshape(3, 3).T @ self._camera
        points, shape = own @ screen.reshape(3, -1), screen.shape[1:]
        if self._flat:
            nearness = np.where(covers(tool, points), 0, np.nan).reshape(shape)
            shade = np.full(shape, _FLAT_PLANE if tool.shape == PLANE else _FLAT)
        else:
            nearness = -first_hit(tool, points, -own[:, 2]).reshape(shape)
            points = points + np.nan_to_num(nearness).ravel() * own[:, 2:]
            light = np.nan_to_num(facing(nearness * self._view.scale))
            shade = _MARK + np.rint(light * (len(_STEEL) - 1 - _MARK)).astype(int)
        shade = (shade - _MARK * self._marked(tool, points).reshape(shape)).astype(np.uint8)
        empty = np.pad(np.isnan(nearness), 1)
        return nearness, shade, empty[2:, 1:-1] | empty[:-2, 1:-1] | empty[1:-1, 2:] | empty[1:-1, :-2]

    def _marked(self, tool: Tool, points: Array) -> Array:
        """Marks show motion that an outline hides: a plane's sliding, and the turning of a round tool."""
        if tool.shape == PLANE:
            lines = points[:1] - points[1:2] if self._flat else points[::2]
            stripes = np.floor(lines * (self._view.scale / _STRIPE) + 0.01).astype(np.intp)
            return np.asarray(stripes.sum(axis=0) & 1)
        turns = np.abs(tool.axes - tool.axes[0]).max() > 1e-3
        return np.asarray(turns & np.logical_xor.reduce(points * self._view.scale < -0.01))

    def _cast_down(self, tool: Tool, turn: bytes, offsets: tuple[int, ...]) -> Array:
        """The height of a tool's top over its centre, or NaN, above each pixel of the floor."""
        screen, up = self._screen(offsets), self._camera[1]
        screen[2] = -screen[1] * up[1] / up[2]
        axes = np.frombuffer(turn).reshape(3, 3)
        points = axes.T @ self._camera @ screen.reshape(3, -1)
        return -first_hit(tool, points, -axes[1]).reshape(screen.shape[1:])


def _turn(tool: Tool, frame: int) -> bytes:
    """A key for the cache, which the simulator's rounding does not change."""
    return bytes((tool.axes[frame].round(9) + 0.0).tobytes())


def _blends(colors: Array) -> Array:
    """Each of the colours seen through each shade of a tool."""
    blends: Array = _OPACITY * _STEEL[:, None] + (1 - _OPACITY) * colors
    return blends


def _fewer(colors: Array, count: int) -> Array:
    from PIL import Image

    image = Image.fromarray(np.rint(colors).astype(np.uint8)).quantize(count)
    return np.unique(np.asarray(image.convert("RGB")).reshape(-1, 3), axis=0)
