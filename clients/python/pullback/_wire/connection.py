"""The channel to one server: makes calls, and frees what the client holds there."""

import atexit
import contextlib
import ctypes
import functools
import os
import queue
import threading
import weakref
from collections.abc import Callable, Generator, Iterator
from contextvars import ContextVar
from typing import Any

import grpc
import grpc.experimental

from pullback._base.errors import Error, from_rpc
from pullback._base.places import locate
from pullback._wire.access import Access, is_on_this_machine
from pullback._wire.tensors import MessageT, Request, Response, join_chunks
from pullback.v1 import service_pb2

_RELEASE_SECONDS = 5.0
_SERVICE = service_pb2.DESCRIPTOR.services_by_name["PullbackService"]
_CHANNEL_OPTIONS = [
    # With gRPC's shared pool, a new client would inherit an earlier failure's back-off.
    ("grpc.use_local_subchannel_pool", 1),
    # gRPC's own back-off grows to two minutes, long after a server has restarted.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    # A restarted pod has a new address, which gRPC would look up only every 30 s.
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
    # gRPC's own window starts at 64 KiB, and a large reply would wait for it to open again and again.
    ("grpc.http2.lookahead_bytes", 8 << 20),
    # Pings keep a long silent call alive through routers, and find a server that has gone without a word.
    ("grpc.keepalive_time_ms", 60_000),
    ("grpc.keepalive_timeout_ms", 60_000),
    ("grpc.http2.max_pings_without_data", 0),
    # Reads a reply's stream on the caller's thread, which saves a quarter of a small call's time.
    (grpc.experimental.ChannelOptions.SingleThreadedUnaryStream, 1),
]

# For the calls that have none of their own.
DEFAULT_TIMEOUT: ContextVar[float | None] = ContextVar("timeout", default=None)

_Jobs = queue.SimpleQueue[Callable[[], None] | None]


class Lease:
    """Frees something on the server once: when asked to or, unless `lasting`, when its owner goes."""

    def __init__(
        self, owner: object, jobs: _Jobs, release: Callable[[], None], lasting: bool = False
    ) -> None:
        self._jobs, self._release = jobs, release
        self._finalizer = weakref.finalize(owner, (lambda _: None) if lasting else jobs.put, release)
        self._finalizer.atexit = False

    def end(self) -> None:
        if self._finalizer.detach():
            self._release()

    def end_soon(self) -> None:
        """Safe inside a finaliser."""
        if self._finalizer.detach():
            self._jobs.put(self._release)

    def forget(self) -> None:
        """For a thing that the server has freed already."""
        self._finalizer.detach()


