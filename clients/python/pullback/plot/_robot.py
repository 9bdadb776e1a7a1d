"""Animates a robot as shaded solids, over a chequered floor."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from pullback._base.errors import invalid
from pullback._base.types import Array, FilePath
from pullback.plot._camera import camera, facing
from pullback.plot._film import (
    FIXED_PALETTE,
    MARGIN,
    View,
    check_options,
    common_shape,
    finite,
    shades,
    titled,
)
from pullback.plot._geoms import Geom, ball, body_poses, read_geoms
from pullback.plot._picture import Picture
from pullback.plot._result import Result
from pullback.plot._sketch import Pen, check_numbers, each, require, sketch

Window = tuple[slice, slice]

# The two kinds of square on a floor, the same in shadow, and on a wall.
_SQUARES = [
    (238, 240, 243),
    (223, 227, 232),
    (196, 201, 209),
    (184, 190, 199),
    (214, 219, 226),
    (205, 210, 218),
]
_FLOOR, _SHADOW, _WALL, _SOLID = (len(FIXED_PALETTE) + n for n in (0, 2, 4, 6))
_TARGET = (214, 39, 40)
_MOST_LEVELS = 12
_FAR = 2  # A camera follows a robot that goes this many times its own size.


def robot(
    runs: Result | Mapping[str, Result],
    inputs: Mapping[str, ArrayLike],
    path: FilePath | None = None,
    *,
    color: ArrayLike | None = None,
    target: ArrayLike | None = None,
    follow: bool | None = None,
    azimuth: float = 20,
    elevation: float = 20,
    size: int = 440,
    fps: float = 25,
) -> Picture:
    """Animates an `articulated` run, with z up.

    Args:
        runs: A run with the outputs `xpos` and `xquat`, or several by title.
        inputs: The inputs that the runs had.
        path: A GIF or a PNG to write.
        color: A value for each body, as for `animation`. By default fixed ones are grey, and the others
            are blue and orange in turn along each limb.
        target: A point, or [point, 3], to mark with red balls.
        follow: Whether the camera moves with the robot. By default it does if the robot goes far.
        azimuth: Turns the view about z, in degrees. At 0 it looks along y.
        elevation: How far it looks down, in degrees.
        size: A panel's longer side, in pixels.
        fps: Frames a second.
    """
    check_options(path, size, fps)
    check_numbers(azimuth=azimuth, elevation=elevation)
    films = {title: body_poses(run, field) for title, run, field in titled(runs)}
    joints = _joints_above(inputs, common_shape(films)[0])
    geoms = read_geoms(inputs, joints > 0)
    moving = [geom for geom in geoms if geom.shape and joints[geom.body] > 0]
    if not moving:
        raise invalid("inputs.body_link", inputs["body_link"], "must have a body that moves")

    # The camera's world has y up.
    eye = camera(azimuth, elevation)[[0, 2, 1]] * [[1], [-1], [1]]
    length = max(np.ptp(_corners(moving, film[0], np.eye(3)), axis=0).max() for film in films.values()) or 1
    tracks = _tracks(moving, films, length, follow)
    marks = [ball(point, 0.03 * length) for point in _points(target)]
    view = _view(moving, geoms + marks, films, tracks, eye, size)

    indices, palette = shades(
        np.where(joints, (joints - 1) % 2, -1) if color is None else color, {len(joints)}, "body"
    )
    used, hues = np.unique(np.broadcast_to(indices, len(joints)), return_inverse=True)
    colors = np.vstack([np.frombuffer(palette, np.uint8).reshape(-1, 3)[used], _TARGET])
    painter = _Painter(view, eye, colors, square=_round(length / 4))
    hued = [(geom, hues[geom.body]) for geom in geoms] + [(mark, len(used)) for mark in marks]

    def draw(pen: Pen, frames: Array) -> None:
        poses = frames[-1].copy()
        poses[..., 3] -= tracks[pen.title][len(frames) - 1]
        with pen.pixels() as panel:
            painter.paint(panel, hued, poses)

    return sketch(films, draw, view, painter.palette, path, fps, ruled=False)


def _joints_above(inputs: Mapping[str, ArrayLike], bodies: int) -> Array:
    """How many bodies with joints there are from the world to each body."""
    for name in ("body_parentid", "body_link"):
        require(inputs, name)
    parents, links = (
        each(inputs, name, (bodies,)).astype(np.intp) for name in ("body_parentid", "body_link")
    )
    if not np.isin(parents, np.arange(bodies)).all():
        raise invalid("inputs.body_parentid", parents, f"must hold indices of the run's {bodies} bodies")
    counts = np.zeros(bodies, np.intp)
    for body in range(1, bodies):
        counts[body] = counts[parents[body]] + (links[body] != links[parents[body]])
    return counts


def _points(target: ArrayLike | None) -> Array:
    points = finite(np.empty((0, 3)) if target is None else target, "target")
    if points.shape[-1:] != (3,) or points.ndim > 2:
        raise invalid("the shape of target", points.shape, "must be [3] or [point, 3]")
    return points.reshape(-1, 3)


def _round(least: float) -> float:
    decade = 10.0 ** np.floor(np.log10(least))
    return float(next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= least))


def _corners(geoms: Sequence[Geom], poses: Array, projection: Array) -> Array:
    """[..., 2 · geom, axis]: the least and the greatest of each solid's points times `projection`."""
    corners = []
    for geom in geoms:
        if geom.shape:
            centre, axes = geom.placed(poses)
            points = (centre[..., None, :] + geom.shape.hull @ axes.swapaxes(-1, -2)) @ projection
            pad = geom.shape.rounding * np.linalg.norm(projection, axis=0)
            corners += [points.min(axis=-2) - pad, points.max(axis=-2) + pad]
    return np.stack(corners, axis=-2)


