"""Gray-Scott reaction and diffusion on a periodic plate: v feeds on u, and dies."""

# ruff: noqa: F403, F405, F821, F823, F841, RUF100
from pullback.language import *

u: State[H, W] = 1
v: State[H, W]
feed: Input[H, W] = about(0.04, min=0, help="The rate at which u is replenished.")
kill: Input[H, W] = about(0.06, min=0, help="The further rate at which v is removed.")
change: Field[H, W, 2]
DIFFUSION = vec(0.16, 0.08)


def laplacian(a, i, j):
    return a[(i - 1) % H, j] + a[(i + 1) % H, j] + a[i, (j - 1) % W] + a[i, (j + 1) % W] - 4 * a[i, j]


def step(k, t):
    for i, j in parallel(H, W):
        eaten = u[i, j] * v[i, j] ** 2
        reaction = vec(feed[i, j] * (1 - u[i, j]) - eaten, eaten - (feed[i, j] + kill[i, j]) * v[i, j])
        change[i, j] = reaction + DIFFUSION * vec(laplacian(u, i, j), laplacian(v, i, j))
    for i, j in parallel(H, W):
        u[i, j] += dt * change[i, j, 0]
        v[i, j] += dt * change[i, j, 1]
