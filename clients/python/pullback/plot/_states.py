"""Plots scalar outputs, such as the states of a `hybrid` model, against time."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from pullback._base.errors import invalid
from pullback._base.types import FilePath
from pullback.plot._canvas import SOLID, Canvas, output
from pullback.plot._picture import Picture
from pullback.plot._result import FramedResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def states(
    run: FramedResult,
    names: Iterable[str],
    to: FilePath | Axes | None = None,
    *,
    dt: float,
    start_step: int = 0,
) -> Picture | None:
    """Plots states against time, with a vertical line at each logged event.

    Args:
        run: A run with many frames. The lines need its outputs `events` and `event_time`.
        names: The outputs to plot, each with one number a frame.
        to: A file to write, such as a PNG, or matplotlib axes to draw on, which give no `Picture`.
        dt: The run's setting of that name.
        start_step: The clock at the run's start, in steps.
    """
    curves = {name: output(run, name) for name in ([names] if isinstance(names, str) else names)}
    if not curves:
        raise invalid("names", [], "must hold at least one output")
    for name, values in curves.items():
        if values.shape != run.frames.shape:
            raise invalid(f"the shape of the output {name}", values.shape, "must be [frame]")
    if not dt > 0:
        raise invalid("dt", dt, "must be over 0")
    times = (start_step + run.frames) * dt

    canvas = Canvas(to)
    axes = canvas.axes
    if "events" in run.outputs and "event_time" in run.outputs:
        for time in run.outputs["event_time"][: int(run.outputs["events"])]:
            if times[0] <= time <= times[-1]:
                axes.axvline(time, color=SOLID, linewidth=1, zorder=0, label="_event")
    for name, values in curves.items():
        axes.plot(times, values, label=name)
    axes.set_xlabel("time")
    axes.margins(x=0)
    if len(curves) > 1:
        axes.legend()
    else:
        axes.set_ylabel(next(iter(curves)))
    return canvas.finish()
