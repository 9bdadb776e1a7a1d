"""An elastic body in a box, by the moving least squares material point method."""

# ruff: noqa: F821
# mypy: ignore-errors

grid: Setting = 64
x: State[N, D]
v: State[N, D] = 0
C: State[N, D, D] = 0
F: State[N, D, D] = eye(D)
mass: Input = 1
volume: Input = 1
lame_mu: Input
lame_lambda: Input
gravity: Input[D]
node_mass: Field[grid + 1, grid + 1]
node_v: Field[grid + 1, grid + 1, D]
WALL = 3


def stencil(position):
    base = int(floor(position * grid - 0.5))
    f = position * grid - base
    return base, f, mat(0.5 * (1.5 - f) ** 2, 0.75 - (f - 1) ** 2, 0.5 * (f - 0.5) ** 2)


def step(k, t):
    for p in parallel(N):
        F[p] = (eye(D) + dt * C[p]) @ F[p]
        J = det(F[p])
        stress = 2 * lame_mu * (F[p] - polar(F[p])) @ F[p].T + lame_lambda * (J - 1) * J * eye(D)
        affine = mass * C[p] - 4 * grid**2 * dt * volume * stress
        base, f, w = stencil(x[p])
        for i in range(3):
            for j in range(3):
                weight = w[i, 0] * w[j, 1]
                node_v[base + vec(i, j)] += weight * (mass * v[p] + affine @ ((vec(i, j) - f) / grid))
                node_mass[base + vec(i, j)] += weight * mass

    for i, j in parallel(grid + 1, grid + 1):
        if node_mass[i, j] > 1e-10:
            u = node_v[i, j] / node_mass[i, j] + dt * gravity
            if (i < WALL and u[0] < 0) or (i > grid - WALL and u[0] > 0):
                u[0] = 0
            if (j < WALL and u[1] < 0) or (j > grid - WALL and u[1] > 0):
                u[1] = 0
            node_v[i, j] = u

    for p in parallel(N):
        base, f, w = stencil(x[p])
        new_v, new_C = zeros(D), zeros(D, D)
        for i in range(3):
            for j in range(3):
                share = w[i, 0] * w[j, 1] * node_v[base + vec(i, j)]
                new_v += share
                new_C += 4 * grid * outer(share, vec(i, j) - f)
        v[p] = new_v
        C[p] = new_C
        x[p] += dt * new_v
