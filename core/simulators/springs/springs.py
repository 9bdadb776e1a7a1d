"""Masses and actuated springs, and cloth that bends, with explicit or implicit steps."""

# ruff: noqa: F403, F405, F821, F823, F841, RUF100, B011, B023, UP031, E402
from pullback.language import *

N: Axis = about(min=1, max=2**22)
D: Axis = about(min=2, max=3)
A: Axis = about(min=0, max=2**24)
H: Axis = about(min=0, max=2**22, optional=True)
P: Axis = about(optional=True)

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
hinges: IntInput[H, 4] = about(min=0, help="Each hinge's four nodes.")
hinge_weights: Input[H, 3] = about(unit="1/length")
"""Its bend is the sum of these times the offsets of its other three nodes from the first."""
rest_bend: Input[H] = about(0, min=0, help="The length of the bend at rest.")
bending_stiffness: Input[H] = about(0, min=0, unit="energy")
"""The k of a hinge's energy, k/2 (|bend| - rest_bend)^2. For a mesh it is the flexural rigidity."""
hinge_pairs: IntInput[P, 2] = about(optional=True)
"""Leave it out. The server lists here the nodes that springs and hinges couple, for implicit steps."""
force: Input[steps, N, D] = about(optional=True, unit="force", help="On each node, during each step.")
gravity: Input[D] = about(0, unit="length/time^2", help="The acceleration of free fall.")
damping: Input = about(0, min=0, unit="1/time", help="The rate at which velocities decay.")
ground_height: Input = about(0, unit="length", help="Where the ground is, along axis 1.")
friction: Input = about(0, min=0, help="The Coulomb coefficient of a coulomb or a soft ground.")
restitution: Input = about(0, min=0, max=1)
"""The share of its normal speed that a coulomb ground returns."""
ground_stiffness: Input = about(0, min=0, unit="force/length", help="Required with a soft ground.")

from tools import *

control: Control[A]
total_x: Field[D]
senses: Field[N, 2 * D]
pulls: Field[N, D]
energy: Output = about(unit="energy")
"""Kinetic plus potential, with each spring's target at rest_length."""

# Of an implicit step, from the damped velocity to the unknown one.
damped: Field[N, D]
unknown: Field[N, D]
mobility: Field[N]  # 1 / mass, or 0 if the node is pinned.
old_span: Field[A, D]
shift: Field[N, D]
change: Field[A, D]  # Of each span.
old_bend: Field[H, D]
bend_change: Field[H, D]
applied: Field[N, D]  # This step's force.
misfit: Field[N, D]  # The momentum that a node has too much of.
# The misfit's Jacobian, and the work of Newton's method.
diagonal: Field[N, D]
blocks: Field[A + 6 * H, D, D]
hinge_blocks: Field[H, D, D]
couplings: Field[H, 6]  # Of each two of a hinge's nodes, in the order of hinge_pairs.
base: Field[N, D]
update: Field[N, D]
peaks: Field[PEAKS]
total: Field

UP = eye(D)[1]
IN_FLOAT64 = integrator != "symplectic_euler"
IS_SYMMETRIC = integrator != "discrete_gradient"
PATIENCE = 0 if linear_solver == "direct" else (1 if linear_solver == "auto" else inf)
PEAKS = min(N, 16 * (1 + int(sqrt(N) / 16)))


def pull(span, k, target, law):
    if law == "stvk":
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


def target_of(s):
    return rest_length[s] * (1 + actuation_gain[s] * control[s])


def bend_of(places, h):
    """A hinge is a Hookean spring with this for its span."""
    bend = zeros(D)
    for j in range(1, 4):
        bend += hinge_weights[h, j - 1] * (places[hinges[h, j]] - places[hinges[h, 0]])
    return bend


def unbend(h, tension):
    for j in range(1, 4):
        pulls[hinges[h, j]] -= hinge_weights[h, j - 1] * tension
    pulls[hinges[h, 0]] += sum(hinge_weights[h]) * tension


