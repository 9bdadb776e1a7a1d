"""A sheet that hangs from its first row. A small network gives the stress of each principal stretch."""

# ruff: noqa: F403, F405, F821, F823, F841, RUF100
from pullback.language import *

material: Setting = about("network", choices=["network", "rubber"], help="The rubber makes the data.")
x: State[H, W, 2]
v: State[H, W, 2] = 0
spacing: Input = about(above=0, help="Between the nodes at rest.")
w1: Input[8]
b1: Input[8]
w2: Input[8]
gravity: Input[2] = vec(0, -9.8)
probes: Input[P] = about(help="The stretches at which `curve` gives the stress.")
force: Field[H, W, 2]
curve: Output[P]


def law(stretch):
    if material == "rubber":
        return 8 * tanh(8 * (stretch - 1)) + 90 * (stretch - 1) ** 3
    return dot(w2, tanh(w1 * (stretch - 1) + b1) - tanh(b1))


def stresses(stretches):
    return vec(law(stretches[0]), law(stretches[1]))


def triangle(i, j, side):
    """The one with its right angle at node (i, j)."""
    F = side * mat(x[i, j + side] - x[i, j], x[i, j] - x[i + side, j]).T / spacing
    pull = side * spacing / 2 * spectral(F, stresses).T
    force[i, j + side] -= pull[0]
    force[i + side, j] += pull[1]
    force[i, j] += pull[0] - pull[1]


def step(k, t):
    for i, j in parallel(H - 1, W - 1):
        triangle(i, j, 1)
        triangle(i + 1, j + 1, -1)
    for i, j in parallel(H - 1, W):
        v[i + 1, j] += dt * (force[i + 1, j] / spacing**2 + gravity - 2 * v[i + 1, j])
        x[i + 1, j] += dt * v[i + 1, j]


def observe():
    for p in parallel(P):
        curve[p] = law(probes[p])
