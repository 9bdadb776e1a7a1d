"""What the calls return, other than a run."""

from collections.abc import Mapping
from dataclasses import dataclass

from pullback._base.errors import Error
from pullback._base.report import Report
from pullback._base.types import Array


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