class Connection:
    def __init__(
        self, address: str, access: Access, recovery_timeout: float = 0.0, device: str = "auto"
    ) -> None:
        _claim_grpc()
        self.address = address
        self.recovery_timeout = recovery_timeout
        # A proxy's loopback is not ours.
        options = [*_CHANNEL_OPTIONS, ("grpc.enable_http_proxy", int(not is_on_this_machine(address)))]
        if access.credentials is None:
            self._channel = grpc.insecure_channel(address, options)
        else:
            self._channel = grpc.secure_channel(address, access.credentials, options)
        self._headers = access.headers if device == "auto" else (*access.headers, ("x-device", device))
        self._methods: dict[tuple[str, str], Any] = {}
        self._closed = False
        # The open sessions, with the latest state version that each has shown. A server that was killed may
        # return with an earlier one, and then refuses calls that would take it for this.
        self._versions: dict[str, int] = {}
        self._kept_ids: set[str] = set()
        # A finaliser may run inside any allocation, even while gRPC holds its locks. So it only puts a job
        # on this queue, whose `put` is reentrant and never blocks, and a thread makes the call.
        self._jobs: _Jobs = queue.SimpleQueue()
        threading.Thread(target=_run_jobs, args=(self._jobs,), name="pullback-release", daemon=True).start()
        self._stop_jobs = weakref.finalize(self, self._jobs.put, None)
        _connections.add(self)

    def stream(
        self,
        request: Request[Any],
        response_type: type[MessageT],
        timeout: float | None = None,
        *,
        may_leave: bool = False,
    ) -> Generator[Response[MessageT], None, None]:
        """Makes the call that answers with `response_type`. Closing the generator cancels it.

        A caller that `may_leave` before the end must say so: gRPC frees a cancelled stream only on a thread.
        """
        name = response_type.__name__.removesuffix("Response")
        timeout = _unspent(DEFAULT_TIMEOUT.get() if timeout is None else timeout)
        # On the wire a stream of one message is a unary request, which gRPC sends with no extra thread.
        sent: object = None if may_leave else request.as_one_message()
        if sent is None:
            kind, sent = "stream_stream", request.stream()
        else:
            kind = "unary_stream" if _SERVICE.methods_by_name[name].server_streaming else "unary_unary"
        session_id = getattr(request.message, "session_id", "")
        try:
            reply = self._method(name, kind)(sent, timeout=timeout, metadata=self._metadata(session_id))
            yield from self._responses(
                iter([reply]) if kind == "unary_unary" else reply, response_type, session_id
            )
        except grpc.RpcError as error:
            self.check_usable()  # Another thread may have closed it.
            raise locate(
                from_rpc(_untied(error), self.address, request.shape_advice), request.sources
            ) from None

    def converse(
        self,
        messages: Iterator[bytes],
        response_type: type[MessageT],
        timeout: float | None,
        session_id: str = "",
    ) -> Generator[Response[MessageT], None, None]:
        """As `stream`, for a call with several requests. gRPC waits for `messages` on a thread of its own."""
        method = self._method(response_type.__name__.removesuffix("Response"), "stream_stream")
        try:
            reply = method(messages, timeout=_unspent(timeout), metadata=self._metadata(session_id))
            yield from self._responses(reply, response_type, session_id)
        except grpc.RpcError as error:
            raise from_rpc(_untied(error), self.address) from None

    def call(
        self, request: Request[Any], response_type: type[MessageT], timeout: float | None = None
    ) -> Response[MessageT]:
        """Makes a call that has one response."""
        (response,) = self.stream(request, response_type, timeout)
        return response

    def own_session(self, owner: object, session_id: str, keep: bool = False) -> Lease:
        """Closing the connection frees the session too. With `keep`, only `Lease.end` does."""
        self._versions[session_id] = 0
        if keep:
            self._kept_ids.add(session_id)
        release = functools.partial(self._delete_session, session_id)
        return Lease(owner, self._jobs, release, lasting=keep)

    def own_tape(self, owner: object, session_id: str, tape_id: str) -> Lease:
        return Lease(owner, self._jobs, functools.partial(self._delete_tape, session_id, tape_id))

    def finish_releases(self) -> None:
        """Waits until what was collected so far is freed, so that the server's lists no longer show it."""
        self.check_usable()
        done = threading.Event()
        self._jobs.put(done.set)
        done.wait(_RELEASE_SECONDS)

    def check_usable(self) -> None:
        _claim_grpc()
        if self._closed:
            raise Error("the client is closed", code=grpc.StatusCode.FAILED_PRECONDITION, reason="CLOSED")

    def close(self) -> None:
        if _is_forked():
            return  # The sessions and the socket are the parent's.
        for session_id in self._versions.keys() - self._kept_ids:
            self._delete_session(session_id)
        self._closed = True
        self._stop_jobs()
        self._channel.close()

    def _method(self, name: str, kind: str) -> Any:
        """What makes a call, with bytes in and out."""
        self.check_usable()
        if (name, kind) not in self._methods:
            self._methods[name, kind] = getattr(self._channel, kind)(f"/{_SERVICE.full_name}/{name}")
        return self._methods[name, kind]

    def _metadata(self, session_id: str) -> tuple[tuple[str, str], ...]:
        version = self._versions.get(session_id)
        return (*self._headers, ("x-seen-state-version", str(version))) if version else self._headers

    def _responses(
        self, reply: Any, response_type: type[MessageT], session_id: str
    ) -> Iterator[Response[MessageT]]:
        is_stream = hasattr(reply, "cancel")
        if is_stream:
            _streams.add(reply)
        try:
            for response in join_chunks(reply, response_type):
                version = _version_in(response.message)
                if version > self._versions.get(session_id, version):
                    self._versions[session_id] = version
                yield response
                _claim_grpc()  # The caller may have forked with the stream open.
        finally:
            if is_stream and not _is_forked():
                reply.cancel()

    def _delete_tape(self, session_id: str, tape_id: str) -> None:
        if session_id in self._versions:
            request = service_pb2.DeleteTapeRequest(session_id=session_id, tape_id=tape_id)
            self._release(Request(request), service_pb2.DeleteTapeResponse)

    def _delete_session(self, session_id: str) -> None:
        if session_id in self._versions:
            request = service_pb2.DeleteSessionRequest(session_id=session_id)
            self._release(Request(request), service_pb2.DeleteSessionResponse)
            self._versions.pop(session_id, None)
            self._kept_ids.discard(session_id)

    def _release(self, request: Request[Any], response_type: type[MessageT]) -> None:
        # The thing may be gone already, or its server may be; neither should hide the error that led here.
        # gRPC raises ValueError if another thread has just closed the channel.
        with contextlib.suppress(Error, ValueError):
            self.call(request, response_type, _RELEASE_SECONDS)


def _unspent(timeout: float | None) -> float | None:
    """gRPC rounds a deadline up to the next millisecond, in which a quick call might take effect."""
    if timeout is not None and timeout <= 0:
        raise Error(
            f"timeout: {timeout} s leaves no time for the call", code=grpc.StatusCode.DEADLINE_EXCEEDED
        )
    return timeout


def _version_in(message: object) -> int:
    if isinstance(message, service_pb2.RolloutResponse | service_pb2.StepResponse):
        return message.summary.state_version
    return message.session.state_version if isinstance(message, service_pb2.UpdateSessionResponse) else 0


def _untied(error: grpc.RpcError) -> grpc.RpcError:
    """gRPC's errors hold themselves through their tracebacks, and so the callers' tensors and tapes."""
    return error.with_traceback(None)


def _run_jobs(jobs: _Jobs) -> None:
    while job := jobs.get():
        job()
        del job  # It would keep the connection alive through the wait.


_connections: weakref.WeakSet[Connection] = weakref.WeakSet()
_streams: weakref.WeakSet[grpc.Call] = weakref.WeakSet()
_grpc_process: int | None = None


def _is_forked() -> bool:
    return _grpc_process not in (None, os.getpid())


def _claim_grpc() -> None:
    """gRPC's threads do not survive a fork, and without them even a new channel may wait for ever."""
    global _grpc_process
    if _is_forked():
        raise Error(
            "this process was forked after its parent had connected, and gRPC does not survive that: "
            'start workers with multiprocessing.get_context("spawn") and connect in each, '
            "or fork before the first connect",
            code=grpc.StatusCode.FAILED_PRECONDITION,
            reason="FORKED",
        )
    _grpc_process = os.getpid()


def _leak_streams() -> None:
    """gRPC cancels a collected stream, even at exit, and a child would do so on the parent's socket."""
    for stream in _streams:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(stream))


if hasattr(os, "register_at_fork"):  # Windows does not fork.
    os.register_at_fork(after_in_child=_leak_streams)


@atexit.register
def _close_connections() -> None:
    for connection in list(_connections):
        connection.close()
