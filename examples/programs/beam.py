"""A Mooney-Rivlin solid of tetrahedra, with a density of 1. The stress is derived from the energy."""

# ruff: noqa: F403, F405, F821, F823, F841, RUF100
from pullback.language import *

x: State[N, 3]
v: State[N, 3] = 0
rest: Input[N, 3]
tets: IntInput[T, 4]
held: IntInput[N] = about(0, help="1 for a node that cannot move.")
c1: Input = about(above=0, help="The modulus of the first invariant.")
c2: Input = about(above=0, help="The modulus of the second invariant.")
bulk: Input = about(above=0, help="The bulk modulus.")
gravity: Input[3] = vec(0, -9.8, 0)
damping: Input = 0
force: Field[N, 3]
mass: Field[N]


def energy(F):
    C, J = F.T @ F, det(F)
    first, second = trace(C), (trace(C) ** 2 - sum(C * C)) / 2
    squeeze = J ** (-2 / 3)
    return c1 * (squeeze * first - 3) + c2 * (squeeze**2 * second - 3) + bulk / 2 * (J - 1) ** 2


def sides(points, a, b, c, d):
    return mat(points[b] - points[a], points[c] - points[a], points[d] - points[a]).T


def step(k, t):
    for e in parallel(T):
        a, b, c, d = tets[e]
        shape = sides(rest, a, b, c, d)
        volume, inverse = abs(det(shape)) / 6, inv(shape)
        pull = -volume * inverse @ grad(energy)(sides(x, a, b, c, d) @ inverse).T
        for node, share in ((a, -pull[0] - pull[1] - pull[2]), (b, pull[0]), (c, pull[1]), (d, pull[2])):
            force[node] += share
            mass[node] += volume / 4
    for i in parallel(N):
        if held[i] == 0:
            v[i] += dt * (force[i] / mass[i] + gravity - damping * v[i])
            x[i] += dt * v[i]
