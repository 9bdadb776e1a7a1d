"""Elastic bodies, liquids and muscles in the unit box, by the material point method."""

# ruff: noqa: F403, F405, F821, F823, F841, RUF100, UP031
from pullback.language import *

N: Axis = about(min=1, max=2**24)
D: Axis = about(min=2, max=3)
A: Axis = about(min=0, max=2**16)

grid: Setting = about(whole=True, min=4, max=2048, help="Cells along a side of the box; at most 512 in 3D.")
walls: Setting = about("separating", choices=["separating", "sticky"])
"""What the three cells nearest each side do to motion into it."""
allow_unstable: Setting = False
"""Runs a dt that is too long for a stable step, which is otherwise an error."""

x: State[N, D] = about(unit="length", help="Positions. Axis 1 is up.")
v: State[N, D] = about(0, unit="length/time", help="Velocities.")
C: State[N, D, D] = about(0, unit="1/time", help="Velocity gradients.")
F: State[N, D, D] = about(eye(D), help="Deformation gradients.")
mass: Input[N] = about(1, above=0, unit="mass", help="Each particle's mass.")
volume: Input[N] = about(1, above=0, unit="length^D", help="Each particle's volume at rest.")
lame_mu: Input[N] = about(0, min=0, unit="stress", help="The shear modulus.")
lame_lambda: Input[N] = about(0, unit="stress", help="Lame's first parameter, or a liquid's bulk modulus.")
material: IntInput[N] = about(1, min=0, max=2, help="0: liquid. 1: fixed corotated. 2: neo-Hookean.")
actuator: IntInput[N] = about(-1, min=-1, max=65535, counts=A)
"""The control value that drives its muscle, or -1. A is the largest plus one."""
muscle_direction: Input[N, D] = about(eye(D)[1], help="The muscle's fibre at rest, used as given.")
muscle_strength: Input = about(1, unit="stress", help="A muscle's stress at control 1.")
gravity: Input[D] = about(0, unit="length/time^2", help="The acceleration of free fall.")
friction: Input = about(0, min=0, help="The Coulomb coefficient of separating walls.")

LIQUID = 0
COROTATED = 1
WALL_CELLS = 3
# A plane is the only layer of a grid with three axes.
LAYERS = grid + 1 if D == 3 else 1

control: Control[A]
moments: Field[3, D]
momentum: Field[LAYERS, grid + 1, grid + 1, 4]  # With the mass at index D.
flow: Field[LAYERS, grid + 1, grid + 1, D]


def deform(p):
    """Advances F, and returns it with the Kirchhoff stress."""
    f = (eye(D) + dt * C[p]) @ F[p]
    J = det(f)
    assert material[p] == COROTATED or not J <= 0, (
        "particle %d has turned inside out (det F <= 0); check F, or try a smaller dt" % p
    )
    if material[p] == LIQUID:
        return (sqrt(J) if D == 2 else exp(log(J) / 3)) * eye(D), lame_lambda[p] * (J - 1) * eye(D)
    if material[p] == COROTATED:
        return f, 2 * lame_mu[p] * (f - polar(f, strict=False)) @ f.T + lame_lambda[p] * (J - 1) * J * eye(D)
    return f, lame_mu[p] * (f @ f.T) + (lame_lambda[p] * log(J) - lame_mu[p]) * eye(D)


def slide(u, axis):
    """Coulomb friction on a wall across `axis`."""
    along, loss = u * (1 - eye(D)[axis]), friction * abs(u[axis])
    if norm(along) > loss:
        return (1 - loss / norm(along)) * along
    return zeros(D) if loss > 0 else along


def update(node, u):
    u += dt * gravity
    for axis in range(D):
        if (node[axis] < WALL_CELLS and u[axis] < 0) or (node[axis] > grid - WALL_CELLS and u[axis] > 0):
            u = zeros(D) if walls == "sticky" else slide(u, axis)
    return u


