"""Sound from a point source in a plate of unit cells, whose edges absorb it."""

# ruff: noqa: F403, F405, F821, F823, F841, RUF100
from pullback.language import *

border: Setting = about(10, min=1, help="The width of the absorbing layer, in cells.")
pressure: State[H, W] = 0
rate: State[H, W] = 0
speed: Input[H, W] = about(above=0)
source: IntInput[2]
receivers: IntInput[R, 2]
frequency: Input = about(0.08, above=0)
absorption: Input = about(0.7, min=0, help="The damping rate at the very edge.")
heard: Output[R]


def ricker(t):
    phase = (pi * (frequency * t - 1.2)) ** 2
    return (1 - 2 * phase) * exp(-phase)


def step(k, t):
    rate[source] += dt * ricker(t)
    for row, column in parallel(H - 2, W - 2):
        i, j = row + 1, column + 1
        around = pressure[i - 1, j] + pressure[i + 1, j] + pressure[i, j - 1] + pressure[i, j + 1]
        depth = max(0, 1 - min(i, j, H - 1 - i, W - 1 - j) / border)
        pushed = rate[i, j] + dt * speed[i, j] ** 2 * (around - 4 * pressure[i, j])
        rate[i, j] = pushed / (1 + dt * absorption * depth**2)
    for i, j in parallel(H, W):
        pressure[i, j] += dt * rate[i, j]


def observe():
    for r in parallel(R):
        heard[r] = pressure[receivers[r]]
