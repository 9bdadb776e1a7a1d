"""A private server that lives as long as its client."""

from __future__ import annotations

import atexit
import contextlib
import os
import selectors
import shutil
import signal
import subprocess
import tempfile
import time
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import grpc

from pullback._api.client import Client
from pullback._base.errors import Error, invalid
from pullback._wire.access import Access
from pullback._wire.connection import Connection

_PACKAGE = Path(__file__).resolve().parents[1]
_BANNER = "listening on "
_STOP_SECONDS = 10.0
# Nobody else waits for its memory, or reads its log.
_PRIVATE = ("--session-idle=0", "--tape-idle=0", "--grace=0", "--log-level=off")
# Runs the server until a line or the end of its input comes, as it does however this process dies. Linux's
# parent-death signal would not do: it is sent when the thread that started the child ends. USR1 ends the
# server at once, with no farewell for gRPC to log, and TERM is for a server that inherits USR1 as ignored.
_KEEPER = """
folder=$1
shift
"$@" "--listen=unix:$folder/socket" </dev/null &
exec >/dev/null 2>&1
trap '' USR1 TERM
read -r _
kill -USR1 0
kill -TERM 0
wait $!
status=$?
rm -rf "$folder"
exit $status
"""
# A socket's path has room for 107 bytes.
_LONGEST_TEMPORARY_FOLDER = 80


def local(
    *,
    device: Literal["auto", "cpu", "cuda"] = "auto",
    threads: int | None = None,
    instruction_set: Literal["auto", "avx512", "avx2", "baseline"] | None = None,
    tape_memory: int | str | None = None,
    device_memory: int | str | None = None,
    binary: str | os.PathLike[str] | None = None,
    timeout: float = 60.0,
) -> LocalClient:
    """Starts a server on a Unix socket that only this user can reach, and connects to it.

    The server stops when the client is closed, when neither the client nor anything made from it is in use,
    and when this process ends in any way. Ctrl-C does not reach it.

    Args:
        device: Where to simulate.
        threads: CPU threads for one simulation; all cores by default.
        instruction_set: The CPU's; the widest that it has by default. Results differ by rounding among them.
        tape_memory: Bytes for one rollout's checkpoints, as a number or as text such as "256MiB".
        device_memory: Bytes for all scenes and tapes, likewise.
        binary: The `pullback` program. By default it is `$PULLBACK_BINARY`, or else the first of the platform
            wheel's own copy, `build/bin/pullback` of the checkout that holds this package, and PATH's.
        timeout: The seconds to wait for the server to listen.
    """
    if not timeout > 0:
        raise invalid("timeout", timeout, "must be a positive number of seconds")
    options = {
        "device": device,
        "threads": threads,
        "instruction-set": instruction_set,
        "tape-memory": tape_memory,
        "device-memory": device_memory,
    }
    flags = [f"--{name}={value}" for name, value in options.items() if value is not None]
    server = _Server([find_binary(binary), "serve", *_PRIVATE, *flags])
    try:
        return LocalClient(server, server.await_address(timeout))
    except BaseException:
        server.stop()
        raise


class LocalClient(Client):
    """What `local` gives: a client that owns its server."""

    def __init__(self, server: _Server, address: str) -> None:
        connection = Connection(address, Access())
        super().__init__(connection)
        self._server_address = address
        # Sessions and runs hold the connection, and may outlive the client.
        self._stop_server = weakref.finalize(connection, server.stop)
        self._stop_server.atexit = False
        server.connection = weakref.ref(connection)

    @property
    def address(self) -> str:
        """The server's `unix:PATH`, for this user's other clients and processes."""
        return self._server_address

    def close(self) -> None:
        """Disconnects and stops the server. In a forked child it leaves the server running."""
        try:
            super().close()
        finally:
            self._stop_server()


