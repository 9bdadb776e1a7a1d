"""Animates a charge among its electrodes."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from pullback._errors import invalid
from pullback._run import Run
from pullback._types import Array, FilePath
from pullback.plot._film import FIRST_COLOR, INK, PAPER, PLAIN, check_options, finite, motion, shades, titled
from pullback.plot._sketch import Pen, require, sketch, view_of

_CHARGE, _TARGET = FIRST_COLOR, FIRST_COLOR + 1


def electric(
    runs: Run | ArrayLike | Mapping[str, Run | ArrayLike],
    inputs: Mapping[str, ArrayLike],
    path: FilePath,
    *,
    target: ArrayLike | None = None,
    bounds: ArrayLike | None = None,
    size: int = 440,
    fps: float = 25,
) -> None:
    """Saves a looping GIF of an `electric` run: a blue charge and its trail, among grey electrodes.

    A run may be positions [frame, axis]. `target` is where the charge should be, [frame, axis], and shows as
    an orange ring on its path. In 3D it looks along the last axis. The rest is as for `springs`.
    """
    check_options(path, size, fps)
    films = {title: _track(motion(run, "x", field), field) for title, run, field in titled(runs)}
    require(inputs, "electrode_position")
    places = finite(inputs["electrode_position"], "inputs.electrode_position")
    if places.ndim > 2 or places.shape[-1:] not in [(2,), (3,)]:
        raise invalid("the shape of inputs.electrode_position", places.shape, "must be [electrode, 2 or 3]")
    electrodes = np.atleast_2d(places)[:, :2]
    frames = max(len(x) for x in films.values())
    goal = np.empty((0, 2)) if target is None else _track(finite(target, "target"), "target")
    if target is not None and len(goal) != frames:
        raise invalid("the length of target", len(goal), f"must be {frames}, the number of frames")
    view = view_of([*films.values(), electrodes, goal], None, bounds, size)

    def draw(pen: Pen, trail: Array) -> None:
        pen.discs(electrodes, 5, PLAIN, INK)
        if len(goal):
            pen.lines(goal[None], _TARGET)
            pen.discs(goal[None, len(trail) - 1], 8, _TARGET)
            pen.discs(goal[None, len(trail) - 1], 6, PAPER)
        pen.lines(trail[None], _CHARGE, 2)
        pen.discs(trail[-1:], 4, _CHARGE)

    # A short run is padded, so that its target goes on moving.
    films = {title: np.pad(x, [(0, frames - len(x)), (0, 0)], "edge") for title, x in films.items()}
    sketch(films, draw, view, shades(None, set(), "charge")[1], path, fps)


def _track(x: Array, field: str) -> Array:
    if x.ndim != 2 or x.shape[1] not in (2, 3) or x.size == 0:
        raise invalid(f"the shape of {field}", x.shape, "must be [frame, 2 or 3]")
    return x[:, :2]
