"""Pullback as the contender of a row whose loss is half the squared distance of one output from a target."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pullback

from harness import fields, server
from harness.contract import Answer, Contender, Options


@contextmanager
def prepare(
    options: Options, scene: dict[str, Any], *, output: str, target: fields.Field, wrt: str
) -> Iterator[Contender]:
    with (
        server.serve(options) as running,
        pullback.connect(running.address) as client,
        client.session(scene) as session,
    ):

        def run() -> Answer:
            with session.rollout(outputs=[output], keep_tape=True) as rollout:
                loss, cotangent = fields.loss_and_cotangent(rollout.outputs[output], target)
                return Answer(loss, rollout.vjp({output: cotangent}, wrt=[wrt])[wrt])

        yield Contender(client.info().version, run, server_pid=running.pid)
