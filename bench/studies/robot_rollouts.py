"""Rollouts alone of Gymnasium's robots, beside MuJoCo's own threaded `rollout`."""

import os
from collections.abc import Iterator

import mujoco
import numpy as np
import pullback
from harness import report, server
from harness.contract import Options
from harness.timing import interleaved_medians
from mujoco.rollout import Rollout
from rows.cheetah import problem
from rows.cheetah.with_pullback import scene_of

SIZES = ((problem.MEMBERS, problem.STEPS), (1, 1000), (512, 200))


def _times(client: pullback.Client, robots: problem.Robots, rounds: int) -> list[float]:
    threads = len(os.sched_getaffinity(0))
    data = [mujoco.MjData(robots.model) for _ in range(threads)]
    starts = np.column_stack([np.zeros(len(robots.qpos)), robots.qpos, robots.qvel])
    with client.session(scene_of(robots)) as session, Rollout(nthread=threads) as pool:
        return interleaved_medians(
            [
                lambda: session.evaluate(outputs=["qpos", "qvel"]),
                lambda: pool.rollout(robots.model, data, starts, robots.controls),
            ],
            rounds,
        )


def _lines(client: pullback.Client, rounds: int) -> Iterator[list[str]]:
    for name in ("half_cheetah", "ant", "humanoid"):
        for members, steps in SIZES:
            own, peer = _times(client, problem.robots(name, members, steps), rounds)
            each = [f"{seconds / members / steps * 1e6:.2f}" for seconds in (own, peer)]
            yield [name, f"{members} × {steps:,}", *each, f"{peer / own:.2f}"]


def measure(options: Options, rounds: int, timeout_seconds: float) -> str:
    with server.serve(options) as running, pullback.connect(running.address) as client:
        columns = ["Model", "Members × steps", "Pullback", "MuJoCo", "Lead"]
        table = report.table(columns, list(_lines(client, rounds)), text_columns={0})
    return f"Microseconds for each member and step.\n\n{table}"
