"""The row in Pullback, as one session with a batch, timed from a Python client through gRPC on loopback."""

from contextlib import AbstractContextManager

from harness import evaluation
from harness.contract import Answer, Contender, Options

from rows.mpm2d_batch import problem
from rows.robot.problem import packed


def prepare(options: Options) -> AbstractContextManager[Contender]:
    batch = problem.policies(problem.member_count(options))._asdict()
    return evaluation.prepare(
        options,
        {**problem.SCENE, "batch": batch},
        lambda result: Answer(result.loss, packed(result.gradients[name] for name in batch)),
        objective=evaluation.along([-1.0, 0.0]),
        wrt=list(batch),
    )
