"""Elastic and plastic bodies, sand, snow, liquids and muscles, by the material point method."""

# ruff: noqa: F403, F405, F821, F823, F841, RUF100, UP031, E402
from pullback.language import *

N: Axis = about(min=1, max=2**24)
D: Axis = about(min=2, max=3)
A: Axis = about(min=0, max=2**16)

domain: Domain = about(optional=True, unit="length", help="The walls' corners, and the size of a cell.")
grid: Setting = about(optional=True, whole=True, min=4, max=2048)
"""In place of domain: cells along a side of the unit box; at most 512 in 3D."""
duration: Setting = about(optional=True, above=0, unit="time")
"""In place of steps, of dt, or of both, for which it picks a stable step."""
walls: Setting = about("separating", choices=["separating", "sticky"])
"""What a wall does to motion into it."""
allow_unstable: Setting = False
"""Runs a dt that is too long for a stable step, which is otherwise an error."""

x: State[N, D] = about(unit="length", help="Positions. Axis 1 is up.")
v: State[N, D] = about(0, unit="length/time", help="Velocities.")
C: State[N, D, D] = about(0, unit="1/time", help="Velocity gradients.")
F: State[N, D, D] = about(eye(D), help="Deformation gradients.")
mass: Input[N] = about(1, above=0, unit="mass", help="Each particle's mass.")
volume: Input[N] = about(1, above=0, unit="length^D", help="Each particle's volume at rest.")
density: Input[N] = about(optional=True, above=0, unit="mass/length^D", help="In place of mass.")
lame_mu: Input[N] = about(0, min=0, unit="stress", help="The shear modulus.")
lame_lambda: Input[N] = about(0, unit="stress", help="Lame's first parameter, or a liquid's bulk modulus.")
youngs_modulus: Input[N] = about(optional=True, min=0, unit="stress", help="In place of the Lame inputs.")
poissons_ratio: Input[N] = about(needs=youngs_modulus, above=-1, max=0.4999, help="Likewise.")
material: IntInput[N] = about(1, min=0, max=5)
"""0: liquid. 1: fixed corotated. 2: neo-Hookean. 3: plasticine. 4: sand. 5: snow."""
viscosity: Input[N] = about(optional=True, min=0, unit="stress*time", help="Dynamic, of any material.")
yield_stress: Input[N] = about(optional=True, min=0, unit="stress", help="Required with plasticine.")
friction_angle: Input[N] = about(optional=True, min=0, max=1.57, unit="radians", help="Required with sand.")
critical_compression: Input[N] = about(optional=True, min=0, max=0.99)
"""The strain that crushes snow, such as 0.025. Required with snow."""
critical_stretch: Input[N] = about(
    0.0075, needs=critical_compression, min=0, help="The strain that tears it."
)
hardening: Input[N] = about(
    10, needs=critical_compression, min=0, help="How fast it stiffens as it is packed."
)
plastic_volume: State[N] = about(1, needs=critical_compression, above=0)
"""The share of its volume that packing has left it."""
actuator: IntInput[N] = about(-1, min=-1, max=65535, counts=A)
"""The control value that drives its muscle, or -1. A is the largest plus one."""
muscle_direction: Input[N, D] = about(eye(D)[1], help="The muscle's fibre at rest, used as given.")
muscle_strength: Input = about(1, unit="stress", help="A muscle's stress at control 1.")
gravity: Input[D] = about(0, unit="length/time^2", help="The acceleration of free fall.")
friction: Input = about(0, min=0, help="The Coulomb coefficient of separating walls.")

from tools import *

tool_actuator: IntInput[T, D] = about(-1, needs=tool_shape, min=-1, max=65535, counts=A)
"""The control value that adds to each component of a tool's velocity, or -1."""
tool_spin_actuator: IntInput[T, R] = about(-1, needs=tool_shape, min=-1, max=65535, counts=A)
"""Likewise for its spin."""
tool_gain: Input[T] = about(1, needs=tool_shape, unit="length/time", help="A tool's speed at control 1.")
tool_spin_gain: Input[T] = about(1, needs=tool_shape, unit="radians/time", help="Its spin at control 1.")

LIQUID = 0
COROTATED = 1
PLASTICINE = 3
SAND = 4
SNOW = 5
MOST_HARDENING = 10

# Two nodes lie beyond each wall.
PER_LENGTH = 1 / domain.cell if given(domain) else grid
ORIGIN = domain.low - 2 * domain.cell if given(domain) else zeros(D)
CELLS = domain.cells + 4 if given(domain) else int(grid * ones(D))
# A plane is the only layer of a grid with three axes.
NODES = CELLS + 1 if D == 3 else vec(1, CELLS + 1)
DEEPEST = 0.5 / PER_LENGTH