def _tracks(
    moving: Sequence[Geom], films: Mapping[str, Array], length: float, follow: bool | None
) -> dict[str, Array]:
    """Where each panel's camera is, [frame, 3]. It keeps its height unless the robot falls or flies far."""
    tracks = {}
    for title, film in films.items():
        centres = np.mean([geom.placed(film)[0] for geom in moving], axis=0)
        tracks[title] = centres - centres[0]
    far = np.max([np.ptp(track, axis=0) for track in tracks.values()], axis=0) > _FAR * length
    level = far[:2].any() if follow is None else follow
    return {title: track * [level, level, far[2] and follow is not False] for title, track in tracks.items()}


def _planes(geoms: Sequence[Geom], poses: Array, eye: Array) -> Iterator[tuple[Array, Array, bool]]:
    """The centre and axes of each that faces the camera, and whether it is a floor."""
    for geom in geoms:
        centre, axes = geom.placed(poses)
        if geom.shape is None and axes[:, 2] @ eye[:, 2] > 0.02:
            yield centre, axes, axes[2, 2] > 0.7


def _drop(centre: Array, normal: Array) -> tuple[Array, Array]:
    """A point p lies straight above the point p @ matrix + offset of a floor."""
    down = np.array([0, 0, 1 / normal[2]])
    return np.eye(3) - np.outer(normal, down), (centre @ normal) * down


def _view(
    moving: Sequence[Geom],
    geoms: Sequence[Geom],
    films: Mapping[str, Array],
    tracks: Mapping[str, Array],
    eye: Array,
    size: int,
) -> View:
    """It takes in the motion, and its shadow and what stands around it as far as they are near."""
    screen, motions, others = eye[:, :2], [], []
    for title, film in films.items():
        shift = (tracks[title] @ screen)[:, None]
        motions.append((_corners(moving, film, screen) - shift).reshape(-1, 2))
        if not shift.any():
            others.append(_corners(geoms, film[0], screen))
        for centre, axes, is_floor in _planes(geoms, film[0], eye):
            if is_floor:
                matrix, offset = _drop(centre, axes[:, 2])
                others.append(_corners(moving, film, matrix @ screen) + offset @ screen - shift)
    points = np.vstack(motions)
    low, high = points.min(axis=0), points.max(axis=0)
    reach = 0.5 * np.max(high - low)
    boxes = np.vstack([np.empty((0, 2, 2)), *(some.reshape(-1, 2, 2) for some in others)])
    near = (boxes[:, 0] < high + reach).all(axis=1) & (boxes[:, 1] > low - reach).all(axis=1)
    return View.around([points, boxes[near].clip(low - reach, high + reach)], size, border=0.06)


