"""Plots the adjoint's norm against the frame."""

import numpy as np
from numpy.typing import ArrayLike

from pullback._base.errors import invalid
from pullback._base.types import FilePath
from pullback._wire.tensors import real_array
from pullback.plot._extra import plot_extra
from pullback.plot._picture import Picture, still


def adjoint_norms(norms: ArrayLike, path: FilePath | None = None, *, title: str = "") -> Picture:
    """Plots a VJP's `adjoint_norms` on a logarithmic scale, with a line for each member of a batch.

    The gradient flows from right to left. Frames whose norm is zero are gaps.
    """
    with plot_extra():
        from matplotlib.figure import Figure
        from matplotlib.ticker import MaxNLocator

    values = real_array(norms, "norms")
    if values.ndim not in (1, 2) or values.size == 0:
        raise invalid("norms", norms, "must have shape [frame] or [member, frame]")
    # matplotlib's own logarithmic axis overflows on norms near the largest float, which are the ones to see.
    exponents = np.log10(np.where(values > 0, values, np.nan))
    figure = Figure(figsize=(6, 3.5), layout="constrained")
    axes = figure.subplots()
    axes.plot(exponents.T, marker="." if values.shape[-1] <= 100 else "")
    low, high = axes.get_ylim()
    axes.set(title=title, xlabel="frame", ylabel="norm of the adjoint", ylim=(np.floor(low), np.ceil(high)))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter("$10^{{{x:.0f}}}$")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.3)
    return still(figure, path)
