"""Runs a guide's commands as its reader would, with nothing of the checkout in the environment."""

import os
import subprocess

from support import ROOT

ENVIRONMENT = {
    **{key: value for key, value in os.environ.items() if key not in ("PULLBACK_BINARY", "PYTHONPATH")},
    "CHECKOUT": str(ROOT),
    "PIP_COMPILE": "0",  # Compiling the dependencies takes longer than all else.
}


def shell(commands, folder, text=None):
    """The standard output of `commands`, which must all succeed. `text` is their standard input."""
    command = ["bash", "-euo", "pipefail", "-c", commands]
    run = subprocess.run(command, cwd=folder, env=ENVIRONMENT, input=text, capture_output=True, text=True)
    assert run.returncode == 0, f"{commands}\n{run.stdout}\n{run.stderr}"
    return run.stdout
