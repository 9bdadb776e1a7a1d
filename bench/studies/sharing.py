"""What long jobs and a stalled reader cost a small query, and how soon cancelled and absurd work ends."""

import contextlib
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pullback
from harness import machine, report, server
from harness.contract import Options

ROOT = Path(__file__).resolve().parents[2]
QUERIES_IN_A_ROUND = 200
SMALL = {
    "simulator": "mpm",
    "settings": {"grid": 32, "dt": 1e-3, "steps": 100},
    "boxes": [{"corner": [0.4, 0.4], "size": [0.1, 0.1], "count": [8, 8]}],
    "inputs": {"lame_mu": 10, "v": [1, 0]},
    "objective": "x[0][0]",
    "wrt": ["v"],
}
LONG = {
    "mpm2d": "bench/scenes/mpm2d.yaml",
    "mpm3d": "bench/scenes/mpm3d.yaml",
    "cloth": "examples/cloth.yaml",
    "smoke": "examples/smoke.yaml",
    "volume": "examples/tomography.yaml",
}


def measure(options: Options, rounds: int, timeout_seconds: float) -> str:
    # So that the long jobs' VJPs recompute.
    with (
        server.serve(options, "--tape-memory", "256MiB") as running,
        pullback.connect(running.address) as client,
    ):
        cases: dict[str, Callable[[], contextlib.AbstractContextManager[object]]] = {
            "Nothing": contextlib.nullcontext,
            "Two long jobs": partial(_long_jobs, running, ["mpm2d", "mpm3d"]),
            "Eight long jobs": partial(_long_jobs, running, ["mpm2d", "mpm3d"] * 4),
            "A reader that has stalled": partial(_stalled_reader, running),
        }
        waits = []
        for name, case in cases.items():
            with case():
                times = [time_query(client) for _ in range(rounds * QUERIES_IN_A_ROUND)]
            waits.append((name, *map(report.duration, np.percentile(times, [50, 99, 100]))))
        ends = []
        for name in LONG:
            times = [_time_cancellation(running, client, name, 0.6 + 0.23 * i) for i in range(rounds)]
            ends.append((f"`{name}`", *map(report.duration, np.percentile(times, [50, 100]))))
    with (
        server.serve(options, "--host-memory", "512MiB") as running,
        pullback.connect(running.address) as client,
    ):
        refusal = max(_time_refusal(client, side) for side in (4_000, 7_500, 11_000, 2**31 - 1))
    return "\n\n".join(
        [
            report.table(("A small gradient beside", "Median", "99th percentile", "Slowest"), waits, {0}),
            report.table(("Cores are free after cancelling", "Median", "Slowest"), ends, {0}),
            f"The slowest refusal of an absurd size took {report.duration(refusal)}.",
        ]
    )


def time_query(client: pullback.Client) -> float:
    time.sleep(0.002)
    start = time.perf_counter()
    client.evaluate(SMALL)
    return time.perf_counter() - start


def _optimize_for_ever(client: pullback.Client, name: str, timeout: float | None = None) -> None:
    scene = pullback.load_scene(ROOT / LONG[name])
    optimizer: dict[str, Any] = {
        "method": "adam",
        "learning_rate": 1e-12,
        "iterations": 10**9,
        "tolerance": 0,
    }
    if "objective" not in scene:
        scene["objective"] = [{"kind": "squared_distance", "output": "x", "target": 0.5}]
        optimizer["variables"] = scene["wrt"][:1]
    client.optimize(scene, optimizer=optimizer, timeout=timeout)


@contextlib.contextmanager
def _long_jobs(running: server.Server, names: list[str]) -> Iterator[None]:
    with ThreadPoolExecutor(len(names)) as pool, pullback.connect(running.address) as client:
        jobs = [pool.submit(_optimize_for_ever, client, name) for name in names]
        time.sleep(2)
        yield
        for job in jobs:
            if job.done():
                raise RuntimeError(f"a long job ended early: {job.exception()}")


@contextlib.contextmanager
def _stalled_reader(running: server.Server) -> Iterator[None]:
    with pullback.connect(running.address) as client:
        frames = client.session(ROOT / LONG["mpm2d"]).frames(
            "all", outputs=["x", "F"], settings={"steps": 20_000}
        )
        next(frames)
        time.sleep(2)
        yield


def _time_cancellation(running: server.Server, client: pullback.Client, name: str, after: float) -> float:
    """From cancelling to the start of 50 ms in no 2 of which the server uses a quarter of a core."""
    with ThreadPoolExecutor(1) as pool, pullback.connect(running.address) as doomed:
        job = pool.submit(_optimize_for_ever, doomed, name)
        while not client.info().devices[0].memory_used and not job.done():
            time.sleep(0.01)
        time.sleep(after)
        if job.done():
            raise RuntimeError(f"{name} ended early: {job.exception()}")
        start = busy_until = then = time.perf_counter()
        used = machine.cpu_seconds(running.pid)
        doomed.close()
        while then < busy_until + 0.05:
            time.sleep(0.002)
            now, total = time.perf_counter(), machine.cpu_seconds(running.pid)
            if total - used > (now - then) / 4:
                busy_until = now
            then, used = now, total
    return busy_until - start


def _time_refusal(client: pullback.Client, side: int) -> float:
    height = {"shape": [side, side], "normal": {"std": 1, "seed": 1}}
    scene = {
        "simulator": "wave",
        "settings": {"steps": 10**6, "dt": 0.5, "dx": 1},
        "inputs": {"height": height, "speed": 1},
    }
    start = time.perf_counter()
    with contextlib.suppress(pullback.ResourceExhaustedError):
        client.evaluate(scene, timeout=60)
        raise AssertionError("an absurd size was taken")
    return time.perf_counter() - start
