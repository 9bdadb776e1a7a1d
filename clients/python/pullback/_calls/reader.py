"""Has the server read a scene, or some of a scene's keys. It alone knows what they mean."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sized
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from pullback._base.errors import Error, invalid
from pullback._base.places import Document
from pullback._base.types import Array, FilePath, Options
from pullback._formats.documents import MAX_SCENE_BYTES, SceneText, map_scalars, read_bytes, reading
from pullback._formats.paths import find_file
from pullback._formats.syntax import parse
from pullback._wire.connection import Connection
from pullback._wire.encoding import constant, mapping
from pullback._wire.tensors import Request, Response, real_array, tensors_in
from pullback.v1 import service_pb2

TENSOR_KEYS = ("inputs", "batch", "cotangents")

_MAX_FILE_BYTES = 2 << 30
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_MAX_DEPTH = 32
_MOST_REMEMBERED = 256
_LONGEST_REMEMBERED = 1 << 16
_LONGEST_WRITTEN = 256  # Of a vector of reals, which may be a list such as a box's corner.


@dataclass(frozen=True)
class Reading:
    """The server's answer. A tensor in it that has an `array_index` stands for one of `arrays`."""

    message: service_pb2.ReadSceneResponse
    arrays: list[Array]
    document: Document | None = None

    def copy(self, source: Any, request: Request[Any], target: Any, field: str, new_name: str = "") -> None:
        """Copies a field from a part of `message` to a part of the request."""
        value, name = getattr(source, field), new_name or field
        if isinstance(value, int | float):
            setattr(target, name, value)
            return
        if isinstance(value, Sized) and not value:
            return
        getattr(target, name).MergeFrom(value)
        request.shape_advice.update(self.message.shape_advice)
        for tensor in tensors_in(getattr(target, name)) if self.arrays else ():
            if tensor.HasField("array_index"):
                request.put(tensor, self.arrays[tensor.array_index])
                tensor.ClearField("array_index")

    def without_scene(self) -> "Reading":
        """A copy to keep, since the user may go on changing the arrays."""
        message = service_pb2.ReadSceneResponse()
        message.CopyFrom(self.message)
        message.request.ClearField("scene")
        used = {tensor.array_index for tensor in tensors_in(message) if tensor.HasField("array_index")}
        arrays = [array.copy() if i in used else np.empty(0) for i, array in enumerate(self.arrays)]
        return replace(self, message=message, arrays=arrays)


