"""Certificates, tokens and other things for the tests of a shared server."""

import contextlib
import json
import socket
import struct
import subprocess
import threading
from pathlib import Path

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

TOKENS = {"ada": "ada-0123456789abcdef", "bob": "bob-0123456789abcdef"}


def certify(folder, name, authority=None):
    """Writes NAME.pem and NAME.key. With no authority it is one."""
    command = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2 -subj /CN={name}"
    command += f" -keyout {name}.key -out {name}.pem"
    if authority:
        command += f" -CA {authority}.pem -CAkey {authority}.key -addext basicConstraints=CA:false"
        command += " -addext subjectAltName=DNS:localhost,IP:127.0.0.1"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)


def make_keys(folder):
    """The team's authority `ca`, with `server`, `ada` and `bob`; `eve` from another; and `tokens`."""
    for authority, names in (("ca", ("server", "ada", "bob")), ("other", ("eve",))):
        certify(folder, authority)
        for name in names:
            certify(folder, name, authority)
    (folder / "tokens").write_text("".join(f"{user} {token}\n" for user, token in TOKENS.items()))
    return folder


def tls_flags(keys):
    return "--tls-cert", keys / "server.pem", "--tls-key", keys / "server.key"


def certified(keys, name):
    """Arguments of `connect`."""
    return {"tls_ca": keys / "ca.pem", "tls_cert": keys / f"{name}.pem", "tls_key": keys / f"{name}.key"}


def is_serving(channel: grpc.Channel):
    reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), timeout=60)
    return reply.status == health_pb2.HealthCheckResponse.SERVING


def events(log, name):
    lines = log.read_text().splitlines(keepends=True)
    entries = [json.loads(line) for line in lines if line.startswith("{") and line.endswith("\n")]
    return [entry for entry in entries if entry["event"] == name]


def peak_bytes(process):
    return int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) << 10


class Link:
    """A relay to a server on loopback, which a test can cut or silence."""

    def __init__(self, address):
        self._port = int(address.rpartition(":")[2])
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.silent = False
        self._sockets = []
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        while self._sockets:
            with contextlib.suppress(OSError), self._sockets.pop() as end:
                end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                end.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                ends = self._listener.accept()[0], socket.create_connection(("127.0.0.1", self._port))
                self._sockets += ends
                for pair in (ends, ends[::-1]):
                    pair[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._relay, args=pair, daemon=True).start()

    def _relay(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                if not self.silent:
                    sink.sendall(data)
