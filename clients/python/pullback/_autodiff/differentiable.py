"""A rollout as a differentiable function of numpy arrays: all that PyTorch's and JAX's adapters share."""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection, Mapping
from typing import Any, Generic, TypeVar

import grpc
import numpy as np

from pullback._api.session import Session
from pullback._autodiff.passes import CallOptions, Pass, failed_members, may_give_nan, spoil
from pullback._autodiff.stacking import Argument, Stacking
from pullback._autodiff.tape import Tape
from pullback._base.errors import Error, invalid
from pullback._base.report import SimulationWarning, read_report
from pullback._base.types import Array, Frames, Options, Outputs, Shape
from pullback._calls.frames import gather_frames
from pullback._calls.history import History, Recipe, merged
from pullback._calls.recovery import ABANDONED
from pullback._wire.encoding import fill
from pullback._wire.tensors import Request, Response, numpy_dtype
from pullback.v1 import service_pb2

TensorT = TypeVar("TensorT")


class Function(Generic[TensorT]):
    """One call of a framework's `rollout`. Its arrays have leading axes as `_stacking` describes.

    Attributes:
        tensors: The inputs that the framework traces, until its adapter takes them.
        arguments: Their shapes and groups.
    """

    def __init__(
        self,
        session: Session,
        traced: Callable[[object], TensorT | None],
        *,
        inputs: Options | None,
        batch: Options | None,
        settings: Options | None,
        outputs: Outputs | None,
        frames: Frames | None,
        resume: bool = False,
        truncate: int | None,
        nan_on_failure: bool,
        timeout: float | None,
    ) -> None:
        """`traced` gives an input as the framework's tensor, or None if it is a constant."""
        if not isinstance(session, Session):
            raise invalid("session", session, "must be a Session, from client.session(scene)")
        # A ParameterDict is no Mapping.
        inputs, batch = (
            dict(given.items()) if given is not None and hasattr(given, "items") else given
            for given in (inputs, batch)
        )
        session._handle.is_training = True
        self.session = session
        self.tensors: dict[str, TensorT] = {}
        self.arguments: dict[str, Argument] = {}
        self._resume = resume
        constants = [
            self._split(field, given, traced) for field, given in (("inputs", inputs), ("batch", batch))
        ]
        for name in set(inputs or ()) & set(batch or ()):
            raise invalid(f"batch.{name}", "in `inputs` too", "must be given once")
        self._constants = session._rollout_request(
            constants[0], constants[1], settings, outputs, frames, timeout
        ).whole()
        backward = Request(service_pb2.VjpRequest())
        session._defaults.fill(backward, truncate=truncate)
        self._options = CallOptions(backward.message.truncate, timeout, nan_on_failure)
        if resume:
            # Spelt out, the state goes with the tape, and a repeat of the call cannot advance it twice.
            state = Request(service_pb2.RolloutRequest())
            fill(state, state.message.changes, **session._handle.persevere(session.state, timeout))
            self._constants.changes.CopyFrom(merged(state.whole().changes, self._constants.changes))
        for name in self.arguments:
            self._constants.changes.inputs.pop(name, None)
            self._constants.changes.batch.pop(name, None)

    def take_tensors(self) -> list[TensorT]:
        """In the order of `arguments`. This object may outlive them."""
        tensors, self.tensors = self.tensors, {}
        return list(tensors.values())

    def layouts(self) -> dict[str, tuple[Shape, np.dtype[Any]]]:
        """The outputs' shapes and dtypes, from the arguments' shapes alone."""
        message = service_pb2.EstimateRequest(
            changes=self._constants.changes, selection=self._constants.selection
        )
        for name, argument in self.arguments.items():
            (message.unknown_batch if argument.batched else message.unknown_inputs)[name].shape[:] = (
                argument.shape
            )

        def ask() -> service_pb2.EstimateResponse:
            message.session_id = self.session.id
            return self.session._connection.call(Request.of(message), service_pb2.EstimateResponse).message

        layouts = self.session._handle.persevere(ask, self._options.timeout).outputs
        return {key: (tuple(layouts[key].shape), numpy_dtype(layouts[key].dtype)) for key in sorted(layouts)}

    def forward(
        self, arrays: Mapping[str, Array], differentiable: Collection[str], *, keep_tape: bool
    ) -> tuple[dict[str, Array], Pass]:
        handle = self.session._handle
        try:
            return handle.persevere(
                lambda: self._roll_out(arrays, differentiable, keep_tape), self._options.timeout
            )
        except Error as error:
            if not (self._options.nan_on_failure and may_give_nan(error)):
                raise
            layouts = self.layouts()  # It raises what no values of the arguments would mend.
            handle.warn_once([SimulationWarning(str(error), reason="FAILED")])
        stacking = Stacking(self.arguments, arrays)
        outputs = {
            key: spoil(np.zeros(stacking.lead + shape, dtype), np.array(True))
            for key, (shape, dtype) in layouts.items()
        }
        shapes = {key: layouts[key][0] for key in _real_first(outputs)}
        tape = Tape(handle.connection, handle.history.recipe, self._constants)
        return _real_first(outputs), Pass(
            tape, self.arguments, shapes, stacking, self._options, has_failed=True
        )

    def without_tape(
        self,
        arrays: Mapping[str, Array],
        differentiable: Collection[str],
        recipe: Recipe,
        output_shapes: Mapping[str, Shape],
    ) -> Pass:
        """A pass that ran earlier, on the scene of `recipe`. Its tape is made when it is used."""
        stacking = Stacking(self.arguments, arrays)
        request = self.session._handle.persevere(
            lambda: self._request(stacking, arrays, differentiable, recipe), self._options.timeout
        )
        tape = Tape(self.session._connection, recipe, request.whole())
        return Pass(tape, self.arguments, output_shapes, stacking, self._options)

    def _roll_out(
        self, arrays: Mapping[str, Array], differentiable: Collection[str], keep_tape: bool
    ) -> tuple[dict[str, Array], Pass]:
        handle = self.session._handle
        stacking, recipe = Stacking(self.arguments, arrays), handle.history.recipe
        if self._resume and stacking.lead:
            raise cannot_resume("under vmap, which makes a batch of the session's state")
        request = self._request(stacking, arrays, differentiable, recipe)
        request.message.keep_tape = keep_tape
        try:
            sent, _, summary = gather_frames(handle.connection.stream(request, service_pb2.RolloutResponse))
        except ABANDONED:
            handle.note(History.moved_untraceably)
            raise
        tape = Tape(handle.connection, recipe, request.whole())
        if keep_tape:
            tape.hold(request.message.session_id, summary.tape_id)
        try:
            failed = failed_members(summary.member_statuses, self._options)
            if failed.any():
                handle.warn_once(
                    [SimulationWarning(summary.member_statuses[failed.argmax()].message, reason="FAILED")]
                )
            else:
                handle.note(lambda history: history.moved_by(tape.rollout))
            handle.warn_once(read_report(summary.report).warnings)
        except BaseException:
            tape.release()
            raise
        sent = _real_first(sent)
        shapes = {key: stacking.output_shape(array.shape) for key, array in sent.items()}
        outputs = {
            key: spoil(array, failed).reshape(stacking.lead + shapes[key]) for key, array in sent.items()
        }
        return outputs, Pass(tape, self.arguments, shapes, stacking, self._options)

    def _split(
        self, field: str, given: Options | None, traced: Callable[[object], TensorT | None]
    ) -> Options:
        """Takes the traced ones of `given`, and returns the rest."""
        if not isinstance(given, Mapping | None) or not all(isinstance(name, str) for name in given or ()):
            raise invalid(field, given, "must be a mapping from names to values")
        constants = {}
        for name, value in (given or {}).items():
            try:
                tensor: Any = traced(value)
            except (TypeError, ValueError, RuntimeError) as error:
                raise invalid(
                    f"{field}.{name}", value, f"must be an array of real numbers: {error}"
                ) from None
            if tensor is None:
                constants[name] = value
            else:
                self.tensors[name] = tensor
                self.arguments[name] = Argument(tuple(tensor.shape), batched=field == "batch")
                if field == "batch" and not tensor.ndim:
                    raise invalid(f"batch.{name}", "one number", "must have the member as first axis")
        return constants

    def _request(
        self, stacking: Stacking, arrays: Mapping[str, Array], differentiable: Collection[str], recipe: Recipe
    ) -> Request[service_pb2.RolloutRequest]:
        request = Request.of(self._repeat_batch(stacking, recipe) if stacking.is_stacked else self._constants)
        request.message.session_id = self.session.id
        given: dict[str, dict[str, Array]] = {"inputs": {}, "batch": {}}
        for name, argument in self.arguments.items():
            if stacking.is_batched(name, differentiable):
                whole = np.broadcast_to(arrays[name], stacking.lead + argument.shape)
                given["batch"][name] = stacking.spread(name, whole.reshape(stacking.count, *argument.shape))
            else:
                given["inputs"][name] = arrays[name].reshape(argument.shape)
        fill(request, request.message.changes, **given)
        return request

    def _repeat_batch(self, stacking: Stacking, recipe: Recipe) -> service_pb2.RolloutRequest:
        """The constants, with the call's own batch repeated for each place along the leading axes."""
        message = copy.deepcopy(self._constants)
        changes = message.changes
        own = {}
        for name, tensor in changes.batch.items():
            if not tensor.data and all(tensor.shape):
                raise invalid(f"batch.{name}", "a draw", "must be an array under vmap")
            own[name] = Response(message, memoryview(b"")).view(tensor)
        if kept := recipe.batched_names() - {*changes.inputs, *changes.batch, *self.arguments}:
            if recipe is not self.session._handle.history.recipe:
                raise stale_pass()
            own |= self.session.inputs(*kept)
        shapes = {name: array.shape for name, array in own.items()}
        shapes |= {name: argument.shape for name, argument in self.arguments.items() if argument.batched}
        for name, shape in shapes.items():
            if not shape or shape[0] != (stacking.members or shape[0]):
                rule = f"must have {stacking.members or 'the'} members on its first axis"
                raise invalid(f"batch.{name}", f"of shape {list(shape)}", rule)
            stacking.members = shape[0]
        for name, array in own.items():
            tensor = changes.batch[name]
            Request(message).put(tensor, array[:0])
            tensor.shape[0], tensor.data = len(array) * stacking.count, array.tobytes() * stacking.count
        return message


def _real_first(outputs: Mapping[str, Array]) -> dict[str, Array]:
    """Otherwise torch's gradcheck takes one output for another."""
    return dict(sorted(outputs.items(), key=lambda item: item[1].dtype.kind != "f"))


def cannot_resume(where: str) -> Error:
    message = f"resume does not work {where}: read session.state() outside it, and pass that in"
    return Error(message, code=grpc.StatusCode.FAILED_PRECONDITION, reason="OUT_OF_ORDER", field="resume")


def stale_pass() -> Error:
    return Error(
        "the tape of this forward pass is gone and its session has been updated since, so it cannot be made "
        "again: run the forward pass anew",
        code=grpc.StatusCode.FAILED_PRECONDITION,
        reason="NO_TAPE",
    )
