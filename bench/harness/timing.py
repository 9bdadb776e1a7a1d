"""Times several actions in one process."""

import statistics
import time
from collections.abc import Callable, Sequence


def interleaved_medians(actions: Sequence[Callable[[], object]], rounds: int) -> list[float]:
    """The seconds that each takes, after a round to warm up."""
    seconds: list[list[float]] = [[] for _ in actions]
    for _ in range(rounds + 1):
        for action, own in zip(actions, seconds, strict=True):
            start = time.perf_counter()
            action()
            own.append(time.perf_counter() - start)
    return [statistics.median(own[1:]) for own in seconds]
