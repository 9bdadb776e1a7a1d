"""What `pullback sweep` costs: its memory, its rate against plain batches, and its gain from a server."""

import contextlib
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pullback
from harness import machine, report, server
from harness.contract import Options

ROOT = Path(__file__).resolve().parents[2]
ROBOTS = 2048
ROBOTS_IN_A_BATCH = 64  # As in the row robot-batch.
BODY = {"stiffness": {"low": 2e4, "high": 4e4}, "actuation_gain": {"low": 0.1, "high": 0.2}}
THROW = {"v[0]": {"low": 1, "high": 3}, "restitution": {"low": 0.5, "high": 1}}


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    result_bytes: int


@dataclass(frozen=True)
class Sweeper:
    options: Options
    folder: Path
    timeout: float

    def run(self, scene: dict[str, Any], vary: dict[str, Any], count: int, *flags: str) -> Cost:
        file, out = self.folder / "sweep.json", self.folder / "results"
        file.write_text(json.dumps({**scene, "sweep": {"sampling": "sobol", "count": count, "vary": vary}}))
        shutil.rmtree(out, ignore_errors=True)
        command = [str(self.options.binary), "sweep", str(file), "--out", str(out)]
        command += flags or ("--device", self.options.device)
        start, before, peak = time.perf_counter(), os.times(), 0
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        ) as process:
            while process.poll() is None:
                with contextlib.suppress(OSError, ValueError):
                    peak = max(peak, machine.peak_memory_bytes(process.pid))
                if time.perf_counter() > start + self.timeout:
                    process.kill()
                time.sleep(0.02)
            seconds, after = time.perf_counter() - start, os.times()
            if not process.communicate()[0].startswith(f"{count} OK"):
                raise RuntimeError("not every design succeeded")
        cpu = after.children_user + after.children_system - before.children_user - before.children_system
        return Cost(seconds, cpu, peak, sum(path.stat().st_size for path in out.glob("*.jsonl")))


def measure(options: Options, rounds: int, timeout_seconds: float) -> str:
    with tempfile.TemporaryDirectory() as folder:
        sweeper = Sweeper(options, Path(folder), timeout_seconds)
        return "\n\n".join([_bounces(sweeper), _robots(sweeper, rounds)])


def _bounces(sweeper: Sweeper) -> str:
    scene, lines = pullback.load_scene(ROOT / "examples/throws.yaml"), []
    for count in (1, 10_000, 100_000, 1_000_000):
        cost = sweeper.run(scene, THROW, count)
        sizes = (f"{size / 2**20:,.1f} MiB" for size in (cost.peak_bytes, cost.result_bytes))
        lines.append((f"{count:,}", report.duration(cost.seconds), *sizes))
    with server.serve(sweeper.options) as running:
        cost = sweeper.run(scene, THROW, 200_000, "--server", running.address)
        served = machine.cpu_seconds(running.pid)
    return (
        report.table(("`bounce` designs", "Time", "Peak memory", "Results"), lines, ())
        + f"\n\nWith `--server`, a design costs the server {served * 5:.1f} µs of CPU and the client "
        + f"{cost.cpu_seconds * 5:.1f} µs."
    )


def _time_batches(client: pullback.Client, scene: dict[str, Any]) -> float:
    """The same work with no sweep and no results to write."""
    shares = np.linspace(0, 1, ROBOTS_IN_A_BATCH)
    batch = {name: np.interp(shares, (0, 1), (ends["low"], ends["high"])) for name, ends in BODY.items()}
    inputs = {name: value for name, value in scene["inputs"].items() if name not in batch}
    cotangents = {"x": np.tile(scene["cotangents"]["x"], (ROBOTS_IN_A_BATCH, 1, 1))}
    with client.session({**scene, "inputs": inputs, "batch": batch}) as session:
        start = time.perf_counter()
        for _ in range(ROBOTS // ROBOTS_IN_A_BATCH):
            with session.rollout(keep_tape=True) as run:
                run.vjp(cotangents, by_member=True)
        return time.perf_counter() - start


def _robots(sweeper: Sweeper, rounds: int) -> str:
    policy = pullback.load_scene(ROOT / "bench/scenes/robot.yaml")
    body = {**policy, "wrt": list(BODY)}
    costs: dict[str, list[Cost]] = {}

    def sweep(name: str, scene: dict[str, Any], servers: Sequence[server.Server] = ()) -> float:
        flags = [f"--server={running.address}" for running in servers]
        costs.setdefault(name, []).append(sweeper.run(scene, BODY, ROBOTS, *flags))
        return costs[name][-1].seconds

    with contextlib.ExitStack() as stack:
        client = stack.enter_context(
            pullback.connect(stack.enter_context(server.serve(sweeper.options)).address)
        )
        singles = [stack.enter_context(server.serve(sweeper.options, "--threads", "1")) for _ in range(2)]
        cases: dict[tuple[str, str], Callable[[], float]] = {}
        for by, scene in (("body", body), ("policy", policy)):
            cases["Batches in a session", by] = partial(_time_batches, client, scene)
            cases["A sweep in one process", by] = partial(sweep, "alone", scene)
            cases["A sweep on one server of one thread", by] = partial(sweep, "one", scene, singles[:1])
            cases["A sweep on two of them", by] = partial(sweep, by, scene, singles)
        times = [{case: run() for case, run in cases.items()} for _ in range(rounds)]
    rates = {case: ROBOTS / statistics.median(each[case] for each in times) for case in cases}
    lines = [
        (way, f"{rates[way, 'body']:,.0f}", f"{rates[way, 'policy']:,.0f}")
        for way, by in cases
        if by == "body"
    ]
    few, many = costs["body"][-1], costs["policy"][-1]
    lines += [
        (
            "The client's CPU for a design",
            report.duration(few.cpu_seconds / ROBOTS),
            report.duration(many.cpu_seconds / ROBOTS),
        ),
        ("Bytes of a line", f"{few.result_bytes / ROBOTS:,.0f}", f"{many.result_bytes / ROBOTS:,.0f}"),
    ]
    return report.table(("Robots a second", "Gradient by the body", "By the policy"), lines, {0})
