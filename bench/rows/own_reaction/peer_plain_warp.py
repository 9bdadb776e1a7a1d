"""The row in plain Warp. Its tape needs every step's fields."""

from functools import partial

import warp as wp
from harness import peer_warp

from rows.own_reaction import problem
from rows.own_reaction.problem import DIFFUSION_U, DIFFUSION_V, DT, KILL, SIDE, STEPS

Cells = wp.array2d[float]


@wp.func
def laplacian(a: Cells, i: int, j: int):
    along_i = a[(i + SIDE - 1) % SIDE, j] + a[(i + 1) % SIDE, j]
    return along_i + a[i, (j + SIDE - 1) % SIDE] + a[i, (j + 1) % SIDE] - 4.0 * a[i, j]


@wp.kernel
def step(u: Cells, v: Cells, feed: Cells, next_u: Cells, next_v: Cells):
    i, j = wp.tid()
    here_u, here_v, rate = u[i, j], v[i, j], feed[i, j]
    reaction = here_u * here_v * here_v
    next_u[i, j] = here_u + DT * (DIFFUSION_U * laplacian(u, i, j) - reaction + rate * (1.0 - here_u))
    next_v[i, j] = here_v + DT * (DIFFUSION_V * laplacian(v, i, j) + reaction - (rate + KILL) * here_v)


@wp.kernel
def measure(v: Cells, target: Cells, loss: wp.array[float]):
    i, j = wp.tid()
    miss = v[i, j] - target[i, j]
    wp.atomic_add(loss, 0, 0.5 * miss * miss)


def build():
    u, v = (peer_warp.history(STEPS, (SIDE, SIDE), float) for _ in range(2))
    u[0].assign(problem.INITIAL_U)
    v[0].assign(problem.INITIAL_V)
    feed = wp.array(problem.FEED, dtype=float, requires_grad=True)
    target = wp.array(problem.TARGET, dtype=float)

    def forward(loss):
        for t in range(STEPS):
            wp.launch(step, (SIDE, SIDE), [u[t], v[t], feed], [u[t + 1], v[t + 1]])
        wp.launch(measure, (SIDE, SIDE), [v[STEPS], target], [loss])

    return forward, feed


prepare = partial(peer_warp.plain, build)
