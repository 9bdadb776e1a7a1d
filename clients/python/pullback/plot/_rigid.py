"""Animates boxes with their springs and joints."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from pullback._base.errors import invalid
from pullback._base.types import Array, FilePath
from pullback.plot._film import INK, PAPER, Subject, check_options, common_shape, motion, shades, titled
from pullback.plot._picture import Picture
from pullback.plot._result import Result
from pullback.plot._sketch import Pen, check_numbers, each, pairs, require, sketch, view_of

_CORNERS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])


def rigid(
    runs: Result | Mapping[str, Result],
    inputs: Mapping[str, ArrayLike],
    path: FilePath | None = None,
    *,
    color: ArrayLike | None = None,
    ground: float | None = None,
    bounds: ArrayLike | None = None,
    size: int = 440,
    fps: float = 25,
) -> Picture:
    """Animates a `rigid` run. Later boxes are in front, joints are rings and springs lines.

    The runs need the outputs `x` and `angle`. `color` has a value for each box; by default pinned ones are
    grey and others blue. The other arguments are those of `springs`.
    """
    check_options(path, size, fps)
    check_numbers(ground=ground)
    require(inputs, "half_size")
    films = {title: _poses(run, field) for title, run, field in titled(runs)}
    boxes, _ = common_shape(films)
    half_sizes = each(inputs, "half_size", (boxes, 2))
    corners = half_sizes[:, None] * _CORNERS
    links = pairs(inputs, "links", boxes)
    anchors = np.stack([each(inputs, name, links.shape) for name in ("anchor_a", "anchor_b")], axis=1)
    is_joint = each(inputs, "is_joint", (len(links),)) != 0
    # An anchor outside its box stands on a lever from the nearest point of the box.
    levers = np.stack([anchors, np.clip(anchors, -half_sizes[links], half_sizes[links])], axis=2)
    if color is None:
        color = -each(inputs, "pinned", (boxes,)).astype(int)
    indices, palette = shades(color, {boxes}, "box")
    outlines = [_place(corners, poses[:, :, None]) for poses in films.values()]
    view = view_of(
        outlines + [_place(anchors, poses[:, links]) for poses in films.values()], ground, bounds, size
    )

    def draw(pen: Pen, frames: Array) -> None:
        poses = frames[-1]
        if ground is not None:
            pen.ground(ground)
        for outline, index in zip(
            _place(corners, poses[:, None]), np.broadcast_to(indices, boxes), strict=True
        ):
            pen.polygon(outline, int(index), INK)
        ends = _place(anchors, poses[links])
        pen.lines(_place(levers, poses[links][:, :, None]).reshape(-1, 2, 2), INK)
        pen.lines(ends[~is_joint], INK)
        pen.discs(ends[is_joint].reshape(-1, 2), 2, PAPER, INK)

    return sketch(films, draw, view, palette, path, fps)


def _poses(run: Subject, field: str) -> Array:
    """[frame, box, 3]: the centre and the angle."""
    if not isinstance(run, Result):
        raise invalid(field, run, "must be a run")
    x, angle = motion(run, "x", field), motion(run, "angle", field)
    if x.ndim != 3 or x.shape != (*angle.shape, 2) or x.size == 0:
        raise invalid(f"the shape of {field}", x.shape, "must be [frame, box, 2], with an angle for each box")
    return np.concatenate([x, angle[..., None]], axis=-1)


def _place(points: Array, poses: Array) -> Array:
    """Takes points from their boxes' frames to the plane."""
    turned = (points @ [1, 1j]) * np.exp(1j * poses[..., 2])
    placed: Array = poses[..., :2] + np.stack([turned.real, turned.imag], axis=-1)
    return placed
