"""Finds which way up a picture is. Pillow would also heed XMP, which the command line does not."""

_ORIENTATION_TAG = 0x0112
_ENTRY_BYTES = 12
_LONG_TYPE = 4


def exif_orientation(tiff: bytes) -> int:
    """The orientation, 1 to 8, in EXIF data from its TIFF header on. It is 1 if none can be read."""
    if not tiff.startswith((b"II", b"MM")):
        return 1

    def number(at: int, size: int) -> int:
        data = tiff[at : at + size] if at + size <= len(tiff) else b""
        return int.from_bytes(data, "big" if tiff.startswith(b"MM") else "little")

    directory = number(4, 4)
    for index in range(number(directory, 2)):
        entry = directory + 2 + index * _ENTRY_BYTES
        if number(entry, 2) == _ORIENTATION_TAG:
            orientation = number(entry + 8, 4 if number(entry + 2, 2) == _LONG_TYPE else 2)
            return orientation if 1 <= orientation <= 8 else 1
    return 1
