"""What a VJP adds to a `bounce` rollout, as the number of inputs that it differentiates by grows."""

import statistics
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field

import numpy as np
import pullback
from harness import report, server
from harness.contract import Options
from rows.bounce import problem, with_pullback

PARTICLE_COUNTS = (1, problem.PARTICLES)
INPUT_COUNTS = (14, 77, 581, 10_000)
# A bump has three inputs. These make up a remainder of none, one or two.
REMAINDERS = ((), ("ground_height",), ("gravity",))
TARGET_RATIO = 3
# One short call is mostly noise, so a round repeats it for this long.
ROUND_SECONDS = 0.05

COLUMNS = ("Particles", "Inputs", "Gradient by", "Impacts", "Rollout", "Rollout and VJP", "Ratio")


@dataclass
class Timer:
    call: Callable[[], object]
    rounds: list[float] = field(default_factory=list)

    def add_round(self) -> None:
        seconds: list[float] = []
        while sum(seconds) < ROUND_SECONDS:
            start = time.perf_counter()
            self.call()
            seconds.append(time.perf_counter() - start)
        self.rounds.append(statistics.median(seconds))

    @property
    def median_seconds(self) -> float:
        """The first round is a warm-up."""
        return statistics.median(self.rounds[1:])


@dataclass(frozen=True)
class Case:
    labels: tuple[str, ...]
    alone: Timer
    with_vjp: Timer

    @property
    def ratio(self) -> float:
        return self.with_vjp.median_seconds / self.alone.median_seconds

    def cells(self) -> tuple[str, ...]:
        times = (report.duration(timer.median_seconds) for timer in (self.alone, self.with_vjp))
        return (*self.labels, *times, f"{self.ratio:.2f}")


def measure(options: Options, rounds: int, timeout_seconds: float) -> str:
    with server.serve(options) as running, pullback.connect(running.address) as client, ExitStack() as stack:
        cases = [
            _prepare(client, stack, particle_count, input_count, timeout_seconds)
            for particle_count in PARTICLE_COUNTS
            for input_count in INPUT_COUNTS
        ]
        for round_number in range(rounds + 1):
            print(f"bounce-inputs, {f'round {round_number}' if round_number else 'warm-up'}", file=sys.stderr)
            for case in cases:
                case.alone.add_round()
                case.with_vjp.add_round()
    table = report.table(COLUMNS, [case.cells() for case in cases], text_columns={2})
    worst = max(case.ratio for case in cases)
    return f"{table}\n\nThe largest ratio is {worst:.2f}, and the target is at most {TARGET_RATIO}."


def _prepare(
    client: pullback.Client, stack: ExitStack, particle_count: int, input_count: int, timeout: float
) -> Case:
    bumps, remainder = divmod(input_count, 3)
    wrt = (*problem.Terrain._fields, *REMAINDERS[remainder])
    particles = problem.particles(particle_count)
    session = stack.enter_context(client.session(with_pullback.scene(particles, problem.terrain(bumps))))

    alone = Timer(lambda: session.rollout(outputs=["x"], timeout=timeout))
    with_vjp = Timer(lambda: with_pullback.loss_and_gradient(session, particles, wrt, timeout))

    gradient = with_pullback.loss_and_gradient(session, particles, wrt, timeout).gradient
    if gradient.size != input_count or not 0 < np.linalg.norm(gradient) < np.inf:
        raise RuntimeError(f"the gradient is not {input_count} finite numbers, some of them not zero")
    impacts = int(session.rollout(outputs=["impacts"], timeout=timeout).outputs["impacts"].sum())
    counted = " and ".join([f"{bumps:,} bumps", *(f"`{name}`" for name in REMAINDERS[remainder])])
    return Case((f"{particle_count:,}", f"{input_count:,}", counted, f"{impacts:,}"), alone, with_vjp)
