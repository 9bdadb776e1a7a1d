"""Loads the scenes in examples/, and runs its scripts."""

import subprocess
import sys
from pathlib import Path
from typing import Any

import pullback
from support import ROOT, Server

Scene = dict[str, Any]


def example(name: str) -> Scene:
    return pullback.load_scene(ROOT / f"examples/{name}.yaml")


def run_script(name: str, server: Server, *options: str | Path) -> str:
    """What a script prints. It must succeed."""
    command = [sys.executable, ROOT / "examples" / name, "--server", server.address, *options]
    return subprocess.check_output(command, text=True, timeout=600)
