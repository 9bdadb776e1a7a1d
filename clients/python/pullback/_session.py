"""A scene that is resident on a server."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable

from pullback._check import GradientCheck, read_check
from pullback._connection import Connection
from pullback._drive import Drive
from pullback._encoding import fill
from pullback._optimization import run_optimization
from pullback._report import warn
from pullback._results import Optimization
from pullback._run import Run
from pullback._scene import Defaults
from pullback._tensors import Request
from pullback._types import Array, Frames, Objective, Options, Outputs, Tensors
from pullback.v1 import service_pb2


class Session:
    """What `Client.session` gives. It is freed by `close`, a `with` block or garbage collection.

    Attributes:
        id: Its name on the server.
    """

    def __init__(self, connection: Connection, session_id: str, defaults: Defaults) -> None:
        self.id = session_id
        self._connection = connection
        self._defaults = defaults
        self._free = connection.own_session(self, session_id)

    def rollout(
        self,
        *,
        inputs: Tensors | None = None,
        batch: Tensors | None = None,
        settings: Options | None = None,
        outputs: Outputs | None = None,
        frames: Frames | None = None,
        resume: bool = False,
        keep_tape: bool = False,
        expected_state_version: int | None = None,
        allow_failures: bool = False,
        timeout: float | None = None,
    ) -> Run:
        """Runs the scene. If every member reaches the end, that becomes the session's current state.

        Args:
            inputs: Inputs to replace for this rollout alone.
            batch: Likewise, with a value for each member along the first axis.
            settings: Settings to replace for this rollout alone.
            outputs: The outputs to report, as in a scene file.
            frames: The steps to report: a list, `"all"` or `{"every": 16}`.
            resume: Starts from the session's current state and clock, not from the scene's start.
            keep_tape: Keeps what `Run.vjp` and `Run.jvp` need.
            expected_state_version: Fails with ABORTED unless the session's state version is this.
            allow_failures: Reports failed members of a batch in `Run.failures` and does not raise.
            timeout: Seconds after which the call is cancelled.
        """
        request = Request(service_pb2.RolloutRequest(session_id=self.id))
        message = request.message
        fill(request, message, resume=resume, keep_tape=keep_tape)
        fill(request, message, expected_state_version=expected_state_version)
        fill(request, message.changes, inputs=inputs, batch=batch, settings=settings)
        self._defaults.fill_selection(request, outputs, frames)
        responses = self._connection.stream(request, service_pb2.RolloutResponse, timeout)
        with contextlib.closing(responses):
            run = Run(self, responses, allow_failures)
        warn(run.report)
        return run

    def drive(
        self,
        *,
        inputs: Tensors | None = None,
        batch: Tensors | None = None,
        settings: Options | None = None,
        outputs: Outputs | None = None,
        driven: Iterable[str] | None = None,
        wrt: Iterable[str] | None = None,
        by_member: bool | None = None,
        keep_tape: bool = False,
        resume: bool = False,
        expected_state_version: int | None = None,
        allow_failures: bool = False,
        timeout: float | None = None,
    ) -> Drive:
        """Opens a rollout that the caller takes one step at a time, and may then walk back through.

        The arguments that are not listed are those of `rollout`.

        Args:
            driven: The inputs that `Drive.step` may set; by default all with a steps axis that `wrt` lacks.
            wrt: The inputs whose gradients `Drive.gradients` returns. The scene's `wrt` is not used.
            by_member: Gives a shared input's gradient for each member of a batch, not their sum.
            keep_tape: Keeps what `Drive.back` needs. `wrt` implies it.
            timeout: Seconds after which the whole call is cancelled.
        """
        request = Request(service_pb2.StepRequest(open={"session_id": self.id}))
        opening = request.message.open
        fill(request, opening, driven=driven, wrt=wrt, keep_tape=keep_tape, resume=resume)
        fill(request, opening, expected_state_version=expected_state_version)
        fill(request, opening, **self._defaults.resolve(outputs=outputs, by_member=by_member))
        fill(request, opening.changes, inputs=inputs, batch=batch, settings=settings)
        return Drive(self, request, allow_failures, timeout)

    def update(
        self,
        *,
        inputs: Tensors | None = None,
        batch: Tensors | None = None,
        settings: Options | None = None,
        reset_state: bool = False,
        expected_state_version: int | None = None,
    ) -> service_pb2.Session:
        """Changes the scene for all later calls, and returns the new `info`. Tapes are not affected.

        `reset_state` returns the current state to the scene's start, as does a change to a state input or
        to `start_step`.
        """
        request = Request(service_pb2.UpdateSessionRequest(session_id=self.id))
        fill(request, request.message, reset_state=reset_state, expected_state_version=expected_state_version)
        fill(request, request.message.changes, inputs=inputs, batch=batch, settings=settings)
        return self._connection.call(request, service_pb2.UpdateSessionResponse).message.session

    def info(self) -> service_pb2.Session:
        """The session's settings, input shapes, clock, state version and tapes, as they are now."""
        request = Request(service_pb2.GetSessionRequest(session_id=self.id))
        return self._connection.call(request, service_pb2.GetSessionResponse).message.session

    def inputs(self, *names: str) -> dict[str, Array]:
        """Reads the named inputs, or all that `info` lists, with boxes and random draws worked out."""
        request = Request(service_pb2.GetSessionRequest(session_id=self.id))
        fill(request, request.message, inputs=names or list(self.info().inputs))
        response = self._connection.call(request, service_pb2.GetSessionResponse)
        return response.arrays(response.message.inputs)

    def optimize(
        self,
        *,
        objective: Objective | None = None,
        optimizer: Options | None = None,
        truncate: int | None = None,
        batch_mean: bool | None = None,
        on_progress: Callable[[Optimization], object] | None = None,
        timeout: float | None = None,
    ) -> Optimization:
        """As `Client.optimize`, from the session's scene. The session is not changed."""
        request = Request(service_pb2.OptimizeRequest(session_id=self.id))
        self._defaults.fill(request, objective=objective, truncate=truncate, batch_mean=batch_mean)
        self._defaults.fill_optimizer(request, optimizer)
        optimization = run_optimization(self._connection, request, on_progress, timeout)
        warn(optimization.best_report)
        return optimization

    def check_gradient(
        self,
        *,
        outputs: Outputs | None = None,
        frames: Frames | None = None,
        cotangents: Tensors | None = None,
        objective: Objective | None = None,
        wrt: Iterable[str] | None = None,
        tolerance: float | None = None,
        seed: int = 0,
        timeout: float | None = None,
    ) -> GradientCheck:
        """As `Client.check_gradient`, on the session's scene."""
        request = Request(service_pb2.CheckGradientRequest(session_id=self.id))
        self._defaults.fill_selection(request, outputs, frames)
        self._defaults.fill_check(request, cotangents, objective, wrt)
        fill(request, request.message, tolerance=tolerance, seed=seed)
        check = read_check(self._connection.call(request, service_pb2.CheckGradientResponse, timeout).message)
        warn(check.report)
        return check

    def close(self) -> None:
        """Frees the session and its tapes."""
        self._free()

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<pullback.Session {self.id} at {self._connection.address}>"
