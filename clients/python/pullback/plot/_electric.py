"""Animates a charge among its electrodes."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from pullback._base.errors import invalid
from pullback._base.types import Array, FilePath
from pullback.plot._camera import camera, floor_under
from pullback.plot._film import (
    FIRST_COLOR,
    GRID,
    INK,
    PAPER,
    PLAIN,
    check_options,
    finite,
    motion,
    shades,
    titled,
)
from pullback.plot._picture import Picture
from pullback.plot._result import Result
from pullback.plot._sketch import Pen, check_numbers, require, sketch, view_of

_CHARGE, _TARGET = FIRST_COLOR, FIRST_COLOR + 1


def electric(
    runs: Result | ArrayLike | Mapping[str, Result | ArrayLike],
    inputs: Mapping[str, ArrayLike],
    path: FilePath | None = None,
    *,
    target: ArrayLike | None = None,
    bounds: ArrayLike | None = None,
    azimuth: float | None = None,
    size: int = 440,
    fps: float = 25,
) -> Picture:
    """Animates an `electric` run: a blue charge and its trail, among grey electrodes.

    A run may be positions [frame, axis]. `target` is where the charge should be, [frame, axis], and shows as
    an orange ring on its path. In 3D it looks along the last axis, or with an `azimuth` from a little above,
    with a stalk from each thing down to a floor. The rest is as for `springs`.
    """
    check_options(path, size, fps)
    check_numbers(azimuth=azimuth)
    films = {title: _track(motion(run, "x", field), field) for title, run, field in titled(runs)}
    require(inputs, "electrode_position")
    places = finite(inputs["electrode_position"], "inputs.electrode_position")
    if places.ndim > 2 or places.shape[-1:] not in [(2,), (3,)]:
        raise invalid("the shape of inputs.electrode_position", places.shape, "must be [electrode, 2 or 3]")
    electrodes = np.atleast_2d(places)
    frames = max(len(x) for x in films.values())
    goal = electrodes[:0] if target is None else _track(finite(target, "target"), "target")
    if target is not None and len(goal) != frames:
        raise invalid("the length of target", len(goal), f"must be {frames}, the number of frames")
    things = [*films.values(), electrodes, goal]
    floor = np.empty((0, 3))
    axes = np.eye(3)
    if azimuth is not None and all(points.shape[1] == 3 for points in things):
        everything = np.vstack(things)
        floor = floor_under([everything], everything[:, 1].min() - 0.1 * np.ptp(everything, axis=0).max())
        axes = camera(azimuth)

    def seen(points: Array) -> Array:
        return points @ axes[: points.shape[-1], :2]

    view = view_of([seen(points) for points in [*things, floor]], None, bounds, size)
    goal = seen(goal)

    def draw(pen: Pen, track: Array) -> None:
        trail = seen(track)
        if len(floor):
            tops = np.vstack([electrodes, track[-1:]])
            pen.polygon(seen(floor), GRID)
            pen.lines(seen(np.stack([tops, tops * [1, 0, 1] + [0, floor[0, 1], 0]], axis=1)), PLAIN)
        pen.discs(seen(electrodes), 5, PLAIN, INK)
        if len(goal):
            pen.lines(goal[None], _TARGET)
            pen.discs(goal[None, len(trail) - 1], 8, _TARGET)
            pen.discs(goal[None, len(trail) - 1], 6, PAPER)
        pen.lines(trail[None], _CHARGE, 2)
        pen.discs(trail[-1:], 4, _CHARGE)

    # A short run is padded, so that its target goes on moving.
    films = {title: np.pad(x, [(0, frames - len(x)), (0, 0)], "edge") for title, x in films.items()}
    return sketch(films, draw, view, shades(None, set(), "charge")[1], path, fps, ruled=not len(floor))


def _track(x: Array, field: str) -> Array:
    if x.ndim != 2 or x.shape[1] not in (2, 3) or x.size == 0:
        raise invalid(f"the shape of {field}", x.shape, "must be [frame, 2 or 3]")
    return x
