"""Poles on carts that are pushed along a rail. An angle of 0 is upright."""

# ruff: noqa: F821
# mypy: ignore-errors

x: State[N] = 0
v: State[N] = 0
angle: State[N]
spin: State[N] = 0
cost: State[N] = 0
controls: Input[steps, N]
cart_mass: Input
pole_mass: Input
half_length: Input
gravity: Input


def step(k, t):
    for i in parallel(N):
        push = controls[k, i]
        s, c = sin(angle[i]), cos(angle[i])
        mass = cart_mass + pole_mass
        drive = (push + pole_mass * half_length * spin[i] ** 2 * s) / mass
        turn = (gravity * s - c * drive) / (half_length * (4 / 3 - pole_mass * c**2 / mass))
        v[i] += dt * (drive - pole_mass * half_length * turn * c / mass)
        spin[i] += dt * turn
        x[i] += dt * v[i]
        angle[i] += dt * spin[i]
        cost[i] += dt * (1 - c + 0.1 * x[i] ** 2 + 0.01 * push**2)
