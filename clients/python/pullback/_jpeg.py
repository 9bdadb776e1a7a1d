"""Reads a grey, colour or CMYK JPEG."""

import io
import warnings

import numpy as np

from pullback._exif import exif_orientation
from pullback._picture import Picture, check_pixel_count

JPEG_MAGIC = b"\xff\xd8\xff"
_END = b"\xff\xd9"
_FILLER = bytes(range(1, 255))


def parse_jpeg(data: bytes) -> Picture:
    from PIL.JpegImagePlugin import JpegImageFile

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # They are about metadata that is not used.
            file = io.BytesIO(data)
            image = JpegImageFile(file)
            check_pixel_count(image.height, image.width)
            end = data.find(_END, file.tell())
            if end < 0:
                raise OSError("it ends early")
            samples = np.atleast_3d(np.asarray(image))
            # Pillow makes up the pixels for which data runs out. Only then does more data change them.
            padded = JpegImageFile(io.BytesIO(data[:end].rstrip(b"\xff") + _FILLER + _END))
            if not np.array_equal(samples, np.atleast_3d(np.asarray(padded))):
                raise OSError("it has too few pixels")
    except (OSError, SyntaxError) as error:
        raise ValueError(f"it is a damaged or unsupported JPEG: {error}") from None

    orientation = exif_orientation(image.info.get("exif", b"").removeprefix(b"Exif\0\0"))
    if image.mode != "CMYK":
        return Picture(samples, 255, orientation)
    light = 255 - samples.astype(np.uint16)
    return Picture(light[..., :3] * light[..., 3:], 255 * 255, orientation)
