"""What a contender is given, and what it must give back."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

PULLBACK = "pullback"
# Starts the name of a peer that is written as its tutorials would, with automatic differentiation.
PLAIN = "plain_"


@dataclass(frozen=True)
class Options:
    device: str
    binary: Path
    server_flags: tuple[str, ...] = ()
    soak_seconds: float = 600


@dataclass(frozen=True)
class Answer:
    # None in a row that only moves values, which then stand in for the gradient.
    loss: float | None
    gradient: NDArray[np.float32] | NDArray[np.float64]
    # On Pullback's answer, how near a peer's loss and gradient must be, in place of the limits for float32.
    tolerance: float | None = None
    # On Pullback's answer for a batch, how many members' gradients may differ. Each is judged as one row.
    strays: int = 0
    # On a peer's answer, why it cannot agree. It is still timed, and the report says how it differs.
    approximation: str = ""


@dataclass(frozen=True)
class Contender:
    version: str
    # One rollout and one VJP. The answer is on the host, so no device work outlasts the timer.
    run: Callable[[], Answer]
    # The process whose peak memory counts, when that is not the worker itself.
    server_pid: int | None = field(default=None, kw_only=True)
    # The rollout alone, where a contender can show what the VJP adds.
    rollout: Callable[[], object] | None = field(default=None, kw_only=True)
    # A closed form, which every run must match. It is compared outside the timer.
    expected: Answer | None = field(default=None, kw_only=True)


Prepare = Callable[[Options], AbstractContextManager[Contender]]
# A study takes the number of rounds and the seconds that any one call may last, and returns Markdown.
Measure = Callable[[Options, int, float], str]
