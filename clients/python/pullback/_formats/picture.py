"""Turns a PNG or a JPEG into a field."""

import contextlib
import io
import struct
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pullback._base.types import Array

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PIXELS = 1 << 26

_LUMA = (299, 587, 114)  # ITU-R BT.601. In thousandths, so that a grey pixel keeps its value exactly.
_END_OF_JPEG = b"\xff\xd9"


@dataclass(frozen=True)
class PictureOptions:
    """docs/files.md gives their meaning."""

    color: str | None = None
    size: tuple[int, int] | None = None
    range: tuple[float, float] | None = None


def read_picture(data: bytes, options: PictureOptions) -> Array:
    """The upright picture as [H, W] or [H, W, 3]."""
    samples, full = _decode(data)
    channels = samples.shape[-1]
    colors = samples[..., : 3 if channels >= 3 else 1]
    opacity = samples[..., -1] / full if channels % 2 == 0 else np.array(1.0)
    color = options.color or _default_color(colors, opacity)
    rgb = np.broadcast_to(colors, (*colors.shape[:2], 3))
    if color == "alpha":
        return _scale(np.broadcast_to(opacity, rgb.shape[:2]), options)
    if color == "grey":
        return _scale(np.einsum("hwc,c", rgb, _LUMA) / (sum(_LUMA) * full) * opacity, options)
    return np.dstack([_scale(rgb[..., channel] / full * opacity, options) for channel in range(3)])


def _decode(data: bytes) -> tuple[Array, int]:
    """Upright samples, [H, W, grey or RGB, and perhaps alpha], and the sample that stands for 1."""
    import imagecodecs
    from PIL import Image, UnidentifiedImageError

    try:
        file = io.BytesIO(data)
        image = Image.open(file, formats=["PNG", "JPEG"])
        if image.height * image.width > MAX_PIXELS:
            raise Image.DecompressionBombError
        if image.format == "PNG":
            Image.open(io.BytesIO(data)).verify()
            samples = imagecodecs.png_decode(data)  # Pillow would cut 16-bit colour to 8 bits.
        else:
            samples = _decode_jpeg(image, data, file.tell())
        image.load()  # EXIF may follow the pixels.
    except Image.DecompressionBombError:
        raise ValueError(f"it must have at most {MAX_PIXELS} pixels") from None
    except UnidentifiedImageError:
        raise ValueError("it is not a readable PNG, JPEG, .npy or .npz file") from None
    except (OSError, SyntaxError, IndexError, struct.error, imagecodecs.PngError) as error:
        raise ValueError(f"it is a damaged picture: {error}") from None
    samples = _upright(np.atleast_3d(samples), image)
    if image.mode == "CMYK":  # Pillow's conversion would round to 8 bits.
        light = 255 - samples.astype(np.uint16)
        return light[..., :3] * light[..., 3:], 255 * 255
    return samples, np.iinfo(samples.dtype).max


def _decode_jpeg(image: "Image", data: bytes, pixels_start: int) -> Array:
    from PIL import Image

    # libjpeg makes up the pixels for which data runs out, and Pillow hides its warning. Only such pixels
    # change when more data comes before the end marker.
    end = data.find(_END_OF_JPEG, pixels_start)
    padded = data[:end].rstrip(b"\xff") + bytes(range(1, 255)) + _END_OF_JPEG
    if end < 0 or image.tobytes() != Image.open(io.BytesIO(padded)).tobytes():
        raise OSError("it has too few pixels")
    return np.asarray(image)


def _upright(samples: Array, image: "Image") -> Array:
    from PIL import ExifTags, Image

    exif = Image.Exif()
    with contextlib.suppress(SyntaxError, struct.error):  # A viewer too shows a picture whose EXIF is broken.
        exif.load(image.info.get("exif", b""))
    turn = exif.get(ExifTags.Base.Orientation)
    samples = samples[:: -1 if turn in (3, 4, 6, 7) else 1, :: -1 if turn in (2, 3, 7, 8) else 1]
    return samples.swapaxes(0, 1) if turn in (5, 6, 7, 8) else samples


def _default_color(colors: Array, opacity: Array) -> str:
    seen = (opacity != 0)[..., None]
    if np.any((colors != colors[..., :1]) & seen):
        return "rgb"
    # Such a drawing looks fine in a viewer, but over black nothing is left of it.
    if opacity.min() != opacity.max() and not np.any((colors != 0) & seen):
        raise ValueError(
            'it is black on transparent, so it would be 0 everywhere; color="alpha" reads its opacity'
        )
    return "grey"


def _scale(plane: Array, options: PictureOptions) -> Array:
    """Gives values from 0 to 1 their size and range."""
    if options.size:
        # The axis that shrinks most goes first, to save memory.
        for axis in np.argsort(np.divide(options.size, plane.shape)):
            plane = _resample_rows(plane.swapaxes(0, axis), options.size[axis]).swapaxes(0, axis)
    low, high = options.range or (0.0, 1.0)
    # Rounding must not take a value out of the range, which may be that of an input.
    return np.ascontiguousarray(np.clip((1 - plane) * low + plane * high, min(low, high), max(low, high)))


def _resample_rows(plane: Array, count: int) -> Array:
    """Each new row is the mean over its area. Pillow's box filter takes only whole pixels, in float32."""
    # In these units an old row is `count` high, and a new one `len(plane)`.
    old_edges, new_edges = np.arange(len(plane) + 1) * count, np.arange(count) * len(plane)
    edges = np.union1d(old_edges, new_edges)
    strips = plane[edges[:-1] // count] * np.diff(edges)[:, None]
    means: Array = np.add.reduceat(strips, np.searchsorted(edges, new_edges)) / len(plane)
    return means
