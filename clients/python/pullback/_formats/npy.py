"""Reads NumPy's `.npy` files and `.npz` archives."""

import tokenize
import zipfile
import zlib
from typing import IO

import numpy as np

from pullback._base.types import Array

MAX_BYTES = 2 << 30


def read_npy(file: IO[bytes]) -> Array:
    try:
        array = np.lib.format.read_array(file, allow_pickle=False)
    except (SyntaxError, TypeError, OverflowError, tokenize.TokenError):
        raise ValueError("its header does not describe a plain array") from None
    if array.dtype.kind not in "biuf":
        raise ValueError(f"its dtype is {array.dtype}, but must be a real, an integer or bool")
    # `numpy.load` stops where the header says, before a second array or an archive's checksum.
    if file.read(1):
        raise ValueError(f"its header promises shape {list(array.shape)}, but more bytes follow")
    return array


def read_npz(file: IO[bytes], name: str | None) -> Array:
    """The array called `name`, or else the only one."""
    try:
        with zipfile.ZipFile(file) as archive:
            members = {m.filename[:-4]: m for m in archive.infolist() if m.filename.endswith(".npy")}
            if not members:
                raise ValueError("it is an archive with no arrays")
            if name is None and len(members) == 1:
                (name,) = members
            if name is None or name not in members:
                fault = "it has several arrays" if name is None else f"it has no array `{name}`"
                raise ValueError(f"{fault}; `array` must be one of {', '.join(members)}")
            if members[name].file_size > MAX_BYTES:
                raise ValueError(f"its array `{name}` is larger than {MAX_BYTES >> 20} MiB")
            with archive.open(members[name]) as member:
                return read_npy(member)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ValueError(f"it is a damaged or unsupported archive: {error}") from None
