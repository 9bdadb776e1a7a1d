"""What a gradient check gives."""

from dataclasses import dataclass
from typing import Literal

from pullback._base.report import Report, read_report
from pullback.v1 import service_pb2


@dataclass(frozen=True, kw_only=True)
class GradientComparison:
    """One input's derivative along a random direction, computed three ways.

    Attributes:
        input: The input's name.
        vjp: From the VJP.
        jvp: From the JVP.
        finite_difference: From finite differences, at the step that agrees best.
        step: That step; 0 if the scene could be moved to neither side, and then there is no difference.
        error: The largest relative difference between the VJP and the other two.
        passed: The three agree within the tolerance.
        discontinuous: They do not, but finite differences cannot judge the gradient at this point.
    """

    input: str
    vjp: float
    jvp: float
    finite_difference: float
    step: float
    error: float
    passed: bool
    discontinuous: bool

    @property
    def verdict(self) -> Literal["agrees", "discontinuity", "wrong"]:
        if self.passed:
            return "agrees"
        return "discontinuity" if self.discontinuous else "wrong"


@dataclass(frozen=True, eq=False, kw_only=True)
class GradientCheck:
    """What `check_gradient` gives. Printed, it has a line for each input, and then the advice.

    Attributes:
        passed: Every comparison agrees.
        comparisons: One for each input.
        report: The events and warnings of the scene as it was given.
    """

    passed: bool
    comparisons: list[GradientComparison]
    report: Report

    @property
    def advice(self) -> str:
        """What to do about the discontinuities; empty if there are none."""
        inputs = ", ".join(row.input for row in self.comparisons if row.discontinuous)
        return inputs and (
            f"Finite differences cannot judge the gradient for {inputs}, because the loss jumps, bends or "
            "ends at or next to this point; move the scene a little and check again."
        )

    def __str__(self) -> str:
        lines = [f"{row.input}: {row.verdict} (error {row.error:.1e})" for row in self.comparisons]
        return "\n".join([*lines, self.advice]).rstrip()


def read_check(message: service_pb2.CheckGradientResponse) -> GradientCheck:
    comparisons = [
        GradientComparison(
            input=row.input,
            vjp=row.vjp,
            jvp=row.jvp,
            finite_difference=row.finite_difference,
            step=row.step,
            error=row.error,
            passed=row.passed,
            discontinuous=row.discontinuous,
        )
        for row in message.comparisons
    ]
    return GradientCheck(passed=message.passed, comparisons=comparisons, report=read_report(message.report))
