"""Saves an array in the format that its path's extension names; docs/files.md gives the rules."""

import io
import os
import stat
import uuid
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from pullback._base.errors import Error, invalid
from pullback._base.types import Array, FilePath
from pullback._formats.load import read_range
from pullback._formats.vtk import format_pvd, format_vti, format_vtp, grid_axes
from pullback._wire.tensors import real_array

_OPTIONS = {".npy": (), ".png": ("range", "bits"), ".vtp": ("times", "point_data"), ".vti": ("times", "name")}
_SLACK = 1e-6  # Rounding may leave a field this far outside 0 to 1.


def save(
    path: FilePath,
    array: ArrayLike,
    *,
    range: Sequence[float] | None = None,
    bits: Literal[8, 16] | None = None,
    times: ArrayLike | None = None,
    point_data: Mapping[str, ArrayLike] | None = None,
    name: str | None = None,
) -> list[Path]:
    """Writes a `.npy`, `.png`, `.vtp` or `.vti` file, or a numbered series of them, and returns their paths.

    Args:
        range: For a PNG, the values of black and of white. By default 0 and 1 if the values lie between
            them, and otherwise the least and the greatest.
        bits: For a PNG, the depth; 8 by default.
        times: For VTK, the time of each frame, or [member, frame] for a batch. A `.vti` has a frame axis
            only if this is given.
        point_data: For a `.vtp`, more arrays of the same particles: [..., N, ...] like `array`, or [N].
        name: For a `.vti`, the field's name in ParaView; the file's stem by default.
    """
    target, values = Path(path), real_array(array, "array")
    extension = target.suffix.lower()
    if extension not in _OPTIONS:
        raise invalid("path", str(path), "must end in .npy, .png, .vtp or .vti")
    given = {"range": range, "bits": bits, "times": times, "point_data": point_data, "name": name}
    for key, value in given.items():
        if value is not None and key not in _OPTIONS[extension]:
            raise invalid(key, value, f"must be left out for a {extension} file")
    if extension == ".npy":
        file = io.BytesIO()
        np.save(file, values)
        return [replace_file(target, file.getvalue())]
    if not values.size:
        raise _misshapen(values, "only a .npy file can be empty")
    if extension == ".png":
        return _save_pictures(target, values, range, 8 if bits is None else bits)
    clock = None if times is None else real_array(times, "times")
    if extension == ".vtp":
        return _save_particles(target, values, clock, point_data or {})
    axes = () if clock is None else values.shape[: clock.ndim]
    if grid_axes(values.shape[len(axes) :]) not in (2, 3):
        raise _misshapen(values, "a .vti takes a field of two or three axes in each frame of `times`")
    return _save_vtk(target, axes, clock, lambda index: format_vti(name or target.stem, values[index]))


def _misshapen(array: Array, rule: str) -> Error:
    return Error(f"array has shape {list(array.shape)}, but {rule}", reason="WRONG_SHAPE", field="array")


def _save_pictures(path: Path, array: Array, ends: Sequence[float] | None, bits: int) -> list[Path]:
    from imagecodecs import png_encode  # Pillow cannot write 16-bit colour.

    if array.ndim < 2 or (array.ndim > 2 and array.shape[-1] in (2, 4)):
        raise _misshapen(array, "a PNG takes [..., H, W] or [..., H, W, 3], and no vectors of 2 or 4")
    if bits not in (8, 16):
        raise invalid("bits", bits, "must be 8 or 16")
    if not np.isfinite(array).all():
        raise invalid("array", array, "must be finite to be a picture")
    low, high = _default_range(array) if ends is None else read_range(ends, "range")
    if low == high:
        raise invalid("range", ends, "must have two different ends")

    def picture(index: tuple[int, ...]) -> bytes:
        # In halves, so that no difference overflows.
        shares = np.clip((array[index].astype(np.float64) / 2 - low / 2) / (high / 2 - low / 2), 0, 1)
        return bytes(png_encode(np.rint(shares * (2**bits - 1)).astype(f"u{int(bits) // 8}", order="C")))

    own_axes = 3 if array.ndim > 2 and array.shape[-1] == 3 else 2
    return _save_series(path, array.shape[:-own_axes], picture)


def _default_range(array: Array) -> tuple[float, float]:
    least, most = float(array.min()), float(array.max())
    if least >= -_SLACK and most <= 1 + _SLACK:
        return 0, 1
    return (least, most) if least < most else (min(least, 0), max(most, 0))


def _save_particles(
    path: Path, x: Array, times: Array | None, point_data: Mapping[str, ArrayLike]
) -> list[Path]:
    if not 2 <= x.ndim <= 4 or x.shape[-1] not in (2, 3):
        raise _misshapen(x, "a .vtp takes [N, 2 or 3] in each frame")
    arrays = {}
    for name, value in point_data.items():
        field = f"point_data.{name}"
        array = real_array(value, field)
        arrays[name] = np.broadcast_to(array, x.shape[:-1]) if array.shape == x.shape[-2:-1] else array
        if arrays[name].shape[: x.ndim - 1] != x.shape[:-1] or not array.size:
            raise invalid(field, array, f"must have a shape that starts as {list(x.shape[:-1])}")

    def particles(index: tuple[int, ...]) -> bytes:
        return format_vtp(x[index], {name: array[index] for name, array in arrays.items()})

    return _save_vtk(path, x.shape[:-2], times, particles)


def _save_vtk(
    path: Path, axes: tuple[int, ...], times: Array | None, contents: Callable[[tuple[int, ...]], bytes]
) -> list[Path]:
    frames = axes[-1] if axes else 1
    if times is not None and (times.shape not in (axes, (frames,)) or not np.isfinite(times).all()):
        raise invalid("times", times, f"must have a finite number for each of {frames} frames")
    paths = _save_series(path, axes, contents)
    if len(paths) == 1:
        return paths
    clock = np.broadcast_to(np.arange(frames) if times is None else times, axes).ravel()
    entries = [(float(clock[index]), index // frames, file.name) for index, file in enumerate(paths)]
    # It comes last, so that it never names a file that is not there.
    return [*paths, replace_file(path.with_suffix(".pvd"), format_pvd(entries))]


def _save_series(
    path: Path, axes: tuple[int, ...], contents: Callable[[tuple[int, ...]], bytes]
) -> list[Path]:
    """Writes a file for each index along `axes`."""
    paths = []
    for index in np.ndindex(*axes):
        numbers = [f"_{i:0{max(4, len(str(n - 1)))}}" for i, n in zip(index, axes, strict=True) if n > 1]
        paths.append(replace_file(path.with_stem(path.stem + "".join(numbers)), contents(index)))
    return paths


def replace_file(path: Path, contents: bytes, *, private: bool = False) -> Path:
    """A reader, or a crash, finds either all of the old contents or all of the new."""
    target = Path(os.path.realpath(path))  # Renaming over a symbolic link would replace the link.
    temporary = target.with_name(f"{uuid.uuid4().hex}.tmp")
    try:
        if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
            raise OSError("it is not a regular file that may be changed")
        try:
            with open(temporary, "xb", opener=partial(os.open, mode=0o600 if private else 0o666)) as file:
                if target.exists() and not private:
                    temporary.chmod(stat.S_IMODE(target.stat().st_mode))
                file.write(contents)
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise Error(
            f"cannot write {path}: {error.strerror or error}", reason="BAD_FILE", field="path"
        ) from None
    return path