def deepest():
    """How far a node may start inside a tool, on the scale of the mesh."""
    return rest_length[0] if A > 0 and rest_length[0] > 0 else inf


def take_explicit_step(k, t, kept):
    if given(tool_shape):
        orient_tools()
    for s in parallel(A):
        a, b = edges[s]
        tension = pull(x[b] - x[a], stiffness[s], target_of(s), potential)
        pulls[a] += tension
        pulls[b] -= tension
    if H > 0:
        for h in parallel(H):
            unbend(h, pull(bend_of(x, h), bending_stiffness[h], rest_bend[h], "hookean"))
    for i in parallel(N):
        load = pulls[i] + force[k, i] if given(force) else pulls[i]
        if given(tool_shape) and pinned[i] == 0:
            load += mass[i] / dt * touch_tools(i, t, deepest())
        x[i], v[i] = (x[i], zeros(D)) if pinned[i] == 1 else move(x[i], v[i], load, mass[i], kept)
    if given(tool_shape):
        for tool in parallel(T):
            move_tool(tool, k, t, zeros(D), zeros(R))


def shift_of(u, i):
    """Spans take this apart from x, so that their rounding does not grow far from the origin."""
    return dt * u if integrator == "backward_euler" else dt / 2 * (damped[i] + u)


def mean_pull(d, e, k, target, law):
    """Over a step that takes the span from d to e. The discrete gradient's work is the change of energy."""
    if integrator == "backward_euler":
        return pull(e, k, target, law)
    if integrator == "avf":
        middle = pull((d + e) / 2, k, target, law)
        return (pull(d, k, target, law) + 4 * middle + pull(e, k, target, law)) * (1 / 6)
    if law == "stvk":
        return k / 2 * (dot(d, d) + dot(e, e) - 2 * target**2) * (d + e)
    return k * (0.5 - (target / (norm(d) + norm(e)) if norm(d) + norm(e) > 0 else 0)) * (d + e)


def spring_pull(growth, s):
    return mean_pull(old_span[s], old_span[s] + growth, stiffness[s], target_of(s), potential)


def hinge_pull(growth, h):
    return mean_pull(old_bend[h], old_bend[h] + growth, bending_stiffness[h], rest_bend[h], "hookean")


def own_misfit(u, i):
    """That of a node with no springs."""
    y, rise = x[i, 1], shift_of(u, i)[1]
    sunk = depth(y + rise)
    if integrator != "backward_euler":
        sunk = (depth(y) + 4 * depth(y + rise / 2) + sunk) * (1 / 6)
    result = mass[i] * (u - damped[i] - dt * gravity) - dt * ground_stiffness * sunk * UP
    if given(force):
        result -= dt * applied[i]
    # Friction has the push and the speed of the step's start, so it is linear in u. A node that it can hold
    # creeps by a thousandth of the speed that it takes in a step.
    impulse = friction * dt * ground_stiffness * depth(y)
    speed = norm(damped[i] * (1 - UP)) + 1e-3 * impulse / mass[i]
    return result + impulse / speed * u * (1 - UP) if depth(y) > 0 and speed > 0 else result


def find_changes():
    for i in parallel(N):
        shift[i], pulls[i] = shift_of(unknown[i], i), 0
    for s in parallel(A):
        change[s] = shift[edges[s, 1]] - shift[edges[s, 0]]
    if H > 0:
        for h in parallel(H):
            bend_change[h] = bend_of(shift, h)


def balance():
    find_changes()
    for s in parallel(A):
        a, b = edges[s]
        tension = spring_pull(change[s], s)
        pulls[a] += tension
        pulls[b] -= tension
    if H > 0:
        for h in parallel(H):
            unbend(h, hinge_pull(bend_change[h], h))
    for i in parallel(N):
        misfit[i] = mass[i] * unknown[i] if pinned[i] == 1 else own_misfit(unknown[i], i) - dt * pulls[i]


