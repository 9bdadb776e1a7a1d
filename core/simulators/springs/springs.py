"""Masses and actuated springs, with explicit or implicit steps."""

# ruff: noqa: F403, F405, F821, F823, F841, RUF100
from pullback.language import *

N: Axis = about(min=1, max=2**22)
D: Axis = about(min=2, max=3)
A: Axis = about(min=0, max=2**24)

potential: Setting = about("hookean", choices=["hookean", "stvk"])
"""A spring's energy: k/2 (l - L)^2, or k/2 (l^2 - L^2)^2."""
integrator: Setting = about(
    "symplectic_euler", choices=["symplectic_euler", "backward_euler", "avf", "discrete_gradient"]
)
"""The first is explicit. The second damps, and the last two keep the energy."""
ground: Setting = about("none", choices=["none", "soft", "sticky", "coulomb"])
"""The last two need symplectic_euler."""
tolerance: Setting = about(1e-10, above=0)
"""An implicit step ends when Newton's update is under this times max(1, largest |v|)."""
max_iterations: Setting = about(200, min=1, max=10000)
"""An implicit step fails after this many of Newton's iterations."""
linear_solver: Setting = about("auto", choices=["auto", "direct", "iterative"])
"""On the CPU: sparse factorisations, matrix-free iterations, or whichever is cheaper."""
allow_unstable: Setting = False
"""Runs a dt that is too long for a stable step, which is otherwise an error."""

x: State[N, D] = about(unit="length", help="The nodes' positions. Axis 1 is up.")
v: State[N, D] = about(0, unit="length/time", help="Their velocities.")
mass: Input[N] = about(1, above=0, unit="mass", help="Each node's mass.")
pinned: IntInput[N] = about(0, min=0, max=1, help="1 for a node that stays still.")
edges: IntInput[A, 2] = about(min=0, help="Each spring's two nodes.")
rest_length: Input[A] = about(min=0, unit="length", help="A spring's length at control 0.")
stiffness: Input[A] = about(min=0, unit="force/length")
"""The k of the potential. For stvk its unit is force/length^3."""
actuation_gain: Input[A] = about(0, help="A spring's target length L is rest_length (1 + gain * control).")
gravity: Input[D] = about(0, unit="length/time^2", help="The acceleration of free fall.")
damping: Input = about(0, min=0, unit="1/time", help="The rate at which velocities decay.")
ground_height: Input = about(0, unit="length", help="Where the ground is, along axis 1.")
friction: Input = about(0, min=0, help="The Coulomb coefficient of a coulomb or a soft ground.")
restitution: Input = about(0, min=0, max=1)
"""The share of its normal speed that a coulomb ground returns."""
ground_stiffness: Input = about(0, min=0, unit="force/length", help="Required with a soft ground.")

control: Control[A]
total_x: Field[D]
senses: Field[N, 2 * D]
force: Field[N, D]
energy: Output = about(unit="energy")
"""Kinetic plus potential, with each spring's target at rest_length."""

UP = eye(D)[1]


def pull(span, k, target):
    if potential == "stvk":
        return 2 * k * (dot(span, span) - target**2) * span
    # A spring of no length has no direction to push in.
    return k * (1 - (target / norm(span) if norm(span) > 0 else 0)) * span


def depth(y):
    return ground_height - y if ground == "soft" and y < ground_height else 0


def rub(u, push):
    """Coulomb friction, from a push along axis 1 that changes the speed by `push`."""
    sliding, loss = u * (1 - UP), friction * push
    kept = 1 - loss / norm(sliding) if norm(sliding) > loss else (0 if loss > 0 else 1)
    return kept * sliding + u * UP


def stop(u, factor):
    push = -factor * u[1] if u[1] < 0 else 0
    return rub(u + push * UP, push)


def bounce(start, end, share):
    """The velocity at a step's end, if the ground is met after `share` of the step.

    That at the impact moves with its time, which gives the gradient its jump. A node that would sink is held.
    """
    kick = end - start
    return stop(stop(start + share * kick, 1 + restitution) + (1 - share) * kick, 1)


def move(place, speed, load, m, kept):
    push = ground_stiffness * depth(place[1])
    # Such a ground throws a node back within one step, so no later check would see the cause.
    assert allow_unstable or not (push > 0 and ground_stiffness / m * dt**2 > 2 * (1 + kept)), (
        "the ground_stiffness is too great for dt and the mass of the node"
    )
    w = kept * speed + dt * (gravity + (1 / m) * (load + push * UP))
    if push > 0:
        w = rub(w, dt / m * push)
    if ground in ("none", "soft") or not (w[1] < 0 and place[1] + dt * w[1] < ground_height):
        return place + dt * w, w
    time = (ground_height - place[1]) / w[1] if place[1] >= ground_height else 0
    u = bounce(speed, w, time / dt) if ground == "coulomb" else zeros(D)
    return place + time * w + (dt - time) * u, u


def step(k, t):
    assert integrator == "symplectic_euler", "implicit steps are not in this program; write them with solve"
    for i in parallel(N):
        total_x += x[i]
    centre = total_x / N
    for i in parallel(N):
        senses[i] = sensor_scale * vec(x[i] - centre, v[i])
    actuate(senses, centre)

    for s in parallel(A):
        a, b = edges[s]
        tension = pull(x[b] - x[a], stiffness[s], rest_length[s] * (1 + actuation_gain[s] * control[s]))
        force[a] += tension
        force[b] -= tension
    kept = exp(-dt * damping)
    for i in parallel(N):
        x[i], v[i] = (x[i], zeros(D)) if pinned[i] == 1 else move(x[i], v[i], force[i], mass[i], kept)


def observe():
    for s in parallel(A):
        span = x[edges[s, 1]] - x[edges[s, 0]]
        strain = dot(span, span) - rest_length[s] ** 2 if potential == "stvk" else norm(span) - rest_length[s]
        energy += stiffness[s] / 2 * strain**2
    for i in parallel(N):
        energy += mass[i] * (dot(v[i], v[i]) / 2 - dot(gravity, x[i]))
        energy += ground_stiffness / 2 * depth(x[i, 1]) ** 2
