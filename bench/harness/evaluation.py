"""Pullback as a row's contender: one call on a session, from a Python client through gRPC on loopback."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import pullback

from harness import fields, server
from harness.contract import Answer, Contender, Options


@contextmanager
def prepare(
    options: Options,
    scene: dict[str, Any],
    answer: Callable[[pullback.Evaluation], Answer],
    *,
    objective: list[dict[str, Any]],
    wrt: Sequence[str],
) -> Iterator[Contender]:
    with (
        server.serve(options) as running,
        pullback.connect(running.address) as client,
        client.session(scene) as session,
    ):
        yield Contender(
            client.info().version,
            lambda: answer(session.evaluate(outputs=[], objective=objective, wrt=wrt)),
            rollout=lambda: session.evaluate(outputs=[], objective=objective, wrt=[]),
            server_pid=running.pid,
        )


def along(direction: Sequence[float]) -> list[dict[str, Any]]:
    """The objective that is the final mean x along a direction."""
    return [{"kind": "linear", "output": "x", "mean": True, "weight": direction}]


def fit(
    options: Options, scene: dict[str, Any], *, output: str, target: fields.Field, wrt: str
) -> AbstractContextManager[Contender]:
    """The loss is half the squared distance of one output from a target, which every call carries."""
    objective = [{"kind": "squared_distance", "output": output, "target": target, "weight": 0.5}]
    return prepare(
        options,
        scene,
        lambda result: Answer(result.loss, result.gradients[wrt]),
        objective=objective,
        wrt=[wrt],
    )
