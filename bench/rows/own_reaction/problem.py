"""The scene and the loss that every contender shares. The loss is ½ |final v − target|²."""

from harness.fields import Field, smooth_noise

SIDE = 256
STEPS = 500
DT = 1.0
DIFFUSION_U = 0.16
DIFFUSION_V = 0.08
KILL = 0.06


def _varied(mean: float, spread: float, waves: float, seed: int) -> Field:
    return mean + spread * smooth_noise((SIDE, SIDE), waves, seed)


INITIAL_U = _varied(0.5, 0.3, waves=16, seed=0)
INITIAL_V = _varied(0.25, 0.2, waves=16, seed=1)
# Around this rate, stripes grow and then settle.
FEED = _varied(0.04, 0.005, waves=3, seed=2)
TARGET = _varied(0.2, 0.1, waves=4, seed=3)
