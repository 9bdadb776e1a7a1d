"""The row in plain Warp. The members go there and back in groups, since each one's tape takes 330 MB."""

from contextlib import AbstractContextManager
from functools import partial

import warp as wp
from harness.contract import Contender, Options

from rows.mpm2d_batch import problem
from rows.mpm2d_batch.problem import GRID, LAME_LAMBDA, LAME_MU, WALL_NODES
from rows.mpm3d.kernels_plain_warp import build
from rows.robot.kernels_plain_warp import in_groups
from rows.robot.problem import packed

GROUP = {"cpu": 1, "cuda": 16}


@wp.func
def fixed_corotated(F: wp.mat22) -> wp.mat22:
    J = wp.determinant(F)
    turn = wp.normalize(wp.vec2(F[0, 0] + F[1, 1], F[1, 0] - F[0, 1]))
    R = wp.mat22(turn[0], -turn[1], turn[1], turn[0])
    return 2.0 * LAME_MU * (F - R) @ wp.transpose(F) + LAME_LAMBDA * (J - 1.0) * J * wp.identity(
        2, dtype=float
    )


@wp.func
def stick(u: wp.vec2, node: wp.vec2i) -> wp.vec2:
    for axis in range(2):
        if (node[axis] < WALL_NODES and u[axis] < 0.0) or (node[axis] > GRID - WALL_NODES and u[axis] > 0.0):
            return wp.vec2()
    return u


def prepare(options: Options) -> AbstractContextManager[Contender]:
    weights = packed(problem.policies(problem.member_count(options)))
    return in_groups(partial(build, problem, fixed_corotated, stick), weights, GROUP[options.device], options)
