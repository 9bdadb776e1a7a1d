"""Reads the folder that `pullback sweep` writes."""

from __future__ import annotations

import json
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import grpc
import numpy as np

from pullback._base.errors import Error
from pullback._base.types import FilePath
from pullback._formats.documents import reading

if TYPE_CHECKING:
    import pandas as pd

_FORMAT, _VERSION = "pullback-sweep", 1
_FIRST_KEYS = ("index", "status", "loss", "iterations", "stop_reason", "adjoint_norms")
_LAST_KEYS = ("warnings", "reason", "message", "version", "device")
_STAMP_LENGTH = 12
_LINES_AT_ONCE = 20_000


def load_sweep(folder: FilePath, *, flat: bool = True) -> pd.DataFrame:
    """A row for each design that has a result, by its index, with the columns of `pullback report --csv`.

    It warns if any are missing. `attrs` holds the number of `designs`, and the names of their `columns`.

    Args:
        folder: The sweep's `--out`.
        flat: False keeps each tensor in one column, as an array, such as `outputs.x`.
    """
    try:
        import pandas as pd
    except ImportError as error:
        raise ImportError(f"load_sweep needs the client's `pandas` extra: {error}") from error

    designs, fingerprint = _read_manifest(Path(folder, "sweep.json"))
    parts, rows, columns = [], [], []
    for line in _lines(Path(folder), designs, fingerprint):
        columns = list(line["design"])
        rows.append(dict(_cells(line, flat)))
        if len(rows) == _LINES_AT_ONCE:
            parts.append(pd.DataFrame(rows))
            rows = []
    if rows or not parts:
        parts.append(pd.DataFrame(rows, columns=None if rows else ["index", "status"]))
    frame = pd.concat(parts).drop_duplicates("index").set_index("index").sort_index()
    frame = frame.reindex(columns=[*(name for name in frame if name not in _LAST_KEYS), *_LAST_KEYS])
    frame.attrs = {"designs": designs, "columns": [_heading("design", name) for name in columns]}
    if len(frame) < designs:
        message = f"{designs - len(frame)} of the {designs} designs in {folder} have no result yet"
        warnings.warn(message, stacklevel=2)
    return frame


def _read_manifest(path: Path) -> tuple[int, str]:
    with reading(path):
        text = path.read_bytes()
    try:
        manifest = json.loads(text)
        if manifest["format"] != _FORMAT:
            raise ValueError(f"its format is {manifest['format']}")
        if manifest["version"] <= _VERSION:
            return int(manifest["designs"]), str(manifest["fingerprint"])
    except (ValueError, KeyError, TypeError) as error:
        raise Error(f"{path} is not a sweep's manifest: {error!r}", reason="INVALID_VALUE") from None
    message = f"{path}: version {manifest['version']} is of a later release; use that one"
    raise Error(message, code=grpc.StatusCode.FAILED_PRECONDITION)


def _lines(folder: Path, designs: int, fingerprint: str) -> Iterator[dict[str, Any]]:
    """A line that is cut short or damaged counts as missing."""
    for path in sorted(folder.glob("[!.]*.jsonl")):
        with reading(path), path.open("rb") as file:
            for text in file:
                try:
                    line = json.loads(text)
                    is_whole = 0 <= line["index"] < designs and {"status", "design"} <= line.keys()
                    stamp = line.pop("sweep")
                except (ValueError, KeyError, TypeError):
                    continue
                if stamp != fingerprint[:_STAMP_LENGTH]:
                    message = f"{path} has results of a different sweep than the sweep.json beside it"
                    raise Error(message, code=grpc.StatusCode.FAILED_PRECONDITION)
                if "warnings" in line:
                    line["warnings"] = " ".join(line["warnings"])
                if is_whole:
                    yield line


def _heading(group: str, name: str) -> str:
    is_free = name not in _FIRST_KEYS + _LAST_KEYS and "." not in name
    return name if group in ("design", "labels") and is_free else f"{group}.{name}"


def _cells(line: dict[str, Any], flat: bool) -> Iterator[tuple[str, object]]:
    for key, value in line.items():
        named = (
            {_heading(key, name): part for name, part in value.items()}
            if isinstance(value, dict)
            else {key: value}
        )
        for heading, part in named.items():
            if flat or not isinstance(part, list):
                yield from _numbers(heading, part)
            else:
                yield heading, np.array(part)


def _numbers(heading: str, value: object) -> Iterator[tuple[str, object]]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _numbers(f"{heading}[{index}]", item)
    else:
        yield heading, value
