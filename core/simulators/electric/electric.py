"""A charge that is steered by electrodes."""

# ruff: noqa: F403, F405, F821, F823, F841, RUF100
from pullback.language import *

D: Axis = about(min=2, max=3)
A: Axis = about(min=1, max=2**24)

x: State[D] = about(unit="length", help="The charge's position.")
v: State[D] = about(0, unit="length/time", help="Its velocity.")
electrode_position: Input[A, D] = about(unit="length", help="Where each electrode is.")
strength: Input[A] = about(unit="length^3/time^2")
"""The acceleration away from an electrode, at control 1 and distance 1."""
min_distance: Input = about(0.1, above=0, unit="length")
"""Nearer than this, an electrode's push falls linearly to nothing."""
damping: Input = about(0, min=0, unit="1/time", help="The rate at which velocity decays.")

control: Control[A]
acceleration: Field[D]


def step(k, t):
    actuate(sensor_scale * vec(x, v))
    charge = x
    for a in parallel(A):
        r = charge - electrode_position[a]
        reach = norm(r) if norm(r) > min_distance else min_distance
        acceleration += strength[a] * control[a] / reach**3 * r
    v = exp(-dt * damping) * v + dt * acceleration
    x += dt * v
