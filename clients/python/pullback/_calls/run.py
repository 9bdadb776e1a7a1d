"""A finished rollout, and the derivatives on its tape."""

from __future__ import annotations

from collections.abc import Iterable

import grpc

from pullback._base.errors import Error, member_failures
from pullback._base.report import read_report
from pullback._base.results import Derivatives
from pullback._base.types import Array, Tensors
from pullback._calls.defaults import Defaults
from pullback._calls.recovery import Handle
from pullback._wire.tensors import Request
from pullback.v1 import service_pb2


class Run:
    """What `Session.rollout` gives. Its tape is freed by `close`, a `with` block or garbage collection.

    Attributes:
        outputs: Each is [frame, ...], or [member, frame, ...] for a batch. Some have no frame axis.
        frames: The step of each frame, counted from the rollout's start. Empty if no output has frames.
        failures: With `allow_failures`, the error of each member that failed. Its outputs are zero from then.
        state_version: The session's state version after the rollout.
        report: The events and warnings.
    """

    def __init__(
        self,
        handle: Handle,
        defaults: Defaults,
        session_id: str,
        gathered: tuple[dict[str, Array], Array, service_pb2.RolloutSummary],
        allow_failures: bool,
    ) -> None:
        self.outputs, self.frames, summary = gathered
        self.state_version: int = summary.state_version
        self.report = read_report(summary.report)
        self._handle, self._defaults = handle, defaults  # The tape lasts only as long as its session.
        self._session_id, self._tape_id = session_id, summary.tape_id
        if self._tape_id:
            self._lease = handle.connection.own_tape(self, session_id, self._tape_id)
        try:
            self.failures = member_failures(summary.member_statuses, allowed=allow_failures)
        except Error:
            self.close()
            raise

    def vjp(
        self,
        cotangents: Tensors | None = None,
        *,
        wrt: Iterable[str] | None = None,
        by_member: bool | None = None,
        adjoint_norms: bool | None = None,
        truncate: int | None = None,
        keep_tape: bool = True,
        allow_failures: bool = False,
        timeout: float | None = None,
    ) -> Derivatives:
        """Pulls cotangents of the outputs back to gradients, with the inputs as they were in the rollout.

        Args:
            cotangents: Shaped like the outputs of the same keys; one that is left out is zero.
            wrt: The inputs whose gradients to return, each in the shape that it was given in.
            by_member: Gives a shared input's gradient for each member of a batch, not their sum.
            adjoint_norms: Fills the result's `adjoint_norms`: [steps + 1], after the member axis of a batch.
            truncate: Cuts the rollout into windows of this many steps, which no gradient crosses. 0 is none.
            keep_tape: If false, frees the tape in the same call, which saves the call that `close` makes.
            allow_failures: Reports failed members in the result's `failures` and does not raise. A sum over
                a failed member is an error even so.
            timeout: Seconds after which the call is cancelled.
        """
        request = Request(service_pb2.VjpRequest(session_id=self._session_id, tape_id=self._tape()), timeout)
        self._defaults.fill(request, cotangents=cotangents, wrt=wrt, by_member=by_member)
        self._defaults.fill(request, adjoint_norms=adjoint_norms, truncate=truncate)
        for key in ("cotangents", "wrt"):
            if not getattr(request.message, key):
                raise Error(
                    f"vjp needs `{key}`, as an argument or in the scene", reason="MISSING_FIELD", field=key
                )
        request.message.delete_tape = not keep_tape
        response = self._handle.connection.call(request, service_pb2.VjpResponse, timeout)
        if not keep_tape:
            self._tape_id = ""
            self._lease.forget()
        failures = member_failures(response.message.member_statuses, allowed=allow_failures)
        gradients = response.arrays(response.message.gradients)
        return Derivatives(gradients, failures, response.optional_array("adjoint_norms"))

    def jvp(
        self, tangents: Tensors, *, allow_failures: bool = False, timeout: float | None = None
    ) -> Derivatives:
        """Pushes tangents of the inputs forward to tangents of the outputs.

        Each tangent has the shape that its input was given in; one that is left out is zero.
        """
        request = Request(service_pb2.JvpRequest(session_id=self._session_id, tape_id=self._tape()), timeout)
        self._defaults.put(request, request.message, tangents=tangents)
        response = self._handle.connection.call(request, service_pb2.JvpResponse, timeout)
        failures = member_failures(response.message.member_statuses, allowed=allow_failures)
        return Derivatives(response.arrays(response.message.tangents), failures)

    def close(self) -> None:
        """Frees the tape. The outputs stay."""
        if self._tape_id:
            self._tape_id = ""
            self._lease.end()

    def __enter__(self) -> Run:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        shapes = ", ".join(f"{name}{list(array.shape)}" for name, array in self.outputs.items())
        return f"<pullback.Run {shapes}>"

    def _tape(self) -> str:
        if not self._tape_id:
            raise Error(
                "the run has no tape: it was closed, or its rollout did not have keep_tape=True",
                code=grpc.StatusCode.FAILED_PRECONDITION,
                reason="NO_TAPE",
            )
        return self._tape_id
