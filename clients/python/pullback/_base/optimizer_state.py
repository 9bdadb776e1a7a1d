"""What `optimize` reports."""

from dataclasses import dataclass

from pullback._base.report import Report
from pullback._base.types import Array


@dataclass(frozen=True, eq=False, kw_only=True)
class Optimization:
    """Where an optimiser stands, after an iteration or at its end.

    Attributes:
        iteration: The number of updates so far.
        loss: The loss there.
        gradient_norm: The gradient's length there, before clipping.
        losses: The loss at the start and after each update. It is NaN for those that a resumed call missed.
        best_iteration: The iteration that had the lowest loss, or with `resample` the latest.
        best_loss: Its loss.
        best_inputs: The variables there that all members share.
        best_batch: The variables there that differ between members.
        stop_reason: `iterations`, `converged` or `no_descent`; empty until the end.
        report: The events and warnings of this iteration.
        best_report: Those of the best iteration that the call saw.
    """

    iteration: int
    loss: float
    gradient_norm: float
    losses: Array
    best_iteration: int
    best_loss: float
    best_inputs: dict[str, Array]
    best_batch: dict[str, Array]
    stop_reason: str
    report: Report
    best_report: Report
