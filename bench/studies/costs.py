"""For each simulator row: what a second thread gives, and what the VJP adds to the rollout."""

import dataclasses
import importlib
import sys

from harness import catalogue, report
from harness.contract import PULLBACK, Options, Prepare
from harness.timing import interleaved_medians
from harness.work import WORK

COLUMNS = ("Row", "Rollout", "With its VJP", "Ratio", "On one thread", "Gain from two")


def measure(options: Options, rounds: int, timeout_seconds: float) -> str:
    def on(threads: int) -> Options:
        return dataclasses.replace(options, server_flags=(*options.server_flags, "--threads", str(threads)))

    lines = []
    for row in WORK:
        print(f"costs, {row}", file=sys.stderr)
        prepare: Prepare = importlib.import_module(catalogue.module_name(row, PULLBACK)).prepare
        with prepare(on(2)) as two, prepare(on(1)) as one:
            assert two.rollout is not None
            alone, both, serial = interleaved_medians([two.rollout, two.run, one.run], rounds)
        times = [report.duration(seconds) for seconds in (alone, both, serial)]
        lines.append([row, *times[:2], f"{both / alone:.1f}", times[2], f"{serial / both:.1f}"])
    return report.table(COLUMNS, lines, text_columns={0})
