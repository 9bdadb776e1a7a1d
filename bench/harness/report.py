"""Writes results as Markdown."""

import statistics
from collections.abc import Container, Mapping, Sequence

from harness.agreement import disagreement
from harness.contract import PLAIN
from harness.floor import Rates
from harness.race import Result
from harness.work import GPU_BATCH_PARTICLE_STEPS, WORK

COLUMNS = ("Contender", "Version", "Median", "Range", "Time ÷ Pullback's", "Warm-up", "Peak host memory")
FLOOR_COLUMNS = ("Floor", "Time ÷ floor")
PLAIN_NOTE = (
    f"A peer named {PLAIN}* is not tuned: it is written as its framework's tutorials would, with that "
    "framework's automatic differentiation. On a CPU, Warp runs a launch on one thread."
)


def markdown(row: str, results: list[Result]) -> str:
    reference = results[0]
    blocks = [f"## {row}"]
    if counted := [result for result in results if not result.failure]:
        blocks.append(table(COLUMNS, [_cells(result, reference) for result in counted], text_columns={0, 1}))
        loss = reference.samples[0].answer.loss
        checked = "The values are checked" if loss is None else f"Loss {loss:.7g}, checked with the gradient"
        blocks.append(f"{checked} on every run.")
        for result in counted:
            if (answer := result.samples[0].answer).approximation:
                difference = disagreement(answer, reference.samples[0].answer) or "it agrees"
                blocks.append(
                    f"{result.contender} is not checked, since {answer.approximation}: {difference}."
                )
    if any(result.contender.startswith(PLAIN) for result in results):
        blocks.append(PLAIN_NOTE)
    blocks += [f"{result.contender} does not count: {result.failure}" for result in results if result.failure]
    return "\n\n".join(blocks)


def summaries(races: Mapping[str, list[Result]], rates: Rates | None) -> str:
    """The simulator rows against each kind of peer, and the rest against plain ones. A GPU has no `rates`."""
    simulators = {row: races[row] for row in WORK if row in races}
    others = {row: results for row, results in races.items() if row not in WORK}
    note = f" The floors are at {rates}." if rates else _batch_rate(simulators)
    blocks = [
        _summary("tuned peers", _against(simulators, plain=False), rates, note),
        _summary("plain peers in the simulator rows", _against(simulators, plain=True)),
        _summary("plain peers in the other rows", _against(others, plain=True)),
    ]
    return "\n\n".join(filter(None, blocks))


def _against(races: Mapping[str, list[Result]], *, plain: bool) -> dict[str, list[Result]]:
    """Pullback and one kind of peer. A row with no such peer is left out, unless Pullback ended its race."""
    kept = {
        row: [own, *(peer for peer in peers if peer.contender.startswith(PLAIN) == plain)]
        for row, (own, *peers) in races.items()
    }
    return {row: results for row, results in kept.items() if len(results) > 1 or results[0].failure}


def _summary(kind: str, races: Mapping[str, list[Result]], rates: Rates | None = None, note: str = "") -> str:
    # The contender that failed may have been the fastest.
    if failed := [row for row in races if any(result.failure for result in races[row])]:
        return f"There is no summary of {kind}, since a contender failed in {', '.join(failed)}."
    lines, leads = [], []
    for row in races:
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
    return f"## Summary of {kind}\n\n{table(columns, lines, text_columns={0, 2})}\n\n{mean}{note}"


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
