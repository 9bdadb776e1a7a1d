"""What the still pictures of rollouts share: where they go, and how they read a run."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from pullback._errors import invalid
from pullback._run import Run
from pullback._tensors import real_array
from pullback._types import Array, FilePath
from pullback.plot._extra import plot_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SOLID, OUTLINE, PLAIN = "#dcdfe4", "#555c68", "#a0aab8"


@contextmanager
def canvas(to: FilePath | Axes) -> Iterator[Axes]:
    """The caller's own axes, or new ones that are saved to a file at the end."""
    if not isinstance(to, str | os.PathLike):
        yield to
        return
    with plot_extra():
        from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4.5))
    yield figure.subplots()
    figure.savefig(to, dpi=110, bbox_inches="tight")


def output(run: Run, name: str) -> Array:
    if name not in run.outputs:
        raise invalid("run.outputs", list(run.outputs), f"must include `{name}`")
    return run.outputs[name]


def plane_paths(run: Run) -> Array:
    x = output(run, "x")
    if x.ndim != 3 or x.shape[2] != 2 or x.size == 0:
        raise invalid("the shape of the output x", x.shape, "must be [frame, particle, 2]")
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
