"""Reads scene files and saved inputs."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypedDict

import grpc
import numpy as np

from pullback._errors import Error
from pullback._tensors import real_array
from pullback._types import Array, FilePath
from pullback._yaml import parse_yaml

# The places where a key with no value is an empty mapping, and those that take true or false.
_MAPPINGS = re.compile(r"settings|model|batch|cotangents|(boxes\[\d+\]\.)?inputs")
_DRAWS = re.compile(r"(?!settings\.|model\.).+[^\]]\.(normal|uniform|path)")
_BOOLEANS = re.compile(
    r"by_member|adjoint_norms|batch_mean|(outputs|objective)\[\d+\]\.mean|(settings|model)\..+"
)


class SavedInputs(TypedDict):
    inputs: dict[str, Array]
    batch: dict[str, Array]


def load_scene(path: FilePath) -> dict[str, Any]:
    """Reads a JSON or YAML scene file into a dict, which you may change and use in its place."""
    with reading(path):
        scene = _parse(Path(path))
        folder = Path(path).absolute().parent
        for key in scene.keys() - {"settings", "model"}:
            _anchor_files(scene[key], folder)
    return scene


def load_inputs(path: FilePath) -> SavedInputs:
    """Reads what `pullback optimize --out` saved, as keyword arguments for `update` or `rollout`."""
    with reading(path):
        saved = _parse(Path(path))
        if saved.get("format") != "pullback-inputs":
            raise ValueError('it holds no saved inputs: its `format` is not "pullback-inputs"')
        if saved.get("version") != 1:
            raise ValueError(f"its `version` is {saved.get('version')!r}, but this client reads only 1")
        return {"inputs": _saved_arrays(saved, "inputs"), "batch": _saved_arrays(saved, "batch")}


@contextmanager
def reading(path: FilePath, field: str = "") -> Iterator[None]:
    """Turns a failure to read a file into an Error that names it."""
    place = f"{field}: {path}" if field else path
    try:
        yield
    except FileNotFoundError:
        code = grpc.StatusCode.NOT_FOUND
        raise Error(f"{place}: there is no such file", code=code, reason="BAD_FILE", field=field) from None
    except (OSError, ValueError, MemoryError) as error:
        raise Error(f"{place}: {error}", reason="BAD_FILE", field=field) from None
    except RecursionError:
        raise Error(f"{place}: it is nested too deeply", reason="BAD_FILE", field=field) from None


def _parse(path: Path) -> dict[str, Any]:
    text = path.read_text(encoding="utf-8-sig")
    try:
        # JSON is nearly a part of YAML, but its own parser is far quicker and takes tabs.
        document = json.loads(text, object_pairs_hook=_unique_keys)
    except json.JSONDecodeError:
        document = parse_yaml(text)
    if not isinstance(document, dict):
        raise ValueError("it must hold a mapping from keys to values")
    _check_values(document, "")
    return document


def _check_values(value: object, path: str) -> None:
    """Refuses what a dict may hold but a file may not: None for "left out", and booleans as numbers."""
    if isinstance(value, dict):
        # YAML reads {v: max(a, b)} as the two keys `v` and `b)`.
        if path.startswith("model") and any(")" in str(key) and value[key] is None for key in value):
            raise ValueError(f"{path} has an expression with a comma, which needs quotes inside braces")
        for key, item in value.items():
            _check_values(item, f"{path}.{key}" if path else str(key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            if type(item) not in (int, float):  # Tensors have millions.
                _check_values(item, f"{path}[{index}]")
    elif value is None and not (_MAPPINGS.fullmatch(path) or _DRAWS.fullmatch(path)):
        raise ValueError(f"{path} has no value")
    elif isinstance(value, bool) and not _BOOLEANS.fullmatch(path):
        raise ValueError(f"{path} must not be true or false")


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"the key {key!r} is given twice")
        mapping[key] = value
    return mapping


def _anchor_files(value: object, folder: Path) -> None:
    """Makes the paths in each `file` and `files` absolute, so that the dict works from any folder."""
    if isinstance(value, dict):
        if isinstance(value.get("file"), str):
            value["file"] = str(folder / value["file"])
        if isinstance(value.get("files"), list):
            value["files"] = [
                str(folder / name) if isinstance(name, str) else name for name in value["files"]
            ]
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            _anchor_files(item, folder)


def _saved_arrays(saved: dict[str, Any], key: str) -> dict[str, Array]:
    tensors = saved.get(key)
    if tensors is None:
        return {}
    if not isinstance(tensors, dict):
        raise ValueError(f"`{key}` must be a mapping from names to tensors")
    return {name: real_array(value, f"{key}.{name}").astype(np.float64) for name, value in tensors.items()}
