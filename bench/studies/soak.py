"""Many clients that behave well and badly at once.

It fails unless every good answer is a quiet server's, memory stays flat, and nothing is left.
"""

import collections
import contextlib
import json
import random
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pullback
from harness import machine, report, server
from harness.contract import Options
from harness.relay import Relay
from numpy.typing import NDArray

CLIENTS = 64
USERS = 8
# Resident memory wanders by 5%, so a leak shows first in the heap.
MOST_GROWTH = 1.1
# What the heap may have gained once the clients have gone, for metrics and gRPC's threads.
MOST_KEPT_MIB = 4
CASES = Path(__file__).resolve().parents[2] / "tests/cases"
WATER = {
    "simulator": "wave",
    "settings": {"steps": 30, "dt": 0.5, "dx": 1},
    "inputs": {"height": {"shape": [400, 400], "normal": {"std": 1, "seed": 1}}, "speed": 1},
    "outputs": ["height"],
    "cotangents": {"height": np.ones((1, 400, 400))},
    "wrt": ["height"],
}
ENDLESS = {
    "simulator": "mpm",
    "settings": {"grid": 64, "dt": 1e-4, "steps": 1_000_000},
    "boxes": [{"corner": [0.3, 0.3], "size": [0.4, 0.4], "count": [40, 40]}],
    "objective": "x[0][0]",
    "wrt": ["v"],
}
BAD_CHANGES: list[dict[str, Any]] = [
    {"inputs": {"mass": -1}},
    {"inputs": {"v": [np.nan, 0]}},
    {"inputs": {"v": [1, 2, 3, 4]}},
    {"inputs": {"velocity": 1}},
    {"inputs": {"v": [1e9, 0]}},
    {"inputs": {"x": {"shape": [2**31 - 1, 2], "normal": {"std": 1, "seed": 1}}}},
    {"batch": {"v": np.zeros((60_000, 2))}},
]

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Query:
    scene: dict[str, Any]
    outputs: Arrays
    gradients: Arrays


def _require_same(got: Arrays, expected: Arrays) -> None:
    if {key: array.tobytes() for key, array in got.items()} != {
        key: array.tobytes() for key, array in expected.items()
    }:
        raise AssertionError("an answer differs from the quiet server's")


class Client:
    """One connection, which takes actions at random."""

    def __init__(self, address: str, number: int, queries: list[Query]) -> None:
        self._address, self._token = address, _token(number % USERS)
        self._random = random.Random(number)
        self._queries = queries
        self.slowest_connection = 0.0
        self._client = pullback.connect(address, token=self._token, timeout=60)

    def run(self, end: float) -> collections.Counter[str]:
        actions: dict[Callable[[], None], int] = {
            self.rollout_and_vjp: 40,
            self.evaluation: 20,
            self.bad_request: 15,
            self.deadline: 8,
            self.cancellation: 8,
            self.snapshot: 5,
            self.dropped_connection: 4,
        }
        done = collections.Counter[str]()
        with self._client:
            while time.monotonic() < end:
                (action,) = self._random.choices(list(actions), list(actions.values()))
                action()
                done[action.__name__.replace("_", " ")] += 1
        return done

    def compile_all(self) -> None:
        """A server keeps machine code, within a budget, and that is no leak."""
        with self._client:
            for query in self._queries:
                with self._client.session(query.scene) as session:
                    self._check(session, query)

    def rollout_and_vjp(self) -> None:
        query = self._random.choice(self._queries)
        with self._client.session(query.scene) as session:
            self._check(session, query)

    def evaluation(self) -> None:
        query = self._random.choice(self._queries)
        evaluation = self._client.evaluate(query.scene)
        _require_same(evaluation.outputs, query.outputs)
        _require_same(evaluation.gradients, query.gradients)

    def snapshot(self) -> None:
        query = self._random.choice(self._queries)
        with (
            self._client.session(query.scene) as session,
            self._client.import_session(session.export(), query.scene) as twin,
        ):
            self._check(twin, query)

    def bad_request(self) -> None:
        refusals = pullback.InvalidArgumentError, pullback.ResourceExhaustedError, pullback.SimulationError
        with self._client.session(ENDLESS) as session, contextlib.suppress(*refusals):
            session.rollout(**self._random.choice(BAD_CHANGES), timeout=120)
            raise AssertionError("a bad request succeeded")

    def deadline(self) -> None:
        with contextlib.suppress(pullback.DeadlineExceededError):
            self._client.evaluate(ENDLESS, timeout=self._random.uniform(0.001, 0.2))

    def cancellation(self) -> None:
        with self._client.session(ENDLESS) as session:
            for _ in session.frames({"every": 100}, outputs=[{"name": "x", "mean": True}]):
                break
            if session.info().state_version != 1:
                raise AssertionError("a cancelled rollout moved its session")

    def dropped_connection(self) -> None:
        """It leaves a session, a tape and a stream that is open."""
        start = time.monotonic()
        with (
            Relay(self._address) as relay,
            pullback.connect(relay.address, token=self._token, timeout=60) as client,
        ):
            self.slowest_connection = max(self.slowest_connection, time.monotonic() - start)
            if relay.connections != 1:
                raise AssertionError(f"a client took {relay.connections} tries to connect")
            session = client.session(ENDLESS)
            run = session.rollout(settings={"steps": 5}, keep_tape=True)
            frames = session.frames({"every": 10})
            next(frames)
            relay.refuses = True
            relay.cut()
            del run

    @staticmethod
    def _check(session: pullback.Session, query: Query) -> None:
        with session.rollout(keep_tape=True) as run:
            _require_same(run.outputs, query.outputs)
            _require_same(run.vjp(query.scene["cotangents"]), query.gradients)


