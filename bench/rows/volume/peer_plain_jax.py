"""The row in plain JAX. All rays march together, through the depths at which one may be in the cube."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from harness import peer_jax
from jax import Array, lax
from jax.scipy.ndimage import map_coordinates

from rows.volume import problem
from rows.volume.problem import CAMERA_DISTANCE, FIELD_OF_VIEW, RAY_STEP, RESOLUTION, SIDE

# The density fades out half a voxel beyond the cube.
RADIUS = np.sqrt(3) / 2 * (1 + 1 / SIDE)
DEPTHS = RAY_STEP * np.arange(
    np.ceil((CAMERA_DISTANCE - RADIUS) / RAY_STEP), (CAMERA_DISTANCE + RADIUS) / RAY_STEP
)


def render(density: Array, angle: Array) -> Array:
    sin, cos = jnp.sin(angle), jnp.cos(angle)
    across = FIELD_OF_VIEW * (2 * (jnp.arange(RESOLUTION) + 0.5) / RESOLUTION - 1)
    right, up = jnp.meshgrid(across, -across)
    direction = jnp.stack([right * cos - sin, up, -right * sin - cos])
    direction /= jnp.linalg.norm(direction, axis=0)
    camera = CAMERA_DISTANCE * jnp.array([sin, 0, cos])[:, None, None]

    # Every sample's indices and weights would take over 10 GB.
    @jax.checkpoint
    def march(image: Array, depth: Array) -> tuple[Array, None]:
        voxel = (camera + depth * direction + 0.5) * SIDE - 0.5
        return image + RAY_STEP * map_coordinates(density, list(voxel), order=1), None

    return lax.scan(march, jnp.zeros((RESOLUTION, RESOLUTION)), DEPTHS)[0]


def loss(density: Array, angles: Array, targets: Array) -> Array:
    return 0.5 * jnp.sum((lax.map(partial(render, density), angles) - targets) ** 2)


prepare = partial(peer_jax.plain, loss, (problem.density(), problem.CAMERA_ANGLES, problem.targets()))
