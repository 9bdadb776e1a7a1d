"""Plots a sweep's results over one or two of its columns."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from pullback._base.errors import invalid, unknown_name
from pullback._base.types import Array, FilePath
from pullback.plot._extra import plot_extra
from pullback.plot._picture import Picture, still

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.cm import ScalarMappable


def landscape(
    sweep: pd.DataFrame,
    path: FilePath | None = None,
    *,
    x: str | None = None,
    y: str | None = None,
    value: str = "loss",
    highest: bool = False,
    title: str = "",
) -> Picture:
    """Plots `value` against `x`, or as colours over `x` and `y`, and marks the best and the failed designs.

    Args:
        sweep: What `pullback.load_sweep` gives, or some of its rows.
        path: Where to write the picture, in the format that it names.
        x: A column. With neither this nor `y`, they are the designs' first two.
        y: Another.
        value: The column to show.
        highest: The best design has the highest value, and not the lowest.
        title: A title.
    """
    with plot_extra():
        from matplotlib.figure import Figure

    if "status" in sweep and not (sweep["status"] == "OK").any():
        raise invalid("sweep", f"{len(sweep)} designs", "must have one that did not fail")
    if x is None:
        others = [name for name in sweep.attrs.get("columns", ()) if name != y]
        if not others:
            raise invalid("x", x, "must name a column")
        x, y = others[0], y or next(iter(others[1:]), None)
    across, values = _column(sweep, "x", x), _column(sweep, "value", value)
    failed = np.isnan(values)
    if failed.all():
        raise invalid("value", value, "must have a number for at least one design")
    best = int(np.nanargmax(values) if highest else np.nanargmin(values))
    is_wide = 0 < 100 * np.nanmin(values) < np.nanmax(values)

    figure = Figure(figsize=(6, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.set_xscale(_scale_of(across))
    if y is None:
        order = np.argsort(across)
        axes.plot(across[order], values[order], ".-" if len(np.unique(across)) == len(across) else ".")
        axes.set_yscale("log" if is_wide else "linear")
        up = np.where(failed, np.nanmax(values), values)
    else:
        up = _column(sweep, "y", y)
        axes.set_yscale(_scale_of(up))
        figure.colorbar(_colour(axes, across, up, values, "log" if is_wide else "linear"), label=value)
    if failed.any():
        axes.plot(across[failed], up[failed], "x", color="0.5", markersize=4, label="failed")
    label = f"best: design {sweep.index[best]}"
    axes.plot(
        across[best], up[best], "*", color="crimson", markeredgecolor="white", markersize=14, label=label
    )
    axes.set(title=title, xlabel=x, ylabel=y or value)
    figure.legend(loc="lower right", ncols=2, frameon=False, fontsize="small", borderaxespad=0)
    return still(figure, path)


def _column(sweep: pd.DataFrame, argument: str, name: str) -> Array:
    if name != "index" and name not in sweep:
        raise unknown_name(argument, name, [str(column) for column in sweep.columns[:200]])
    column = (sweep.index if name == "index" else sweep[name]).to_numpy()
    if column.dtype.kind not in "iuf":
        raise invalid(argument, name, "must name a column of numbers")
    return column.astype(float)


def _scale_of(places: Array) -> str:
    """Logarithmic if a linear axis would crowd half of the designs into its first quarter."""
    low, middle, high = np.nanpercentile(places, [0, 50, 100])
    return "log" if low > 0 and 4 * (middle - low) < high - low else "linear"


def _colour(axes: Axes, across: Array, up: Array, values: Array, scale: str) -> ScalarMappable:
    """A whole grid is drawn as cells, and anything else as dots."""
    (columns, column), (rows, row) = (np.unique(places, return_inverse=True) for places in (across, up))
    if min(len(columns), len(rows)) > 1 and len(columns) * len(rows) == len(values):
        cells = np.full((len(rows), len(columns)), np.nan)
        cells[row, column] = values
        return axes.pcolormesh(_edges(columns), _edges(rows), cells, norm=scale)
    return axes.scatter(across, up, np.clip(40_000 / len(values), 1, 60), values, norm=scale, linewidths=0)


def _edges(centres: Array) -> Array:
    is_log = _scale_of(centres) == "log"
    padded = np.pad(np.log(centres) if is_log else centres, 1, "reflect", reflect_type="odd")
    edges: Array = (padded[1:] + padded[:-1]) / 2
    return np.exp(edges) if is_log else edges
