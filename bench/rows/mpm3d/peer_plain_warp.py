"""The row in plain Warp."""

from functools import partial

import warp as wp

from rows.mpm3d import problem
from rows.mpm3d.kernels_plain_warp import build
from rows.mpm3d.problem import FRICTION, GRID, LAME_LAMBDA, LAME_MU, WALL_NODES
from rows.robot.kernels_plain_warp import in_groups


@wp.func
def neo_hookean(F: wp.mat33) -> wp.mat33:
    dilation = LAME_LAMBDA * wp.log(wp.determinant(F)) - LAME_MU
    return LAME_MU * F @ wp.transpose(F) + dilation * wp.identity(3, dtype=float)


@wp.func
def slide_on_axis(u: wp.vec3, node: int, axis: wp.vec3) -> wp.vec3:
    normal = wp.dot(u, axis)
    if (node < WALL_NODES and normal < 0.0) or (node > GRID - WALL_NODES and normal > 0.0):
        tangent = u - normal * axis
        return wp.max(0.0, wp.length(tangent) - FRICTION * wp.abs(normal)) * wp.normalize(tangent)
    return u


@wp.func
def slide(u: wp.vec3, node: wp.vec3i) -> wp.vec3:
    axes = wp.identity(3, dtype=float)
    for axis in range(3):
        u = slide_on_axis(u, node[axis], axes[axis])
    return u


prepare = partial(in_groups, partial(build, problem, neo_hookean, slide), problem.packed(problem.policy()), 1)
