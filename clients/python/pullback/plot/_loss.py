"""Plots a loss against the iteration."""

import numpy as np
from numpy.typing import ArrayLike

from pullback._base.errors import invalid
from pullback._base.types import FilePath
from pullback._wire.tensors import real_array
from pullback.plot._extra import plot_extra
from pullback.plot._picture import Picture, still


def loss(losses: ArrayLike, path: FilePath | None = None, *, title: str = "") -> Picture:
    """Plots the loss at each iteration, and writes it to any `path` in the format that it names.

    The scale is logarithmic if the losses are positive and span over two decades.
    """
    with plot_extra():
        # Not pyplot, which would pick a back end and keep the figure.
        from matplotlib.figure import Figure
        from matplotlib.ticker import MaxNLocator

    values = real_array(losses, "losses")
    if values.ndim != 1 or values.size == 0:
        raise invalid("losses", losses, "must be a list of one or more numbers")
    figure = Figure(figsize=(6, 3.5), layout="constrained")
    axes = figure.subplots()
    axes.plot(values, marker="." if values.size <= 100 else "")
    if 0 < 100 * np.min(values) < np.max(values):
        axes.set_yscale("log")
    axes.set(title=title, xlabel="iteration", ylabel="loss")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.3)
    return still(figure, path)
