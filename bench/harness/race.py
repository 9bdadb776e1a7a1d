"""Runs a row's contenders in turn, round by round, so that a machine's drift falls on all alike."""

import statistics
import sys
from contextlib import ExitStack
from dataclasses import dataclass, field

from harness import catalogue
from harness.agreement import disagreement
from harness.contract import PULLBACK, Options
from harness.worker import Sample, Worker, WorkerError


@dataclass
class Result:
    contender: str
    samples: list[Sample] = field(default_factory=list)
    # Why this contender does not count.
    failure: str | None = None

    @property
    def warm_seconds(self) -> list[float]:
        return [sample.seconds for sample in self.samples[1:]]

    @property
    def median_seconds(self) -> float:
        return statistics.median(self.warm_seconds)


def race(row: str, peers: list[str], options: Options, rounds: int, timeout_seconds: float) -> list[Result]:
    """Pullback's result comes first. If it fails there is nothing to compare with, so the race ends."""
    results = [Result(name) for name in [PULLBACK, *peers]]
    reference = results[0]
    workers: dict[str, Worker] = {}
    with ExitStack() as stack:
        for round_number in range(rounds + 1):
            stage = f"round {round_number}" if round_number else "warm-up"
            for result in (result for result in results if not result.failure):
                name = result.contender
                if name not in workers:
                    workers[name] = Worker(catalogue.module_name(row, name), options, timeout_seconds)
                    stack.callback(workers[name].close)
                _add_sample(result, workers[name], reference)
                outcome = result.failure or f"{result.samples[-1].seconds:.3f} s"
                print(f"{row}, {stage}, {name}: {outcome}", file=sys.stderr)
                if reference.failure:
                    return [reference]
                if result.failure:
                    workers[name].close()
    return results


def _add_sample(result: Result, worker: Worker, reference: Result) -> None:
    try:
        result.samples.append(worker.sample())
    except WorkerError as error:
        result.failure = str(error)
    else:
        # Every run is checked: state left over from one run shows only in the next.
        answer = result.samples[-1].answer
        result.failure = None if answer.approximation else disagreement(answer, reference.samples[0].answer)
