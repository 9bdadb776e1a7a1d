"""Runs `pullback sweep`, which makes a scene's own designs and keeps their results in a folder."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pullback._api.local import find_binary
from pullback._base.errors import Error
from pullback._base.types import FilePath
from pullback._formats.sweep_folder import load_sweep

if TYPE_CHECKING:
    import pandas as pd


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
    command = [find_binary(binary), "sweep", os.path.abspath(scene), f"--out={os.fspath(out)}"]
    if designs is not None:
        command.append(f"--designs={os.fspath(designs)}")
    if servers:
        command.append(f"--server={servers if isinstance(servers, str) else ','.join(servers)}")
    done = subprocess.run(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, errors="replace"
    )
    if done.returncode != 0:
        raise Error(done.stderr.strip().rpartition("\n")[2].removeprefix("pullback: "), reason="SWEEP_FAILED")
    return load_sweep(out)
