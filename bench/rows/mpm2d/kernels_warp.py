"""Warp's kernels. A grid holds momentum, then mass."""

import warp as wp
from harness.peer_warp import MODULE_OPTIONS

from rows.mpm2d.problem import DT, EMPTY_MASS, GRAVITY, GRID, LAME_LAMBDA, LAME_MU, NODES_Y, WALL_NODES

CELLS = float(GRID)

wp.set_module_options({**MODULE_OPTIONS, "enable_backward": True})


@wp.func
def spline(f: float):
    return wp.vec3(0.5 * (1.5 - f) * (1.5 - f), 0.75 - (f - 1.0) * (f - 1.0), 0.5 * (f - 0.5) * (f - 0.5))


@wp.func
def stencil_at(x: wp.vec2):
    """The first node, and the way from it to x in cells."""
    i = int(x[0] * CELLS - 0.5)
    j = int(x[1] * CELLS - 0.5)
    return i * NODES_Y + j, x * CELLS - wp.vec2(float(i), float(j))


@wp.func
def node_at(first: int, i: int, j: int):
    # An unsigned index skips the wrapping of negative ones.
    return wp.uint32(first + i * NODES_Y + j)


@wp.func
def kirchhoff_stress(F: wp.mat22):
    J = wp.determinant(F)
    cos = F[0, 0] + F[1, 1]
    sin = F[1, 0] - F[0, 1]
    R = wp.mat22(cos, -sin, sin, cos) * (1.0 / wp.sqrt(cos * cos + sin * sin))
    dilation = LAME_LAMBDA * (J - 1.0) * J
    return 2.0 * LAME_MU * (F - R) * wp.transpose(F) + wp.mat22(dilation, 0.0, 0.0, dilation)


@wp.func
def scatter(x: wp.vec2, v: wp.vec2, C: wp.mat22, F: wp.mat22, grid: wp.array[wp.vec3]):
    affine = C * (1.0 / CELLS) - 4.0 * CELLS * DT * kirchhoff_stress(F)
    first, fraction = stencil_at(x)
    wx = spline(fraction[0])
    wy = spline(fraction[1])
    momentum = v - affine * fraction
    at_first = wp.vec3(momentum[0], momentum[1], 1.0)
    along_x = wp.vec3(affine[0, 0], affine[1, 0], 0.0)
    along_y = wp.vec3(affine[0, 1], affine[1, 1], 0.0)
    for i in range(3):
        for j in range(3):
            share = wx[i] * wy[j] * (at_first + float(i) * along_x + float(j) * along_y)
            wp.atomic_add(grid, node_at(first, i, j), share)


@wp.func
def gather(x: wp.vec2, u: wp.array[wp.vec2]):
    first, fraction = stencil_at(x)
    wx = spline(fraction[0])
    wy = spline(fraction[1])
    v = wp.vec2()
    along_x = wp.vec2()
    along_y = wp.vec2()
    for i in range(3):
        for j in range(3):
            share = wx[i] * wy[j] * u[node_at(first, i, j)]
            v += share
            along_x += float(i) * share
            along_y += float(j) * share
    moment = wp.mat22(along_x[0], along_y[0], along_x[1], along_y[1])
    return v, 4.0 * CELLS * (moment - wp.outer(v, fraction))


@wp.kernel
def begin(x: wp.array[wp.vec2], v: wp.array[wp.vec2], F: wp.array[wp.mat22], grid: wp.array[wp.vec3]):
    p = wp.tid()
    scatter(x[p], v[p], wp.mat22(), F[p], grid)


@wp.kernel
def advance(
    x: wp.array[wp.vec2],
    F: wp.array[wp.mat22],
    u: wp.array[wp.vec2],
    next_x: wp.array[wp.vec2],
    next_F: wp.array[wp.mat22],
    next_grid: wp.array[wp.vec3],
):
    """Ends a step and begins the next, so v and C never reach memory."""
    p = wp.tid()
    old_x = x[p]
    old_F = F[p]
    v, C = gather(old_x, u)
    new_x = old_x + DT * v
    new_F = old_F + DT * C * old_F
    next_x[p] = new_x
    next_F[p] = new_F
    scatter(new_x, v, C, new_F, next_grid)


@wp.kernel
def finish(x: wp.array[wp.vec2], u: wp.array[wp.vec2], next_x: wp.array[wp.vec2]):
    p = wp.tid()
    v, _C = gather(x[p], u)
    next_x[p] = x[p] + DT * v


def node_kernel(shards: int) -> wp.Kernel:
    """Sums the shards' grids, and gives each shard its own velocities so that their adjoints cannot race."""

    @wp.kernel
    def update_nodes(grids: wp.array2d[wp.vec3], u: wp.array2d[wp.vec2]):
        node = wp.tid()
        total = wp.vec3()
        for shard in range(shards):
            total += grids[shard, node]
        if total[2] > EMPTY_MASS:
            inverse_mass = 1.0 / total[2]
            ux = total[0] * inverse_mass
            uy = total[1] * inverse_mass - DT * GRAVITY
            velocity = wp.vec2(
                wp.where(node < WALL_NODES * NODES_Y and ux < 0.0, 0.0, ux),
                wp.where(node % NODES_Y < WALL_NODES and uy < 0.0, 0.0, uy),
            )
            for shard in range(shards):
                u[shard, node] = velocity

    return update_nodes
