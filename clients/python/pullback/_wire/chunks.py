"""Writes and reads messages that hold only `attachment.chunk`, with two copies fewer than protobuf makes."""

from typing import Any

_ATTACHMENT_TAG = 15 << 3 | 2
_CHUNK_TAG = 2 << 3 | 2


def write_chunk(*parts: memoryview, after: bytes = b"") -> bytes:
    return b"".join((after, _header(sum(map(len, parts))), *parts))


def read_chunk(serialised: bytes, message_type: Any) -> memoryview:
    # A header is two tags and two lengths of 1 to 4 bytes.
    for length in range(10, 3, -1):
        if length < len(serialised) and _header(len(serialised) - length) == serialised[:length]:
            return memoryview(serialised)[length:]
    return memoryview(message_type.FromString(serialised).attachment.chunk)


def _header(size: int) -> bytes:
    inner = bytes([_CHUNK_TAG]) + _varint(size)
    return bytes([_ATTACHMENT_TAG]) + _varint(len(inner) + size) + inner


def _varint(number: int) -> bytes:
    digits = bytearray()
    while number >= 0x80:
        number, digit = divmod(number, 0x80)
        digits.append(0x80 | digit)
    return bytes([*digits, number])
