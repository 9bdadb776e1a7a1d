"""Scenes, closed forms and small tools that the tests share."""

import os
import subprocess
import threading
import time
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grpc
import numpy as np
import pullback
import pytest
from numpy.typing import ArrayLike, NDArray

ROOT = Path(__file__).resolve().parents[2]

DT, STEPS = 1e-3, 100
START, VELOCITY, GRAVITY = np.array([0.4, 0.6]), np.array([1.0, 0.5]), np.array([0.5, -10.0])
# A sanitiser maps terabytes, and holds freed memory back.
measures_memory = pytest.mark.skipif("PULLBACK_SANITIZED" in os.environ, reason="the server is sanitised")

TOO_FAST = [900.0, 0.0]  # Leaves the grid in one step.


@dataclass(frozen=True)
class Server:
    address: str
    metrics_address: str

    def metrics(self) -> str:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{self.metrics_address}/metrics", timeout=60) as response:
            return str(response.read().decode())

    def gauge(self, name: str) -> float:
        """The sum over its labels."""
        lines = [line for line in self.metrics().splitlines() if line.startswith((f"{name} ", f"{name}{{"))]
        assert lines, f"there is no metric {name}"
        return sum(float(line.split()[-1]) for line in lines)

    def calls(self, method: str, code: str) -> float:
        """The count of finished calls, from the Prometheus endpoint."""
        labels = ("pullback_calls_total{", f'method="{method}"', f'code="{code}"')
        lines = [line for line in self.metrics().splitlines() if all(label in line for label in labels)]
        return sum(float(line.split()[-1]) for line in lines)


@contextmanager
def serving(
    binary: str,
    *options: object,
    listen: str = "127.0.0.1:0",
    log: Path | None = None,
    under: Sequence[str] = (),
    **popen: Any,
) -> Iterator[tuple[subprocess.Popen[str], Server]]:
    """`under` is a command such as prlimit. With a `preexec_fn`, gRPC's threads may abort the child."""
    command = [
        *under,
        binary,
        "serve",
        "--listen",
        listen,
        "--metrics-listen",
        "127.0.0.1:0",
        *map(str, options),
    ]
    with (
        open(log, "w") if log else nullcontext() as errors,
        subprocess.Popen(
            command if log else [*command, "--log-level=error"],
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            **popen,
        ) as process,
    ):
        try:
            assert process.stdout is not None
            watchdog = threading.Timer(120, process.kill)
            watchdog.start()
            listening, metrics = process.stdout.readline(), process.stdout.readline()
            watchdog.cancel()
            assert listening.startswith("listening on ") and metrics.startswith("metrics on ")
            yield process, Server(listening.split()[-1], metrics.split()[-1])
        finally:
            process.kill()


def free_particle(**keys: Any) -> dict[str, Any]:
    """One particle under gravity, far from the walls."""
    return {
        "simulator": "mpm",
        "settings": {"grid": 32, "dt": DT, "steps": STEPS},
        "inputs": {"x": [START], "v": VELOCITY, "gravity": GRAVITY},
        **keys,
    }


def endless_scene(**keys: Any) -> dict[str, Any]:
    """Particles at rest, for hours of computing."""
    box = {"corner": [0.2, 0.2], "size": [0.6, 0.6], "count": [200, 200]}
    return {
        "simulator": "mpm",
        "settings": {"grid": 128, "dt": DT, "steps": 10_000_000},
        "boxes": [box],
        **keys,
    }


def fall(steps: int) -> float:
    """How far a unit of gravity moves a particle in `steps` of symplectic Euler."""
    return DT**2 * steps * (steps + 1) / 2


def position(steps: int, v: ArrayLike = VELOCITY) -> NDArray[np.float64]:
    """Where the free particle is after `steps`."""
    return np.asarray(START + steps * DT * np.asarray(v) + fall(steps) * GRAVITY)


def muscle_block(**keys: Any) -> dict[str, Any]:
    """A small elastic body with two clock-driven muscles, which lands on the floor."""
    return {
        "simulator": "mpm",
        "settings": {"grid": 16, "dt": DT, "steps": 40, "clock_waves": 2, "clock_omega": 30},
        "boxes": [
            {"corner": [0.3, 0.2], "size": [0.1, 0.2], "count": [3, 6], "inputs": {"actuator": 0}},
            {"corner": [0.4, 0.2], "size": [0.1, 0.2], "count": [3, 6], "inputs": {"actuator": 1}},
        ],
        "inputs": {
            "lame_mu": 10,
            "lame_lambda": 10,
            "v": [0.1, -1],
            "gravity": [0, -10],
            "policy_w0": {"shape": [2, 2], "normal": {"std": 0.5, "seed": 3}},
            "policy_b0": [0.1, -0.2],
        },
        **keys,
    }


def graze(**keys: Any) -> dict[str, Any]:
    """A particle that flies level, and dips 1e-12 into the top of a bump."""
    bump = {"bump_height": [0.3], "bump_center": [[0.5]], "bump_width": [0.05]}
    return {
        "simulator": "bounce",
        "settings": {"steps": 1, "dt": 1},
        "inputs": {"x": [[0, 0.3 - 1e-12]], "v": [5, 0], "restitution": 0.9, "gravity": [0, 0], **bump},
        **keys,
    }


def assert_close(actual: ArrayLike, expected: ArrayLike, tolerance: float = 1e-11) -> None:
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(np.asarray(actual), np.asarray(expected), rtol=tolerance, atol=tolerance)


@contextmanager
def fails(
    code: grpc.StatusCode = grpc.StatusCode.INVALID_ARGUMENT, match: str | None = None
) -> Iterator[pytest.ExceptionInfo[pullback.Error]]:
    with pytest.raises(pullback.Error, match=match) as caught:
        yield caught
    assert caught.value.code == code, caught.value


def eventually(condition: Callable[[], object]) -> bool:
    """Waits for something that happens in the background. The limit only keeps a failure from hanging."""
    end = time.monotonic() + 60
    while not condition():
        if time.monotonic() > end:
            return False
        time.sleep(0.01)
    return True


class Restartable:
    """A server that a test may kill, and start again at the same address."""

    def __init__(self, binary: str) -> None:
        self.address = "127.0.0.1:0"
        self._binary = binary
        self.start()

    def start(self) -> None:
        command = [self._binary, "serve", "--threads", "1", "--listen", self.address]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        assert self.process.stdout is not None
        self.address = self.process.stdout.readline().split()[-1]

    def kill(self) -> None:
        self.process.kill()
        self.process.communicate()

    def restart(self) -> None:
        self.kill()
        self.start()


@contextmanager
def counting(server: Server, *methods: str) -> Iterator[dict[str, float]]:
    """Afterwards, how many calls of each method succeeded meanwhile."""

    def totals() -> dict[str, float]:
        return {method: server.calls(method, "OK") for method in methods}

    before, counts = totals(), dict[str, float]()
    yield counts
    counts.update({method: count - before[method] for method, count in totals().items()})


def tapes(client: pullback.Client) -> list[str]:
    return [tape for info in client.sessions() for tape in info.tape_ids]
