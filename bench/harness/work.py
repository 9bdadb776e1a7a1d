"""An estimate of the work that each simulator row needs, counted by hand from its equations.

A multiply-add is two operations. Loads, shuffles, comparisons and recomputation are none.
"""

from dataclasses import dataclass

FLOAT = 4


@dataclass(frozen=True)
class Work:
    operations: float
    # Of a history that the VJP must read, written once and read once, if it is too large for a cache.
    memory_bytes: float = 0
    # Between client and server.
    sent_bytes: float = 0
    is_float64: bool = False
    # Set if the work is one chain of steps that are each shorter than a meeting of two threads.
    most_cores: int | None = None


# A VJP takes about two operations for each of the rollout's.
WITH_VJP = 3


def _mpm(dimensions: int, particle_steps: int) -> Work:
    # Weights and positions, the strain and the stress, and then the scatter and the gather, axis by axis.
    operations = {2: 30 + 80 + 70 + 65, 3: 45 + 190 + 290 + 300}[dimensions]
    # The grid gives v and C again, so x and F are enough.
    history = (dimensions + dimensions**2) * FLOAT
    return Work(WITH_VJP * operations * particle_steps, 2 * history * particle_steps)


def _robots(count: int) -> Work:
    weights = 92 * 32 + 32 * 46
    # The layers, a tanh for each unit, the springs and the nodes.
    operations = 2 * weights + 20 * (32 + 46) + 20 * 46 + 15 * 20
    return Work(
        WITH_VJP * operations * 682 * count,
        sent_bytes=weights * count * FLOAT,
        most_cores=1 if count == 1 else None,
    )


def _cloth() -> Work:
    nodes, springs = 1024, 3906
    # Pullback's own number of iterations of conjugate gradients, which are in float32 and count half.
    iterations = 12_743 * (36 * springs + 48 * nodes) / 2
    # Four residuals and three Jacobians for each step, there and back.
    equations = 100 * springs * (4 * 60 + 3 * 90)
    return Work(iterations + equations, sent_bytes=springs * 8, is_float64=True)


GPU_BATCH_PARTICLE_STEPS = 256 * 3354 * 1024

WORK = {
    "mpm2d": _mpm(2, 6400 * 1024),
    "mpm2d-batch": _mpm(2, 32 * 3354 * 1024),
    "mpm3d": _mpm(3, 29_952 * 512),
    "robot": _robots(1),
    "robot-batch": _robots(256),
    "cloth": _cloth(),
    # For each of 6,742 crossings, three sums to find it and two more for its VJP, over the 14 bumps in reach.
    "bounce": Work(6742 * (5 * 14 * 45 + 400), sent_bytes=2048 * 8, is_float64=True),
    # The way back is the same stencil.
    "wave": Work(2 * 12 * 256**2 * 256, sent_bytes=2 * 256**2 * FLOAT),
    # Two advections, the source, six sweeps and the projection. The projection is its own transpose.
    "smoke": Work((WITH_VJP * 43 + 2 * (4 + 6 * 5 + 6)) * 110**2 * 100, sent_bytes=3 * 110**2 * FLOAT),
    # A sample's eight corners, and half of its position and weights, which its mirror image shares.
    "volume": Work(2 * (16 + (9 + 12) / 2) * 49e6, sent_bytes=(7 * 512**2 + 128**3) * FLOAT),
}
