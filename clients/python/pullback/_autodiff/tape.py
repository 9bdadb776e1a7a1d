"""A tape that can be made again from its inputs, if the server has dropped it or it was freed."""

from collections.abc import Callable
from typing import TypeVar

from pullback._base.errors import NotFoundError
from pullback._calls.frames import gather_frames
from pullback._calls.history import Recipe
from pullback._calls.recovery import again, cook, persevere
from pullback._wire.connection import Connection, Lease
from pullback.v1 import service_pb2

_T = TypeVar("_T")


class Tape:
    """It is freed by `release` or when it is collected.

    Attributes:
        recipe: The session's scene when the rollout ran.
        rollout: The request, which spells out the state that it starts from.
    """

    def __init__(self, connection: Connection, recipe: Recipe, rollout: service_pb2.RolloutRequest) -> None:
        self.recipe = recipe
        self.rollout = rollout
        self.connection = connection
        self._held: tuple[str, str, Lease] | None = None
        self._is_in_own_session = False
        self._is_released = False

    def hold(self, session_id: str, tape_id: str) -> None:
        self._held = session_id, tape_id, self.connection.own_tape(self, session_id, tape_id)

    def use(self, call: Callable[[str, str, bool], _T], timeout: float | None, *, last: bool = False) -> _T:
        """Gives `call` the ids of a session and a tape, and whether it must have the server free the tape."""

        def attempt() -> _T:
            session_id, tape_id, lease = self._held or self._rebuild()
            frees = last and not self._is_in_own_session
            try:
                result = call(session_id, tape_id, frees)
            except NotFoundError:
                self._drop()
                raise
            if frees:
                lease.forget()
            return result

        try:
            return persevere(self.connection, attempt, timeout)
        finally:
            if last or self._is_released:
                self.release()

    def release(self) -> None:
        """Frees it in the background, and from now on after each use. Safe inside a finaliser."""
        self._is_released = True
        self._drop()

    def _drop(self) -> None:
        held, self._held = self._held, None
        if held is not None:
            held[2].end_soon()

    def _rebuild(self) -> tuple[str, str, Lease]:
        """In a session of its own: the user's may have another scene by now, and its state must not move."""
        session_id, lease = cook(self.connection, self.recipe, self)
        try:
            request = again(self.rollout, session_id)
            request.message.keep_tape = True
            summary = gather_frames(self.connection.stream(request, service_pb2.RolloutResponse))[2]
        except BaseException:
            lease.end_soon()
            raise
        self._is_in_own_session = True
        self._held = held = session_id, summary.tape_id, lease
        return held
