"""A controller in this process that drives a session step by step, and then walks back through it."""

from __future__ import annotations

import contextlib
import queue
import weakref
from collections.abc import Iterator

import grpc
from numpy.typing import ArrayLike

from pullback._base.errors import Error, member_failures
from pullback._base.report import Report, read_report, warn
from pullback._base.results import Derivatives
from pullback._base.types import Array, Tensors
from pullback._calls.defaults import Defaults
from pullback._calls.history import History
from pullback._calls.recovery import Handle
from pullback._wire.tensors import Request
from pullback.v1 import service_pb2

_StepRequest = Request[service_pb2.StepRequest]


class Drive:
    """What `Session.drive` gives, for one thread at a time. An error from the server ends it.

    Attributes:
        frame: The outputs at the latest step forward, with no frame axis. Once the forward pass has ended, it
            has the outputs that describe the whole rollout too.
        step_index: The step of the current frame. `step` adds one and `back` takes one away.
        steps: The most steps that it may take.
        failures: With `allow_failures`, the error of each member that has failed. Its results are zero.
        state_version: The session's state version, once the forward pass has ended.
        report: The events and warnings, once the forward pass has ended.
    """

    def __init__(
        self,
        handle: Handle,
        defaults: Defaults,
        opening: _StepRequest,
        allow_failures: bool,
        timeout: float | None,
    ) -> None:
        self.frame: dict[str, Array] = {}
        self.step_index = 0
        self.steps = 0
        self.failures: dict[int, Error] = {}
        self.state_version: int | None = None
        self.report: Report | None = None
        self._handle, self._defaults = handle, defaults  # The session lasts as long as its handle.
        self._allow_failures = allow_failures
        self._requests: queue.SimpleQueue[_StepRequest | None] = queue.SimpleQueue()
        # gRPC's thread waits on the queue, and must be let go even if nobody closes this.
        self._end_requests = weakref.finalize(self, self._requests.put, None)
        self._responses = handle.connection.converse(
            _messages(self._requests), service_pb2.StepResponse, timeout, handle.id
        )
        self._exchange(opening)

    def step(self, **inputs: ArrayLike) -> dict[str, Array]:
        """Takes one step with these values of driven inputs, such as `actuation`, and returns the next frame.

        A value has no steps axis, and for a batch has the member as first axis. Leading axes that it leaves
        out are repeated. An input that is left out has the scene's values.
        """
        request = Request(service_pb2.StepRequest(forward={}))
        self._defaults.put(request, request.message.forward, inputs=inputs)
        self._exchange(request)
        return self.frame

    def stop(self) -> dict[str, Array]:
        """Ends the forward pass, which moves the session's current state, and returns the last frame.

        The last of the steps, the first `back` and a `with` block that ends without an exception do this too.
        """
        if self.report is None:
            self._exchange(Request(service_pb2.StepRequest(stop={})))
        return self.frame

    def back(self, cotangents: Tensors | None = None) -> Derivatives:
        """Adds cotangents to the current frame's outputs, and goes back one step.

        Returns the gradients of the values that `step` was given for that step, in their shapes.
        """
        if self.step_index == 0:
            raise _out_of_order("there is no step before frame 0; `gradients` takes its cotangents")
        return self._back(cotangents)

    def gradients(self, cotangents: Tensors | None = None) -> Derivatives:
        """At frame 0: adds cotangents to its outputs, returns the gradients of `wrt`, and ends the call."""
        if self.step_index > 0:
            raise _out_of_order(f"`gradients` is for frame 0, but this is frame {self.step_index}; go `back`")
        gradients = self._back(cotangents)
        self._finish()
        return gradients

    def close(self) -> None:
        """Cancels the call. Unless the forward pass has ended, the session stays as it was."""
        self._responses.close()
        self._end_requests()

    def __enter__(self) -> Drive:
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        with contextlib.closing(self):
            if kind is None and self._end_requests.alive:
                self.stop()
                self._finish()

    def __repr__(self) -> str:
        return f"<pullback.Drive at step {self.step_index} of {self.steps}>"

    def _back(self, cotangents: Tensors | None) -> Derivatives:
        request = Request(service_pb2.StepRequest(back={}))
        self._defaults.put(request, request.message.back, cotangents=cotangents)
        return Derivatives(self._exchange(request), self.failures)

    def _exchange(self, request: _StepRequest) -> dict[str, Array]:
        """Takes in the response, and returns its gradients."""
        if not self._end_requests.alive:
            raise Error("the drive has ended", code=grpc.StatusCode.FAILED_PRECONDITION, reason="CLOSED")
        try:
            self._requests.put(request)
            response = next(self._responses, None)
            if response is None:
                raise Error("the server ended the call with no answer", code=grpc.StatusCode.DATA_LOSS)
            message = response.message
            self.failures = member_failures(message.member_statuses, allowed=self._allow_failures)
        except BaseException:
            self.close()
            raise
        self.step_index = message.step
        self.steps = self.steps or message.steps
        if request.message.WhichOneof("action") in ("open", "forward"):
            self.frame = response.arrays(message.outputs)
        if message.HasField("summary"):
            self.frame = self.frame | response.arrays(message.summary.outputs)
            self.state_version = message.summary.state_version
            if not self.failures:
                self._handle.note(History.moved_untraceably)
            self.report = read_report(message.summary.report)
            warn(self.report)
        return response.arrays(message.gradients)

    def _finish(self) -> None:
        """Waits for the call to end, by which time the server has freed its memory."""
        self._end_requests()
        next(self._responses, None)


def _messages(requests: queue.SimpleQueue[_StepRequest | None]) -> Iterator[bytes]:
    while request := requests.get():
        yield from request.stream()


def _out_of_order(message: str) -> Error:
    return Error(message, code=grpc.StatusCode.FAILED_PRECONDITION, reason="OUT_OF_ORDER")
