"""The row as a Tesseract, timed from its Python client through HTTP on loopback."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import peer_tesseract
from harness.contract import Answer, Contender, Options

from rows.call_large import problem


@contextmanager
def prepare(options: Options) -> Iterator[Contender]:
    with peer_tesseract.serve(Path(__file__).with_name("kernels_tesseract.py")) as (client, pid):

        def run() -> Answer:
            return problem.answer(client.apply({"values": problem.VALUES})["values"])

        yield Contender(peer_tesseract.VERSION, run, server_pid=pid, expected=problem.EXPECTED)
