"""The scene and the loss that every contender shares.

The loss is ½ |images − targets|², and the gradient is by the density.
"""

import numpy as np
from harness.fields import Field, smooth_noise

SIDE = 128
VIEWS = 7
RESOLUTION = 512
RAY_STEP = 0.02
CAMERA_DISTANCE = 1.5
FIELD_OF_VIEW = 0.5
CAMERA_ANGLES = (2 * np.pi * np.arange(VIEWS) / VIEWS).astype(np.float32)


def density() -> Field:
    return np.asarray(0.5 + 0.5 * smooth_noise((SIDE,) * 3, waves=4, seed=0), dtype=np.float32)


def targets() -> Field:
    noise = np.stack([smooth_noise((RESOLUTION,) * 2, waves=4, seed=1 + view) for view in range(VIEWS)])
    return np.asarray(0.3 + 0.3 * noise, dtype=np.float32)
