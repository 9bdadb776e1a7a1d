"""Shape losses of 100,000 points against 100,000, with their gradients, on friendly and unfriendly clouds."""

import statistics
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import pullback
from harness import report, server
from harness.contract import Options
from harness.timing import interleaved_medians
from numpy.typing import NDArray

Cloud = NDArray[np.float64]

POINTS = 100_000
# It does nothing, so a call's time is that of its loss and its transfers.
STILL = "x: State[N, 3]\ndef step(k, t):\n    pass\n"
TERMS: tuple[dict[str, Any], ...] = ({"kind": "chamfer"}, {"kind": "grid_mass", "cell_size": 0.05})

COLUMNS = ("Clouds", "Chamfer, a call", "Chamfer, an iteration", "Grid, a call", "Grid, an iteration")


def measure(options: Options, rounds: int, timeout_seconds: float) -> str:
    rows = []
    with (
        server.serve(options) as running,
        pullback.connect(running.address, timeout=timeout_seconds) as client,
    ):
        for name, points, target in _pairs():
            with client.session(_scene(points)) as session:
                objectives = ([{**term, "output": "x", "target": target}] for term in TERMS)
                times = [seconds for one in objectives for seconds in _time(session, one, rounds)]
            rows.append((name, *map(report.duration, times)))
    return report.table(COLUMNS, rows, text_columns={0})


def _scene(points: Cloud) -> dict[str, Any]:
    settings = {"steps": 1, "dt": 1}
    return {"simulator": "program", "model": {"source": STILL}, "settings": settings, "inputs": {"x": points}}


def _pairs() -> Iterator[tuple[str, Cloud, Cloud]]:
    random = np.random.default_rng(0)

    def cube() -> Cloud:
        return random.uniform(size=(POINTS, 3))

    def sphere() -> Cloud:
        points = random.normal(size=(POINTS, 3))
        return np.asarray(points / np.linalg.norm(points, axis=1, keepdims=True))

    def ball() -> Cloud:
        return np.asarray(sphere() * np.cbrt(random.uniform(size=(POINTS, 1))))

    def plane(height: float) -> Cloud:
        slant = np.array([[2, 2, -1], [-1, 2, 2], [2, -1, 2]]) / 3
        return np.asarray((cube() * [1, 1, 0] + [0, 0, height]) @ slant)

    yield "Two cubes in one place", cube(), cube()
    yield "Two balls far apart", ball(), ball() + 100
    yield "A ball and its surface", ball(), sphere()
    yield "100 points each, 1,000 times over", cube()[:100].repeat(1000, 0), cube()[:100].repeat(1000, 0)
    yield "Two slanted planes, a side apart", plane(0), plane(1)
    yield "A slanted plane and a cube", plane(0), cube()
    yield "A ball in a sphere 3 times as wide", ball() / 3, sphere()
    yield "A ball in a sphere 100 times as wide", ball() / 100, sphere()


def _time(session: pullback.Session, objective: list[dict[str, Any]], rounds: int) -> tuple[float, float]:
    """A call sends and indexes the target and returns the gradient. An optimiser's iteration does neither."""
    (call,) = interleaved_medians(
        [lambda: session.evaluate(objective=objective, wrt=["x"], outputs=[])], rounds
    )
    marks: list[float] = []
    session.optimize(
        objective=objective,
        # So slow that the clouds stay as they are.
        optimizer={
            "method": "gradient_descent",
            "variables": ["x"],
            "iterations": rounds,
            "learning_rate": 1e-30,
        },
        on_progress=lambda _: marks.append(time.perf_counter()),
    )
    return call, statistics.median(np.diff(marks))
