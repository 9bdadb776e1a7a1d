"""How soon a program that cannot run gets its error, and what a stream of them costs a small query."""

import itertools
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pullback
from harness import report, server
from harness.contract import Options

from studies.sharing import QUERIES_IN_A_ROUND, time_query

COLUMNS = ("Program", "Slowest error", "A small gradient beside: median", "99th percentile")
START = "u: State[N]\nw: Field[N]\ndef step(k, t):\n"
DOUBLINGS = "".join(f"def f{i + 1}(x):\n    return f{i}(f{i}(x))\n" for i in range(60))
PROGRAMS = {
    "A loop that never ends": "    while u[0] > 0:\n        u[0] += 1\n",
    "One in each of 100,000 iterations": (
        "    for i in parallel(N):\n        while u[i] > 0:\n            u[i] += 1\n"
    ),
    "2⁶⁰ operations": "    u[0] = f60(u[0])\ndef f0(x):\n    return sin(x)\n" + DOUBLINGS,
    "A derivative of order 40": f"    u[0] = {'grad(' * 40}lambda x: exp(sin(x) / x){')' * 40}(u[0])\n",
    "A wild index": "    for i in parallel(N):\n        w[int(u[i] * 1e8)] += 1\n",
}


def measure(options: Options, rounds: int, timeout_seconds: float) -> str:
    lines = []
    with (
        tempfile.TemporaryDirectory() as cache,
        server.serve(options, "--program-cache", cache) as running,
        pullback.connect(running.address) as client,
        pullback.connect(running.address, timeout=timeout_seconds) as other,
        ThreadPoolExecutor(1) as pool,
    ):
        for name, body in PROGRAMS.items():
            print(f"bad-programs, {name}", file=sys.stderr)
            stop = threading.Event()
            errors = pool.submit(_time_errors, other, body, stop)
            times = [time_query(client) for _ in range(rounds * QUERIES_IN_A_ROUND)]
            stop.set()
            lines.append(
                [name, *map(report.duration, (max(errors.result()), *np.percentile(times, [50, 99])))]
            )
    return report.table(COLUMNS, lines, text_columns={0})


def _time_errors(client: pullback.Client, body: str, stop: threading.Event) -> list[float]:
    times: list[float] = []
    # Each has another size, so each is compiled.
    sizes = itertools.count(100_000)
    while not (times and stop.is_set()):
        scene = {
            "simulator": "program",
            "model": {"source": START + body},
            "settings": {"steps": 1, "dt": 1},
            "inputs": {"u": np.ones(next(sizes))},
        }
        start = time.perf_counter()
        try:
            client.evaluate(scene)
        except pullback.Error:
            times.append(time.perf_counter() - start)
        else:
            raise RuntimeError("a bad program has run")
    return times
