"""The derivatives of a forward pass that a framework's adapter has run."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pullback._autodiff.stacking import Argument, Directions, Stacking, leading_axes
from pullback._autodiff.tape import Tape
from pullback._base.errors import Error, SimulationError, member_failures
from pullback._base.types import Array, Shape
from pullback._wire.encoding import fill
from pullback._wire.tensors import Request, Response
from pullback.v1 import error_pb2, service_pb2


@dataclass(frozen=True)
class CallOptions:
    truncate: int
    timeout: float | None
    nan_on_failure: bool


def failed_members(statuses: Sequence[error_pb2.Status], options: CallOptions) -> Array:
    """A truth for each member, or a single false if there is no batch. Raises unless failures give NaN."""
    if not options.nan_on_failure:
        member_failures(statuses, allowed=None)
    return np.array([status.code != 0 for status in statuses] or [False])


def spoil(array: Array, failed: Array) -> Array:
    """NaN where `failed` is true, whose elements each stand for an equal run of the array's."""
    if not failed.any() or array.dtype.kind != "f":
        return array
    return np.where(failed.reshape(-1, 1), np.nan, array.reshape(failed.size, -1)).reshape(array.shape)


@dataclass(frozen=True, eq=False)
class Pass:
    """A forward pass that has run.

    A derivative's `lead` is the pass's leading axes, with a 1 for each `vmap` that it was outside of.
    """

    tape: Tape
    arguments: Mapping[str, Argument]
    output_shapes: Mapping[str, Shape]
    stacking: Stacking
    options: CallOptions
    has_failed: bool = False  # As a whole, with `nan_on_failure`.

    def vjp(
        self, lead: Shape, cotangents: Mapping[str, Array], wrt: Collection[str], *, last: bool = False
    ) -> dict[str, Array]:
        """With `last`, frees the tape."""
        shapes, stacking = self.output_shapes, self.stacking
        directions = Directions(lead, [leading_axes(array, shapes[key]) for key, array in cotangents.items()])
        seeds = {}
        for key, array in cotangents.items():
            stacked = directions.stack(array, shapes[key])
            seeds[key] = stacked.reshape(directions.count, *stacking.sent_shape(shapes[key]))
        finite = (
            {key: np.nan_to_num(seed, nan=0, posinf=0, neginf=0) for key, seed in seeds.items()}
            if self.options.nan_on_failure
            else seeds
        )
        request = Request(service_pb2.VjpRequest(wrt=wrt, truncate=self.options.truncate))
        _put_seeds(request, "cotangents", finite, directions)
        own_shapes = {name: self.arguments[name].shape for name in wrt}
        response = self._call(request, service_pb2.VjpResponse, last)
        if response is None:
            return _all_nan(own_shapes, directions)
        failed = np.tile(
            failed_members(response.message.member_statuses, self.options), (directions.count, 1)
        )
        for seed in seeds.values() if self.options.nan_on_failure else ():
            failed |= ~np.isfinite(seed).reshape(*failed.shape, -1).all(2)
        gradients = {}
        for name, sent in response.arrays(response.message.gradients).items():
            is_by_member = stacking.is_batched(name, wrt)
            gradient = spoil(sent, failed if is_by_member else failed.any(1))
            gradients[name] = directions.unstack(
                stacking.collect(name, gradient, directions.count), own_shapes[name]
            )
        return gradients

    def jvp(self, lead: Shape, tangents: Mapping[str, Array]) -> dict[str, Array]:
        shapes = {name: argument.shape for name, argument in self.arguments.items()}
        directions = Directions(lead, [leading_axes(array, shapes[name]) for name, array in tangents.items()])
        seeds = {
            name: self.stacking.spread(name, directions.stack(array, shapes[name]))
            for name, array in tangents.items()
        }
        request = Request(service_pb2.JvpRequest())
        _put_seeds(request, "tangents", seeds, directions)
        response = self._call(request, service_pb2.JvpResponse, last=False)
        if response is None:
            return _all_nan(self.output_shapes, directions)
        failed = np.tile(failed_members(response.message.member_statuses, self.options), directions.count)
        return {
            key: directions.unstack(spoil(array, failed), self.output_shapes[key])
            for key, array in response.arrays(response.message.tangents).items()
        }

    def _call(self, request: Request[Any], response_type: Any, last: bool) -> Response[Any] | None:
        """None for a failure that is to give NaN."""

        def call(session_id: str, tape_id: str, frees: bool) -> Response[Any]:
            request.message.session_id, request.message.tape_id = session_id, tape_id
            if last:
                request.message.delete_tape = frees
            return self.tape.connection.call(request, response_type)

        try:
            return None if self.has_failed else self.tape.use(call, self.options.timeout, last=last)
        except Error as error:
            if self.options.nan_on_failure and may_give_nan(error):
                return None
            raise


def may_give_nan(error: Error) -> bool:
    """Whether other values of the inputs might have done."""
    return isinstance(error, SimulationError) or error.reason == "INVALID_VALUE"


def _put_seeds(request: Request[Any], field: str, seeds: Mapping[str, Array], directions: Directions) -> None:
    # One direction goes without its axis, so that an error gives the index that the user knows.
    if directions.count == 1:
        seeds = {name: array[0] for name, array in seeds.items()}
    else:
        request.message.directions = directions.count
    fill(request, request.message, **{field: seeds})


def _all_nan(shapes: Mapping[str, Shape], directions: Directions) -> dict[str, Array]:
    return {name: np.full(directions.lead + shape, np.nan) for name, shape in shapes.items()}
