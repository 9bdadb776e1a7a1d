"""What the still pictures of rollouts share: where they go, and how they read a run."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from pullback._base.errors import invalid
from pullback._base.types import Array, FilePath
from pullback._wire.tensors import real_array
from pullback.plot._extra import plot_extra
from pullback.plot._picture import Picture, still
from pullback.plot._result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

SOLID, OUTLINE, PLAIN = "#dcdfe4", "#555c68", "#a0aab8"


class Canvas:
    """The caller's own axes, or new ones that become a picture, and a file if `to` is a path."""

    def __init__(self, to: FilePath | Axes | None, dimensions: int = 2) -> None:
        self._figure: Figure | None = None
        self._path: FilePath | None = None
        self.axes: Axes
        if to is None or isinstance(to, str | os.PathLike):
            with plot_extra():
                import matplotlib.figure

            self._figure, self._path = matplotlib.figure.Figure(figsize=(7, 4.5)), to
            self.axes = self._figure.add_subplot(projection="3d" if dimensions == 3 else None)
        elif (to.name == "3d") != (dimensions == 3):
            raise invalid("the projection of to", to.name, f"must suit a run in {dimensions}D")
        else:
            self.axes = to

    def finish(self) -> Picture | None:
        return None if self._figure is None else still(self._figure, self._path)


def output(run: Result, name: str) -> Array:
    if name not in run.outputs:
        raise invalid("run.outputs", list(run.outputs), f"must include `{name}`")
    return run.outputs[name]


def particle_paths(run: Result) -> Array:
    x = output(run, "x")
    if x.ndim != 3 or x.shape[2] not in (2, 3) or x.size == 0:
        raise invalid("the shape of the output x", x.shape, "must be [frame, particle, 2 or 3]")
    return x


def rows(inputs: Mapping[str, ArrayLike], **defaults: ArrayLike | None) -> list[Array]:
    """The inputs that describe one list of things, each as [thing, ...], with left-out axes repeated.

    A default has the shape of one thing's value. With none of the inputs given, there are no things.
    None is a number that has no default.
    """
    values = []
    for name, default in defaults.items():
        value = inputs.get(name, default)
        if value is None and any(np.size(inputs.get(other, ())) for other in defaults):
            raise invalid("inputs", list(inputs), f"must include `{name}`")
        shape = () if default is None else np.shape(default)
        array = real_array(0 if value is None else value, f"inputs.{name}")
        if array.shape != shape and array.shape[1:] != shape:
            raise invalid(f"the shape of inputs.{name}", array.shape, f"must end in {list(shape)}")
        values.append((array, shape))
    counts = {len(array) for array, shape in values if array.shape != shape}
    if len(counts) > 1:
        raise invalid(f"the lengths of {', '.join(defaults)}", sorted(counts), "must be equal")
    count = counts.pop() if counts else int(any(name in inputs for name in defaults))
    return [np.broadcast_to(array, (count, *shape)) for array, shape in values]


def colors(color: ArrayLike | None, count: int) -> list[str]:
    """Each particle's colour, from its category."""
    values = real_array(np.arange(count) if color is None else color, "color")
    if values.dtype.kind == "f" or values.shape not in ((), (count,)):
        raise invalid("color", color, f"must be an integer, or {count} of them")
    return [PLAIN if value < 0 else f"C{value % 10}" for value in np.broadcast_to(values, count).astype(int)]


def path_style(count: int) -> dict[str, Any]:
    """A crowd's paths are faint, so that its density shows."""
    width, alpha = (1.2, 1.0) if count <= 20 else (0.5, 0.25)
    return {"linewidth": width, "alpha": alpha, "label": "_path"}
