"""Reads scene files and saved inputs into dicts, with no server."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypedDict

import grpc
import numpy as np
import yaml

from pullback._base.errors import Error
from pullback._base.types import Array, FilePath
from pullback._formats.syntax import parse
from pullback._wire.tensors import real_array

MAX_SCENE_BYTES = 256 << 20

_MAX_SAVED_BYTES = 2 << 30
_SAVED_KEYS = ("format", "version", "iteration", "loss", "inputs", "batch")


class SavedInputs(TypedDict):
    inputs: dict[str, Array]
    batch: dict[str, Array]


class SceneText(str):
    """A string of a scene file. If the server takes it for a file's name, it is sought in `folder`."""

    folder: Path


for _representer in (yaml.representer.SafeRepresenter, yaml.representer.Representer):
    _representer.add_representer(SceneText, lambda dumper, text: dumper.represent_str(str(text)))


def load_scene(path: FilePath) -> dict[str, Any]:
    """Reads a JSON or YAML scene file into a dict, which you may change and use in its place."""
    folder = Path(path).absolute().parent

    def in_a_dict(value: object) -> object:
        if isinstance(value, str):
            value = SceneText(value)
            value.folder = folder
        return {} if value is None else value  # None would leave the key out.

    with reading(path):
        scene: dict[str, Any] = map_scalars(_read_map(path, MAX_SCENE_BYTES), in_a_dict)
    return scene


def load_inputs(path: FilePath) -> SavedInputs:
    """Reads what `pullback optimize --out` saved, as keyword arguments for `update` or `rollout`."""
    with reading(path):
        written = _read_map(path, _MAX_SAVED_BYTES)
        saved = {str(key).lower(): value for key, value in written.items()}
        if len(saved) < len(written):
            raise ValueError("a key is given twice, in different letter cases")
        if saved.get("format") != "pullback-inputs":
            raise ValueError('format: must be "pullback-inputs"; the file does not hold saved inputs')
        if saved.get("version") != 1:
            raise ValueError(f"version: is {saved.get('version')!r}, but this release reads only version 1")
        if unknown := saved.keys() - set(_SAVED_KEYS):
            raise ValueError(f'"{min(unknown)}" is no known key; there are {", ".join(_SAVED_KEYS)}')
        inputs, batch = _saved_arrays(saved, "inputs"), _saved_arrays(saved, "batch")
        if twice := inputs.keys() & batch.keys():
            raise ValueError(f"batch.{min(twice)}: is in `inputs` too")
    return {"inputs": inputs, "batch": batch}


@contextmanager
def reading(path: FilePath, field: str = "") -> Iterator[None]:
    """Turns a failure to read a file into an Error that names it."""
    place = f"{field}: {path}" if field else path
    try:
        yield
    except FileNotFoundError:
        code = grpc.StatusCode.NOT_FOUND
        raise Error(f"{place}: there is no such file", code=code, reason="BAD_FILE", field=field) from None
    except (Error, OSError, ValueError, MemoryError) as error:
        raise Error(f"{place}: {error}", reason="BAD_FILE", field=field) from None


def read_bytes(path: FilePath, max_bytes: int) -> bytes:
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size  # Zero for a pipe.
        if size <= max_bytes and len(data := file.read(size or max_bytes + 1)) <= max_bytes:
            return data
    raise ValueError(f"it is larger than {max_bytes >> 20} MiB")


def _read_map(path: FilePath, max_bytes: int) -> dict[str, Any]:
    values = parse(read_bytes(path, max_bytes))
    if not isinstance(values, dict):
        raise ValueError("the file must be a map of keys and values")
    return values


def map_scalars(tree: Any, change: Callable[[Any], object]) -> Any:
    """A copy with each scalar changed, except in lists of numbers, and with strings for keys."""
    if isinstance(tree, dict):
        return {str(key): map_scalars(item, change) for key, item in tree.items()}
    if isinstance(tree, list):
        return tree if _is_numbers(tree) else [map_scalars(item, change) for item in tree]
    return change(tree)


def _is_numbers(value: Any) -> bool:
    """By its first, since a tensor may have millions."""
    return _is_numbers(value[0]) if isinstance(value, list) and value else isinstance(value, int | float)


def _saved_arrays(saved: dict[str, Any], key: str) -> dict[str, Array]:
    tensors = saved.get(key) or {}
    if not isinstance(tensors, dict):
        raise ValueError(f"{key}: must be a mapping from names to tensors")
    arrays = {name: real_array(value, f"{key}.{name}").astype(np.float64) for name, value in tensors.items()}
    for name, value in tensors.items():
        if bool in map(type, np.array(value, object).flat):
            raise ValueError(f"{key}.{name}: must not hold true or false")
    return arrays
