"""Turns a picture's pixels into a field, with the command line's arithmetic in the same order."""

from dataclasses import dataclass

import numpy as np

from pullback._types import Array

MAX_PIXELS = 1 << 26

# Shares of red, green and blue. Whole numbers keep sums exact, so equal pictures give equal bits.
_WHOLE = 1000
_MIXES: dict[str, list[tuple[int, int, int] | None]] = {
    "grey": [(299, 587, 114)],  # ITU-R BT.601
    "rgb": [(_WHOLE, 0, 0), (0, _WHOLE, 0), (0, 0, _WHOLE)],
    "alpha": [None],
}


@dataclass(frozen=True)
class Picture:
    """A file's pixels as it stores them."""

    samples: Array  # [row, column, channel]: grey, grey and alpha, RGB, or RGB and alpha.
    full: int  # The sample that stands for 1.
    orientation: int  # As in EXIF.


@dataclass(frozen=True)
class PictureOptions:
    """The keys beside `file`; docs/files.md gives their meaning."""

    color: str | None = None
    size: tuple[int, int] | None = None
    range: tuple[float, float] | None = None


def check_pixel_count(height: int, width: int) -> None:
    if height * width > MAX_PIXELS:
        raise ValueError(f"it has {height} by {width} pixels, but must have at most {MAX_PIXELS}")


def to_array(picture: Picture, options: PictureOptions) -> Array:
    """The upright picture as [H, W] or [H, W, 3]."""
    samples = _upright(picture)
    height, width, channels = samples.shape
    rgb = [samples[..., channel if channels >= 3 else 0] for channel in range(3)]
    alpha = samples[..., -1] if channels % 2 == 0 else np.array(picture.full)
    one = float(_WHOLE * picture.full**2) * (height * width if options.size else 1)
    low, high = options.range or (0.0, 1.0)

    planes = []
    for mix in _MIXES[options.color or _default_color(rgb, alpha)]:
        plane = np.full((height, width), 0.0 if mix else float(_WHOLE * picture.full))
        for share, channel in zip(mix or (), rgb, strict=False):
            if share:
                plane += np.multiply(channel, share, dtype=np.float64)
        plane *= alpha
        if options.size:
            # In this order the plane between is no larger than both of the others.
            for axis in (0, 1) if options.size[0] * width <= height * options.size[1] else (1, 0):
                plane = _sum_overlaps(plane, axis, options.size[axis])
        plane = np.minimum(plane / one, 1)
        # Rounding must not take a value out of the range, which may be that of an input.
        planes.append(np.clip((1 - plane) * low + plane * high, min(low, high), max(low, high)))
    return np.stack(planes, axis=-1) if len(planes) > 1 else np.ascontiguousarray(planes[0])


def _upright(picture: Picture) -> Array:
    turn = picture.orientation
    samples = picture.samples[:: -1 if turn in (3, 4, 6, 7) else 1, :: -1 if turn in (2, 3, 7, 8) else 1]
    return samples.swapaxes(0, 1) if turn >= 5 else samples


def _default_color(rgb: list[Array], alpha: Array) -> str:
    red, green, blue = rgb
    seen = alpha != 0
    if np.any(((red != green) | (green != blue)) & seen):
        return "rgb"
    # Such a drawing looks fine in a viewer, but over black nothing is left of it.
    if alpha.min() != alpha.max() and not np.any((red != 0) & seen):
        raise ValueError(
            "it is black on transparent, so it would be 0 everywhere; `color: alpha` reads its opacity"
        )
    return "grey"


def _sum_overlaps(plane: Array, axis: int, m: int) -> Array:
    """Cuts an axis of n cells into m.

    A new cell is the sum of the old ones, each times their overlap in units of 1 / m of an old cell, and so
    is n times their mean.
    """
    old = plane.swapaxes(0, axis)
    n = len(old)
    starts = np.arange(m, dtype=np.int64) * n
    sums = np.zeros((m, old.shape[1]))
    for offset in range(n // m + 2):
        cells = starts // m + offset
        overlaps = np.minimum(starts + n, (cells + 1) * m) - np.maximum(starts, cells * m)
        sums += np.maximum(overlaps, 0)[:, None] * old[np.minimum(cells, n - 1)]
    return sums.swapaxes(0, axis)