control: Control[A]
moments: Field[3, D]
momentum: Field[NODES[0], NODES[1], NODES[2], 4]  # With the mass at index D.
flow: Field[NODES[0], NODES[1], NODES[2], D]


def mass_of(p):
    return density[p] * volume[p] if given(density) else mass[p]


def moduli_of(p):
    if not given(youngs_modulus):
        return lame_mu[p], lame_lambda[p]
    ratio = poissons_ratio[p]
    mu = youngs_modulus[p] / (2 * (1 + ratio))
    return mu, 2 * mu * ratio / (1 - 2 * ratio)


def mirrored(matrix):
    """A symmetric matrix from its upper half, so that the lower one is never computed."""
    for i in range(D):
        for j in range(i):
            matrix[i, j] = matrix[j, i]
    return matrix


def polynomial(matrix, degree, coefficient):
    """By Cayley and Hamilton, every power of a symmetric matrix is a sum of the first three."""
    square = mirrored(matrix @ matrix)
    first, third = trace(matrix), det(matrix) if D == 3 else 0
    second = (first**2 - trace(square)) / 2
    a, b, c = coefficient(degree), 0.0, 0.0
    for n in range(degree - 1, -1, -1):
        a, b, c = coefficient(n) + third * c, a - second * c, b + first * c
    return mirrored(a * eye(D) + b * matrix + c * square)


def hencky_strain(f):
    """log(f fᵀ) / 2. Up to a strain of about a quarter, a series is exact and far cheaper."""
    left = mirrored(f @ f.T)
    z = mirrored(eye(D) - 2 * inv(left + eye(D)))
    series = polynomial(z, 11 if precision == "float32" else 25, lambda n: n % 2 / max(n, 1))
    return mirrored(series if sum(z * z) < 1 / 16 else spectral(left, lambda squares: log(squares) / 2))


def inverse_factorial(n):
    result = 1.0
    for i in range(2, n + 1):
        result /= i
    return result


def stretch_less_one(strain):
    """exp(strain) - I, by scaling and squaring where it is large."""
    is_large = sum(strain * strain) > 1 / 64
    degree = 6 if precision == "float32" else 10
    result = polynomial(
        (1 / 64 if is_large else 1) * strain, degree, lambda n: min(n, 1) * inverse_factorial(n)
    )
    if is_large:
        for _ in range(6):
            result = result @ result + 2 * result
    return result


def yield_in_shear(f, p, mu, lam):
    """Returns plasticine or sand to its yield surface."""
    strain = hencky_strain(f)
    growth = trace(strain)
    shear = strain - growth * (1 / D) * eye(D)
    load, limit = 2 * mu * norm(shear), yield_stress[p] if given(yield_stress) else 0
    comes_apart = False
    if given(friction_angle) and material[p] == SAND:
        slope = sqrt(2 / 3) * 2 * sin(friction_angle[p]) / (3 - sin(friction_angle[p]))
        limit, comes_apart = -slope * growth * (D * lam + 2 * mu), growth >= 0
    if comes_apart or load > limit:
        change = -strain if comes_apart else (limit / load - 1) * shear
        f, strain = f + stretch_less_one(change) @ f, strain + change
    return f, 2 * mu * strain + lam * trace(strain) * eye(D)


def crush(stretches, p, mu, lam):
    """The change of snow's stretches, since a rebuilt F would drift, and its principal Piola stresses."""
    kept = clamp(stretches, 1 - critical_compression[p], 1 + critical_stretch[p])
    J = det(diag(kept))
    packed = plastic_volume[p] * det(diag(stretches)) / J
    harder = exp(min(hardening[p] * (1 - packed), log(MOST_HARDENING)))
    return kept - stretches, harder * (2 * mu * (kept - 1) + lam * (J - 1) * J / kept)


