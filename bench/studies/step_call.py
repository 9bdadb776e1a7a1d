"""The round trip of the step call, beside the other way to close a loop: a resumed rollout for each step."""

import statistics
import time
from typing import Any

import numpy as np
import pullback
from harness import report, server
from harness.contract import Options

STEPS = 500
PARTICLE_COUNTS = (16, 6_400)
ACTUATION = np.array([0.1])

COLUMNS = (
    "Particles",
    "A step forward",
    "A step back",
    "A rollout of one step",
    "A step of one long rollout",
)


def measure(options: Options, rounds: int, timeout_seconds: float) -> str:
    rows = []
    with server.serve(options) as running, pullback.connect(running.address) as client:
        for particles in PARTICLE_COUNTS:
            with client.session(_scene(particles)) as session:
                _, *times = (_time_round(session, timeout_seconds) for _ in range(rounds + 1))
            medians = (report.duration(statistics.median(column)) for column in zip(*times, strict=True))
            rows.append((f"{particles:,}", *medians))
    return report.table(COLUMNS, rows, text_columns=set())


def _scene(particles: int) -> dict[str, Any]:
    side = round(particles**0.5)
    return {
        "simulator": "mpm",
        "settings": {"grid": side + 12, "dt": 1e-4, "steps": STEPS},
        "boxes": [{"corner": [0.3, 0.3], "size": [0.4, 0.4], "count": [side, side]}],
        "inputs": {"lame_mu": 10, "lame_lambda": 10, "actuator": 0},
        "outputs": [{"name": "x", "mean": True}],
    }


def _time_round(session: pullback.Session, timeout: float) -> list[float]:
    """The seconds for one step, in the order of the columns."""
    with session.drive(keep_tape=True, timeout=timeout) as loop:
        marks = [time.perf_counter()]
        for _ in range(STEPS):
            loop.step(actuation=ACTUATION)
        marks.append(time.perf_counter())
        for _ in range(STEPS):
            loop.back({"x": loop.frame["x"]})
        marks.append(time.perf_counter())
    for _ in range(STEPS):
        session.rollout(inputs={"actuation": ACTUATION}, settings={"steps": 1}, resume=True, timeout=timeout)
    marks.append(time.perf_counter())
    session.rollout(inputs={"actuation": ACTUATION}, timeout=timeout)
    marks.append(time.perf_counter())
    return [float(seconds) / STEPS for seconds in np.diff(marks)]
