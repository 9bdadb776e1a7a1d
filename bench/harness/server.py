"""Runs a Pullback server on loopback for the length of a `with` block."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from harness.contract import Options

GREETING = "listening on "
STOP_SECONDS = 5


@dataclass(frozen=True)
class Server:
    address: str
    pid: int


@contextmanager
def serve(options: Options) -> Iterator[Server]:
    command = [str(options.binary), "serve", "--listen", "127.0.0.1:0", "--device", options.device]
    with subprocess.Popen([*command, *options.server_flags], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout is not None
            line = process.stdout.readline().strip()
            if not line.startswith(GREETING):
                raise RuntimeError(f"the server did not start: expected '{GREETING}HOST:PORT', got {line!r}")
            yield Server(line.removeprefix(GREETING), process.pid)
        finally:
            process.terminate()
            try:
                process.wait(STOP_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
