"""What the calls return, other than a run."""

from collections.abc import Mapping
from dataclasses import dataclass

from pullback._errors import Error
from pullback._report import Report
from pullback._types import Array


class Derivatives(dict[str, Array]):
    """The dict of arrays that a VJP or JVP gives.

    Attributes:
        failures: With `allow_failures`, the error of each member that failed. Its derivatives are zero.
        adjoint_norms: If a VJP was asked for them, the norm of the state's adjoint at frames 0 to steps.
    """

    def __init__(
        self,
        arrays: Mapping[str, Array],
        failures: Mapping[int, Error] | None = None,
        adjoint_norms: Array | None = None,
    ) -> None:
        super().__init__(arrays)
        self.adjoint_norms = adjoint_norms
        self.failures = dict(failures or {})


class Jacobians(dict[str, dict[str, Array]]):
    """What `jacobian` gives: `jacobians[output][input]` has the output's axes and then the input's.

    In a batch the member axis comes once, first.

    Attributes:
        outputs: The outputs themselves.
        failures: With `allow_failures`, the error of each member that failed. Its Jacobians are zero.
        report: The events and warnings.
    """

    def __init__(
        self,
        blocks: Mapping[str, dict[str, Array]],
        *,
        outputs: dict[str, Array],
        failures: dict[int, Error],
        report: Report,
    ) -> None:
        super().__init__(blocks)
        self.outputs = outputs
        self.failures = failures
        self.report = report


@dataclass(frozen=True, eq=False, kw_only=True)
class Evaluation:
    """What `evaluate` gives.

    Attributes:
        outputs: Each is [frame, ...], or [member, frame, ...] for a batch. Some have no frame axis.
        gradients: Each in the shape that its input was given in.
        loss: The objective's value, or None if there is no objective.
        failures: With `allow_failures`, the error of each member that failed.
        report: The events and warnings.
        adjoint_norms: If they were asked for, as in `Derivatives`.
    """

    outputs: dict[str, Array]
    gradients: dict[str, Array]
    loss: float | None
    failures: dict[int, Error]
    report: Report
    adjoint_norms: Array | None = None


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
