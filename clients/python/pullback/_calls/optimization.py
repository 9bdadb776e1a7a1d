"""Follows an optimisation's stream of progress."""

import contextlib
import time
import uuid
from collections.abc import Callable, Generator, Iterable, Iterator

import numpy as np

from pullback._base.errors import Error, NotFoundError, UnavailableError
from pullback._base.optimizer_state import Optimization
from pullback._base.progress import progress_bar
from pullback._base.report import read_report
from pullback._base.types import Array
from pullback._calls.recovery import Handle, Outage
from pullback._wire.connection import Connection
from pullback._wire.tensors import Request, Response
from pullback.v1 import service_pb2


def run_optimization(
    connection: Connection,
    request: Request[service_pb2.OptimizeRequest],
    on_progress: Callable[[Optimization], object] | None,
    progress: bool,
    timeout: float | None,
    session: Handle | None = None,
) -> Optimization:
    state = None
    optimizer = request.message.optimizer
    with (
        progress_bar(
            progress, "it", optimizer.iterations if optimizer.HasField("iterations") else None
        ) as bar,
        contextlib.closing(_responses(connection, request, timeout, session)) as responses,
    ):
        try:
            for state in _states(responses):
                if bar is not None:
                    bar.set_postfix(loss=state.loss, best=state.best_loss, refresh=False)
                    bar.update(state.iteration - bar.n)
                if on_progress is not None:
                    on_progress(state)
        except Error as error:
            error.optimization = state
            raise
    assert state is not None, "a call that succeeds reports at least its start"
    return state


def _responses(
    connection: Connection,
    request: Request[service_pb2.OptimizeRequest],
    timeout: float | None,
    session: Handle | None,
) -> Generator[Response[service_pb2.OptimizeResponse], None, None]:
    """After a lost connection it goes on from the session's state, or starts again if there is none."""
    start, left, outage = time.monotonic(), timeout, Outage(connection)
    request.message.run_id, furthest = uuid.uuid4().hex, -1
    was_away = is_lost = False
    while True:
        try:
            if is_lost and session is not None:
                session.restore(request.message.session_id)
                request.message.session_id, was_away, is_lost = session.id, False, False
            with contextlib.closing(
                connection.stream(request, service_pb2.OptimizeResponse, left, may_leave=True)
            ) as stream:
                for response in stream:
                    # An iteration that breaks the call every time must not be tried for ever.
                    if response.message.progress.iteration > furthest:
                        furthest, outage = response.message.progress.iteration, Outage(connection)
                    yield response
            return
        except UnavailableError as error:
            was_away = True
            if not outage.wait(error):
                raise
        except NotFoundError:
            if not was_away or is_lost:
                raise
            is_lost = True
        left = None if timeout is None else max(timeout - (time.monotonic() - start), 0)


def _states(responses: Iterable[Response[service_pb2.OptimizeResponse]]) -> Iterator[Optimization]:
    # Each state views a prefix of this buffer, so a long run does not copy its history at every step.
    losses: Array = np.empty(0)
    best_inputs: dict[str, Array] = {}
    best_batch: dict[str, Array] = {}
    best_report = None
    for response in responses:
        progress = response.message.progress
        if progress.iteration >= losses.size:
            losses = np.append(losses, np.full(2 * progress.iteration + 1 - losses.size, np.nan))
        losses[progress.iteration] = progress.loss
        best_inputs = response.arrays(progress.best_inputs) or best_inputs
        best_batch = response.arrays(progress.best_batch) or best_batch
        report = read_report(progress.report)
        if best_report is None or progress.best_iteration == progress.iteration:
            best_report = report
        yield Optimization(
            iteration=progress.iteration,
            loss=progress.loss,
            gradient_norm=progress.gradient_norm,
            losses=losses[: progress.iteration + 1],
            best_iteration=progress.best_iteration,
            best_loss=progress.best_loss,
            best_inputs=best_inputs,
            best_batch=best_batch,
            stop_reason=progress.stop_reason,
            report=report,
            best_report=best_report,
        )
