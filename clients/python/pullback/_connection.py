"""The channel to one server: makes calls, and frees what the client holds there."""

import atexit
import contextlib
import functools
import os
import queue
import threading
import weakref
from collections.abc import Callable, Generator, Iterator
from typing import Any

import grpc

from pullback._errors import Error, from_rpc
from pullback._tensors import MessageT, Request, Response, join_chunks
from pullback.v1 import service_pb2

_RELEASE_SECONDS = 5.0
_SERVICE = service_pb2.DESCRIPTOR.services_by_name["PullbackService"]
_CHANNEL_OPTIONS = [
    # With gRPC's shared pool, a new client would inherit an earlier failure's back-off.
    ("grpc.use_local_subchannel_pool", 1),
    # Reads a reply's stream on the caller's thread, which halves the time of a small call.
    ("SingleThreadedUnaryStream", 1),
]


class Connection:
    def __init__(self, address: str) -> None:
        self.address = address
        self._channel = grpc.insecure_channel(address, _CHANNEL_OPTIONS)
        self._closed = False
        self._session_ids: set[str] = set()
        # A finaliser may run inside any allocation, even while gRPC holds its locks. So it only puts a job
        # on this queue, whose `put` is reentrant and never blocks, and a thread makes the call.
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        threading.Thread(target=_run_jobs, args=(self._jobs,), name="pullback-release", daemon=True).start()
        self._stop_jobs = weakref.finalize(self, self._jobs.put, None)
        _connections[self] = os.getpid()

    def stream(
        self, request: Request[Any], response_type: type[MessageT], timeout: float | None = None
    ) -> Generator[Response[MessageT], None, None]:
        """Makes the call that answers with `response_type`. Closing the generator cancels it."""
        name, method = self._method(response_type)
        try:
            # On the wire a stream of one message is a unary request, which gRPC sends with no extra thread.
            if not request.is_one_message:
                reply = self._channel.stream_stream(*method)(request.stream(), timeout=timeout)
            elif _SERVICE.methods_by_name[name].server_streaming:
                reply = self._channel.unary_stream(*method)(request.message, timeout=timeout)
            else:
                yield from join_chunks(
                    iter([self._channel.unary_unary(*method)(request.message, timeout=timeout)])
                )
                return
            try:
                yield from join_chunks(reply)
            finally:
                reply.cancel()
        except grpc.RpcError as error:
            raise from_rpc(error, self.address, request.pictures) from None

    def converse(
        self, messages: Iterator[Any], response_type: type[MessageT], timeout: float | None
    ) -> Generator[Response[MessageT], None, None]:
        """As `stream`, for a call with several requests. gRPC waits for `messages` on a thread of its own."""
        reply = self._channel.stream_stream(*self._method(response_type)[1])(messages, timeout=timeout)
        try:
            yield from join_chunks(reply)
        except grpc.RpcError as error:
            raise from_rpc(error, self.address) from None
        finally:
            reply.cancel()

    def call(
        self, request: Request[Any], response_type: type[MessageT], timeout: float | None = None
    ) -> Response[MessageT]:
        """Makes a call that has one response."""
        (response,) = self.stream(request, response_type, timeout)
        return response

    def own_session(self, owner: object, session_id: str) -> Callable[[], None]:
        """Frees the session when `owner` is collected, the connection closes or the result is called."""
        self._session_ids.add(session_id)
        return self._own(owner, functools.partial(self._delete_session, session_id))

    def own_tape(self, owner: object, session_id: str, tape_id: str) -> Callable[[], None]:
        """Frees the tape when `owner` is collected or the result is called."""
        return self._own(owner, functools.partial(self.delete_tape, session_id, tape_id))

    def delete_tape(self, session_id: str, tape_id: str) -> None:
        if session_id in self._session_ids:
            request = service_pb2.DeleteTapeRequest(session_id=session_id, tape_id=tape_id)
            self._release(Request(request), service_pb2.DeleteTapeResponse)

    def close(self) -> None:
        for session_id in self._session_ids.copy():
            self._delete_session(session_id)
        self._closed = True
        self._stop_jobs()
        self._channel.close()

    def _method(self, response_type: type[MessageT]) -> tuple[str, tuple[str, Any, Any]]:
        """The name of the call that answers with `response_type`, and what gRPC needs to make it."""
        if self._closed:
            raise Error("the client is closed", code=grpc.StatusCode.FAILED_PRECONDITION, reason="CLOSED")
        name = response_type.__name__.removesuffix("Response")
        request_type = getattr(service_pb2, f"{name}Request")
        return name, (
            f"/{_SERVICE.full_name}/{name}",
            request_type.SerializeToString,
            response_type.FromString,
        )

    def _delete_session(self, session_id: str) -> None:
        if session_id in self._session_ids:
            request = service_pb2.DeleteSessionRequest(session_id=session_id)
            self._release(Request(request), service_pb2.DeleteSessionResponse)
            self._session_ids.discard(session_id)

    def _release(self, request: Request[Any], response_type: type[MessageT]) -> None:
        # The thing may be gone already, or its server may be; neither should hide the error that led here.
        # gRPC raises ValueError if another thread has just closed the channel.
        with contextlib.suppress(Error, ValueError):
            self.call(request, response_type, _RELEASE_SECONDS)

    def _own(self, owner: object, release: Callable[[], None]) -> Callable[[], None]:
        finalizer = weakref.finalize(owner, self._jobs.put, release)
        finalizer.atexit = False

        def release_now() -> None:
            if finalizer.detach():
                release()

        return release_now


def _run_jobs(jobs: queue.SimpleQueue[Callable[[], None] | None]) -> None:
    while job := jobs.get():
        job()
        del job  # It would keep the connection alive through the wait.


# Each connection with the process that made it: a forked child must not free its parent's sessions.
_connections: weakref.WeakKeyDictionary[Connection, int] = weakref.WeakKeyDictionary()


@atexit.register
def _close_connections() -> None:
    for connection, process in list(_connections.items()):
        if process == os.getpid():
            connection.close()
