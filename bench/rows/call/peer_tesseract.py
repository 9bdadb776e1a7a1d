"""The row as a Tesseract, timed from its Python client through HTTP on loopback."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import peer_tesseract
from harness.contract import Answer, Contender, Options

from rows.call import problem


@contextmanager
def prepare(options: Options) -> Iterator[Contender]:
    with peer_tesseract.serve(Path(__file__).with_name("kernels_tesseract.py")) as (client, pid):

        def run() -> Answer:
            loss, cotangent = problem.loss_and_cotangent(client.apply(problem.INPUTS)["x"])
            gradients = client.vector_jacobian_product(
                problem.INPUTS, list(problem.INPUTS), ["x"], {"x": cotangent}
            )
            return problem.answer(loss, gradients)

        yield Contender(peer_tesseract.VERSION, run, server_pid=pid, expected=problem.EXPECTED)