def is_outside(position):
    shifted = grid * position - 0.5
    return any(shifted < 0) or any(shifted >= grid - 1)


def stencil(position):
    """Its first node, the position from its middle one in cells, and three weights on each axis."""
    shifted = grid * position - 0.5
    t = shifted - floor(shifted)
    first = clamp(int(shifted), 0, grid - 2)
    weights = mat(0.5 * (1 - t) ** 2, 0.75 - (t - 0.5) ** 2, 0.5 * t**2).T
    return first if D == 3 else vec(0, first), t - 0.5, weights


def scatter_add(first, weights, value, slopes):
    """Adds to each node its share of a function that is linear about the middle one, an axis at a time."""
    for i in range(3 if D == 3 else 1):
        share = weights[0, i] if D == 3 else 1
        in_layer = share * (value + (i - 1) * slopes[0]) if D == 3 else value
        for j in range(3):
            in_row = weights[D - 2, j] * (in_layer + (j - 1) * (share * slopes[D - 2]))
            slope = weights[D - 2, j] * (share * slopes[D - 1])
            for k in range(3):
                momentum[first + vec(i, j, k), : D + 1] += weights[D - 1, k] * (in_row + (k - 1) * slope)


def weigh(below, middle, above, weights):
    """The weighted sum of three vectors, and then the moment of their first D numbers."""
    below, above = weights[0] * below, weights[2] * above
    return vec(below + weights[1] * middle + above, (above - below)[:D])


def row_sums(first, weights):
    ahead = vec(0, 0, 1)
    return weigh(flow[first], flow[first + ahead], flow[first + 2 * ahead], weights[D - 1])


def layer_sums(first, w):
    ahead = vec(0, 1, 0)
    return weigh(row_sums(first, w), row_sums(first + ahead, w), row_sums(first + 2 * ahead, w), w[D - 2])


def gather(first, w):
    """The velocity, and then its moments along the axes from the last to the first."""
    if D == 2:
        return layer_sums(first, w)
    ahead = vec(1, 0, 0)
    return weigh(layer_sums(first, w), layer_sums(first + ahead, w), layer_sums(first + 2 * ahead, w), w[0])


def sense():
    """The mass-weighted means of x and v."""
    for p in parallel(N):
        moments += mass[p] * mat(x[p], v[p], eye(D)[0])
    return moments[:2] / moments[2, 0]


def step(k, t):
    actuate(sense())
    for p in parallel(N):
        assert not is_outside(x[p]), (
            "particle %d is outside the grid: x must be half a cell inside the unit box" % p
        )
        f, stress = deform(p)
        F[p] = f
        if A > 0 and actuator[p] >= 0:
            fibre = f @ muscle_direction[p]
            stress += control[actuator[p]] * muscle_strength * outer(fibre, fibre)
        first, offset, weights = stencil(x[p])
        per_cell = mass[p] * (1 / grid) * C[p] - 4 * grid * dt * volume[p] * stress
        slopes = zeros(D, D + 1)
        slopes[:, :D] = per_cell.T
        scatter_add(first, weights, vec(mass[p] * v[p] - per_cell @ offset, mass[p]), slopes)

    for layer, row, column in parallel(LAYERS, grid + 1, grid + 1):
        total = momentum[layer, row, column]
        if total[D] > 0:
            flow[layer, row, column] = update(vec(layer, row, column)[3 - D :], total[:D] / total[D])

    for p in parallel(N):
        first, offset, weights = stencil(x[p])
        sums = gather(first, weights)
        u, about_middle = sums[:D], zeros(D, D)
        for axis in range(D):
            about_middle[:, axis] = sums[(D - axis) * D : (D - axis + 1) * D]
        v[p], C[p] = u, 4 * grid * (about_middle - outer(u, offset))
        moved = x[p] + dt * u
        assert not is_outside(moved), "particle %d has left the grid; try a smaller dt" % p
        x[p] = moved