class _Painter:
    """Casts a ray through each pixel that a geom may cover."""

    def __init__(self, view: View, eye: Array, colors: Array, square: float) -> None:
        self._view, self._eye, self._square = view, eye, square
        self._levels = min(_MOST_LEVELS, (256 - _SOLID) // len(colors))
        # The darkest is for outlines, and the lightest go towards white.
        light = np.array([0.4, *np.linspace(0.55, 1.2, self._levels - 1)])[:, None]
        ramps = colors[:, None] * light.clip(max=1) + (255 - colors[:, None]) * (light - 1).clip(min=0)
        self.palette = np.vstack([FIXED_PALETTE, _SQUARES, *np.rint(ramps)]).astype(np.uint8).tobytes()
        right, bottom = view.pixels(np.array([view.high[0], view.low[1]])) + MARGIN
        rows, columns = (np.mgrid[:bottom, :right] - MARGIN) / view.scale
        self._origins = np.tensordot(eye[:, :2], [view.low[0] + columns, view.high[1] - rows], 1)

    def paint(self, panel: Array, hued: Sequence[tuple[Geom, int]], poses: Array) -> None:
        front, geoms = np.full(panel.shape, -np.inf), [geom for geom, _ in hued]
        for centre, axes, is_floor in _planes(geoms, poses, self._eye):
            own = np.tensordot(axes.T, self._origins - centre[:, None, None], 1)
            towards = axes.T @ self._eye[:, 2]
            nearness = -own[2] / towards[2]
            squares = np.floor((own[:2] + nearness * towards[:2, None, None]) / self._square + 1e-3)
            shade = np.full(panel.shape, _FLOOR if is_floor else _WALL)
            if is_floor:
                shade[self._shadows(geoms, poses, centre, axes[:, 2], nearness)] = _SHADOW
            shown = nearness > front
            panel[shown] = (shade + (squares.sum(axis=0).astype(np.int64) & 1))[shown]
            front[shown] = nearness[shown]
        for geom, hue in hued:
            if geom.shape and (window := self._window(_corners([geom], poses, self._eye[:, :2]))):
                nearness = self._cast(geom, poses, self._origins[:, window[0], window[1]], self._eye[:, 2])
                light = facing(nearness * self._view.scale)
                level = np.where(np.isnan(light), 0, 1 + np.rint(light * (self._levels - 2)))
                # Limbs often share the ball at a joint, where rounding would speckle their colours.
                shown = nearness > front[window] + 0.01 / self._view.scale
                panel[window][shown] = _SOLID + hue * self._levels + level[shown]
                front[window][shown] = nearness[shown]

    def _shadows(
        self, geoms: Sequence[Geom], poses: Array, centre: Array, normal: Array, nearness: Array
    ) -> Array:
        """Which pixels of a floor lie straight below a solid."""
        dark, screen = np.zeros(nearness.shape, bool), self._eye[:, :2]
        matrix, offset = _drop(centre, normal)
        for geom in geoms:
            if geom.shape and (
                window := self._window(_corners([geom], poses, matrix @ screen) + offset @ screen)
            ):
                floor = (
                    self._origins[:, window[0], window[1]] + nearness[window] * self._eye[:, 2, None, None]
                )
                dark[window] |= self._cast(geom, poses, floor, np.array([0.0, 0, 1])) > 0
        return dark

    def _window(self, corners: Array) -> Window | None:
        view = self._view
        columns = (corners[:, 0] - view.low[0]) * view.scale + MARGIN + [-1, 3]
        rows = (view.high[1] - corners[::-1, 1]) * view.scale + MARGIN + [-1, 3]
        (top, bottom), (left, right) = np.clip(
            [rows, columns], 0, np.c_[list(self._origins.shape[1:])]
        ).astype(int)
        return np.s_[top:bottom, left:right] if min(bottom - top, right - left) > 1 else None

    @staticmethod
    def _cast(geom: Geom, poses: Array, origins: Array, towards: Array) -> Array:
        """How far along `towards` from each of `origins`, [3, row, column], the solid ends, or NaN."""
        assert geom.shape
        centre, axes = geom.placed(poses)
        own = axes.T @ (origins.reshape(3, -1) - centre[:, None])
        return -geom.shape.hit(own, -axes.T @ towards).reshape(origins.shape[1:])
