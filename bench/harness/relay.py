"""Carries connections to a server on loopback, and can cut or silence them."""

import contextlib
import socket
import struct
import threading


class Relay(contextlib.AbstractContextManager["Relay"]):
    def __init__(self, address: str) -> None:
        self._server = "127.0.0.1", int(address.rpartition(":")[2])
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.connections = 0
        self.silent = False
        # Unlike closing, this holds the port, so that a client's next try cannot reach another relay there.
        self.refuses = False
        self._lock = threading.Lock()
        self._ends: set[socket.socket] = set()
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    @property
    def is_idle(self) -> bool:
        return not self._ends

    def cut(self) -> None:
        with self._lock:
            for end in self._ends:
                _shut(end)

    def close(self) -> None:
        _shut(self._listener)
        self._acceptor.join()
        self._listener.close()
        self.cut()

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                if self.refuses:
                    client.close()
                else:
                    self.connections += 1
                    threading.Thread(target=self._carry, args=(client,), daemon=True).start()

    def _carry(self, client: socket.socket) -> None:
        """It closes a socket only when no thread uses it, or that one might read the next of its number."""
        with contextlib.suppress(OSError), client, socket.create_connection(self._server) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            with self._lock:
                self._ends |= {client, server}
            back = threading.Thread(target=self._copy, args=(server, client), daemon=True)
            back.start()
            self._copy(client, server)
            back.join()
            with self._lock:
                self._ends -= {client, server}

    def _copy(self, source: socket.socket, sink: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                if not self.silent:
                    sink.sendall(data)
        if not self.silent:
            _shut(sink)


def _shut(end: socket.socket) -> None:
    with contextlib.suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
