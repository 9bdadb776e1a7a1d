"""Reads the pixels of what `pullback.plot` has drawn."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageSequence

BLUE, ORANGE = (31, 119, 180), (255, 127, 14)
RAMP_ENDS = (68, 1, 84), (253, 231, 36)


def frames_of(path: Path) -> list[NDArray[Any]]:
    with Image.open(path) as image:
        return [np.array(frame.convert("RGB")) for frame in ImageSequence.Iterator(image)]


def find(frame: NDArray[Any], color: tuple[int, int, int]) -> NDArray[Any]:
    """The mean row and column of the pixels of a colour."""
    pixels = np.argwhere((frame == color).all(axis=-1))
    assert len(pixels) > 0
    return np.asarray(pixels.mean(axis=0))
