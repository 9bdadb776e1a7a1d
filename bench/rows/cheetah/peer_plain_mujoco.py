"""The row in MuJoCo: one-sided differences for each step's Jacobians, on a thread for each core."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import mujoco
import numpy as np
from harness.contract import Answer, Contender, Options

from rows.cheetah import problem


def differentiate(robots, members):
    model, size = robots.model, 2 * robots.model.nv
    data = mujoco.MjData(model)
    by_state, by_control = np.empty((problem.STEPS, size, size)), np.empty((problem.STEPS, size, model.nu))
    loss, gradient = 0.0, np.empty((len(members), problem.STEPS, model.nu))
    for row, member in enumerate(members):
        data.qpos, data.qvel = robots.qpos[member], robots.qvel[member]
        for k, data.ctrl in enumerate(robots.controls[member]):
            mujoco.mjd_transitionFD(model, data, 1e-6, False, by_state[k], by_control[k], None, None)
            mujoco.mj_step(model, data)
        loss += data.qpos[0]
        adjoint = np.eye(size)[0]
        for k in reversed(range(problem.STEPS)):
            gradient[row, k], adjoint = adjoint @ by_control[k], adjoint @ by_state[k]
    return loss, gradient


@contextmanager
def prepare(options: Options, name: str = "half_cheetah") -> Iterator[Contender]:
    robots, threads = problem.robots(name), len(os.sched_getaffinity(0))
    shares = np.array_split(np.arange(problem.MEMBERS), threads)
    with ThreadPoolExecutor(threads) as pool:

        def run() -> Answer:
            losses, gradients = zip(
                *pool.map(lambda share: differentiate(robots, share), shares), strict=True
            )
            return Answer(sum(losses), np.concatenate(gradients).reshape(problem.MEMBERS, -1))

        yield Contender(mujoco.__version__, run)
