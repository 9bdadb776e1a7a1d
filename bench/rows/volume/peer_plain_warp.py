"""The row in plain Warp: a thread clips one ray to the cube, and marches along it."""

from collections.abc import Callable
from functools import partial

import numpy as np
import warp as wp
from harness import peer_warp

from rows.volume import problem
from rows.volume.problem import CAMERA_DISTANCE, FIELD_OF_VIEW, RAY_STEP, RESOLUTION, SIDE, VIEWS
from rows.wave.kernels_plain_warp import SquaredDistance

# The density fades out half a voxel beyond the cube.
CORNER = wp.vec3(0.5 + 0.5 / SIDE)
Voxels = wp.array3d[float]


@wp.func
def voxel(density: Voxels, i: int, j: int, k: int) -> float:
    if i < 0 or i >= SIDE or j < 0 or j >= SIDE or k < 0 or k >= SIDE:
        return 0.0
    return density[i, j, k]


@wp.func
def sample(density: Voxels, point: wp.vec3) -> float:
    p = (point + wp.vec3(0.5)) * float(SIDE) - wp.vec3(0.5)
    i, j, k = int(wp.floor(p[0])), int(wp.floor(p[1])), int(wp.floor(p[2]))
    f = p - wp.vec3(float(i), float(j), float(k))
    low_low = wp.lerp(voxel(density, i, j, k), voxel(density, i, j, k + 1), f[2])
    low_high = wp.lerp(voxel(density, i, j + 1, k), voxel(density, i, j + 1, k + 1), f[2])
    high_low = wp.lerp(voxel(density, i + 1, j, k), voxel(density, i + 1, j, k + 1), f[2])
    high_high = wp.lerp(voxel(density, i + 1, j + 1, k), voxel(density, i + 1, j + 1, k + 1), f[2])
    return wp.lerp(wp.lerp(low_low, low_high, f[1]), wp.lerp(high_low, high_high, f[1]), f[0])


@wp.func
def across(pixel: int) -> float:
    return FIELD_OF_VIEW * (2.0 * (float(pixel) + 0.5) / float(RESOLUTION) - 1.0)


@wp.kernel
def render(density: Voxels, angles: wp.array[float], images: wp.array2d[float]):
    view, row, column = wp.tid()
    sin, cos = wp.sin(angles[view]), wp.cos(angles[view])
    right = across(column)
    direction = wp.normalize(wp.vec3(right * cos - sin, -across(row), -right * sin - cos))
    camera = CAMERA_DISTANCE * wp.vec3(sin, 0.0, cos)
    to_low, to_high = wp.cw_div(-CORNER - camera, direction), wp.cw_div(CORNER - camera, direction)
    near, far = wp.max(wp.min(to_low, to_high)), wp.min(wp.max(to_low, to_high))
    total = float(0.0)  # noqa: UP018, since a loop may not add to a literal in Warp
    for k in range(int(near / RAY_STEP) + 1, int(far / RAY_STEP) + 1):
        total += sample(density, camera + float(k) * RAY_STEP * direction)
    images[view * RESOLUTION + row, column] = RAY_STEP * total


def build() -> tuple[Callable, wp.array]:
    density = wp.array(problem.density(), dtype=float, requires_grad=True)
    angles = wp.array(problem.CAMERA_ANGLES, dtype=float)
    distance = SquaredDistance(np.vstack(problem.targets()))
    images = wp.zeros_like(distance.target, requires_grad=True)

    def forward(loss: wp.array) -> None:
        wp.launch(render, (VIEWS, RESOLUTION, RESOLUTION), [density, angles], [images])
        distance.add_to(loss, images)

    return forward, density


prepare = partial(peer_warp.plain, build)
