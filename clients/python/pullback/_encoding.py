"""Fills request messages from values in the scene file's notation.

That notation is the messages' own fields with a few short forms, so this walks the descriptors, and a new
field in the contract needs no code here.
"""

import contextlib
import functools
import numbers
import os
import re
from collections.abc import Collection, Iterable, Mapping, MutableMapping
from typing import Any

import numpy as np
from google.protobuf import struct_pb2
from google.protobuf.descriptor import Descriptor, EnumDescriptor, FieldDescriptor
from google.protobuf.message import Message

from pullback._document import locate
from pullback._errors import Error, invalid, unknown_name
from pullback._tensor_file import FILE_KEYS, read_tensor_files
from pullback._tensors import Request, real_array
from pullback.v1 import scene_pb2, study_pb2, tensor_pb2

# The field that a bare string stands for.
_SHORT_FORMS: dict[type[Message], str] = {
    scene_pb2.Output: "name",
    study_pb2.Term: "expression",
    study_pb2.Variable: "input",
}

# On the wire an empty list is an absent one, which for these fields means "all" or "the default".
_NON_EMPTY_LISTS = ("count", "driven", "elements", "frames", "outputs", "variables")

_DRAWS = ("normal", "uniform", "path")
_MAX_AXES = 32
_SURROGATE = re.compile(r"[\ud800-\udfff]")


def fill(request: Request[Any], message: Message, /, **values: object) -> None:
    """Sets fields of `message`, which is `request`'s message or a part of it. None leaves a field unset."""
    try:
        for name, value in values.items():
            if value is not None:
                _fill_field(request, message, name, value, name)
    except Error as error:
        locate(error, request.sources)
        raise


def check_keys(values: object, known: Collection[str], path: str) -> Mapping[str, Any]:
    mapping = _mapping(values, path)
    for key in mapping:
        if key not in known:
            raise unknown_name(path or "scene", key, known)
    return mapping


def non_empty(values: Iterable[Any], path: str) -> list[Any]:
    items = list(values)
    if not items:
        raise invalid(path, items, "must not be an empty list")
    return items


def _fill_message(request: Request[Any], message: Message, value: object, path: str) -> None:
    message.SetInParent()
    if isinstance(message, tensor_pb2.Tensor):
        _fill_tensor(request, message, value, path)
    elif isinstance(message, struct_pb2.Struct):
        message.update(_plain(_mapping(value, path), path))
    elif isinstance(value, str) and type(message) in _SHORT_FORMS:
        setattr(message, _SHORT_FORMS[type(message)], value)
    else:
        _fill_fields(request, message, value, path)


def _fill_fields(request: Request[Any], message: Any, values: object, path: str) -> None:
    for name, value in check_keys(values, _keys(message.DESCRIPTOR), path).items():
        if value is not None:
            _fill_field(request, message, name, value, _join(path, name))


@functools.cache
def _keys(kind: Descriptor) -> tuple[str, ...]:
    # A scene spells the field `every` as a form of `frames`, and `mean_tensor` as a form of `mean`.
    return tuple(name for name in kind.fields_by_name if name != "every" and not name.endswith("_tensor"))


def _fill_field(request: Request[Any], message: Any, name: str, value: Any, place: str) -> None:
    fields = message.DESCRIPTOR.fields_by_name
    if f"{name}_tensor" in fields and not np.isscalar(value):
        name = f"{name}_tensor"
    target = getattr(message, name)
    if isinstance(target, (int, float, str)):
        setattr(message, name, _scalar(fields[name], value, place))
    elif name == "frames" and isinstance(value, str | Mapping):
        message.every = _frame_spacing(value, place)
    elif isinstance(target, Message):
        _fill_message(request, target, value, place)
    elif isinstance(target, MutableMapping):
        for key, item in _mapping(value, place).items():
            _fill_tensor(request, target[key], item, _join(place, key))
    else:
        _fill_list(request, target, fields[name], value, place)


def _fill_list(request: Request[Any], target: Any, field: FieldDescriptor, value: object, path: str) -> None:
    value = _untensored(value, path)
    if field.name == "objective" and isinstance(value, str):
        value = [value]
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        raise invalid(path, value, "must be a list")
    items = non_empty(value, path) if field.name in _NON_EMPTY_LISTS else value
    for index, item in enumerate(items):
        if field.message_type is None:
            target.append(_scalar(field, item, f"{path}[{index}]"))
        else:
            _fill_message(request, target.add(), item, f"{path}[{index}]")


