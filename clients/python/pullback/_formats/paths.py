"""Finds a file whose path was written on Windows."""

import os
from pathlib import Path

from pullback._base.types import FilePath


def find_file(path: FilePath) -> FilePath:
    """`path`, unless there is no such file and Windows would find one: in any letter case, with \\ for /."""
    found = Path()
    for part in () if os.path.exists(path) else Path(os.fspath(path).replace("\\", "/")).parts:
        if not (found / part).exists():
            names = sorted(entry.name for entry in found.glob("*") if entry.name.lower() == part.lower())
            if len(names) > 1:
                raise ValueError(
                    f"`{part}` could be `{'` or `'.join(names)}`, which differ only in letter case"
                )
            part = names[0] if names else part
        found /= part
    return found if found.is_file() else path
