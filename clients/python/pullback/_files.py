"""Reads scene files and saved inputs."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypedDict

import grpc
import numpy as np

from pullback._document import Document
from pullback._errors import Error
from pullback._spelling import lower_keys
from pullback._tensors import real_array
from pullback._types import Array, FilePath
from pullback._yaml import MAX_DEPTH, TOO_DEEP, LineError

_MAX_SAVED_BYTES = 2 << 30
_SAVED_KEYS = ("format", "version", "iteration", "loss", "inputs", "batch")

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
    return read_scene(path)[0]


def read_scene(path: FilePath) -> tuple[dict[str, Any], Document]:
    """As `load_scene`, with the document that knows the line of each field."""
    with reading(path):
        document = Document(path)
        scene = _parse(document)
    # In a dict, `x` beside boxes stands for a saved input, which replaces their positions.
    if scene.get("boxes") and (_has_positions(scene.get("inputs")) or _has_positions(scene.get("batch"))):
        with document.locating():
            raise _fault("boxes", "take the place of the input `x`, so the file must not give both")
    scene.pop("$schema", None)
    folder = Path(path).absolute().parent
    for key in scene.keys() - {"settings", "model"}:
        _anchor_files(scene[key], folder)
    if isinstance(model := scene.get("model"), dict):
        for key in model:
            if key.lower() == "file" and isinstance(model[key], str):
                model[key] = str(folder / model[key])
    return scene, document


def load_inputs(path: FilePath) -> SavedInputs:
    """Reads what `pullback optimize --out` saved, as keyword arguments for `update` or `rollout`."""
    with reading(path):
        document = Document(path, _MAX_SAVED_BYTES)
        saved = _parse(document)
    with document.locating():
        if saved.get("format") != "pullback-inputs":
            raise _fault("format", 'must be "pullback-inputs"; the file does not hold saved inputs')
        if saved.get("version") != 1:
            raise _fault("version", f"is {saved.get('version')!r}, but this release reads only version 1")
        if unknown := saved.keys() - set(_SAVED_KEYS):
            raise _fault(min(unknown), f"unknown key; the known ones are {', '.join(_SAVED_KEYS)}")
        inputs, batch = _saved_arrays(saved, "inputs"), _saved_arrays(saved, "batch")
        if twice := inputs.keys() & batch.keys():
            raise _fault(f"batch.{min(twice)}", "is in `inputs` too")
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
    except LineError as error:
        raise Error(f"{place}:{error.line}: {error}", reason="BAD_FILE", field=field) from None
    except Error:
        raise
    except (OSError, ValueError, MemoryError) as error:
        raise Error(f"{place}: {error}", reason="BAD_FILE", field=field) from None


def _parse(document: Document) -> dict[str, Any]:
    values = document.parse()
    with document.locating():
        _check_values(values, "", 1)
        return dict(lower_keys(values))


def _check_values(value: object, path: str, depth: int) -> None:
    """Refuses what a dict may hold but a file may not: None for "left out", and booleans as numbers."""
    if isinstance(value, dict | list) and value and depth == MAX_DEPTH:
        raise _fault(path, TOO_DEEP)
    if isinstance(value, dict):
        # YAML reads {v: max(a, b)} as the two keys `v` and `b)`.
        if any(")" in key and value[key] is None for key in value):
            raise _fault(path, "has an expression with a comma, which needs quotes inside braces")
        for key, item in value.items():
            _check_values(item, f"{path}.{key}" if path else key, depth + 1)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            if type(item) not in (int, float):  # Tensors have millions.
                _check_values(item, f"{path}[{index}]", depth + 1)
    elif value is None and not (_MAPPINGS.fullmatch(path.lower()) or _DRAWS.fullmatch(path.lower())):
        raise _fault(path, "has no value")
    elif isinstance(value, bool) and not _BOOLEANS.fullmatch(path.lower()):
        raise _fault(path, "must not be true or false")


def _has_positions(tensors: object) -> bool:
    return isinstance(tensors, dict) and ("x" in tensors or "X" in tensors)


def _fault(path: str, cause: str) -> Error:
    return Error(f"{path}: {cause}", reason="BAD_FILE", field=path)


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
        raise _fault(key, "must be a mapping from names to tensors")
    return {name: real_array(value, f"{key}.{name}").astype(np.float64) for name, value in tensors.items()}
