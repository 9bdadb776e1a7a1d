"""Animates a field on a grid, such as a water surface or smoke, or a picture in colour."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from pullback._base.errors import invalid
from pullback._base.types import Array, FilePath
from pullback.plot._extra import plot_extra
from pullback.plot._film import (
    FIRST_COLOR,
    FIXED_PALETTE,
    MARGIN,
    PAPER,
    View,
    backdrop,
    check_options,
    common_shape,
    finite,
    motion,
    save,
    titled,
)
from pullback.plot._picture import Picture, arranged
from pullback.plot._result import Result

_MOST_LEVELS = 256 - FIRST_COLOR


def field(
    runs: Result | ArrayLike | Mapping[str, Result | ArrayLike],
    path: FilePath | None = None,
    *,
    output: str | None = None,
    range: ArrayLike | None = None,
    colormap: str = "viridis",
    levels: int = 64,
    size: int = 256,
    fps: float = 25,
) -> Picture:
    """Animates a field, with row 0 at the top.

    Args:
        runs: A run, or values [frame, row, column], or colours [frame, row, column, 3] from 0 to 1, or a
            dict of them by title to show side by side. A shorter one holds its last frame.
        path: A looping GIF to write, or a PNG of the last frame.
        output: Which output of a run to show. It may be left out if the run has only one.
        range: The values at the two ends of the colour map. By default, the least and greatest of all.
        colormap: The name of one of matplotlib's colour maps.
        levels: The number of colours. Fewer make a smaller file.
        size: The longer side of a panel, in pixels.
        fps: Frames a second.
    """
    check_options(path, size, fps)
    if not isinstance(levels, int) or not 2 <= levels <= _MOST_LEVELS:
        raise invalid("levels", levels, f"must be an integer from 2 to {_MOST_LEVELS}")
    films = {title: _film(run, output, name) for title, run, name in titled(runs)}
    rows, columns, *channels = common_shape(films)

    scale = size / max(rows, columns)
    width, height = max(1, round(scale * columns)), max(1, round(scale * rows))
    # One array for all of the panels, so that they share their colours.
    frames = np.concatenate(list(films.values()))
    ends = (0.0, 1.0) if channels and range is None else _ends(frames, range)
    shares = np.array([_resized((frame - ends[0]) / (ends[1] - ends[0]), width, height) for frame in frames])
    indices, colors = _quantized(shares, levels) if channels else _mapped(shares, colormap, levels)
    clips = np.split(indices + FIRST_COLOR, np.cumsum([len(film) for film in films.values()])[:-1])
    view = View(np.zeros(2), np.array([width, height]), 1)
    backdrops = [backdrop(view, title, ruled=False) for title in films]

    def picture(frame: int) -> Array:
        panels = [empty.copy() for empty in backdrops]
        for panel, clip in zip(panels, clips, strict=True):
            panel[MARGIN:-MARGIN, MARGIN:-MARGIN] = clip[min(frame, len(clip) - 1)]
        return arranged(panels, PAPER)

    palette = np.vstack([FIXED_PALETTE, colors]).astype(np.uint8).tobytes()
    return save(map(picture, np.arange(max(map(len, clips))).tolist()), palette, path, fps)


def _film(run: Result | ArrayLike, output: str | None, name: str) -> Array:
    if isinstance(run, Result) and output is None:
        if len(run.outputs) != 1:
            raise invalid("output", output, f"must name one of {', '.join(run.outputs)}")
        (output,) = run.outputs
    film = motion(run, output or "", name)
    if film.ndim < 3 or film.shape[3:] not in ((), (3,)) or film.size == 0:
        raise invalid(f"the shape of {name}", film.shape, "must be [frame, row, column], or that and 3")
    return film


def _ends(frames: Array, given: ArrayLike | None) -> tuple[float, float]:
    if given is None:
        low, high = float(frames.min()), float(frames.max())
        return low, high if high > low else low + max(1, abs(low))
    ends = finite(given, "range")
    if ends.shape != (2,) or ends[0] == ends[1]:
        raise invalid("range", given, "must be two different numbers")
    return float(ends[0]), float(ends[1])


def _resized(shares: Array, width: int, height: int) -> Array:
    """Clipped to [0, 1]. Shrinking takes means, and enlarging gives blocks, so that the cells show."""
    with plot_extra():
        from PIL import Image

    if shares.ndim == 3:
        return np.dstack([_resized(channel, width, height) for channel in shares.transpose(2, 0, 1)])
    image = Image.fromarray(np.clip(shares, 0, 1).astype(np.float32))
    return np.asarray(image.resize((width, height), Image.Resampling.BOX))


def _mapped(shares: Array, colormap: str, levels: int) -> tuple[Array, Array]:
    with plot_extra():
        from matplotlib import colormaps

    if colormap not in colormaps:
        raise invalid("colormap", colormap, "must name one of matplotlib's colour maps")
    colors = colormaps[colormap](np.linspace(0, 1, levels), bytes=True)
    return np.rint(shares * (levels - 1)).astype(np.uint8), colors[:, :3]


def _quantized(shares: Array, levels: int) -> tuple[Array, Array]:
    """With one palette for all frames, or they would flicker."""
    from PIL import Image

    strip = np.rint(255 * shares).astype(np.uint8).reshape(-1, shares.shape[2], 3)
    image = Image.fromarray(strip).quantize(levels, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    colors = np.reshape(image.getpalette() or [], (-1, 3))[:levels]
    return np.asarray(image).reshape(shares.shape[:3]), colors
