"""What a run met: its events, and the reasons to doubt it."""

import inspect
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import cast

from pullback.v1 import report_pb2


class SimulationWarning(UserWarning):
    """A reason to doubt a result or its gradient. The result stands all the same.

    Attributes:
        reason: A constant for programs, such as `GRAZE`.
        message: The first place where it applies.
        member: The member of that place; 0 if there is no batch.
        count: The number of particles or members that it applies to.
    """

    def __init__(self, message: str, *, reason: str = "", member: int = 0, count: int = 1) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message
        self.member = member
        self.count = count

    def __str__(self) -> str:
        others = f" (and {self.count - 1} more)" if self.count > 1 else ""
        return f"{self.reason}: {self.message}{others}"


@dataclass(frozen=True, eq=False, kw_only=True)
class Report:
    """What a rollout met, over all members of a batch that did not fail.

    Attributes:
        events: The number of impacts or other events; None for a simulator that has none.
        smallest_approach_speed: The slowest rate at which a gap closed at one of them, or None.
        warnings: At most one for each reason.
        steps: The number of steps if the scene gave a `duration`, and otherwise None.
        dt: Their length, likewise.
    """

    events: int | None
    smallest_approach_speed: float | None
    warnings: list[SimulationWarning]
    steps: int | None = None
    dt: float | None = None


def read_report(message: report_pb2.Report) -> Report:
    has_speed = message.HasField("smallest_approach_speed")
    # In the generated stub, mypy takes this name for the built-in class.
    entries = cast(Iterable[report_pb2.Warning], message.warnings)
    return Report(
        events=message.events if message.HasField("events") else None,
        smallest_approach_speed=message.smallest_approach_speed if has_speed else None,
        steps=message.steps if message.HasField("steps") else None,
        dt=message.dt if message.HasField("dt") else None,
        warnings=[
            SimulationWarning(entry.message, reason=entry.reason, member=entry.member, count=entry.count)
            for entry in entries
        ],
    )


def warn(report: Report) -> None:
    for warning in report.warnings:
        issue(warning)


def issue(warning: SimulationWarning) -> None:
    """Issues a warning at the user's line."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").split(".")[0] == "pullback":
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)