def slope_of(f, point, c):
    return grad(lambda at: f(at)[c])(point)


def block_of(pull_at, growth, transposed):
    block = zeros(D, D)
    for c in range(D):
        block[c] = slope_of(pull_at, growth, c)
        if IS_SYMMETRIC:
            block[: c + 1, c] = block[c, : c + 1]
    return dt**2 / (1 if integrator == "backward_euler" else 2) * (block.T if transposed else block)


def linearize(inertia, transposed):
    """`inertia` adds that many times the masses."""
    for i in parallel(N):
        for c in range(D):
            diagonal[i, c] = slope_of(lambda u: own_misfit(u, i), unknown[i], c)[c] + inertia * mass[i]
    for s in parallel(A):
        blocks[s] = block_of(lambda growth: spring_pull(growth, s), change[s], transposed)
    if H > 0:
        # The weights add up to 0, so a hinge acts as a spring between each two of its nodes would.
        for h in parallel(H):
            hinge_blocks[h] = block_of(lambda growth: hinge_pull(growth, h), bend_change[h], transposed)
            w = vec(-sum(hinge_weights[h]), hinge_weights[h])
            for b in range(1, 4):
                for a in range(b):
                    couplings[h, b * (b - 1) // 2 + a] = -w[a] * w[b]
        for p in parallel(A + 6 * H):
            if p >= A:
                blocks[p] = couplings[(p - A) // 6, (p - A) % 6] * hinge_blocks[(p - A) // 6]


def solve_linear(solution, right, share, patience):
    if H > 0:
        return sparse_solve(
            solution, right, diagonal, blocks, hinge_pairs, mobility, share, IS_SYMMETRIC, patience
        )
    return sparse_solve(solution, right, diagonal, blocks, edges, mobility, share, IS_SYMMETRIC, patience)


def largest(size_of):
    for first in parallel(PEAKS):
        peak = 0.0
        for n in range((N + PEAKS - 1) // PEAKS):
            peak = max(peak, size_of(min(first + n * PEAKS, N - 1)))
        peaks[first] = peak
    return max(peaks)


def sum_of(term):
    total = 0
    for i in parallel(N):
        total += term(i)
    return total


def move_by(length):
    """Takes this share of the update, which may be NaN if none is taken, and returns the misfit's size."""
    for i in parallel(N):
        unknown[i] = base[i] - length * update[i] if length > 0 else base[i]
    balance()
    return sum_of(lambda i: mobility[i] * dot(misfit[i], misfit[i]))


def search(before, descends):
    """Returns the share of the update to take, or 0, and the misfit's size where the search has ended.

    It asks that the misfit shrink, or else that the step's potential fall, by Simpson's rule on its slopes.
    """
    start = sum_of(lambda i: dot(misfit[i], update[i])) if descends else 1.0
    length, end, size = 1.0, inf, before
    for _ in range(6 + descends if start > 0 else 0):
        size = move_by(length)
        if descends:
            middle = sum_of(lambda i: dot(misfit[i], update[i]))
            if start + 4 * middle + end > 1e-3 * start and end < inf:
                return 2 * length, size
            end = middle
        elif size <= (1 - 1e-4 * length) * before:
            return length, size
        length /= 2
    return 0.0, size


def newton():
    """A search for less misfit stalls where the Jacobian is singular, as when a cloth buckles. From then on
    it descends, with inertia added until the update points downhill."""
    size, lightest = move_by(0.0), 1 / largest(lambda i: mobility[i])
    if not size < inf:
        unknown = size
        return
    shrinking, inertia, descends, patience = 1.0, 0.0, False, 1.0 * PATIENCE
    for iteration in range(max_iterations):
        allowed = tolerance * max(1, largest(lambda i: max(abs(unknown[i]))))
        # After so good an update, the Jacobian has hardly changed, which counts where a solve is cheap.
        if descends or shrinking > 1e-4 or N < 64 or patience == 0:
            linearize(inertia, False)
        # Early solves may be rough. On a large mesh none need go far past the tolerance, since a size adds up
        # all nodes and so is far stricter than that already.
        enough = 0.25 * min(1, lightest * allowed**2 / size) if N >= 64 and size > 0 else 0
        share = sqrt(max(clamp(shrinking**2, 1e-7, 1e-4), enough))
        is_solved, has_factorized = solve_linear(update, misfit, share, patience)
        # The step's next matrices will be much the same.
        patience = 0 if has_factorized else patience
        if is_solved and largest(lambda i: max(abs(update[i]))) <= allowed and (inertia == 0 or size == 0):
            for i in parallel(N):
                unknown[i] -= update[i]
            return
        base = unknown
        before = size
        length, size = search(before, descends) if is_solved else (0.0, size)
        if descends or length == 0:
            size = move_by(length)
        descends = descends or length == 0 or iteration >= 15
        if length == 0:
            inertia = clamp(4 * inertia, 0.5, 1e12)
        elif length == 1:
            inertia = 0 if inertia < 0.1 else inertia / 4
        shrinking = size / before
    assert False, (
        "Newton's method did not converge: the residual is %g in units of v; "
        "a smaller dt, a looser tolerance or more max_iterations may help"
        % largest(lambda i: max(abs(misfit[i])) * mobility[i])
    )


def apply_inverse(solution, right, transposed):
    find_changes()
    linearize(0.0, transposed)
    share = clamp(tolerance, 1e-14, 1e-8)
    return solve_linear(solution, right, share, PATIENCE)[0]


def stored(a):
    """Rounded as the scene's precision says, by Veltkamp's splitting."""
    return (2**29 + 1) * a - ((2**29 + 1) * a - a) if precision == "float32" else a


def take_implicit_step(k, kept):
    assert ground == "none" or ground == "soft", "an implicit step has only a soft ground"
    for i in parallel(N):
        if pinned[i] == 0:
            damped[i], mobility[i] = kept * v[i], 1 / mass[i]
        base[i] = damped[i]
        if given(force):
            applied[i] = force[k, i]
    for s in parallel(A):
        old_span[s] = x[edges[s, 1]] - x[edges[s, 0]]
    if H > 0:
        for h in parallel(H):
            old_bend[h] = bend_of(x, h)
    solve(balance, unknown, misfit, newton, apply_inverse)
    for i in parallel(N):
        u = zeros(D) if pinned[i] == 1 else unknown[i]
        x[i], v[i] = stored(x[i] + shift_of(u, i)), stored(u)


def step(k, t):
    for i in parallel(N):
        total_x += x[i]
    centre = total_x / N
    for i in parallel(N):
        senses[i] = sensor_scale * vec(x[i] - centre, v[i])
    actuate(senses, centre)
    kept = exp(-dt * damping)
    if integrator == "symplectic_euler":
        take_explicit_step(k, t, kept)
    else:
        assert not given(tool_shape), "tools need symplectic_euler"
        take_implicit_step(k, kept)


def observe():
    for s in parallel(A):
        span = x[edges[s, 1]] - x[edges[s, 0]]
        strain = dot(span, span) - rest_length[s] ** 2 if potential == "stvk" else norm(span) - rest_length[s]
        energy += stiffness[s] / 2 * strain**2
    if H > 0:
        for h in parallel(H):
            bend = bend_of(x, h)
            energy += bending_stiffness[h] / 2 * (norm(bend) - rest_bend[h]) ** 2
    for i in parallel(N):
        energy += mass[i] * (dot(v[i], v[i]) / 2 - dot(gravity, x[i]))
        energy += ground_stiffness / 2 * depth(x[i, 1]) ** 2
    if given(tool_shape):
        orient_tools()
        for i in parallel(N):
            weigh_tools(i, (1 - pinned[i]) * mass[i], deepest())