def deform(p):
    """Advances F, and returns it with the Kirchhoff stress."""
    f = (eye(D) + dt * C[p]) @ F[p]
    J = det(f)
    mu, lam = moduli_of(p)
    assert material[p] == COROTATED or not J <= 0, (
        "particle %d has turned inside out (det F <= 0); check F, or try a smaller dt" % p
    )
    assert given(yield_stress) or material[p] != PLASTICINE, "plasticine needs a yield_stress"
    assert given(friction_angle) or material[p] != SAND, "sand needs a friction_angle"
    assert given(critical_compression) or material[p] != SNOW, "snow needs a critical_compression"
    if given(critical_compression) and material[p] == SNOW:
        change, piola = spectral(f, crush, p, mu, lam)
        plastic_volume[p] *= J / det(f + change)
        return f + change, piola @ (f + change).T
    if (given(yield_stress) or given(friction_angle)) and material[p] in (PLASTICINE, SAND):
        return yield_in_shear(f, p, mu, lam)
    if material[p] == LIQUID:
        return (sqrt(J) if D == 2 else exp(log(J) / 3)) * eye(D), lam * (J - 1) * eye(D)
    if material[p] == COROTATED:
        return f, 2 * mu * (f - polar(f, strict=False)) @ f.T + lam * (J - 1) * J * eye(D)
    return f, mu * (f @ f.T) + (lam * log(J) - mu) * eye(D)


def slide(u, axis):
    """Coulomb friction on a wall across `axis`."""
    along, loss = u * (1 - eye(D)[axis]), friction * abs(u[axis])
    if norm(along) > loss:
        return (1 - loss / norm(along)) * along
    return zeros(D) if loss > 0 else along


def update(node, u):
    u += dt * gravity
    for axis in range(D):
        if (node[axis] <= 2 and u[axis] < 0) or (node[axis] >= CELLS[axis] - 2 and u[axis] > 0):
            u = zeros(D) if walls == "sticky" else slide(u, axis)
    return u


def is_outside(position):
    shifted = PER_LENGTH * (position - ORIGIN) - 0.5
    return any(shifted < 0) or any(shifted >= CELLS - 1)


def stencil(position):
    """Its first node, the position from its middle one in cells, and three weights on each axis."""
    shifted = PER_LENGTH * (position - ORIGIN) - 0.5
    t = shifted - floor(shifted)
    first = clamp(int(shifted), 0, CELLS - 2)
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
        moments += mass_of(p) * mat(x[p], v[p], eye(D)[0])
    return moments[:2] / moments[2, 0]


def controls_of(actuators):
    values = zeros(len(actuators))
    for i in range(len(actuators)):
        if A > 0 and actuators[i] >= 0:
            values[i] = control[actuators[i]]
    return values


def step(k, t):
    if given(tool_shape):
        actuate(sense(), tool_position)
        orient_tools()
    else:
        actuate(sense())
    for p in parallel(N):
        assert given(domain) or not is_outside(x[p]), (
            "particle %d is outside the grid: x must be half a cell inside the unit box" % p
        )
        assert not given(domain) or not is_outside(x[p]), "particle %d is outside the domain" % p
        f, stress = deform(p)
        F[p] = f
        if given(viscosity):
            stress += viscosity[p] * det(f) * (C[p] + C[p].T)
        if A > 0 and actuator[p] >= 0:
            fibre = f @ muscle_direction[p]
            stress += control[actuator[p]] * muscle_strength * outer(fibre, fibre)
        first, offset, weights = stencil(x[p])
        m, velocity = mass_of(p), v[p] + touch_tools(p, t, DEEPEST) if given(tool_shape) else v[p]
        per_cell = m * (1 / PER_LENGTH) * C[p] - 4 * PER_LENGTH * dt * volume[p] * stress
        slopes = zeros(D, D + 1)
        slopes[:, :D] = per_cell.T
        scatter_add(first, weights, vec(m * velocity - per_cell @ offset, m), slopes)

    for layer, row, column in parallel(NODES[0], NODES[1], NODES[2]):
        total = momentum[layer, row, column]
        if total[D] > 0:
            flow[layer, row, column] = update(vec(layer, row, column)[3 - D :], total[:D] / total[D])

    for p in parallel(N):
        first, offset, weights = stencil(x[p])
        sums = gather(first, weights)
        u, about_middle = sums[:D], zeros(D, D)
        for axis in range(D):
            about_middle[:, axis] = sums[(D - axis) * D : (D - axis + 1) * D]
        v[p], C[p] = u, 4 * PER_LENGTH * (about_middle - outer(u, offset))
        moved = x[p] + dt * u
        assert not is_outside(moved), "particle %d has left the grid; try a smaller dt" % p
        x[p] = moved

    if given(tool_shape):
        for tool in parallel(T):
            velocity = tool_gain[tool] * controls_of(tool_actuator[tool])
            move_tool(tool, k, t, velocity, tool_spin_gain[tool] * controls_of(tool_spin_actuator[tool]))


def observe():
    if given(tool_shape):
        orient_tools()
        for p in parallel(N):
            weigh_tools(p, mass_of(p), DEEPEST)
