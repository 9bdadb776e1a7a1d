"""The scene and the loss that every contender shares.

The terrain is to sort particles by restitution: the dull half should end at one target, the lively half at
the other.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

PARTICLES = 1024
BUMPS = 24
DURATION = 2.2
MAX_IMPACTS = 8
GRAVITY = 9.81
TANGENTIAL_LOSS = 0.1

START = (0.0, 1.0)
VELOCITY = (2.0, 0.4)
VELOCITY_SCATTER = 0.05
RESTITUTIONS = (0.5, 0.8)
RESTITUTION_SCATTER = 0.03
TARGETS = (2.8, 4.4)

FIRST_CENTER = 0.4
LAST_CENTER = 5.4
WIDTH = 0.18
MAX_HEIGHT = 0.15

# One missed impact moves the loss by about 1e-4 of itself, which the limits for float32 might let by.
TOLERANCE = 1e-6


class Particles(NamedTuple):
    x: NDArray[np.float64]
    v: NDArray[np.float64]
    restitution: NDArray[np.float64]
    target: NDArray[np.float64]


class Terrain(NamedTuple):
    """The fields have the names of Pullback's inputs, and a gradient lists them in this order."""

    bump_height: NDArray[np.float64]
    bump_center: NDArray[np.float64]
    bump_width: NDArray[np.float64]


def particles(count: int = PARTICLES) -> Particles:
    """The two kinds alternate, so that any run of particles is as much work as any other."""
    return Particles(
        x=np.tile(START, (count, 1)),
        v=np.random.default_rng(1).normal(VELOCITY, VELOCITY_SCATTER, (count, 2)),
        restitution=np.random.default_rng(2).normal(np.resize(RESTITUTIONS, count), RESTITUTION_SCATTER),
        target=np.resize(TARGETS, count),
    )


def terrain(bumps: int = BUMPS) -> Terrain:
    """Widths and heights go with the spacing, so slopes are alike for any number of bumps."""
    scale = (BUMPS - 1) / (bumps - 1)
    return Terrain(
        bump_height=np.random.default_rng(3).uniform(0, MAX_HEIGHT * scale, bumps),
        bump_center=np.linspace(FIRST_CENTER, LAST_CENTER, bumps)[:, np.newaxis],
        bump_width=np.full(bumps, WIDTH * scale),
    )


def loss_and_cotangent(x: ArrayLike, target: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
    """The mean squared horizontal miss of x[..., particle, axis], and its derivative by x."""
    positions = np.asarray(x, dtype=np.float64)
    miss = positions[..., 0] - target
    cotangent = np.zeros_like(positions)
    cotangent[..., 0] = 2 * miss / miss.size
    return float(np.mean(miss * miss)), cotangent
