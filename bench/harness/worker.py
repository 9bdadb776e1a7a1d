"""Keeps one contender warm in a process of its own, and times it there on request."""

import contextlib
import importlib
import multiprocessing
import os
import signal
import sys
import time
import traceback
from dataclasses import dataclass
from multiprocessing.connection import Connection

from harness import machine, server
from harness.agreement import disagreement
from harness.contract import Answer, Options, Prepare

STOP_SECONDS = 2 * server.STOP_SECONDS


class WorkerError(Exception):
    """The contender raised, died, missed its closed form or ran out of time."""


@dataclass(frozen=True)
class Sample:
    version: str
    seconds: float
    answer: Answer
    peak_memory_bytes: int


class Worker:
    """The first sample includes imports, set-up and compilation; later ones are warm."""

    def __init__(self, module: str, options: Options, timeout_seconds: float) -> None:
        context = multiprocessing.get_context("spawn")
        self._timeout_seconds = timeout_seconds
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_answer_requests, args=(module, options, far_end))
        self._process.start()
        far_end.close()

    def sample(self) -> Sample:
        try:
            self._pipe.send(None)
            if not self._pipe.poll(self._timeout_seconds):
                raise WorkerError(f"no answer in {self._timeout_seconds:g} s")
            reply = self._pipe.recv()
        except (EOFError, ConnectionError):
            raise WorkerError("its process died") from None
        if not isinstance(reply, Sample):
            raise WorkerError(reply)
        return reply

    def close(self) -> None:
        if self._pipe.closed:
            return
        self._pipe.close()
        self._process.join(STOP_SECONDS)
        assert self._process.pid is not None
        # The worker leads its own group, so this reaches a server that it left behind and nothing else.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._process.join()


def _answer_requests(module: str, options: Options, pipe: Connection) -> None:
    os.setsid()
    # Frameworks print banners, and standard output is for the report.
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    try:
        pipe.recv()
        start = time.perf_counter()
        prepare: Prepare = importlib.import_module(module).prepare
        with prepare(options) as contender:
            while True:
                answer = contender.run()
                seconds = time.perf_counter() - start
                if contender.expected and (fault := disagreement(answer, contender.expected, "the truth's")):
                    raise WorkerError(fault)
                memory = machine.peak_memory_bytes(contender.server_pid or os.getpid())
                pipe.send(Sample(contender.version, seconds, answer, memory))
                pipe.recv()
                start = time.perf_counter()
    except (EOFError, BrokenPipeError):
        pass  # The harness closes the pipe to say stop.
    except Exception as error:
        traceback.print_exc()
        with contextlib.suppress(ConnectionError):
            pipe.send(f"{type(error).__name__}: {error}")
