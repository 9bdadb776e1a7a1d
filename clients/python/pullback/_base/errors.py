"""The exceptions, made from a failed call, a failed member or a bad argument."""

import difflib
import reprlib
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import grpc

from pullback._base.optimizer_state import Optimization
from pullback.v1 import error_pb2

_CODES = {code.value[0]: code for code in grpc.StatusCode}


class Error(Exception):
    """A failure, whether the server or this client found it. Its `code` and `reason` choose its subclass.

    Attributes:
        code: The gRPC status code.
        reason: A constant for programs, such as `UNKNOWN_NAME`; empty if gRPC itself ended the call.
        field: The path of the field at fault, such as `inputs.mass[3]`; empty if there is none.
        value: The value that the field had.
        rule: The rule that the value breaks.
        request_id: What the server's log calls the failed call; empty if the call did not reach it.
        optimization: If `optimize` failed midway, its last progress with the best inputs so far; else None.
    """

    def __new__(
        cls,
        message: str,
        *,
        code: grpc.StatusCode = grpc.StatusCode.INVALID_ARGUMENT,
        reason: str = "",
        **details: str,
    ) -> "Error":
        if cls is Error:
            cls = SimulationError if reason in _SIMULATION_REASONS else _SUBCLASSES.get(code, Error)
        return super().__new__(cls, message)

    def __init__(
        self,
        message: str,
        *,
        code: grpc.StatusCode = grpc.StatusCode.INVALID_ARGUMENT,
        reason: str = "",
        field: str = "",
        value: str = "",
        rule: str = "",
    ) -> None:
        super().__init__(message)
        self.code = code
        self.reason = reason
        self.field = field
        self.value = value
        self.rule = rule
        self.request_id = ""
        self.optimization: Optimization | None = None


class InvalidArgumentError(Error):
    """A scene, a file or an argument is at fault. See `field`, `value` and `rule`."""


class SimulationError(Error):
    """The physics could not go on, or a number stopped being finite."""


class FailedPreconditionError(Error):
    """The call cannot be made now: the client is closed, the run has no tape, or the like."""


class NotFoundError(Error):
    """The server has no such session or tape."""


class StaleVersionError(Error):
    """The session has moved on from the state version that the call expected."""


class ResourceExhaustedError(Error):
    """The request is past a limit, or the server is out of memory."""


class UnauthenticatedError(Error):
    """The server needs a token or a client certificate, or does not know this one."""


class UnavailableError(Error, ConnectionError):
    """The server cannot be reached, or stopped during the call."""


class DeadlineExceededError(Error, TimeoutError):
    """The call's `timeout` passed."""


_SIMULATION_REASONS = ("SIMULATION_FAILED", "NOT_FINITE", "MEMBER_FAILED")
_SUBCLASSES: dict[grpc.StatusCode, type[Error]] = {
    grpc.StatusCode.INVALID_ARGUMENT: InvalidArgumentError,
    grpc.StatusCode.FAILED_PRECONDITION: FailedPreconditionError,
    grpc.StatusCode.NOT_FOUND: NotFoundError,
    grpc.StatusCode.ABORTED: StaleVersionError,
    grpc.StatusCode.RESOURCE_EXHAUSTED: ResourceExhaustedError,
    grpc.StatusCode.UNAUTHENTICATED: UnauthenticatedError,
    grpc.StatusCode.UNAVAILABLE: UnavailableError,
    grpc.StatusCode.CANCELLED: UnavailableError,
    grpc.StatusCode.DEADLINE_EXCEEDED: DeadlineExceededError,
}


def invalid(field: str, value: object, rule: str) -> Error:
    """An error for a value that breaks `rule`, which starts with "must"."""
    text = reprlib.repr(value)
    return Error(f"{field} is {text}, but {rule}", reason="INVALID_VALUE", field=field, value=text, rule=rule)


def unknown_name(field: str, name: object, known: Collection[str]) -> Error:
    nearest = difflib.get_close_matches(str(name).lower(), known, n=1, cutoff=0)[0]
    rule = f"must be one of {', '.join(known)}"
    message = f'{field}: "{name}" is not known; the nearest is "{nearest}"'
    return Error(message, reason="UNKNOWN_NAME", field=field, value=str(name), rule=rule)


def from_status(status: error_pb2.Status, prefix: str = "") -> Error:
    return Error(
        prefix + status.message,
        code=_CODES.get(status.code, grpc.StatusCode.UNKNOWN),
        reason=status.reason,
        field=status.violation.field,
        value=status.violation.value,
        rule=status.violation.rule,
    )


def from_rpc(error: grpc.RpcError, address: str, shape_advice: Mapping[str, str] | None = None) -> Error:
    status = error_pb2.Status()
    pairs: Any = error.trailing_metadata() or ()
    trailers = dict(pairs)
    details = error_pb2.StatusDetails.FromString(trailers.get("grpc-status-details-bin", b""))
    if any(detail.Unpack(status) for detail in details.details):
        if status.reason == "WRONG_SHAPE" and shape_advice:
            status.message += shape_advice.get(status.violation.field, "")
        failure = from_status(status)
        failure.request_id = trailers.get("x-request-id", "")
        return failure
    message = error.details() or error.code().name
    if error.code() == grpc.StatusCode.UNAVAILABLE:
        message = f"cannot reach a Pullback server at {address}: {message}"
    return Error(message, code=error.code())


def member_failures(statuses: Iterable[error_pb2.Status], *, allowed: bool | None) -> dict[int, Error]:
    """The errors of a batch's failed members, by member. Raises the first unless they are allowed.

    None is for a call that has no `allow_failures`.
    """
    failed = {member: status for member, status in enumerate(statuses) if status.code != 0}
    if failed and not allowed:
        first = min(failed)
        others = f" and {len(failed) - 1} more" if len(failed) > 1 else ""
        advice = "" if allowed is None else " (see allow_failures)"
        raise from_status(failed[first], f"member {first}{others} failed{advice}: ")
    return {member: from_status(status) for member, status in failed.items()}