def _token(user: int) -> str:
    return f"token-of-user-{user:04}"


def _ask_a_quiet_server(options: Options) -> list[Query]:
    cases = [json.loads(path.read_text()) for path in sorted(CASES.glob("*.json"))]
    scenes = [
        case["request"]
        for case in cases
        if case["expect"].get("gradients") and "cotangents" in case["request"]
    ]
    with server.serve(options) as quiet, pullback.connect(quiet.address) as client:
        answers = [(scene, client.evaluate(scene)) for scene in (*scenes, WATER)]
    return [Query(scene, answer.outputs, answer.gradients) for scene, answer in answers]


def _left_after(running: server.Server, seconds: float) -> dict[str, float]:
    names = "sessions", "tapes", "open_calls", "host_memory_bytes", "device_memory_bytes"
    end = time.monotonic() + seconds
    while (
        left := {name: n for name in names if (n := running.gauge(f"pullback_{name}"))}
    ) and time.monotonic() < end:
        time.sleep(0.2)
    return left


def _heap_mib(running: server.Server) -> float:
    return running.gauge("pullback_heap_bytes") / 2**20


def measure(options: Options, rounds: int, timeout_seconds: float) -> str:
    warnings.simplefilter("ignore", pullback.SimulationWarning)
    queries, seconds = _ask_a_quiet_server(options), options.soak_seconds
    idle = min(30, 2 * seconds)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tokens").write_text("".join(f"user{user} {_token(user)}\n" for user in range(USERS)))
        flags = [
            "--token-file",
            f"{folder}/tokens",
            "--state-dir",
            f"{folder}/state",
            "--save-interval",
            "5s",
        ]
        flags += ["--session-idle", f"{idle}s", "--tape-memory", "32MiB", "--user-memory", "1GiB"]
        with server.serve(options, *flags) as running, ThreadPoolExecutor(CLIENTS) as pool:
            Client(running.address, 0, queries).compile_all()
            heap_before = _heap_mib(running)
            clients = [Client(running.address, number, queries) for number in range(CLIENTS)]
            end, memory = time.monotonic() + seconds, []
            futures = [pool.submit(client.run, end) for client in clients]
            while time.monotonic() < end:
                memory.append(machine.memory_bytes(running.pid) / 2**20)
                time.sleep(seconds / 200)
            done = sum((future.result(timeout_seconds) for future in futures), collections.Counter[str]())
            if left := _left_after(running, idle + 60):
                raise AssertionError(f"the server still holds {left}")
            heap_after = _heap_mib(running)
            calls = running.gauge("pullback_calls_total")
    fifths = [statistics.median(part) for part in np.array_split(memory, 5)]
    sizes = f"Median memory in each fifth: {', '.join(f'{size:.0f}' for size in fifths)} MiB."
    sizes += f" The heap held {heap_before:.1f} MiB before and {heap_after:.1f} MiB after."
    if heap_after > heap_before + MOST_KEPT_MIB:
        raise AssertionError(f"memory leaks. {sizes}")
    # A short run ends before the pools have filled.
    if seconds >= 120 and fifths[-1] > MOST_GROWTH * max(fifths[1:3]):
        raise AssertionError(f"memory grows. {sizes}")
    table = report.table(
        ("Action", "Times"), [(name, f"{count:,}") for name, count in done.most_common()], {0}
    )
    return (
        f"{table}\n\n{CLIENTS} clients made {calls:,.0f} calls in {seconds:g} s on {len(queries)} scenes. "
        "Every good answer had the quiet server's bytes, and no session, tape or reserved byte was left. "
        f"The slowest new connection took {report.duration(max(c.slowest_connection for c in clients))}. "
        + sizes
    )
