"""The row in Pullback, timed from a Python client through gRPC on loopback."""

from contextlib import AbstractContextManager
from typing import Any

import pullback
from harness import evaluation
from harness.contract import Answer, Contender, Options

from rows.robot import problem
from rows.robot.problem import Policies


def scene(robots: int) -> dict[str, Any]:
    policies = problem.policies(robots)._asdict()
    inputs = {name: value for name, value in problem.SCENE["inputs"].items() if name not in policies}
    if robots > 1:
        return {**problem.SCENE, "inputs": inputs, "batch": policies}
    return {**problem.SCENE, "inputs": inputs | {name: value[0] for name, value in policies.items()}}


def prepare(options: Options, *, robots: int = 1, strays: int = 0) -> AbstractContextManager[Contender]:
    def answer(result: pullback.Evaluation) -> Answer:
        gradient = problem.packed(result.gradients[name].reshape(robots, -1) for name in Policies._fields)
        if problem.PRECISION == "float64":
            return Answer(result.loss, gradient, problem.FLOAT64_TOLERANCE)
        return Answer(result.loss, gradient, strays=strays)

    objective = evaluation.along([-1.0, 0.0])
    return evaluation.prepare(options, scene(robots), answer, objective=objective, wrt=Policies._fields)