class _Server:
    """A server's process under its keeper, in a session of their own that a terminal's signals miss."""

    def __init__(self, command: list[str]) -> None:
        self.connection: Callable[[], Connection | None] = lambda: None
        self._program = command[0]
        self._owner = os.getpid()
        # Unlike a pipe, a file never fills up and blocks the server.
        self._messages = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        fits = len(tempfile.gettempdirb()) <= _LONGEST_TEMPORARY_FOLDER
        private_folder = tempfile.mkdtemp(prefix="pullback-", dir=None if fits else "/tmp")
        self._keeper = subprocess.Popen(
            ["/bin/sh", "-c", _KEEPER, "pullback.local", private_folder, *command],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._messages,
            start_new_session=True,
        )
        assert self._keeper.stdin is not None and self._keeper.stdout is not None
        self._lifeline, self._output = self._keeper.stdin, self._keeper.stdout
        _servers.add(self)

    def await_address(self, timeout: float) -> str:
        deadline = time.monotonic() + timeout
        printed = b""
        with selectors.DefaultSelector() as selector:
            selector.register(self._output, selectors.EVENT_READ)
            while b"\n" not in printed:
                if time.monotonic() > deadline:
                    raise self._failure(f"did not listen within {timeout:g} seconds")
                if not selector.select(min(deadline - time.monotonic(), 1.0)):
                    continue
                if not (more := self._output.read(4096)):
                    raise self._failure(f"ended with status {self._end()}")
                printed += more
        line = printed.decode(errors="replace").partition("\n")[0]
        if not line.startswith(_BANNER):
            raise self._failure(f"is no Pullback server, for it printed {line!r}")
        return line.removeprefix(_BANNER)

    def stop(self) -> None:
        if os.getpid() == self._owner and not self._lifeline.closed:
            # First, while the server can still answer.
            if connection := self.connection():
                connection.close()
            self._end()
        self.close_files()

    def close_files(self) -> None:
        for file in (self._lifeline, self._output, self._messages):
            file.close()

    def disown(self) -> None:
        """For a forked child, whose copy of the lifeline would keep the server alive after its parent."""
        self.close_files()
        self._keeper.poll()  # Finds that it is no child of this process, so that Popen does not warn of it.

    def _end(self) -> int:
        if self._keeper.poll() is None:
            with contextlib.suppress(BrokenPipeError):
                self._lifeline.write(b"\n")
        try:
            return self._keeper.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(self._keeper.pid, signal.SIGKILL)
            return self._keeper.wait()

    def _failure(self, what: str) -> Error:
        self._end()
        self._messages.seek(0)
        said = self._messages.read().decode(errors="replace").strip()
        message = f"cannot start a server: {self._program} {what}" + (f": {said}" if said else "")
        return Error(message, code=grpc.StatusCode.FAILED_PRECONDITION, reason="SERVER_NOT_STARTED")


def find_binary(given: str | os.PathLike[str] | None) -> str:
    for field, name in (("binary", given), ("PULLBACK_BINARY", os.environ.get("PULLBACK_BINARY") or None)):
        if name is None:
            continue
        # A Path drops the "./" that tells a file here from a command.
        path = os.path.expanduser(name) if isinstance(name, str) else Path(name).expanduser().absolute()
        if found := shutil.which(path):
            return str(found)
        value, rule = os.fspath(name), "must name an executable file"
        message = f"{field} is {value!r}, but {rule}"
        raise Error(message, reason="INVALID_VALUE", field=field, value=value, rule=rule)
    places = [str(_PACKAGE / "bin/pullback")]
    if _PACKAGE.match("clients/python/pullback"):
        places.append(str(_PACKAGE.parents[2] / "build/bin/pullback"))
    for place in (*places, "pullback"):
        if found := shutil.which(place):
            return found
    raise Error(
        f"cannot start a server: there is no `pullback` program at {', at '.join(places)} or on PATH; "
        "install the platform wheel or the Debian package, run scripts/build, or set PULLBACK_BINARY",
        code=grpc.StatusCode.FAILED_PRECONDITION,
        reason="SERVER_NOT_FOUND",
    )


@atexit.register
def _stop_servers() -> None:
    for server in list(_servers):
        server.stop()


def _disown_servers() -> None:
    for server in list(_servers):
        server.disown()


_servers: weakref.WeakSet[_Server] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_servers)
