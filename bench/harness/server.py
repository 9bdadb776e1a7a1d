"""Runs a Pullback server on loopback for the length of a `with` block."""

import subprocess
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from harness.contract import Options

STOP_SECONDS = 5


@dataclass(frozen=True)
class Server:
    address: str
    metrics_address: str
    pid: int

    def gauge(self, name: str) -> float:
        """A metric, summed over its labels."""
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{self.metrics_address}/metrics", timeout=60) as response:
            lines = response.read().decode().splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith((f"{name} ", f"{name}{{")))


@contextmanager
def serve(options: Options, *flags: str) -> Iterator[Server]:
    command = [str(options.binary), "serve", "--device", options.device, "--log-level", "error", *flags]
    command += ["--listen", "127.0.0.1:0", "--metrics-listen", "127.0.0.1:0", *options.server_flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout is not None
            lines = [process.stdout.readline() for _ in range(2)]
            if not lines[0].startswith("listening on "):
                raise RuntimeError(f"the server did not start: it printed {lines[0]!r}")
            yield Server(lines[0].split()[-1], lines[1].split()[-1], process.pid)
        finally:
            process.terminate()
            try:
                process.wait(STOP_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
