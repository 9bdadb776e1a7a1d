"""Finds what a key, a name or a path in another letter case stands for."""

import os
import string
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from pullback._errors import Error
from pullback._types import FilePath

_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)

# The keys of a scene, at any depth, by what they hold.
_FREE_FORMS = ("settings", "model")
_NAMED_TENSORS = ("inputs", "batch", "cotangents")
_RECORD_LISTS = ("boxes", "outputs", "objective", "variables")
_CHOICES = ("kind", "method", "color", "frames")


def matches(name: str, known: Collection[str]) -> list[str]:
    """`name` alone if it is known, or else the known names that differ from it only in letter case.

    In a numbered family such as `policy_w#`, # stands for any number.
    """
    if name not in known:
        number = name[len(name.rstrip(string.digits)) :]
        known = {other[:-1] + number if number and other.endswith("#") else other for other in known}
    if name in known:
        return [name]
    lower = name.translate(_LOWER)
    return sorted(other for other in known if other.translate(_LOWER) == lower)


def describe_ambiguity(name: str, found: list[str]) -> str:
    return f"`{name}` could be `{'` or `'.join(found)}`, which differ only in letter case"


def given_twice(path: str) -> Error:
    return Error(f"{path}: is given twice, in different letter cases", reason="INVALID_VALUE", field=path)


def lower_keys(value: Any, path: str = "") -> Any:
    """A copy of a scene with the format's own keys and choices in lower case. Names stay as they are."""
    if not isinstance(value, Mapping):
        return value
    prefix = f"{path}." if path else ""
    lowered: dict[Any, Any] = {}
    for given, item in value.items():
        key = given.lower() if isinstance(given, str) else given
        if key in lowered:
            raise given_twice(prefix + given)
        if key in _NAMED_TENSORS and isinstance(item, Mapping):
            item = {name: lower_keys(tensor, f"{prefix}{key}.{name}") for name, tensor in item.items()}
        elif key in _RECORD_LISTS and isinstance(item, list | tuple):
            item = [lower_keys(record, f"{prefix}{key}[{index}]") for index, record in enumerate(item)]
        elif key in _CHOICES and isinstance(item, str):
            item = item.lower()
        elif key not in _FREE_FORMS:
            item = lower_keys(item, f"{prefix}{key}")
        lowered[key] = item
    return lowered


def find_file(path: FilePath) -> FilePath:
    """`path`, unless there is no such file and Windows would find one: in any letter case, with \\ for /."""
    if os.path.exists(path):
        return path
    found = Path()
    for part in Path(os.fspath(path).replace("\\", "/")).parts:
        names = [part] if os.path.exists(found / part) else matches(part, _entries(found))
        if not names:
            return path
        if len(names) > 1:
            raise ValueError(describe_ambiguity(part, names))
        found /= names[0]
    return found


def _entries(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []
