"""A neo-Hookean solid of linear tetrahedra. The forces are derived from the energy."""

# ruff: noqa: F821
# mypy: ignore-errors

x: State[N, 3]
v: State[N, 3] = 0
inverse_mass: Input[N]
"""0 holds a node still."""
corners: IntInput[T, 4]
rest_inverse: Input[T, 3, 3]
volume: Input[T]
stiffness: Input[T]
"""Young's modulus."""
poisson: Input
gravity: Input[3]
force: Field[N, 3]


def energy(edges, e):
    mu = stiffness[e] / (2 * (1 + poisson))
    lam = 2 * mu * poisson / (1 - 2 * poisson)
    F = edges.T @ rest_inverse[e]
    log_J = log(det(F))
    return volume[e] * (mu / 2 * (sum(F * F) - 3) - mu * log_J + lam / 2 * log_J**2)


def step(k, t):
    for e in parallel(T):
        a, b, c, d = corners[e, 0], corners[e, 1], corners[e, 2], corners[e, 3]
        pull = grad(energy)(mat(x[b] - x[a], x[c] - x[a], x[d] - x[a]), e)
        force[a] += pull[0] + pull[1] + pull[2]
        force[b] -= pull[0]
        force[c] -= pull[1]
        force[d] -= pull[2]
    for i in parallel(N):
        if inverse_mass[i] > 0:
            v[i] += dt * (inverse_mass[i] * force[i] + gravity)
            x[i] += dt * v[i]
