"""Reads a tensor from `.npy` files, `.npz` archives, PNGs and JPEGs, whatever their names."""

import math
import numbers
import os
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from pullback._base.errors import Error, invalid
from pullback._base.types import Array, FilePath
from pullback._formats.documents import SceneText, reading
from pullback._formats.npy import MAX_BYTES, read_npy, read_npz
from pullback._formats.paths import find_file
from pullback._formats.picture import MAX_PIXELS, PictureOptions, read_picture

_MAX_STACKED_NUMBERS = 1 << 28


class _Layer(NamedTuple):
    array: Array
    is_picture: bool


def load(
    path: FilePath | Sequence[FilePath],
    *,
    array: str | None = None,
    color: Literal["grey", "gray", "rgb", "alpha"] | None = None,
    size: Sequence[int] | None = None,
    range: Sequence[float] | None = None,
) -> Array:
    """Reads a PNG, a JPEG, a `.npy` or an `.npz` file as a scene's `{file: ...}` does, or stacks a list.

    Args:
        array: The name of an array in an `.npz` archive, which is needed if it has several.
        color: `grey` or `alpha` for [H, W], or `rgb` for [H, W, 3]. By default the pixels decide.
        size: The height and width to resample a picture to.
        range: The values of black and of white; 0 and 1 by default.
    """
    options = _picture_options(color, size, range)
    if isinstance(path, str | os.PathLike):
        return _read_layer(path, array, options, "").array
    if not (isinstance(path, list | tuple) and path and all(isinstance(p, str | os.PathLike) for p in path)):
        raise invalid("files", path, "must be a list of one or more paths")
    return _read_stack(path, array, options)


def read_range(value: object, field: str) -> tuple[float, float]:
    low, high = map(float, _pair(value, field, "must be [low, high]"))
    if not math.isfinite(high - low):
        raise invalid(field, value, "must be finite")
    return low, high


def _pair(value: object, field: str, rule: str) -> list[Any]:
    items = value.tolist() if isinstance(value, np.ndarray) else value
    if not isinstance(items, list | tuple) or len(items) != 2:
        raise invalid(field, value, rule)
    if not all(isinstance(item, numbers.Real) and not isinstance(item, bool) for item in items):
        raise invalid(field, value, rule)
    return list(items)


def _picture_options(color: str | None, size: Any, ends: object) -> PictureOptions:
    if color not in (None, "grey", "gray", "rgb", "alpha"):
        raise invalid("color", color, "must be one of grey, gray, rgb, alpha")
    if size is not None:
        rule = f"must be [height, width]: whole numbers from 1 up, with at most {MAX_PIXELS} pixels"
        height, width = _pair(size, "size", rule)
        if height % 1 or width % 1 or min(height, width) < 1 or int(height) * int(width) > MAX_PIXELS:
            raise invalid("size", size, rule)
        size = int(height), int(width)
    return PictureOptions(
        "grey" if color == "gray" else color, size, None if ends is None else read_range(ends, "range")
    )


def _read_layer(path: FilePath, name: str | None, options: PictureOptions, field: str) -> _Layer:
    path = path.folder / path if isinstance(path, SceneText) else path
    with reading(path, field), open(find_file(path), "rb") as file:
        if os.fstat(file.fileno()).st_size > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB")
        start = file.peek()
        is_archive = start.startswith(b"PK")
        if name is not None and not is_archive:
            raise ValueError("it is not an .npz archive, which `array` is for")
        if not (is_archive or start.startswith(np.lib.format.MAGIC_PREFIX)):
            return _Layer(read_picture(file.read(), options), True)
        if options != PictureOptions():
            raise ValueError("it holds an array, but `color`, `size` and `range` are for pictures")
        return _Layer(read_npz(file, name) if is_archive else read_npy(file), False)


def _read_stack(paths: Sequence[FilePath], name: str | None, options: PictureOptions) -> Array:
    layers = []
    for index, path in enumerate(paths):
        layers.append(_read_layer(path, name, options, f"files[{index}]"))
        if layers[-1].array.size * len(paths) > _MAX_STACKED_NUMBERS:
            raise invalid("files", paths, f"must hold at most {_MAX_STACKED_NUMBERS} numbers in all")
    # A film in colour may have a frame that is all black.
    has_color = any(is_picture and array.ndim == 3 for array, is_picture in layers)
    arrays = [
        np.dstack([array] * 3) if has_color and is_picture and array.ndim == 2 else array
        for array, is_picture in layers
    ]
    for index, array in enumerate(arrays):
        if array.shape != arrays[0].shape:
            place = f"files[{index}]"
            advice = "; `size` gives pictures one shape" if layers[index].is_picture else ""
            fault = (
                f"{paths[index]} has shape {list(array.shape)}, but {paths[0]} has {list(arrays[0].shape)}"
            )
            raise Error(f"{place}: {fault}{advice}", reason="BAD_FILE", field=place)
    return np.stack(arrays)
