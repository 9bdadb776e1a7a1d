"""The row in plain Taichi. Its tape needs every step's fields."""

from functools import partial

import taichi as ti
from harness import peer_taichi

from rows.own_reaction import problem
from rows.own_reaction.problem import DIFFUSION_U, DIFFUSION_V, DT, KILL, SIDE, STEPS


@ti.func
def laplacian(a: ti.template(), t, i, j):
    along_i = a[t, (i - 1) % SIDE, j] + a[t, (i + 1) % SIDE, j]
    return along_i + a[t, i, (j - 1) % SIDE] + a[t, i, (j + 1) % SIDE] - 4 * a[t, i, j]


def build():
    u, v = (ti.field(float, (STEPS + 1, SIDE, SIDE), needs_grad=True) for _ in range(2))
    feed = ti.field(float, (SIDE, SIDE), needs_grad=True)
    target = ti.field(float, (SIDE, SIDE))
    loss = ti.field(float, (), needs_grad=True)
    feed.from_numpy(problem.FEED)
    target.from_numpy(problem.TARGET)
    peer_taichi.set_first_step(u, problem.INITIAL_U)
    peer_taichi.set_first_step(v, problem.INITIAL_V)

    @ti.kernel
    def step(t: int):
        for i, j in ti.ndrange(SIDE, SIDE):
            reaction = u[t, i, j] * v[t, i, j] ** 2
            du = DIFFUSION_U * laplacian(u, t, i, j) - reaction + feed[i, j] * (1 - u[t, i, j])
            dv = DIFFUSION_V * laplacian(v, t, i, j) + reaction - (feed[i, j] + KILL) * v[t, i, j]
            u[t + 1, i, j] = u[t, i, j] + DT * du
            v[t + 1, i, j] = v[t, i, j] + DT * dv

    @ti.kernel
    def measure():
        for i, j in target:
            loss[None] += 0.5 * (v[STEPS, i, j] - target[i, j]) ** 2

    def forward():
        for t in range(STEPS):
            step(t)
        measure()

    return forward, loss, feed


prepare = partial(peer_taichi.plain, build)
