"""A scene that is resident on a server."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Generator, Iterable
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from pullback._base.optimizer_state import Optimization
from pullback._base.report import warn
from pullback._base.results import Evaluation, Jacobians
from pullback._base.types import Array, FilePath, Frames, Objective, Options, Outputs, Tensors
from pullback._calls.check import GradientCheck, read_check
from pullback._calls.defaults import Defaults
from pullback._calls.drive import Drive
from pullback._calls.evaluation import fill_evaluation, run_evaluation
from pullback._calls.frames import FrameStream, gather_frames
from pullback._calls.history import History
from pullback._calls.jacobian import Mode, fill_jacobian, run_jacobian
from pullback._calls.optimization import run_optimization
from pullback._calls.recovery import ABANDONED, Handle
from pullback._calls.run import Run
from pullback._calls.snapshots import export_session
from pullback._formats.save import replace_file
from pullback._wire.encoding import fill, non_empty
from pullback._wire.tensors import MessageT, Request, Response
from pullback.v1 import service_pb2

_T = TypeVar("_T")


class Session:
    """What `Client.session` gives. It is freed by `close`, a `with` block or, unless kept, collection."""

    def __init__(self, handle: Handle, defaults: Defaults) -> None:
        self._handle = handle
        self._connection = handle.connection
        self._defaults = defaults.for_session()
        self._defaults.attempt = lambda read, timeout: (
            handle.persevere(read, timeout) if handle.is_training else read()
        )

    @property
    def id(self) -> str:
        """Its name on the server, which changes if `pullback.torch` or `pullback.jax` makes it again."""
        return self._handle.id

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
        progress: bool = False,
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
            progress: Shows a progress bar of the frames.
            timeout: Seconds after which the call is cancelled.
        """
        request = self._rollout_request(inputs, batch, settings, outputs, frames, timeout)
        fill(request, request.message, resume=resume, keep_tape=keep_tape)
        fill(request, request.message, expected_state_version=expected_state_version)
        gathered = self._recovering(
            request,
            lambda: gather_frames(self._stream(request, timeout, may_leave=progress), progress),
            timeout,
        )
        run = Run(self._handle, self._defaults, request.message.session_id, gathered, allow_failures)
        warn(run.report)
        return run

    def frames(
        self,
        frames: Frames | None = "all",
        *,
        inputs: Tensors | None = None,
        batch: Tensors | None = None,
        settings: Options | None = None,
        outputs: Outputs | None = None,
        resume: bool = False,
        expected_state_version: int | None = None,
        allow_failures: bool = False,
        timeout: float | None = None,
    ) -> FrameStream:
        """As `rollout`, but gives each frame as it comes and keeps none, so memory stays flat."""
        request = self._rollout_request(inputs, batch, settings, outputs, frames, timeout)
        fill(request, request.message, resume=resume, expected_state_version=expected_state_version)
        return FrameStream(self._stream(request, timeout, may_leave=True), allow_failures)

    def evaluate(
        self,
        *,
        inputs: Tensors | None = None,
        batch: Tensors | None = None,
        settings: Options | None = None,
        outputs: Outputs | None = None,
        frames: Frames | None = None,
        cotangents: Tensors | None = None,
        objective: Objective | None = None,
        wrt: Iterable[str] | None = None,
        by_member: bool | None = None,
        adjoint_norms: bool | None = None,
        truncate: int | None = None,
        batch_mean: bool | None = None,
        allow_failures: bool = False,
        timeout: float | None = None,
    ) -> Evaluation:
        """As `Client.evaluate`, with changes as in `rollout`. The session is not changed."""
        request = Request(service_pb2.EvaluateRequest(session_id=self.id), timeout)
        self._defaults.put(request, request.message.changes, inputs=inputs, batch=batch, settings=settings)
        fill_evaluation(
            request,
            self._defaults,
            outputs=outputs,
            frames=frames,
            cotangents=cotangents,
            objective=objective,
            wrt=wrt,
            by_member=by_member,
            adjoint_norms=adjoint_norms,
            truncate=truncate,
            batch_mean=batch_mean,
        )
        return self._recovering(
            request, lambda: run_evaluation(self._connection, request, allow_failures, timeout), timeout
        )

    def jacobian(
        self,
        *,
        wrt: Iterable[str] | None = None,
        inputs: Tensors | None = None,
        batch: Tensors | None = None,
        settings: Options | None = None,
        outputs: Outputs | None = None,
        frames: Frames | None = None,
        mode: Mode | None = None,
        allow_failures: bool = False,
        timeout: float | None = None,
    ) -> Jacobians:
        """As `Client.jacobian`, with changes as in `rollout`. The session is not changed."""
        request = Request(service_pb2.JacobianRequest(session_id=self.id), timeout)
        self._defaults.put(request, request.message.changes, inputs=inputs, batch=batch, settings=settings)
        self._defaults.fill_selection(request, outputs, frames)
        fill_jacobian(request, self._defaults, wrt, mode)
        return self._recovering(
            request, lambda: run_jacobian(self._connection, request, allow_failures, timeout), timeout
        )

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
        request = Request(service_pb2.StepRequest(open={"session_id": self.id}), timeout)
        opening = request.message.open
        fill(request, opening, driven=driven, wrt=wrt, keep_tape=keep_tape, resume=resume)
        fill(request, opening, expected_state_version=expected_state_version)
        if driven is not None:
            non_empty(opening.driven, "driven")
        self._defaults.fill(request, opening, outputs=outputs, by_member=by_member)
        self._defaults.put(request, opening.changes, inputs=inputs, batch=batch, settings=settings)
        if resume:
            self._handle.check_state()
        return Drive(self._handle, self._defaults, request, allow_failures, timeout)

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
        self._defaults.put(request, request.message.changes, inputs=inputs, batch=batch, settings=settings)
        info = self._call(request, service_pb2.UpdateSessionResponse).message.session
        self._handle.note(lambda history: history.updated(request.whole()))
        return info

    def info(self) -> service_pb2.Session:
        """The session's settings, input shapes, clock, state version and tapes, as they are now."""
        self._connection.finish_releases()
        request = Request(service_pb2.GetSessionRequest(session_id=self.id))
        return self._call(request, service_pb2.GetSessionResponse).message.session

    def inputs(self, *names: str) -> dict[str, Array]:
        """Reads the named inputs, or all that `info` lists, with boxes and random draws worked out."""
        request = Request(service_pb2.GetSessionRequest(session_id=self.id))
        fill(request, request.message, inputs=names or list(self.info().inputs))
        response = self._call(request, service_pb2.GetSessionResponse)
        return response.arrays(response.message.inputs)

    def state(self) -> dict[str, Any]:
        """The current state, as arguments: `rollout(**state)` starts where `rollout(resume=True)` would."""
        request = Request(service_pb2.GetSessionRequest(session_id=self.id, current_state=True))
        response = self._call(request, service_pb2.GetSessionResponse)
        self._handle.check_state()
        state = response.message.current_state
        return {
            "settings": {name: int(value.number_value) for name, value in state.settings.fields.items()},
            "inputs": response.arrays(state.inputs),
            "batch": response.arrays(state.batch),
        }

    def optimize(
        self,
        *,
        objective: Objective | None = None,
        optimizer: Options | None = None,
        truncate: int | None = None,
        batch_mean: bool | None = None,
        resume: bool = False,
        on_progress: Callable[[Optimization], object] | None = None,
        progress: bool = False,
        timeout: float | None = None,
    ) -> Optimization:
        """As `Client.optimize`, from the session's scene, which it does not change.

        The session keeps the optimiser's state, so the call goes on after a lost connection. With `resume`
        it starts from the state that an earlier call left, if there is one. `iterations` counts from the
        very start.
        """
        request = Request(service_pb2.OptimizeRequest(session_id=self.id), timeout)
        fill(request, request.message, resume=resume)
        self._defaults.fill(request, objective=objective, truncate=truncate, batch_mean=batch_mean)
        self._defaults.fill_optimizer(request, optimizer)
        optimization = run_optimization(
            self._connection, request, on_progress, progress, timeout, self._handle
        )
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
        request = Request(service_pb2.CheckGradientRequest(session_id=self.id), timeout)
        self._defaults.fill_selection(request, outputs, frames)
        self._defaults.fill_check(request, cotangents, objective, wrt)
        fill(request, request.message, tolerance=tolerance, seed=seed)
        check = read_check(self._connection.call(request, service_pb2.CheckGradientResponse, timeout).message)
        warn(check.report)
        return check

    def export(self, path: FilePath | None = None, *, timeout: float | None = None) -> bytes:
        """A snapshot for `Client.import_session`, with all but the tapes. `path` gets a private copy."""
        data = export_session(self._connection, self.id, timeout)
        if path is not None:
            replace_file(Path(path), data, private=True)
        return data

    def close(self) -> None:
        """Frees the session and its tapes."""
        self._handle.close()

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __deepcopy__(self, memo: object) -> Session:
        """Copies of a model share its session."""
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Session cannot be pickled: keep its scene, and make a session in each process")

    def __repr__(self) -> str:
        return f"<pullback.Session {self.id} at {self._connection.address}>"

    def _rollout_request(
        self,
        inputs: Tensors | None,
        batch: Tensors | None,
        settings: Options | None,
        outputs: Outputs | None,
        frames: Frames | None,
        timeout: float | None,
    ) -> Request[service_pb2.RolloutRequest]:
        request = Request(service_pb2.RolloutRequest(session_id=self.id), timeout)
        self._defaults.put(request, request.message.changes, inputs=inputs, batch=batch, settings=settings)
        self._defaults.fill_selection(request, outputs, frames)
        return request

    def _stream(
        self, request: Request[service_pb2.RolloutRequest], timeout: float | None, *, may_leave: bool
    ) -> Generator[Response[service_pb2.RolloutResponse], None, None]:
        if request.message.resume:
            self._handle.check_state()
        responses = self._connection.stream(
            request, service_pb2.RolloutResponse, timeout, may_leave=may_leave
        )
        has_ended = False
        try:
            with contextlib.closing(responses):
                for response in responses:
                    has_ended = response.message.HasField("summary")
                    if has_ended and not any(
                        status.code for status in response.message.summary.member_statuses
                    ):
                        self._handle.note(lambda history: history.rolled_out(request))
                    yield response
        except ABANDONED:
            if not has_ended:
                self._handle.note(History.moved_untraceably)
            raise

    def _call(self, request: Request[Any], response_type: type[MessageT]) -> Response[MessageT]:
        return self._recovering(request, lambda: self._connection.call(request, response_type))

    def _recovering(self, request: Request[Any], call: Callable[[], _T], timeout: float | None = None) -> _T:
        """So that a training loop that also updates or logs survives a restart."""
        message = request.message
        if (
            not self._handle.is_training
            or getattr(message, "resume", False)
            or getattr(message, "expected_state_version", 0)
        ):
            return call()

        def attempt() -> _T:
            message.session_id = self.id
            return call()

        return self._handle.persevere(attempt, timeout)
