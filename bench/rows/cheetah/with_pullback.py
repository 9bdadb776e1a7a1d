"""The row in Pullback, timed from a Python client through gRPC on loopback."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pullback.mujoco
from harness import evaluation
from harness.contract import Answer, Contender, Options

from rows.cheetah import problem


def scene_of(robots: problem.Robots) -> dict[str, Any]:
    scene = pullback.mujoco.scene(robots.model, steps=robots.controls.shape[1])
    del scene["inputs"]["qpos"], scene["inputs"]["qvel"]
    return {**scene, "batch": {"qpos": robots.qpos, "qvel": robots.qvel, "actuation": robots.controls}}


@contextmanager
def prepare(options: Options, name: str = "half_cheetah") -> Iterator[Contender]:
    robots = problem.robots(name)
    # With an empty cache the warm-up includes compiling, as a peer's does.
    with (
        tempfile.TemporaryDirectory() as cache,
        evaluation.prepare(
            replace(options, server_flags=("--program-cache", cache, *options.server_flags)),
            scene_of(robots),
            lambda result: Answer(
                result.loss,
                result.gradients["actuation"].reshape(problem.MEMBERS, -1),
                strays=problem.STRAYS,
            ),
            objective=[{"kind": "linear", "output": "qpos", "weight": np.eye(robots.model.nq)[0]}],
            wrt=["actuation"],
        ) as contender,
    ):
        yield contender