def _fill_tensor(request: Request[Any], tensor: tensor_pb2.Tensor, value: object, path: str) -> None:
    if type(value) is np.ndarray or not isinstance(value, Mapping):
        try:
            request.put(tensor, real_array(value, path))
        except Error:
            _check_items(value, _first_shape(value), path)
            raise
        return
    keys = check_keys(value, (*FILE_KEYS, "shape", "fill", *_DRAWS), path).keys()
    if keys & {"file", "files"} and keys <= set(FILE_KEYS):
        array, is_picture = read_tensor_files(value, path)
        request.put(tensor, array)
        if is_picture:
            request.pictures.add(path)
    elif keys == {"shape", "fill"}:
        number = real_array(value["fill"], f"{path}.fill")
        if number.ndim or not np.isfinite(number):
            raise invalid(f"{path}.fill", value["fill"], "must be one finite number")
        # As a draw with no spread, it is not sent number by number.
        draw = {"low": float(number), "high": float(number)}
        _fill_fields(request, tensor, {"shape": value["shape"], "uniform": draw}, path)
    elif keys - {"shape"} in [{draw} for draw in _DRAWS] and not isinstance(
        value.get("path"), str | os.PathLike
    ):
        # A bare `normal:` in YAML asks for the defaults.
        draws: dict[str, Any] = {key: {} for key in keys - {"shape"} if value[key] is None}
        _fill_fields(request, tensor, {**value, **draws}, path)
    else:
        raise invalid(
            path,
            value,
            "must give a `file`'s path or `files`, with only `color`, `size` and `range`, "
            "or a `shape` with `fill`, `normal`, `uniform` or `path`",
        )


def _first_shape(value: object) -> list[int]:
    """The shape of nested lists, to judge by their first items."""
    shape: list[int] = []
    while isinstance(value, list) and len(shape) < _MAX_AXES:
        shape.append(len(value))
        value = value[0] if value else None
    return shape


def _check_items(value: object, shape: list[int], path: str) -> None:
    """Names the item that keeps nested lists from being an array. It is slow, so it follows a failure."""
    if not isinstance(value, list | str | numbers.Real):
        return
    if shape and isinstance(value, list) and len(value) == shape[0]:
        for index, item in enumerate(value):
            _check_items(item, shape[1:], f"{path}[{index}]")
    elif shape or isinstance(value, list):
        form = f"a list of {shape[0]}" if shape else "a number"
        raise invalid(
            path, value, f"must be {form} like the first item, so that the lists are rectangular"
        ) from None
    elif isinstance(value, str):
        raise invalid(path, value, "must hold only real numbers, such as 2, -0.5 or 1e-3") from None


def _frame_spacing(value: object, path: str) -> int:
    if value == "all":
        return 1
    if isinstance(value, Mapping) and check_keys(value, ("every",), path):
        return _whole_number(value["every"], f"{path}.every", 1, 2**63)
    raise invalid(path, value, "must be a list of steps, `all` or {every: N}")


def _scalar(field: FieldDescriptor, value: object, path: str) -> object:
    if field.enum_type is not None:
        return _enum_number(field.enum_type, value, path)
    if field.type == FieldDescriptor.TYPE_STRING:
        if field.name == "label" and type(value) is int:  # YAML reads `label: 7` as a number.
            return str(value)
        if not isinstance(value, str):
            raise invalid(
                path, value, "must be an expression" if field.name == "expression" else "must be a name"
            )
        return value
    if field.type == FieldDescriptor.TYPE_BOOL:
        if not isinstance(value, bool | np.bool_):
            raise invalid(path, value, "must be true or false")
        return bool(value)
    if field.type == FieldDescriptor.TYPE_DOUBLE:
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            raise invalid(path, value, "must be a number")
        return float(value)
    if field.type == FieldDescriptor.TYPE_UINT64:
        return _whole_number(value, path, 0, 2**64)
    return _whole_number(value, path, -(2**63), 2**63)


def _whole_number(value: object, path: str, low: int, end: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | float | np.integer | np.floating) or value % 1:
        raise invalid(path, value, "must be a whole number")
    whole = int(value)
    if not low <= whole < end:
        raise invalid(path, value, f"must be at least {low}" if whole < low else f"must be under {end}")
    return whole


def _enum_number(enum: EnumDescriptor, value: object, path: str) -> int:
    prefix = enum.values_by_number[0].name.removesuffix("UNSPECIFIED")
    choices = {item.name.removeprefix(prefix).lower(): item.number for item in enum.values if item.number}
    if not isinstance(value, str) or value not in choices:
        raise unknown_name(path, value, choices)
    return int(choices[value])


def _plain(value: object, path: str) -> Any:
    """`value` in the built-in types that a Struct takes."""
    value = _untensored(value, path)
    if isinstance(value, Mapping):
        return {key: _plain(item, _join(path, key)) for key, item in _mapping(value, path).items()}
    if isinstance(value, list | tuple):
        return [_plain(item, f"{path}[{index}]") for index, item in enumerate(value)]
    if isinstance(value, str) and _SURROGATE.search(value):
        raise invalid(path, "a text with a lone surrogate", "must be one that UTF-8 can hold")
    if value is None or isinstance(value, str | int | float):
        return value
    raise invalid(path, value, "must be a number, a name, true, false, a list or a mapping")


def _untensored(value: Any, path: str) -> Any:
    """An array of numpy, PyTorch or JAX as plain numbers."""
    if not hasattr(value, "tolist"):
        return value
    with contextlib.suppress(TypeError, RuntimeError):
        if not getattr(value, "requires_grad", False):
            return value.tolist()
    raise invalid(path, value, "must be a constant: only inputs can be traced or have derivatives")


def _mapping(value: object, path: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping) or not all(isinstance(key, str) for key in value):
        raise invalid(path or "scene", value, "must be a mapping from names to values")
    return value


def _join(path: str, key: str) -> str:
    return f"{path}.{key}" if path else key
