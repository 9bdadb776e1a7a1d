"""The row in Pullback, timed from a Python client through gRPC on loopback."""

from contextlib import AbstractContextManager

from harness import evaluation
from harness.contract import Answer, Contender, Options

from rows.mpm3d import problem
from rows.mpm3d.problem import SCENE, Policy


def prepare(options: Options) -> AbstractContextManager[Contender]:
    return evaluation.prepare(
        options,
        {**SCENE, "inputs": SCENE["inputs"] | problem.policy()._asdict()},
        lambda result: Answer(result.loss, problem.packed(result.gradients[name] for name in Policy._fields)),
        objective=evaluation.along([-1.0, 0.0, 0.0]),
        wrt=Policy._fields,
    )
