"""For each row that is a user's program: the wait for a first gradient, with and without compiling."""

import importlib
import statistics
import sys
import tempfile
import time

import pullback
from harness import catalogue, report, server
from harness.agreement import disagreement
from harness.contract import PULLBACK, Answer, Options
from harness.own import Task

COLUMNS = ("Row", "Empty cache", "Warm disk cache", "The next gradient")
NOTE = "Each first gradient is in a fresh server, from opening the session to the answer."


def measure(options: Options, rounds: int, timeout_seconds: float) -> str:
    lines = []
    for row in catalogue.program_row_names():
        print(f"first-gradient, {row}", file=sys.stderr)
        task: Task = importlib.import_module(catalogue.module_name(row, PULLBACK)).TASK
        samples = []
        for _ in range(rounds):
            with tempfile.TemporaryDirectory() as cache:
                cold, _, compiled = _two_gradients(task, options, cache, timeout_seconds)
                warm, following, loaded = _two_gradients(task, options, cache, timeout_seconds)
            if fault := disagreement(loaded, compiled, "the first server's"):
                raise RuntimeError(f"{row} differs when it comes from the cache: {fault}")
            samples.append((cold, warm, following))
        lines.append([row, *(report.duration(statistics.median(own)) for own in zip(*samples, strict=True))])
    return f"{report.table(COLUMNS, lines, text_columns={0})}\n\n{NOTE}"


def _two_gradients(task: Task, options: Options, cache: str, timeout: float) -> tuple[float, float, Answer]:
    """The seconds of each, and the first's answer."""
    scene = task.scene
    with (
        server.serve(options, "--program-cache", cache) as running,
        pullback.connect(running.address) as client,
    ):
        start = time.perf_counter()
        with client.session(scene) as session:
            result = session.evaluate(outputs=[], objective=[task.term], wrt=[task.wrt], timeout=timeout)
            first = time.perf_counter()
            session.evaluate(outputs=[], objective=[task.term], wrt=[task.wrt], timeout=timeout)
            second = time.perf_counter()
    return first - start, second - first, Answer(result.loss, result.gradients[task.wrt])
