"""Cloth of triangles, flat at rest. Its edges resist stretching, and its hinges resist bending."""

# ruff: noqa: F403, F405, F821, F823, F841, RUF100
from pullback.language import *

x: State[N, 3]
v: State[N, 3] = 0
rest: Input[N, 3]
edges: IntInput[S, 2]
hinges: IntInput[B, 4] = about(help="The ends of an edge, and then the far corners of its two triangles.")
held: IntInput[N] = about(0, help="1 for a node that cannot move.")
mass: Input[N] = about(above=0, unit="kg")
stretching: Input = about(above=0, unit="N/m")
bending: Input = about(min=0, unit="J")
drag: Input = about(0, min=0, unit="1/s")
force: Field[N, 3]
GRAVITY = vec(0, -9.8, 0)


def stretch_energy(span, length):
    return stretching / 2 * (norm(span) - length) ** 2


def bend_energy(corners):
    a, b, c, d = corners
    left, right = cross(b - a, c - a), cross(d - a, b - a)
    angle = atan2(dot(cross(left, right), b - a) / norm(b - a), dot(left, right))
    return bending / 2 * angle**2


def step(k, t):
    for s in parallel(S):
        a, b = edges[s]
        pull = grad(stretch_energy)(x[b] - x[a], norm(rest[b] - rest[a]))
        force[a] += pull
        force[b] -= pull
    for h in parallel(B):
        a, b, c, d = hinges[h]
        push = grad(bend_energy)(mat(x[a], x[b], x[c], x[d]))
        for corner in range(4):
            force[hinges[h, corner]] -= push[corner]
    for i in parallel(N):
        if held[i] == 0:
            v[i] += dt * (force[i] / mass[i] + GRAVITY - drag * v[i])
            x[i] += dt * v[i]
