"""Runs the `pullback` binary, and holds the scene that the end-to-end tests share."""

import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from support import ROOT

BINARY = Path(os.environ.get("PULLBACK_BINARY", ROOT / "build/bin/pullback")).resolve()
# Only so that a hang ends as a failure.
TIMEOUT = 120

# A lone particle with no stiffness falls freely, so it ends at x + DX_DV * v + DX_DG * gravity.
STEPS, DT = 10, 0.01
DX_DV = STEPS * DT
DX_DG = STEPS * (STEPS + 1) / 2 * DT**2


def free_particle(**keys: Any) -> dict[str, Any]:
    """The scene, which ends at [0.6, 0.489], with `keys` added."""
    return {
        "simulator": "mpm",
        "settings": {"grid": 16, "dt": DT, "steps": STEPS},
        "inputs": {"x": [[0.5, 0.5]], "v": [1, 0], "gravity": [0, -2]},
        **keys,
    }


def write_scene(folder: Path, scene: dict[str, Any]) -> Path:
    path = folder / "scene.json"
    path.write_text(json.dumps(scene))
    return path


def run(
    *arguments: str | Path, under: tuple[str, ...] = (), **options: Any
) -> subprocess.CompletedProcess[str]:
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.run([*under, BINARY, *arguments], text=True, timeout=TIMEOUT, **options)


def evaluate(*arguments: str | Path) -> Any:
    """The answer of an `eval` that must succeed in silence."""
    result = run("eval", *arguments)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)


def refusal(*arguments: str | Path, status: int = 1, **options: Any) -> str:
    """The message of a command that must fail with one line and no output."""
    result = run(*arguments, **options)
    assert result.returncode == status, result.stderr
    assert not result.stdout
    assert len(result.stderr.splitlines()) == 1, result.stderr
    return result.stderr


@contextmanager
def background(*arguments: str | Path, **options: Any) -> Iterator[subprocess.Popen[str]]:
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    with subprocess.Popen([BINARY, *arguments], text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def serving(*arguments: str) -> Iterator[tuple[subprocess.Popen[str], str]]:
    """A server on a free port, and its address."""
    with background("serve", "--listen", "127.0.0.1:0", *arguments) as process:
        assert process.stdout
        line = process.stdout.readline()
        assert line.startswith("listening on 127.0.0.1:")
        yield process, line.split()[-1]
