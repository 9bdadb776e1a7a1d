"""Draws the paths of `bounce` and `balls` among the things that they hit."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from pullback._base.errors import invalid
from pullback._base.types import Array, FilePath
from pullback._wire.tensors import real_array
from pullback.plot._canvas import OUTLINE, SOLID, Canvas, colors, particle_paths, path_style, rows
from pullback.plot._extra import plot_extra
from pullback.plot._picture import Picture
from pullback.plot._result import Result
from pullback.plot._space import draw_table, draw_terrain

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def terrain(
    run: Result,
    inputs: Mapping[str, ArrayLike],
    to: FilePath | Axes | None = None,
    *,
    color: ArrayLike | None = None,
) -> Picture | None:
    """Draws the paths of a `bounce` run over its terrain, with a dot at the end of each.

    Args:
        run: A run with the output `x`, at enough frames to show the curves.
        inputs: The run's inputs, as `Session.inputs` gives them.
        to: A file to write, such as a PNG, or matplotlib axes to draw on, which give no `Picture`.
        color: An integer category for each particle, with negative ones grey. By default they all differ.
    """
    x = particle_paths(run)
    shades = colors(color, x.shape[1])
    dimensions = x.shape[2]
    heights, centers, widths = rows(
        inputs, bump_height=0, bump_center=[0] * (dimensions - 1), bump_width=None
    )
    level = real_array(inputs.get("ground_height", 0), "inputs.ground_height")

    def height(places: Array) -> Array:
        total = np.full(places.shape[:-1], level, np.float64)
        for top, center, width in zip(heights, centers, widths, strict=True):
            total += top * np.exp(-0.5 * np.sum(((places - center) / width) ** 2, axis=-1))
        return total

    canvas = Canvas(to, dimensions)
    if dimensions == 3:
        feet = [centers + side * widths[:, None] for side in (-3, 3)]
        draw_terrain(canvas.axes, x, shades, np.vstack([x[..., ::2].reshape(-1, 2), *feet]), height)
        return canvas.finish()

    reach = np.concatenate([x[..., 0].ravel(), centers[:, 0] - 3 * widths, centers[:, 0] + 3 * widths])
    margin = 0.03 * (max(np.ptp(reach), np.ptp(x[..., 1])) or 1)
    left, right = reach.min() - margin, reach.max() + margin
    across = np.linspace(2 * left - right, 2 * right - left, 3000)  # Enough for a caller who widens the view.
    ground = height(across[:, None])
    bottom, top = ground.min() - margin, max(ground.max(), x[..., 1].max()) + margin

    axes = canvas.axes
    axes.fill_between(across, bottom, ground, color=SOLID, linewidth=0)
    axes.plot(across, ground, color=OUTLINE, linewidth=1, label="_terrain")
    _draw_paths(axes, x, shades)
    axes.scatter(x[-1, :, 0], x[-1, :, 1], s=30 if len(shades) <= 20 else 6, c=shades, zorder=3)
    axes.set(xlim=(left, right), ylim=(bottom, top), aspect="equal")
    return canvas.finish()


def balls(
    run: Result,
    inputs: Mapping[str, ArrayLike],
    to: FilePath | Axes | None = None,
    *,
    color: ArrayLike | None = None,
) -> Picture | None:
    """Draws a `balls` run among its walls and pegs. Each ball's path leads from a ring to a disc.

    The arguments are those of `terrain`.
    """
    with plot_extra():
        from matplotlib.patches import Circle, Polygon

    x = particle_paths(run)
    shades = colors(color, x.shape[1])
    dimensions = x.shape[2]
    (radii,) = rows(inputs, radius=None)
    if len(radii) not in (1, len(shades)):
        raise invalid("the length of inputs.radius", len(radii), f"must be 1 or {len(shades)}")
    radii = np.broadcast_to(radii, len(shades))
    pegs, peg_radii = rows(inputs, peg_position=[0] * dimensions, peg_radius=None)
    normals, offsets = rows(inputs, wall_normal=[0] * dimensions, wall_offset=0)
    lengths = np.linalg.norm(normals, axis=1, keepdims=True)
    if not lengths.all():
        raise invalid("inputs.wall_normal", normals, "must have no zero vector")
    normals = normals / lengths

    corners = np.vstack(
        [(x + side * radii[:, None]).reshape(-1, dimensions) for side in (-1, 1)]
        + [pegs + side * peg_radii[:, None] for side in (-1, 1)]
    )
    middle, extent = (corners.min(axis=0) + corners.max(axis=0)) / 2, np.ptp(corners, axis=0).max()
    # The view takes in each wall's nearest point, unless that would dwarf the paths.
    distances = normals @ middle - offsets
    feet = middle - distances[:, None] * normals
    corners = np.vstack([corners, feet[distances < 2 * extent]])
    low, high = corners.min(axis=0) - 0.03 * extent, corners.max(axis=0) + 0.03 * extent

    canvas = Canvas(to, dimensions)
    axes = canvas.axes
    if dimensions == 3:
        draw_table(
            axes, x, shades, radii=radii, pegs=(pegs, peg_radii), walls=(feet, normals), box=(low, high)
        )
        return canvas.finish()

    for foot, inward in zip(feet, 20 * extent * normals, strict=True):
        along = np.array([-inward[1], inward[0]])
        slab = foot + np.array([along, -along, -along - inward, along - inward])
        axes.add_patch(Polygon(slab, facecolor=SOLID, linewidth=0, label="_wall"))
    for peg, radius in zip(pegs, peg_radii, strict=True):
        axes.add_patch(Circle(peg, radius, facecolor=SOLID, edgecolor=OUTLINE, label="_peg"))
    _draw_paths(axes, x, shades)
    for start, end, radius, shade in zip(x[0], x[-1], radii, shades, strict=True):
        axes.add_patch(Circle(start, radius, fill=False, edgecolor=shade, label="_start"))
        axes.add_patch(Circle(end, radius, color=shade, zorder=3, label="_end"))
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
    return canvas.finish()


def _draw_paths(axes: Axes, x: Array, shades: list[str]) -> None:
    for path, shade in zip(x.swapaxes(0, 1), shades, strict=True):
        axes.plot(*path.T, color=shade, **path_style(len(shades)))
