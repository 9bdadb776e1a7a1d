"""Reads any kind of PNG at its full depth, and writes plain ones.

Pillow's own reader cuts 16-bit colour to 8 bits and passes over some damage, so this takes the chunks apart
and has Pillow decode only the rows.
"""

import struct
import zlib

import numpy as np

from pullback._exif import exif_orientation
from pullback._picture import Picture, check_pixel_count
from pullback._types import Array

PNG_MAGIC = b"\x89PNG"
_SIGNATURE = PNG_MAGIC + b"\r\n\x1a\n"

_PALETTE = 3
_CHANNELS = {0: 1, 2: 3, _PALETTE: 1, 4: 2, 6: 4}
_DEPTHS = {0: (1, 2, 4, 8, 16), 2: (8, 16), _PALETTE: (1, 2, 4, 8), 4: (8, 16), 6: (8, 16)}
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}  # By the bytes in a pixel.
# The first row and column of each pass of an interlaced picture, and their strides.
_PASSES = ((0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1))


def parse_png(data: bytes) -> Picture:
    chunks = _chunks(data)
    if len(chunks.get(b"IHDR", b"")) != 13 or b"IDAT" not in chunks:
        raise _damaged("it lacks its header or its pixels")
    width, height, depth, kind, methods, interlaced = struct.unpack(">IIBBHB", chunks[b"IHDR"])
    if not width or not height or depth not in _DEPTHS.get(kind, ()) or methods or interlaced > 1:
        raise _damaged("its header is not valid")
    check_pixel_count(height, width)
    _check_length(chunks[b"IDAT"], height, width, depth * _CHANNELS[kind], interlaced)
    samples = _samples(chunks[b"IDAT"], (height, width, _CHANNELS[kind]), depth, interlaced)

    full, transparent = 2**depth - 1, chunks.get(b"tRNS", b"")
    if kind == _PALETTE:
        samples, full = _palette(chunks.get(b"PLTE", b""), transparent)[samples[..., 0]], 255
    elif kind in (0, 2) and len(transparent) == 2 * _CHANNELS[kind]:
        opaque = np.any(samples != np.frombuffer(transparent, ">u2") & full, axis=-1)
        samples = np.dstack([samples, opaque.astype(samples.dtype) * full])
    if full < 255:
        samples, full = samples * (255 // full), 255
    return Picture(samples, full, exif_orientation(chunks.get(b"eXIf", b"")))


def format_png(samples: Array) -> bytes:
    """`samples` is [H, W] or [H, W, 3], of one byte each or two big-endian ones."""
    height, width = samples.shape[:2]
    rows = np.ascontiguousarray(samples).reshape(height, -1).view(np.uint8)
    # Filter 2 stores each row's difference from the one above, which compresses better.
    filtered = np.insert(np.diff(rows, axis=0, prepend=np.uint8(0)), 0, 2, axis=1)
    header = struct.pack(">IIBBHB", width, height, 8 * samples.itemsize, 2 if samples.ndim == 3 else 0, 0, 0)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(filtered.tobytes()), b"IEND"]
    return _SIGNATURE + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )


def _damaged(fault: object) -> ValueError:
    return ValueError(f"it is a damaged PNG: {fault}")


def _chunks(data: bytes) -> dict[bytes, bytes]:
    """The contents of each type of chunk, joined."""
    if not _SIGNATURE.startswith(data[: len(_SIGNATURE)]):
        raise _damaged("its signature is wrong, as after a transfer as text")
    parts: dict[bytes, list[bytes]] = {}
    start = len(_SIGNATURE)
    while b"IEND" not in parts:
        end = start + 8 + int.from_bytes(data[start : start + 4], "big")
        if end + 4 > len(data):
            raise _damaged("it ends early")
        if zlib.crc32(data[start + 4 : end]) != int.from_bytes(data[end : end + 4], "big"):
            raise _damaged("a checksum is wrong")
        parts.setdefault(data[start + 4 : start + 8], []).append(data[start + 8 : end])
        start = end + 4
    return {name: b"".join(contents) for name, contents in parts.items()}


def _check_length(stream: bytes, height: int, width: int, pixel_bits: int, interlaced: int) -> None:
    """Pillow would leave missing rows black."""
    needed = 0
    for row, column, row_stride, column_stride in _PASSES if interlaced else [(0, 0, 1, 1)]:
        if columns := len(range(column, width, column_stride)):
            needed += len(range(row, height, row_stride)) * (1 + (columns * pixel_bits + 7) // 8)
    try:
        if len(zlib.decompressobj().decompress(stream, needed)) < needed:
            raise _damaged("it has too few pixels")
    except zlib.error as error:
        raise _damaged(error) from None


def _samples(stream: bytes, shape: tuple[int, int, int], depth: int, interlaced: int) -> Array:
    from PIL import Image

    height, width, channels = shape

    def decode(mode: str, layout: str) -> Array:
        try:
            return np.asarray(Image.frombytes(mode, (width, height), stream, "zip", layout, interlaced))
        except ValueError as error:
            raise _damaged(error) from None

    if depth < 8:
        return decode("P", f"P;{depth}").reshape(shape)
    if mode := _MODES.get(channels * depth // 8):
        return decode(mode, mode).view(f">u{depth // 8}").reshape(shape)
    # Pillow keeps the byte that it takes for the high one, so each byte order gives one half.
    mode = _MODES[channels]
    return np.stack([decode(mode, f"{mode};16{order}") for order in "BL"], -1).view(">u2").reshape(shape)


def _palette(colors: bytes, alphas: bytes) -> Array:
    count = len(colors) // 3
    if not 0 < count <= 256 or len(colors) % 3:
        raise _damaged("its palette is missing or not valid")
    palette = np.tile(np.array([0, 0, 0, 255], np.uint8), (256, 1))
    palette[:count, :3] = np.frombuffer(colors, np.uint8).reshape(-1, 3)
    if len(alphas) <= count:
        palette[: len(alphas), 3] = np.frombuffer(alphas, np.uint8)
    return palette
