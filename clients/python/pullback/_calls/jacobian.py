"""Whole Jacobians, in one call."""

from collections.abc import Iterable
from typing import Literal, TypeAlias

from pullback._base.errors import member_failures
from pullback._base.report import read_report, warn
from pullback._base.results import Jacobians
from pullback._calls.defaults import Defaults
from pullback._wire.connection import Connection
from pullback._wire.encoding import fill
from pullback._wire.tensors import Request
from pullback.v1 import service_pb2

Mode: TypeAlias = Literal["forward", "reverse"]


def fill_jacobian(
    request: Request[service_pb2.JacobianRequest],
    defaults: Defaults,
    wrt: Iterable[str] | None,
    mode: Mode | None,
) -> None:
    defaults.fill(request, wrt=wrt)
    fill(request, request.message, mode=mode)


def run_jacobian(
    connection: Connection,
    request: Request[service_pb2.JacobianRequest],
    allow_failures: bool,
    timeout: float | None,
) -> Jacobians:
    response = connection.call(request, service_pb2.JacobianResponse, timeout)
    message = response.message
    jacobians = Jacobians(
        {key: response.arrays(message.jacobians[key].by_input) for key in sorted(message.jacobians)},
        outputs=response.arrays(message.outputs),
        failures=member_failures(message.member_statuses, allowed=allow_failures),
        report=read_report(message.report),
    )
    warn(jacobians.report)
    return jacobians
