"""Makes sessions again after a server has lost them, and waits for one that is restarting."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, TypeVar

import grpc

from pullback._base.errors import DeadlineExceededError, Error, NotFoundError, UnavailableError
from pullback._base.report import SimulationWarning, issue
from pullback._calls.history import History, Recipe, Snapshot
from pullback._calls.snapshots import import_session
from pullback._wire.connection import DEFAULT_TIMEOUT, Connection, Lease
from pullback._wire.tensors import MessageT, Request
from pullback.v1 import service_pb2

_T = TypeVar("_T")

_PAUSE_SECONDS = 0.1
# Behind a balancer that spreads one client's calls, a session is lost as soon as it is made.
_MOST_LOSSES = 5

# After these, nobody knows whether the server finished the call.
ABANDONED = (DeadlineExceededError, GeneratorExit, KeyboardInterrupt)

_log = logging.getLogger("pullback")


def persevere(connection: Connection, attempt: Callable[[], _T], timeout: float | None) -> _T:
    """Repeats `attempt` while the server is away or has lost something, which the next attempt must mend.

    `timeout` holds for each call that it makes.
    """
    before = DEFAULT_TIMEOUT.set(DEFAULT_TIMEOUT.get() if timeout is None else timeout)
    try:
        return _repeat(connection, attempt)
    finally:
        DEFAULT_TIMEOUT.reset(before)


class Outage:
    """A time in which the server is away."""

    def __init__(self, connection: Connection) -> None:
        self._seconds = connection.recovery_timeout
        self._deadline: float | None = None

    def wait(self, error: UnavailableError) -> bool:
        """Pauses before the next attempt. False if it has lasted too long."""
        if self._deadline is None and self._seconds > 0:
            self._deadline = time.monotonic() + self._seconds
            _log.warning("%s; trying for %g seconds", str(error), self._seconds)
        if self._deadline is None or time.monotonic() >= self._deadline:
            return False
        time.sleep(_PAUSE_SECONDS)
        return True


def _repeat(connection: Connection, attempt: Callable[[], _T]) -> _T:
    losses, outage = 0, Outage(connection)
    while True:
        try:
            return attempt()
        except NotFoundError:
            losses += 1
            if losses == _MOST_LOSSES:
                raise
        except UnavailableError as error:
            if not outage.wait(error):
                raise


def again(message: MessageT, session_id: str) -> Request[MessageT]:
    """A request that was kept, for another session."""
    request: Request[Any] = Request.of(message)
    request.message.session_id = session_id
    if "expected_state_version" in message.DESCRIPTOR.fields_by_name:
        request.message.ClearField("expected_state_version")
    return request


def cook(connection: Connection, recipe: Recipe, owner: object, keep: bool = False) -> tuple[str, Lease]:
    """Makes a session that stands at its scene's start, and returns its id."""
    made = recipe.creation
    if isinstance(made, Snapshot):
        session_id = import_session(connection, made.data, DEFAULT_TIMEOUT.get()).id
    else:
        session_id = connection.call(Request.of(made), service_pb2.CreateSessionResponse).message.session.id
    lease = connection.own_session(owner, session_id, keep)
    try:
        if recipe.changes.ByteSize() or isinstance(made, Snapshot):
            update = service_pb2.UpdateSessionRequest(changes=recipe.changes, reset_state=True)
            connection.call(again(update, session_id), service_pb2.UpdateSessionResponse)
    except BaseException:
        lease.end_soon()
        raise
    return session_id, lease


class Handle:
    """A session's place on its server, and its history. Unless it is kept, it goes when this does."""

    def __init__(self, connection: Connection, session_id: str, recipe: Recipe, keep: bool) -> None:
        self.connection = connection
        self.id = session_id
        self.history = History(recipe, recipe, None if isinstance(recipe.creation, Snapshot) else ())
        self._keep = keep
        self._lease = connection.own_session(self, session_id, keep)
        self.is_training = False  # An adapter has used it, so its own calls recover too.
        self._closed = False
        self._warned: set[str] = set()
        self._lock = threading.Lock()

    def note(self, change: Callable[[History], History]) -> None:
        with self._lock:
            self.history = change(self.history)

    def warn_once(self, warnings: Iterable[SimulationWarning]) -> None:
        """For each reason: a training loop would repeat them, each time with other numbers."""
        for warning in warnings:
            if warning.reason not in self._warned:
                issue(warning)
                self._warned.add(warning.reason)

    def check_state(self) -> None:
        """Before a call that goes on from the current state."""
        if self.history.state_is_lost:
            raise Error(
                "the server lost the session's current state, and the calls that led to it were a drive, "
                "another client's, cut short, or too large or many to keep: roll out from the start, or "
                "reset the state",
                code=grpc.StatusCode.FAILED_PRECONDITION,
                reason="STATE_LOST",
                field="resume",
            )

    def persevere(self, call: Callable[[], _T], timeout: float | None) -> _T:
        """Repeats `call`, which must be safe to repeat, and restores the session if it is gone."""

        def attempt() -> _T:
            self.connection.check_usable()
            if self._closed:
                raise Error(
                    "the session is closed", code=grpc.StatusCode.FAILED_PRECONDITION, reason="CLOSED"
                )
            used = self.id
            try:
                return call()
            except NotFoundError:
                self.restore(used)
                raise

        return persevere(self.connection, attempt, timeout)

    def close(self) -> None:
        self._closed = True
        self._lease.end()

    def restore(self, lost_id: str) -> None:
        """Makes the session again, unless another thread has."""
        with self._lock:
            if self.id != lost_id or self._closed:
                return
            history = self.history
            session_id, lease = cook(self.connection, history.base, self, self._keep)
            try:
                for entry in history.journal or ():
                    self._replay(again(entry, session_id))
            except BaseException:
                lease.end_soon()
                raise
            self._lease.end_soon()
            self.id, self._lease = session_id, lease
            self.history = replace(history, state_is_lost=history.journal is None)
        # The owner of a kept session may have written its id down.
        level = logging.WARNING if self._keep else logging.INFO
        _log.log(level, "the server had lost session %s, which is now %s", lost_id, session_id)

    def _replay(self, request: Request[Any]) -> None:
        if isinstance(request.message, service_pb2.UpdateSessionRequest):
            self.connection.call(request, service_pb2.UpdateSessionResponse)
            return
        request.message.keep_tape = False
        for _ in self.connection.stream(request, service_pb2.RolloutResponse):
            pass
