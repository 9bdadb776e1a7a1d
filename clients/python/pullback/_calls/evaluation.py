"""A rollout and its VJP, in one call."""

from collections.abc import Iterable

from pullback._base.errors import Error, invalid, member_failures
from pullback._base.places import locate
from pullback._base.report import read_report, warn
from pullback._base.results import Evaluation
from pullback._base.types import Frames, Objective, Outputs, Tensors
from pullback._calls.defaults import Defaults
from pullback._wire.connection import Connection
from pullback._wire.tensors import Request
from pullback.v1 import service_pb2


def fill_evaluation(
    request: Request[service_pb2.EvaluateRequest],
    defaults: Defaults,
    *,
    outputs: Outputs | None,
    frames: Frames | None,
    cotangents: Tensors | None,
    objective: Objective | None,
    wrt: Iterable[str] | None,
    **options: object,
) -> None:
    defaults.fill_loss(request, cotangents, objective, wrt)
    if not isinstance(outputs, list | tuple) or outputs:
        defaults.fill_selection(request, outputs, frames)
    elif not request.message.objective:
        raise invalid("outputs", outputs, "must not be an empty list, unless there is an objective")
    elif frames is not None:
        raise invalid(
            "frames", frames, "must be left out with no outputs: a term of the objective has its own"
        )
    else:
        request.message.no_outputs = True
    defaults.fill(request, **options)


def run_evaluation(
    connection: Connection,
    request: Request[service_pb2.EvaluateRequest],
    allow_failures: bool,
    timeout: float | None,
) -> Evaluation:
    response = connection.call(request, service_pb2.EvaluateResponse, timeout)
    message = response.message
    try:
        failures = member_failures(message.member_statuses, allowed=allow_failures)
    except Error as error:
        raise locate(error, request.sources) from None
    evaluation = Evaluation(
        failures=failures,
        outputs=response.arrays(message.outputs),
        gradients=response.arrays(message.gradients),
        loss=message.loss if message.HasField("loss") else None,
        report=read_report(message.report),
        adjoint_norms=response.optional_array("adjoint_norms"),
    )
    warn(evaluation.report)
    return evaluation
