"""Runs `pullback sweep`, which makes a scene's own designs and keeps their results in a folder."""

from __future__ import annotations

import os
import re
import subprocess
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pullback._api.local import find_binary
from pullback._base.errors import Error, invalid
from pullback._base.types import FilePath
from pullback._formats.sweep_folder import load_sweep

if TYPE_CHECKING:
    import pandas as pd

_MESSAGE = re.compile("^pullback: ", re.MULTILINE)
_PROGRESS = re.compile(r"^design \d+/.*\n", re.MULTILINE)


def sweep(
    scene: FilePath,
    out: FilePath,
    *,
    designs: FilePath | None = None,
    servers: Sequence[str] = (),
    binary: FilePath | None = None,
) -> pd.DataFrame:
    """Runs or resumes a scene file's sweep in the folder `out`, and returns what `load_sweep` gives.

    Args:
        designs: A CSV file, in place of the scene's own designs.
        servers: The addresses of a pool of servers. By default it runs on this machine.
        binary: As in `local`.
    """
    for name, path in {"scene": scene, "designs": "" if designs is None else designs}.items():
        if not isinstance(path, str | os.PathLike):
            raise invalid(name, type(path), "must be a file's path; Client.sweep takes dicts and DataFrames")
    command = [find_binary(binary), "sweep", os.path.join(os.getcwd(), scene), f"--out={os.fspath(out)}"]
    if designs is not None:
        command.append(f"--designs={os.fspath(designs)}")
    if servers:
        command.append(f"--server={servers if isinstance(servers, str) else ','.join(servers)}")
    done = subprocess.run(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, errors="replace"
    )
    messages = [text.strip() for text in _MESSAGE.split(_PROGRESS.sub("", done.stderr))[1:]]
    if done.returncode != 0:
        raise Error(messages[-1] if messages else done.stderr.strip(), reason="SWEEP_FAILED")
    for message in messages:
        if not message.endswith(" already"):  # Resuming is no fault.
            warnings.warn(message, stacklevel=2)
    return load_sweep(out)
