"""Moves arrays into and out of messages: inline while a message is small, else in its attachment."""

import math
import numbers
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import grpc
import numpy as np
from google.protobuf.message import Message

from pullback._errors import Error, invalid
from pullback._types import Array
from pullback.v1 import tensor_pb2

MessageT = TypeVar("MessageT", bound=Message)

_CHUNK_BYTES = 1 << 20

# An array travels as the first of these that holds its values.
_DTYPES: dict[tensor_pb2.DType, np.dtype[Any]] = {
    tensor_pb2.D_TYPE_INT32: np.dtype("<i4"),
    tensor_pb2.D_TYPE_INT64: np.dtype("<i8"),
    tensor_pb2.D_TYPE_FLOAT32: np.dtype("<f4"),
    tensor_pb2.D_TYPE_FLOAT64: np.dtype("<f8"),
}


def numpy_dtype(dtype: tensor_pb2.DType) -> np.dtype[Any]:
    return _DTYPES[dtype or tensor_pb2.D_TYPE_FLOAT64]


def real_array(value: object, field: str) -> Array:
    """`value` as an array of real numbers, without a copy if it is one already."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise invalid(field, value, "must be rectangular: its rows differ in length") from None
    if array.dtype.kind == "f" or np.can_cast(array.dtype, np.float64):
        return array
    if array.dtype == object and all(isinstance(element, numbers.Real) for element in array.flat):
        return array.astype(np.float64)
    raise invalid(field, value, "must hold only real numbers")


class Request(Generic[MessageT]):
    """A message to send, and the arrays that follow it as its attachment."""

    def __init__(self, message: MessageT) -> None:
        self.message = message
        self.pictures: set[str] = set()  # The paths of the tensors that were read from pictures.
        self._inline_bytes = 0
        self._attached: list[Array] = []
        self._attached_bytes = 0

    def put(self, tensor: tensor_pb2.Tensor, array: Array) -> None:
        """Makes `tensor`, which is a part of the message, stand for `array`."""
        fitting = (name for name, dtype in _DTYPES.items() if np.can_cast(array.dtype, dtype))
        tensor.dtype = next(fitting, tensor_pb2.D_TYPE_FLOAT64)
        tensor.shape.extend(array.shape)
        elements = np.ascontiguousarray(array, _DTYPES[tensor.dtype]).reshape(-1)
        if self._inline_bytes + elements.nbytes <= _CHUNK_BYTES:
            tensor.data = elements.tobytes()
            self._inline_bytes += elements.nbytes
        else:
            tensor.attachment_offset = self._attached_bytes
            self._attached.append(elements.view(np.uint8))
            self._attached_bytes += elements.nbytes

    @property
    def is_one_message(self) -> bool:
        return not self._attached

    def stream(self) -> Iterator[MessageT]:
        """The message and then its chunks, each cut from its array only when gRPC wants it."""
        message: Any = self.message
        if self._attached:
            message.attachment.size = self._attached_bytes
        yield message
        for data in self._attached:
            for start in range(0, data.size, _CHUNK_BYTES):
                part = type(message)()
                part.attachment.chunk = data[start : start + _CHUNK_BYTES].tobytes()
                yield part


@dataclass(frozen=True)
class Response(Generic[MessageT]):
    """A message that has come, and the bytes of its attachment."""

    message: MessageT
    attachment: bytearray

    def arrays(self, tensors: Mapping[str, tensor_pb2.Tensor]) -> dict[str, Array]:
        """Writable arrays for a map in the message. Large ones share the attachment's memory."""
        views = {name: self.view(tensors[name]) for name in sorted(tensors)}
        return {name: np.require(view, requirements=["ALIGNED", "WRITEABLE"]) for name, view in views.items()}

    def optional_array(self, field: str) -> Array | None:
        """Likewise for one of the message's own fields, if it is set."""
        if not self.message.HasField(field):
            return None
        return self.arrays({field: getattr(self.message, field)})[field]

    def view(self, tensor: tensor_pb2.Tensor) -> Array:
        """A tensor's elements where they lie, which may be read-only or unaligned."""
        data = self.attachment if tensor.HasField("attachment_offset") else tensor.data
        shape = tuple(tensor.shape)
        elements = np.frombuffer(data, numpy_dtype(tensor.dtype), math.prod(shape), tensor.attachment_offset)
        return elements.reshape(shape)


def join_chunks(messages: Iterator[Any]) -> Iterator[Response[Any]]:
    """Gathers each message of a response stream with the chunks that follow it."""
    for message in messages:
        size = message.attachment.size if hasattr(message, "attachment") else 0
        attachment = bytearray(size)
        filled = 0
        while filled < size:
            part = next(messages, None)
            chunk = b"" if part is None else part.attachment.chunk
            if not 0 < len(chunk) <= size - filled:
                raise Error(
                    f"the server's attachment of {size} bytes broke off after {filled}",
                    code=grpc.StatusCode.DATA_LOSS,
                )
            memoryview(attachment)[filled : filled + len(chunk)] = chunk
            filled += len(chunk)
        yield Response(message, attachment)
