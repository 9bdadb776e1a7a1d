"""Writes results as Markdown."""

import statistics
from collections.abc import Container, Mapping, Sequence

from harness.floor import Rates
from harness.race import Result
from harness.work import GPU_BATCH_PARTICLE_STEPS, WORK

COLUMNS = ("Contender", "Version", "Median", "Range", "Time ÷ Pullback's", "Warm-up", "Peak host memory")
FLOOR_COLUMNS = ("Floor", "Time ÷ floor")


def markdown(row: str, results: list[Result]) -> str:
    reference = results[0]
    blocks = [f"## {row}"]
    if counted := [result for result in results if not result.failure]:
        blocks.append(table(COLUMNS, [_cells(result, reference) for result in counted], text_columns={0, 1}))
        loss = reference.samples[0].answer.loss
        checked = "The values are checked" if loss is None else f"Loss {loss:.7g}, checked with the gradient"
        blocks.append(f"{checked} on every run.")
    blocks += [f"{result.contender} does not count: {result.failure}" for result in results if result.failure]
    return "\n\n".join(blocks)


def summary(races: Mapping[str, list[Result]], rates: Rates | None) -> str:
    """One line for each simulator row that was raced. A GPU has no `rates`."""
    raced = [row for row in WORK if row in races]
    # The contender that failed may have been the fastest.
    if failed := [row for row in raced if any(result.failure for result in races[row])]:
        return f"There is no summary, since a contender failed in {', '.join(failed)}."
    lines, leads = [], []
    for row in (row for row in raced if len(races[row]) > 1):
        own = races[row][0].median_seconds
        peer = min(races[row][1:], key=lambda result: result.median_seconds)
        leads.append(peer.median_seconds / own)
        line = [row, duration(own), peer.contender, duration(peer.median_seconds), f"{leads[-1]:.2f}"]
        if rates:
            floor = rates.seconds_for(WORK[row])
            line += [duration(floor), f"{own / floor:.1f}"]
        lines.append(line)
    if not lines:
        return ""
    columns = ["Row", "Pullback", "Fastest peer", "Its time", "Lead", *(FLOOR_COLUMNS if rates else ())]
    mean = f"The geometric mean of the leads in {len(leads)} rows is {statistics.geometric_mean(leads):.2f}."
    peaks = f" The floors are at {rates}." if rates else _batch_rate(races)
    return f"## Summary\n\n{table(columns, lines, text_columns={0, 2})}\n\n{mean}{peaks}"


def _batch_rate(races: Mapping[str, list[Result]]) -> str:
    if "mpm2d-batch" not in races or races["mpm2d-batch"][0].failure:
        return ""
    rate = GPU_BATCH_PARTICLE_STEPS / races["mpm2d-batch"][0].median_seconds
    return f" mpm2d-batch takes {rate / 1e9:.2f} billion particle-steps a second there and back."


def table(columns: Sequence[str], lines: Sequence[Sequence[str]], text_columns: Container[int]) -> str:
    rule = ["---" if index in text_columns else "---:" for index in range(len(columns))]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [columns, rule, *lines])


def _cells(result: Result, reference: Result) -> tuple[str, ...]:
    first, last = result.samples[0], result.samples[-1]
    return (
        result.contender,
        first.version,
        duration(result.median_seconds),
        f"{duration(min(result.warm_seconds))} to {duration(max(result.warm_seconds))}",
        f"{result.median_seconds / reference.median_seconds:.2f}",
        duration(first.seconds),
        f"{last.peak_memory_bytes / 2**20:,.0f} MiB",
    )


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"
