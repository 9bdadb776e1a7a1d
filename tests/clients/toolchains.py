"""Runs commands with the Go, Node and grpcurl that scripts/setup has chosen."""

import os
import subprocess

from support import ROOT


def run(*command, cwd=ROOT, **variables):
    """The standard output of a command that must succeed."""
    environment = {
        **os.environ,
        "PATH": f"{ROOT}/build/tools/bin{os.pathsep}{os.environ['PATH']}",
        **variables,
    }
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, f"{command} failed:\n{done.stdout}{done.stderr}"
    return done.stdout
