"""Moves arrays into and out of messages: inline while a message is small, else in its attachment."""

import copy
import functools
import itertools
import numbers
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import grpc
import numpy as np
from google.protobuf.message import Message

from pullback._base.errors import Error, invalid
from pullback._base.places import Document
from pullback._base.types import Array
from pullback._wire.chunks import read_chunk, write_chunk
from pullback.v1 import tensor_pb2

MessageT = TypeVar("MessageT", bound=Message)

_CHUNK_BYTES = 1 << 20
# gRPC for Python takes a stream's messages through two further threads, which is slower than one message.
_MOST_BYTES_AT_ONCE = 32 << 20
_NOTHING = memoryview(b"")

# An array travels as the first of these that holds its values.
_DTYPES: dict[tensor_pb2.DType, np.dtype[Any]] = {
    tensor_pb2.D_TYPE_INT32: np.dtype("<i4"),
    tensor_pb2.D_TYPE_INT64: np.dtype("<i8"),
    tensor_pb2.D_TYPE_FLOAT32: np.dtype("<f4"),
    tensor_pb2.D_TYPE_FLOAT64: np.dtype("<f8"),
}


def numpy_dtype(dtype: tensor_pb2.DType) -> np.dtype[Any]:
    return _DTYPES[dtype or tensor_pb2.D_TYPE_FLOAT64]


@functools.cache
def _wire_dtype(given: np.dtype[Any]) -> tensor_pb2.DType:
    fitting = (name for name, dtype in _DTYPES.items() if np.can_cast(given, dtype))
    return next(fitting, tensor_pb2.D_TYPE_FLOAT64)


