"""Sets the fields of a request that take Python's own values. `Reader` has those in a scene's notation."""

from collections.abc import Iterable, Mapping, MutableMapping
from typing import Any

import numpy as np
from google.protobuf import struct_pb2
from google.protobuf.descriptor import EnumDescriptor, FieldDescriptor

from pullback._base.errors import invalid
from pullback._wire.tensors import Request, real_array


def fill(request: Request[Any], message: Any, /, **values: Any) -> None:
    """Sets fields of `message`, which is `request`'s message or a part of it. None leaves a field unset."""
    for name, value in values.items():
        if value is None:
            continue
        field, target = message.DESCRIPTOR.fields_by_name[name], getattr(message, name)
        if isinstance(target, int | float | str):
            setattr(message, name, _scalar(field, value, name))
        elif isinstance(target, struct_pb2.Struct):
            target.update(
                {key: _setting(item, f"{name}.{key}") for key, item in mapping(value, name).items()}
            )
        elif isinstance(target, MutableMapping):
            for key, item in mapping(value, name).items():
                request.put(target[key], real_array(item, f"{name}.{key}"))
        elif isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
            raise invalid(name, value, "must be a list")
        else:
            target.extend([_scalar(field, item, f"{name}[{index}]") for index, item in enumerate(value)])


def non_empty(values: Iterable[Any], path: str) -> None:
    """On the wire an empty list is an absent one, which for some fields means "all"."""
    if not values:
        raise invalid(path, [], "must not be an empty list")


def mapping(value: object, path: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping) or not all(isinstance(key, str) for key in value):
        raise invalid(path or "scene", value, "must be a mapping from names to values")
    return value


def constant(value: Any, path: str) -> Any:
    """An array of numpy, PyTorch or JAX as plain numbers."""
    try:
        if not getattr(value, "requires_grad", False):
            return value.tolist() if hasattr(value, "tolist") else value
    except (TypeError, RuntimeError):
        pass
    raise invalid(path, value, "must be a constant: only inputs can be traced or have derivatives")


def _setting(value: object, path: str, *, in_domain: bool = False) -> Any:
    if isinstance(value, Mapping) and not in_domain:
        return {
            key: _setting(part, f"{path}.{key}", in_domain=True) for key, part in mapping(value, path).items()
        }
    plain = constant(value, path)
    if isinstance(plain, list | tuple) and in_domain:
        return [_setting(item, path) for item in plain]
    if not isinstance(plain, str | int | float):
        raise invalid(path, value, "must be a number, a name, true or false")
    return plain


def _scalar(field: FieldDescriptor, value: Any, path: str) -> object:
    if field.enum_type is not None:
        return _enum_number(field.enum_type, value, path)
    if field.type == FieldDescriptor.TYPE_STRING:
        if not isinstance(value, str):
            raise invalid(path, value, "must be a name")
        return value
    if field.type == FieldDescriptor.TYPE_BOOL:
        if not isinstance(value, bool | np.bool_):
            raise invalid(path, value, "must be true or false")
        return bool(value)
    if isinstance(value, bool) or not isinstance(value, int | float | np.integer | np.floating):
        raise invalid(path, value, "must be a number")
    if field.type == FieldDescriptor.TYPE_DOUBLE:
        return float(value)
    low, end = (0, 2**64) if field.type == FieldDescriptor.TYPE_UINT64 else (-(2**63), 2**63)
    if value % 1 or not low <= int(value) < end:
        raise invalid(path, value, f"must be a whole number from {low} to {end - 1}")
    return int(value)


def _enum_number(enum: EnumDescriptor, value: object, path: str) -> int:
    prefix = enum.values_by_number[0].name.removesuffix("UNSPECIFIED")
    choices = {item.name.removeprefix(prefix).lower(): item.number for item in enum.values if item.number}
    if not isinstance(value, str) or value not in choices:
        raise invalid(path, value, f"must be one of {', '.join(choices)}")
    return int(choices[value])
