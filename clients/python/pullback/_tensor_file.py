"""Reads a tensor from `.npy` files, `.npz` archives, PNGs and JPEGs, whatever their names."""

import math
import numbers
import os
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from pullback._errors import Error, invalid
from pullback._files import reading
from pullback._npy import MAX_BYTES, read_npy, read_npz
from pullback._picture import MAX_PIXELS, PictureOptions, read_picture
from pullback._spelling import find_file
from pullback._types import Array, FilePath, Options

FILE_KEYS = ("file", "files", "color", "size", "range")

_MAX_STACKED_NUMBERS = 1 << 28


class Layer(NamedTuple):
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
    key = "file" if isinstance(path, str | os.PathLike) else "files"
    return read_tensor_files(
        {key: path, "array": array, "color": color, "size": size, "range": range}, ""
    ).array


def read_tensor_files(keys: Options, field: str) -> Layer:
    """The array of a mapping that has `file` or `files`."""
    prefix = f"{field}." if field else ""
    options = _read_options(keys, prefix)
    if "file" in keys:
        if "files" in keys:
            raise invalid(field, keys, "must give either `file` or `files`, not both")
        if not isinstance(keys["file"], str | os.PathLike):
            raise invalid(f"{prefix}file", keys["file"], "must be one path; give a list as `files`")
        return _read_layer(keys["file"], keys.get("array"), options, field)
    paths = keys["files"]
    if not (
        paths and isinstance(paths, list | tuple) and all(isinstance(p, str | os.PathLike) for p in paths)
    ):
        raise invalid(f"{prefix}files", paths, "must be a list of one or more paths")
    return _read_stack(paths, keys.get("array"), options, f"{prefix}files")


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


def _read_options(keys: Options, prefix: str) -> PictureOptions:
    color, size, ends = keys.get("color"), keys.get("size"), keys.get("range")
    if color not in (None, "grey", "gray", "rgb", "alpha"):
        raise invalid(f"{prefix}color", color, "must be one of grey, gray, rgb, alpha")
    if size is not None:
        rule = f"must be [height, width]: whole numbers from 1 up, with at most {MAX_PIXELS} pixels"
        height, width = _pair(size, f"{prefix}size", rule)
        if height % 1 or width % 1 or min(height, width) < 1 or int(height) * int(width) > MAX_PIXELS:
            raise invalid(f"{prefix}size", size, rule)
        size = int(height), int(width)
    return PictureOptions(
        "grey" if color == "gray" else color,
        size,
        None if ends is None else read_range(ends, f"{prefix}range"),
    )


def _read_layer(path: FilePath, name: str | None, options: PictureOptions, field: str) -> Layer:
    with reading(path, field), open(find_file(path), "rb") as file:
        if os.fstat(file.fileno()).st_size > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB")
        start = file.peek()
        is_archive = start.startswith(b"PK")
        if name is not None and not is_archive:
            raise ValueError("it is not an .npz archive, which `array` is for")
        if not (is_archive or start.startswith(np.lib.format.MAGIC_PREFIX)):
            return Layer(read_picture(file.read(), options), True)
        if options != PictureOptions():
            raise ValueError("it holds an array, but `color`, `size` and `range` are for pictures")
        return Layer(read_npz(file, name) if is_archive else read_npy(file), False)


def _read_stack(paths: Sequence[FilePath], name: str | None, options: PictureOptions, field: str) -> Layer:
    layers = []
    for index, path in enumerate(paths):
        layers.append(_read_layer(path, name, options, f"{field}[{index}]"))
        if layers[-1].array.size * len(paths) > _MAX_STACKED_NUMBERS:
            raise invalid(field, paths, f"must hold at most {_MAX_STACKED_NUMBERS} numbers in all")
    # A film in colour may have a frame that is all black.
    has_color = any(is_picture and array.ndim == 3 for array, is_picture in layers)
    arrays = [
        np.dstack([array] * 3) if has_color and is_picture and array.ndim == 2 else array
        for array, is_picture in layers
    ]
    for index, array in enumerate(arrays):
        if array.shape != arrays[0].shape:
            place = f"{field}[{index}]"
            advice = "; `size` gives pictures one shape" if layers[index].is_picture else ""
            fault = (
                f"{paths[index]} has shape {list(array.shape)}, but {paths[0]} has {list(arrays[0].shape)}"
            )
            raise Error(f"{place}: {fault}{advice}", reason="BAD_FILE", field=place)
    return Layer(np.stack(arrays), any(layer.is_picture for layer in layers))
