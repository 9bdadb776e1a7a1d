"""Reads a user's program, which is the model of the simulator `program`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pullback._document import read_bytes
from pullback._encoding import check_keys
from pullback._errors import invalid
from pullback._files import reading
from pullback._spelling import find_file, lower_keys

# Far more than a server takes, so that it is the server that states the limit.
_MAX_PROGRAM_BYTES = 16 << 20


def read_model(simulator: object, model: Any) -> Any:
    """The model to send: a program's {file: PATH} becomes {source: TEXT, name: NAME.py}."""
    if simulator != "program" or not isinstance(model, Mapping):
        return model
    keys = lower_keys(model, "model")
    if "file" not in keys:
        return model
    if "source" in check_keys(keys, ("file", "source"), "model"):
        raise invalid("model", list(keys), "must give either `file` or `source`, not both")
    if not isinstance(keys["file"], str | os.PathLike):
        raise invalid("model.file", keys["file"], "must be a path")
    with reading(keys["file"], "model.file"):
        path = find_file(keys["file"])
        try:
            source = read_bytes(path, _MAX_PROGRAM_BYTES).decode("utf-8")
        except UnicodeDecodeError:
            raise ValueError("it is not text in UTF-8") from None
    return {"source": source, "name": os.fsencode(Path(path).name).decode("utf-8", "replace")}
