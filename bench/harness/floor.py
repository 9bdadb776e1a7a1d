"""The least time that this machine could take for a row, from its peak rates and the row's work."""

import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import grpc
import numpy as np

from harness import machine, server
from harness.contract import Options
from harness.work import Work

MATRIX_SIDE = 2048
STREAM_BYTES = 256 << 20
MESSAGE_BYTES = 8 << 20


@dataclass(frozen=True)
class Rates:
    float32_operations: float
    float64_operations: float
    memory_bytes: float
    loopback_bytes: float
    call_seconds: float

    def seconds_for(self, work: Work) -> float:
        """Arithmetic and memory overlap. The call does not overlap with either."""
        rate = self.float64_operations if work.is_float64 else self.float32_operations
        cores = machine.core_count()
        computing = work.operations / (rate * min(work.most_cores or cores, cores) / cores)
        calling = self.call_seconds + work.sent_bytes / self.loopback_bytes
        return max(computing, work.memory_bytes / self.memory_bytes) + calling

    def best_with(self, other: "Rates") -> "Rates":
        """Other tenants may have slowed either measurement."""
        return Rates(
            max(self.float32_operations, other.float32_operations),
            max(self.float64_operations, other.float64_operations),
            max(self.memory_bytes, other.memory_bytes),
            max(self.loopback_bytes, other.loopback_bytes),
            min(self.call_seconds, other.call_seconds),
        )

    def __str__(self) -> str:
        return (
            f"{self.float32_operations / 1e9:.0f} GFLOP/s in float32 and "
            f"{self.float64_operations / 1e9:.0f} in float64, "
            f"{self.memory_bytes / 1e9:.0f} GB/s of memory, {self.loopback_bytes / 1e9:.1f} GB/s "
            f"through a socket, and {self.call_seconds * 1e3:.2f} ms for an empty gRPC call"
        )


def measure(options: Options) -> Rates:
    return Rates(_multiplying("float32"), _multiplying("float64"), _copying(), _sending(), _calling(options))


def _best_seconds(action: Callable[[], object], tries: int) -> float:
    def timed() -> float:
        start = time.perf_counter()
        action()
        return time.perf_counter() - start

    return min(timed() for _ in range(tries))


def _multiplying(dtype: str) -> float:
    """numpy's BLAS takes every core, and comes within a few percent of their peak."""
    a, b, product = (np.ones((MATRIX_SIDE, MATRIX_SIDE), dtype) for _ in range(3))
    return 2 * MATRIX_SIDE**3 / _best_seconds(lambda: np.matmul(a, b, out=product), 5)


def _copying() -> float:
    """Counts the bytes that are read and those that are written."""
    cores = machine.core_count()
    sources, targets = (np.array_split(np.ones(STREAM_BYTES, np.uint8), cores) for _ in range(2))
    with ThreadPoolExecutor(cores) as pool:
        return 2 * STREAM_BYTES / _best_seconds(lambda: list(pool.map(np.copyto, targets, sources)), 5)


def _sending() -> float:
    message, room = bytes(MESSAGE_BYTES), bytearray(MESSAGE_BYTES)
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_connection(listener.getsockname()) as sender,
        listener.accept()[0] as receiver,
    ):

        def send() -> None:
            thread = threading.Thread(target=sender.sendall, args=(message,))
            thread.start()
            receiver.recv_into(room, MESSAGE_BYTES, socket.MSG_WAITALL)
            thread.join()

        return MESSAGE_BYTES / _best_seconds(send, 20)


def _calling(options: Options) -> float:
    """gRPC itself answers the health check, so none of Pullback's code runs on either side."""
    with (
        server.serve(options) as running,
        grpc.insecure_channel(running.address, [("grpc.enable_http_proxy", 0)]) as channel,
    ):
        check: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(
            "/grpc.health.v1.Health/Check"
        )
        return _best_seconds(lambda: [check(b"", timeout=60) for _ in range(20)], 20) / 20