class Reader:
    """It remembers short texts, so a loop that repeats its arguments asks only once."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._remembered: dict[tuple[bytes, bool], service_pb2.ReadSceneResponse] = {}

    def read_file(self, path: FilePath, timeout: float | None) -> Reading:
        with reading(path):
            text = read_bytes(path, MAX_SCENE_BYTES)
        name = os.fsencode(path).decode(errors="replace")
        request = Request(service_pb2.ReadSceneRequest(name=name))
        request.put_file(request.message.text, text)
        response = self._ask(request, timeout)
        if wanted := response.message.wanted_files:
            try:
                _put_files(request, text, wanted, dict.fromkeys(wanted, Path(path).parent))
            except Error as error:
                raise Document(name, response.message.places).locate(error) from None
            response = self._ask(request, timeout)
        return _with_arrays(response, [], Document(name, response.message.places))

    def prepare(self, values: Options, timeout: float | None, *, partial: bool) -> Callable[[], Reading]:
        """What reads a dict. It may be called again after a failure, though the dict held an iterator."""
        arrays: list[Array] = []
        tree = {
            key: _tensors(value, key, arrays) if key.lower() in TENSOR_KEYS else _plain(value, key, arrays)
            for key, value in mapping(values, "").items()
        }
        return lambda: self._read_tree(tree, arrays, partial, timeout)

    def _read_tree(self, tree: object, arrays: list[Array], partial: bool, timeout: float | None) -> Reading:
        text = json.dumps(tree, ensure_ascii=False).encode(errors="surrogatepass")
        if message := self._remembered.get((text, partial)):
            return Reading(message, arrays)
        request = Request(service_pb2.ReadSceneRequest(partial=partial))
        request.put_file(request.message.text, text)
        response = self._ask(request, timeout)
        if wanted := response.message.wanted_files:
            folders: dict[object, set[Path]] = defaultdict(set)
            map_scalars(tree, lambda value: folders[value].add(_folder_of(value)))
            # Parts of two scenes may give one name to two files, which only their whole paths tell apart.
            if shared := {file for file in wanted if len(folders[file]) > 1}:
                tree = map_scalars(
                    tree, lambda value: str(_folder_of(value) / value) if value in shared else value
                )
                return self._read_tree(tree, arrays, partial, timeout)
            _put_files(request, text, wanted, {file: min(folders[file], default=Path()) for file in wanted})
            response = self._ask(request, timeout)
        elif len(text) <= _LONGEST_REMEMBERED:
            if len(self._remembered) >= _MOST_REMEMBERED:
                self._remembered.clear()
            self._remembered[text, partial] = response.message
        return _with_arrays(response, arrays)

    def _ask(
        self, request: Request[service_pb2.ReadSceneRequest], timeout: float | None
    ) -> Response[service_pb2.ReadSceneResponse]:
        return self._connection.call(request, service_pb2.ReadSceneResponse, timeout)


def _folder_of(value: object) -> Path:
    return value.folder if isinstance(value, SceneText) else Path()


def _put_files(
    request: Request[service_pb2.ReadSceneRequest],
    text: bytes,
    fields: Mapping[str, str],
    folders: Mapping[str, Path],
) -> None:
    """Adds the files that the server wants. Both mappings are by their names in `text`."""
    for file, field in sorted(fields.items()):
        with reading(folders[file] / file, field):
            # A server must not choose what leaves this machine.
            if file.encode() not in text and json.dumps(file) not in json.dumps(parse(text)):
                raise ValueError("the server asked for it, but the scene does not name it")
            data = read_bytes(find_file(folders[file] / file), _MAX_FILE_BYTES)
        request.put_file(request.message.files[file], data)


def _with_arrays(
    response: Response[service_pb2.ReadSceneResponse], arrays: list[Array], document: Document | None = None
) -> Reading:
    for tensor in tensors_in(response.message) if response.attachment else ():
        if tensor.HasField("attachment_offset"):
            arrays.append(response.view(tensor))
            tensor.Clear()
            tensor.array_index = len(arrays) - 1
    return Reading(response.message, arrays, document)


def _kept(array: Array, arrays: list[Array]) -> dict[str, int]:
    arrays.append(array)
    return {"$array": len(arrays) - 1}


def _tensors(values: object, path: str, arrays: list[Array]) -> object:
    """Each that is an array stays here. The server says what is wrong with a list that is not."""
    if not isinstance(values, Mapping):
        return _plain(values, path, arrays)
    tree: dict[str, object] = {}
    for name, value in mapping(values, path).items():
        place = f"{path}.{name}"
        try:
            tree[name] = (
                _plain(value, place, arrays)
                if isinstance(value, Mapping)
                else _kept(real_array(value, place), arrays)
            )
        except Error:
            if not isinstance(value, list):
                raise
            tree[name] = _plain(value, place, arrays)
    return tree


def _plain(value: Any, path: str, arrays: list[Array], depth: int = 0) -> object:
    """`value` in the types of JSON."""
    if isinstance(value, str) and not value.isascii() and _SURROGATE.search(value):
        raise invalid(path, "a text with a lone surrogate", "must be one that UTF-8 can hold")
    if value is None or isinstance(value, str | int | float):
        return value
    if depth == _MAX_DEPTH:
        raise invalid(path, value, f"must be nested at most {_MAX_DEPTH} deep")
    if isinstance(value, Mapping):
        return {
            key: _plain(item, f"{path}.{key}", arrays, depth + 1)
            for key, item in mapping(value, path).items()
        }
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "__array__") and not _is_of_names(value):
        if np.ndim(value) == 0:
            return _plain(constant(value, path), path, arrays, depth + 1)
        array = real_array(value, path)
        is_whole = array.dtype.kind in "iu"
        is_tensor = array.ndim > 1 or (not is_whole and array.size > _LONGEST_WRITTEN)
        # Written as 0 and 1, a mask would pass for indices. The reader needs the numbers of a tool's path.
        if array.dtype == bool or (is_tensor and not path.lower().startswith("tools[")):
            return _kept(array, arrays)
        return (array if is_whole else array.astype(float)).tolist()
    if isinstance(value, bytes) or not isinstance(value, Iterable):
        raise invalid(path, value, "must be a number, a name, true, false, a list or a mapping")
    return [
        item if type(item) is float else _plain(item, f"{path}[{index}]", arrays, depth + 1)
        for index, item in enumerate(value)
    ]


def _is_of_names(array: Any) -> bool:
    return getattr(getattr(array, "dtype", None), "kind", "") in ("O", "U", "T")
