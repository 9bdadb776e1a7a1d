"""Draws the terrain, walls and spheres of `bounce` and `balls` in 3D, with axis 1 up."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pullback._base.types import Array
from pullback.plot._canvas import OUTLINE, SOLID, path_style

_MOST_SPHERES = 100  # Each is a mesh. More are dots.


def draw_terrain(
    axes: Any, x: Array, shades: list[str], reach: Array, height: Callable[[Array], Array]
) -> None:
    """`reach` is [point, 2], the places on the ground that must show, and `height` is a function of such."""
    low, high = reach.min(axis=0), reach.max(axis=0)
    extent = max(np.max(high - low), np.ptp(x[..., 1])) or 1
    margin = np.maximum(0.05 * extent, (0.3 * extent - (high - low)) / 2)
    places = np.stack(np.meshgrid(*np.linspace(low - margin, high + margin, 70).T), axis=-1)
    ground = np.insert(places, 1, height(places), axis=-1)
    _surface(axes, ground, SOLID, rcount=70, ccount=70, label="_terrain")
    for path in x.swapaxes(0, 1):
        shadow = np.insert(path[:, ::2], 1, height(path[:, ::2]), axis=-1)
        axes.plot(*_upright(shadow), color=OUTLINE, linewidth=0.5, alpha=0.4, label="_shadow")
    _paths(axes, x, shades)
    axes.scatter(*_upright(x[-1]), s=30 if len(shades) <= 20 else 6, c=shades, depthshade=False, zorder=3)
    points = np.vstack([ground.reshape(-1, 3), x.reshape(-1, 3)])
    _frame(axes, points.min(axis=0), points.max(axis=0))


def draw_table(
    axes: Any,
    x: Array,
    shades: list[str],
    *,
    radii: Array,
    pegs: tuple[Array, Array],
    walls: tuple[Array, Array],
    box: tuple[Array, Array],
) -> None:
    """`pegs` are centres and radii, `walls` are points and unit normals, and `box` is what to show."""
    from mpl_toolkits.mplot3d.art3d import Poly3DCollection  # type: ignore[import-untyped]

    for foot, normal in zip(*walls, strict=True):
        if len(corners := _section(foot, normal, *box)):
            face = Poly3DCollection([_upright(corners).T], facecolor=SOLID, edgecolor=OUTLINE, label="_wall")
            face.set(alpha=0.35, linewidth=0.5)
            axes.add_collection3d(face)
    _spheres(axes, *pegs, [SOLID] * len(pegs[0]), "_peg")
    _paths(axes, x, shades)
    axes.scatter(*_upright(x[0]), s=20, facecolors="none", edgecolors=shades, depthshade=False)
    _spheres(axes, x[-1], radii, shades, "_end")
    _frame(axes, *box)


def _upright(points: Array) -> Array:
    """As [axis, ...] in matplotlib's order, whose last axis is up."""
    return np.moveaxis(points[..., [0, 2, 1]], -1, 0)


def _surface(axes: Any, points: Array, color: str, **options: Any) -> None:
    from matplotlib.colors import LightSource

    light = LightSource(azdeg=300, altdeg=55)
    axes.plot_surface(*_upright(points), color=color, lightsource=light, antialiased=False, lw=0, **options)


def _paths(axes: Any, x: Array, shades: list[str]) -> None:
    for path, shade in zip(x.swapaxes(0, 1), shades, strict=True):
        axes.plot(*_upright(path), color=shade, **path_style(len(shades)))


def _spheres(axes: Any, centres: Array, radii: Array, shades: Sequence[str], label: str) -> None:
    if len(centres) > _MOST_SPHERES:
        axes.scatter(*_upright(centres), c=shades, label=label, zorder=3)
        return
    around, down = np.meshgrid(np.linspace(0, 2 * np.pi, 21), np.linspace(np.pi, 0, 13))
    unit = np.dstack([np.cos(around) * np.sin(down), np.cos(down), np.sin(around) * np.sin(down)])
    for index in np.argsort(centres.sum(axis=1)):  # From the far corner to the viewer's.
        _surface(axes, centres[index] + radii[index] * unit, shades[index], label=label, zorder=3)


def _section(foot: Array, normal: Array, low: Array, high: Array) -> Array:
    """The corners, in order, of the polygon in which a plane cuts a box."""
    vertices = np.array(list(itertools.product(*zip(low, high, strict=True))))
    sides = (vertices - foot) @ normal
    cuts = [
        vertices[a] + (vertices[b] - vertices[a]) * sides[a] / (sides[a] - sides[b])
        for a, b in itertools.combinations(range(8), 2)
        if a ^ b in (1, 2, 4) and (sides[a] < 0) != (sides[b] < 0)
    ]
    if not cuts:
        return np.empty((0, 3))
    offsets = cuts - np.mean(cuts, axis=0)
    angles = np.arctan2(offsets @ np.cross(normal, offsets[0]), offsets @ offsets[0])
    corners: Array = np.array(cuts)[np.argsort(angles)]
    return corners


def _frame(axes: Any, low: Array, high: Array) -> None:
    """One scale on all axes, which are right-handed."""
    from matplotlib.ticker import MaxNLocator

    high = np.maximum(high, low + 0.1 * np.max(high - low))
    axes.set(xlim=(low[0], high[0]), ylim=(high[2], low[2]), zlim=(low[1], high[1]))
    spans = _upright(high - low)
    axes.set_box_aspect(spans, zoom=0.9)
    for axis, span in zip((axes.xaxis, axes.yaxis, axes.zaxis), spans, strict=True):
        axis.set_major_locator(MaxNLocator(max(2, round(5 * span / spans.max()))))
    axes.view_init(elev=25, azim=-60)
    axes.computed_zorder = False  # matplotlib would put a whole surface before or behind a whole path.
