"""Reads scene files and saved inputs into dicts, with no server."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypedDict

import grpc
import numpy as np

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


def load_scene(path: FilePath) -> dict[str, Any]:
    """Reads a JSON or YAML scene file into a dict, which you may change and use in its place."""
    with reading(path):
        scene: dict[str, Any] = _as_in_a_file(_read_map(path, MAX_SCENE_BYTES))
    scene.pop("$schema", None)
    for key in scene.keys() - {"settings", "sweep"}:
        if key != "model" or str(scene.get("simulator")).lower() == "program":
            names = ("file", "mesh", "points") if key in ("bodies", "tools") else ("file",)
            _anchor_files(scene[key], Path(path).absolute().parent, names)
    return scene


def load_inputs(path: FilePath) -> SavedInputs:
    """Reads what `pullback optimize --out` saved, as keyword arguments for `update` or `rollout`."""
    with reading(path):
        saved = _read_map(path, _MAX_SAVED_BYTES)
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
    lowered = {str(key).lower(): value for key, value in values.items()}
    if len(lowered) < len(values):
        raise ValueError("a key is given twice, in different letter cases")
    return lowered


def _as_in_a_file(value: Any) -> Any:
    """In a file every key is a text, and no value is an empty map. In a dict, None would drop the key."""
    if isinstance(value, dict):
        return {str(key): {} if item is None else _as_in_a_file(item) for key, item in value.items()}
    return list(map(_as_in_a_file, value)) if isinstance(value, list) and not _is_numbers(value) else value


def _is_numbers(value: Any) -> bool:
    """By its first, since a tensor may have millions."""
    return _is_numbers(value[0]) if isinstance(value, list) and value else isinstance(value, int | float)


def _anchor_files(value: object, folder: Path, names: tuple[str, ...]) -> None:
    """Makes the paths under `names` and `files` absolute, so that the dict works from any folder."""
    if isinstance(value, dict):
        for key, item in value.items():
            if str(key).lower() in names and isinstance(item, str):
                value[key] = str(folder / item)
            elif str(key).lower() == "files" and isinstance(item, list):
                value[key] = [str(folder / name) if isinstance(name, str) else name for name in item]
        for item in value.values():
            _anchor_files(item, folder, names)
    elif isinstance(value, list) and not _is_numbers(value):
        for item in value:
            _anchor_files(item, folder, names)


def _saved_arrays(saved: dict[str, Any], key: str) -> dict[str, Array]:
    tensors = saved.get(key) or {}
    if not isinstance(tensors, dict):
        raise ValueError(f"{key}: must be a mapping from names to tensors")
    arrays = {name: real_array(value, f"{key}.{name}").astype(np.float64) for name, value in tensors.items()}
    for name, value in tensors.items():
        if bool in map(type, np.array(value, object).flat):
            raise ValueError(f"{key}.{name}: must not hold true or false")
    return arrays