def real_array(value: object, field: str) -> Array:
    """`value` as an array of real numbers, without a copy if it is one already."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise invalid(field, value, "must be rectangular: its rows differ in length") from None
    except (RuntimeError, TypeError) as error:
        rule = (
            "must be numbers that numpy can read: detach a tensor and move it to the CPU, or for its "
            f"gradient use pullback.torch or pullback.jax ({str(error).splitlines()[0]})"
        )
        raise invalid(field, value, rule) from None
    if array.dtype.kind == "f" or np.can_cast(array.dtype, np.float64):
        return array
    if array.dtype == object and all(isinstance(element, numbers.Real) for element in array.flat):
        return array.astype(np.float64)
    raise invalid(field, value, "must hold only real numbers")


class Request(Generic[MessageT]):
    """A message to send, and the arrays that follow it as its attachment."""

    def __init__(self, message: MessageT, timeout: float | None = None) -> None:
        self.message = message
        self.timeout = timeout  # For the calls that read its arguments.
        self.shape_advice: dict[str, str] = {}  # By a tensor's path, for an error about its shape.
        self.sources: dict[str, Document] = {}  # The scene file that each of these paths came from.
        self._inline_bytes = 0
        self._attached: list[Array] = []
        self._attached_bytes = 0

    @classmethod
    def of(cls, whole: MessageT) -> "Request[MessageT]":
        """A request for a copy of a message whose tensors all hold their own bytes."""
        request = cls(copy.deepcopy(whole))
        request._inline_bytes = whole.ByteSize()
        if request._inline_bytes > _CHUNK_BYTES:
            request._inline_bytes = 0
            for tensor in tensors_in(request.message):
                if data := tensor.data:
                    tensor.ClearField("data")
                    request._put_bytes(tensor, np.frombuffer(data, np.uint8))
        return request

    def whole(self) -> MessageT:
        """The inverse of `of`: a message to keep and not to change, which no longer depends on any array."""
        if not self._attached:
            return self.message
        message = copy.deepcopy(self.message)
        offsets = itertools.accumulate((data.size for data in self._attached), initial=0)
        attached = dict(zip(offsets, self._attached, strict=False))
        for tensor in tensors_in(message):
            if tensor.HasField("attachment_offset"):
                tensor.data = attached[tensor.attachment_offset].tobytes()
                tensor.ClearField("attachment_offset")
        message.ClearField("attachment")
        return message

    def put(self, tensor: tensor_pb2.Tensor, array: Array) -> None:
        """Makes `tensor`, which is a part of the message, stand for `array`."""
        tensor.dtype = wire_dtype = _wire_dtype(array.dtype)
        tensor.shape[:] = array.shape
        if self._inline_bytes + array.nbytes <= _CHUNK_BYTES and array.dtype == _DTYPES[wire_dtype]:
            tensor.data = array.tobytes()
            self._inline_bytes += array.nbytes
        else:
            self._put_bytes(
                tensor, np.ascontiguousarray(array, _DTYPES[wire_dtype]).reshape(-1).view(np.uint8)
            )

    def put_file(self, tensor: tensor_pb2.Tensor, data: bytes) -> None:
        tensor.dtype, tensor.shape[:] = tensor_pb2.D_TYPE_UINT8, [len(data)]
        self._put_bytes(tensor, np.frombuffer(data, np.uint8))

    def _put_bytes(self, tensor: tensor_pb2.Tensor, data: Array) -> None:
        if self._inline_bytes + data.size <= _CHUNK_BYTES or not data.size:
            tensor.data = data.tobytes()
            self._inline_bytes += data.size
        else:
            tensor.attachment_offset = self._attached_bytes
            self._attached.append(data)
            self._attached_bytes += data.size

    @property
    def is_small(self) -> bool:
        return not self._attached

    def as_one_message(self) -> bytes | None:
        """The message with its whole attachment inside it, unless that is too large for the server."""
        message: Any = self.message
        if not self._attached:
            return self.message.SerializeToString()
        if self._attached_bytes + message.ByteSize() > _MOST_BYTES_AT_ONCE:
            return None
        message.attachment.size = self._attached_bytes
        _keep_large_blocks()
        # A parser merges messages that follow each other.
        return write_chunk(*(data.data for data in self._attached), after=message.SerializeToString())

    def stream(self) -> Iterator[bytes]:
        """The message and then its chunks, serialised. Each is cut from its array only when gRPC wants it."""
        message: Any = self.message
        if self._attached:
            message.attachment.size = self._attached_bytes
        yield message.SerializeToString()
        for data in self._attached:
            for start in range(0, data.size, _CHUNK_BYTES):
                yield write_chunk(data[start : start + _CHUNK_BYTES].data)


@functools.cache
def _keep_large_blocks() -> None:
    """Freeing one large block teaches glibc to reuse such blocks, and not to fault them in for each call."""
    bytes(30 << 20)


def tensors_in(value: Any) -> Iterator[tensor_pb2.Tensor]:
    """Those anywhere in a message, or in a list or a map of messages."""
    if isinstance(value, tensor_pb2.Tensor):
        yield value
        # Only a draw holds further tensors, and listing the fields would copy the data.
        if not (value.HasField("normal") or value.HasField("uniform") or value.HasField("path")):
            return
    if isinstance(value, Message):
        parts = [part for field, part in value.ListFields() if _is_ours(field.message_type)]
    else:
        parts = [
            part
            for part in (value.values() if isinstance(value, Mapping) else value)
            if isinstance(part, Message)
        ]
    for part in parts:
        yield from tensors_in(part)


def _is_ours(kind: Any) -> bool:
    return kind is not None and kind.full_name.startswith("pullback.")


@dataclass(slots=True)
class Response(Generic[MessageT]):
    """A message that has come, and the bytes of its attachment."""

    message: MessageT
    attachment: memoryview

    def arrays(self, tensors: Mapping[str, tensor_pb2.Tensor]) -> dict[str, Array]:
        """Writable arrays for a map in the message. Large ones share the attachment's memory."""
        views = {name: self.view(tensors[name]) for name in sorted(tensors)}
        return {name: view if view.flags.behaved else view.copy() for name, view in views.items()}

    def optional_array(self, field: str) -> Array | None:
        """Likewise for one of the message's own fields, if it is set."""
        if not self.message.HasField(field):
            return None
        return self.arrays({field: getattr(self.message, field)})[field]

    def view(self, tensor: tensor_pb2.Tensor) -> Array:
        """A tensor's elements where they lie, which may be read-only or unaligned."""
        data = self.attachment if tensor.HasField("attachment_offset") else tensor.data
        return np.ndarray(tensor.shape[:], numpy_dtype(tensor.dtype), data, tensor.attachment_offset)


def join_chunks(messages: Iterator[bytes], response_type: type[MessageT]) -> Iterator[Response[MessageT]]:
    """Gathers each message of a response stream with the chunks that follow it."""
    for serialised in messages:
        message: Any = response_type.FromString(serialised)
        size = message.attachment.size if hasattr(message, "attachment") else 0
        attachment = np.empty(size, np.uint8).data if size else _NOTHING
        filled = 0
        while filled < size:
            chunk = read_chunk(next(messages, b""), response_type)
            if not 0 < len(chunk) <= size - filled:
                raise Error(
                    f"the server's attachment of {size} bytes broke off after {filled}",
                    code=grpc.StatusCode.DATA_LOSS,
                )
            attachment[filled : filled + len(chunk)] = chunk
            filled += len(chunk)
        yield Response(message, attachment)
