"""What the rows whose state is a field on a grid have in common."""

import numpy as np
from numpy.typing import NDArray

Field = NDArray[np.float32]


def smooth_noise(shape: tuple[int, ...], waves: float, seed: int) -> Field:
    """Periodic, within ±1, and with up to about `waves` waves along each axis."""
    spectrum = np.fft.fftn(np.random.default_rng(seed).standard_normal(shape))
    for frequency in np.ix_(*(np.fft.fftfreq(size, 1 / size) for size in shape)):
        spectrum *= np.exp(-((frequency / waves) ** 2))
    noise = np.fft.ifftn(spectrum).real
    return np.asarray(noise / np.abs(noise).max(), dtype=np.float32)


def loss_and_cotangent(field: Field, target: Field) -> tuple[float, Field]:
    """½ |field − target|², and its derivative by the field."""
    miss = field - target
    # One float32 sum of millions of squares would round by nearly as much as the contenders may differ.
    return 0.5 * float(np.vecdot(miss, miss).sum(dtype=np.float64)), miss
