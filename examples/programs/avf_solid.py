"""A St. Venant-Kirchhoff solid of tetrahedra, under an implicit step that keeps its energy."""

# ruff: noqa: F403, F405, F821, F823, F841, RUF100
from pullback.language import *

integrator: Setting = about("avf", choices=["avf", "backward_euler"])
x: State[N, 3]
v: State[N, 3] = 0
rest: Input[N, 3]
tets: IntInput[T, 4]
mass: Input[N] = about(above=0)
lame_mu: Input = about(above=0)
lame_lambda: Input = about(min=0)
shift: Field[N, 3]
imbalance: Field[N, 3]
energy: Output
GAUSS = 0.5 / sqrt(3)


def density(F):
    strain = (F.T @ F - eye(3)) / 2
    return lame_mu * sum(strain * strain) + lame_lambda / 2 * trace(strain) ** 2


def sides(points, e):
    a, b, c, d = tets[e]
    return mat(points[b] - points[a], points[c] - points[a], points[d] - points[a]).T


def mean_stress(F, change):
    """The stress is cubic along the step, so two Gauss points give its mean exactly."""
    if integrator == "backward_euler":
        return grad(density)(F + change)
    return (grad(density)(F + (0.5 - GAUSS) * change) + grad(density)(F + (0.5 + GAUSS) * change)) / 2


def new_velocity(i):
    return shift[i] / dt if integrator == "backward_euler" else 2 * shift[i] / dt - v[i]


def balance():
    for i in parallel(N):
        imbalance[i] = mass[i] * (new_velocity(i) - v[i]) / dt
    for e in parallel(T):
        volume, inverse = abs(det(sides(rest, e))) / 6, inv(sides(rest, e))
        pull = volume * inverse @ mean_stress(sides(x, e) @ inverse, sides(shift, e) @ inverse).T
        for corner in range(3):
            imbalance[tets[e, corner + 1]] += pull[corner]
            imbalance[tets[e, 0]] -= pull[corner]


def step(k, t):
    for i in parallel(N):
        shift[i] = dt * v[i]
    solve(balance, shift, imbalance)
    for i in parallel(N):
        v[i] = new_velocity(i)
        x[i] += shift[i]


def observe():
    for i in parallel(N):
        energy += mass[i] / 2 * dot(v[i], v[i])
    for e in parallel(T):
        energy += abs(det(sides(rest, e))) / 6 * density(sides(x, e) @ inv(sides(rest, e)))
