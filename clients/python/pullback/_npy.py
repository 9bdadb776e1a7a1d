"""Reads `.npy` files, and refuses the same ones as the command line does."""

import tokenize
from typing import BinaryIO

import numpy as np

from pullback._types import Array

NPY_MAGIC = b"\x93NUMPY"


def read_npy(file: BinaryIO) -> Array:
    try:
        array = np.lib.format.read_array(file, allow_pickle=False)
    except (SyntaxError, TypeError, OverflowError, tokenize.TokenError):
        raise ValueError("its header does not describe a plain array") from None
    if array.dtype.kind not in "biuf":
        raise ValueError(f"its dtype is {array.dtype}, but must be a real, an integer or bool")
    # NumPy would give the first of several arrays that were saved to one open file.
    if file.read(1):
        raise ValueError(f"its header promises shape {list(array.shape)}, but more bytes follow")
    return array
