"""Boxes in the plane, with actuated springs, motorised pin joints and a ground with friction."""

# ruff: noqa: F403, F405, F821, F823, F841, RUF100, UP031
from pullback.language import *

B: Axis = about(min=1, max=2**16)
A: Axis = about(min=0, max=2**18, optional=True)

ground: Setting = about("none", choices=["none", "coulomb"], help="Whether corners meet a ground.")
solver_iterations: Setting = about(8, min=1, max=1000)
"""Sweeps over the joints and contacts of jointed boxes. Fast turns and many contacts need more."""
allow_unstable: Setting = False
"""Runs a dt that is too long for a stable step, which is otherwise an error."""

x: State[B, 2] = about(unit="length", help="The boxes' centres. Axis 1 is up.")
v: State[B, 2] = about(0, unit="length/time", help="Their velocities.")
angle: State[B] = about(0, unit="radian", help="Their angles, anticlockwise.")
omega: State[B] = about(0, unit="radian/time", help="Their angular velocities.")
half_size: Input[B, 2] = about(above=0, unit="length", help="Half of each box's width and height.")
density: Input[B] = about(1, above=0, unit="mass/length^2", help="Each box's mass for its area.")
pinned: IntInput[B] = about(0, min=0, max=1, help="1 for a box that stays still.")
links: IntInput[A, 2] = about(min=0, help="The two boxes of each spring or joint.")
anchor_a: Input[A, 2] = about(0, unit="length", help="Where a link holds its first box, in that box's frame.")
anchor_b: Input[A, 2] = about(0, unit="length", help="Likewise for its second box.")
rest_length: Input[A] = about(0, min=0, unit="length", help="A spring's length at control 0.")
stiffness: Input[A] = about(0, min=0, unit="force/length", help="A spring's Hookean stiffness.")
actuation_gain: Input[A] = about(0, help="A spring's target length is rest_length (1 + gain * control).")
motor_torque: Input[A] = about(0, unit="force*length")
"""A joint's motor turns its second box anticlockwise with this times its control, and its first box back."""
is_joint: IntInput[A] = about(0, min=0, max=1)
"""1 for a link that pins its anchors together, and is no spring."""
gravity: Input[2] = about(0, unit="length/time^2", help="The acceleration of free fall.")
damping: Input = about(0, min=0, unit="1/time", help="The rate at which v and omega decay.")
ground_height: Input = about(0, unit="length", help="Where the ground is, along axis 1.")
friction: Input = about(0, min=0, help="The ground's Coulomb coefficient.")
restitution: Input = about(0, min=0, max=1)
"""The share of an impact's normal impulse that is given again."""

plan = linkage(links, is_joint, pinned)
# The columns of plan.islands.
BOXES = 0
JOINTS = 1
COUPLINGS = 2
ELIMINATIONS = 3
ENTRIES = 4
HAS_GROUND = ground == "coulomb"
MOST_RESPONSES = 32

control: Control[A]
total_x: Field[2]
senses: Field[B, 6]

# Of each box. A pose is x and the angle, a velocity is v and omega, and a turn is a cosine and a sine.
inverse: Field[B, 2]  # Of its mass and inertia, or 0 if it is pinned.
load: Field[B, 3]
kick: Field[B, 3]  # What gravity and the links add to its velocity in a step.
pose: Field[B, 3]
turn: Field[B, 2]
start: Field[B, 3]  # The velocity after the step's last impact.
velocity: Field[B, 3]  # The one that impulses are added to.
# Where the last move ends, the velocity less the ground's part, and the ground's impulses.
end_pose: Field[B, 3]
end_velocity: Field[B, 3]
end_impulses: Field[B, 3]
# Triples are for the normal impulses on the two lowest corners, and for the tangential one.
arms: Field[B, 3]
targets: Field[B, 3]
impulses: Field[B, 3]
near: Field[B]  # 1 if the box may well touch the ground.
earlier: Field[B]  # A normal impulse that friction may draw on.
# How a wrench on a box changes the velocity of each in its island. A larger island does without.
response: Field[plan.total[BOXES], min(plan.largest[BOXES], MOST_RESPONSES), 3, 3]
trial: Field[B, 3]

# Of each joint. Their impulses solve K @ impulses = mismatch.
arm: Field[A, 2, 2]  # From each box's centre to its anchor.
closing: Field[A, 2]  # The velocity that the anchors should have against each other.
mismatch: Field[A, 2]
blocks: Field[A + plan.total[ENTRIES], 2, 2]  # K's factors: the inverse pivots, and then the entries.

PLACING = 0  # A move with no velocity, which closes joints and lifts boxes out of the ground.
MOVING = 1  # To the step's end.
LANDING = 2  # An impact.
REBOUNDING = 3
SETTLING = 4  # The velocity at the step's end.
MOST_IMPACTS = 4  # That a step takes one by one. Later ones have no restitution.
ROUNDING = 16 * (2**-23 if precision == "float32" else 2**-52)
# Keeps a matrix regular where joints or contacts repeat each other. The sweeps make up for it.
MARGIN = 1e-5 if precision == "float32" else 1e-9


def rotate(by, r):
    return vec(by[0] * r[0] - by[1] * r[1], by[1] * r[0] + by[0] * r[1])


def across(r):
    return vec(-r[1], r[0])


def at_point(u, r):
    return u[:2] + u[2] * across(r)


def swing(u, r, h):
    """What the point r's mean velocity over a time h lacks of its first, as it swings round the centre."""
    return 0.5 * h * u[2] ** 2 * r


def mean_at_point(u, r, h):
    """That mean velocity itself, by the series of a rotation. Past a radian it is only kept finite."""
    a = clamp(h * u[2], -1, 1)
    along = 1 - a * a * (1 / 6 - a * a * (1 / 120))
    inwards = a * (0.5 - a * a * (1 / 24 - a * a * (1 / 720)))
    return at_point(vec(u[:2], along * u[2]), r) - inwards * (u[2] if abs(a) < 1 else a / h) * r


def wrench(impulse, r):
    return vec(impulse, cross(r, impulse))


def mobility(b):
    return vec(inverse[b, 0], inverse[b])


def significant(gap, noise):
    """A gap within its rounding cannot be closed. It counts as almost none, but keeps its derivative."""
    grain = 2**-30 * noise
    return gap - grain * floor(gap / grain + 0.5) if abs(gap) < noise else gap


def at_most(r, length):
    return length / norm(r) * r if norm(r) > length else r


def place(b, new_pose):
    pose[b], turn[b] = new_pose, vec(cos(new_pose[2]), sin(new_pose[2]))


def count(island, kind):
    """An island is its two rows of plan.islands, or a tuple of one lone box."""
    if len(island) == 1:
        return 1 if kind == BOXES else 0
    return min(island[1][kind] - island[0][kind], plan.largest[kind]) if plan.largest[kind] > 0 else 0


def box(island, n):
    return island[0] if len(island) == 1 else plan.bodies[island[0][BOXES] + n]


def joint(island, n):
    return plan.joints[island[0][JOINTS] + n]


def corners(b, facing):
    """The ends of the side that faces down. No other corner is the lowest until the box turns by 45°."""
    w, h = half_size[b]
    down = vec(-1 if facing[1] > 0 else 1, -1 if facing[0] > 0 else 1)
    is_upright = abs(facing[0]) >= abs(facing[1])
    middle = vec(0, down[1] * h) if is_upright else vec(down[0] * w, 0)
    side = vec(w, 0) if is_upright else vec(0, h)
    return rotate(turn[b], middle - side), rotate(turn[b], middle + side)


def falls_fast(b, r):
    """A corner that falls no faster than two steps' forces could make it has no impact, but comes to rest."""
    return at_point(start[b], r)[1] < -2 * (abs(at_point(kick[b], r)[1]) + dt * norm(gravity))


def meeting(b, r, elapsed):
    gap = pose[b, 1] + r[1] - ground_height
    fall = (swing(velocity[b], r, dt - elapsed) - at_point(velocity[b], r))[1]
    if falls_fast(b, r) and (dt - elapsed) * fall > max(gap, 0):
        return elapsed + (gap / fall if gap >= 0 else 0)
    return dt


def landing_time(b, elapsed):
    left, right = corners(b, turn[b])
    first, second = meeting(b, left, elapsed), meeting(b, right, elapsed)
    # A box that lands flat favours neither corner.
    return (first + second) / 2 if first == second else min(first, second)


def set_up_contact(b, phase, facing, time_left, curves, may_land):
    h, size, now = max(time_left, 1e-3 * dt), norm(half_size[b]), velocity[b]
    noise = ROUNDING * (abs(ground_height) + size * (1 + 0.1 * abs(pose[b, 2])))
    speed = abs(now[1]) + abs(kick[b, 1]) + size * (abs(now[2]) + abs(kick[b, 2]))
    ends = corners(b, facing)
    wanted = -1e3 * (speed + size / dt) * ones(2)
    for i in range(2):
        r = ends[i]
        gap = significant(pose[b, 1] + r[1] - ground_height, noise)
        if phase == PLACING:
            wanted[i] = 0 if abs(gap) < noise else -gap / dt
        elif phase == MOVING:
            # A move never asks a corner to rise out of the ground, which friction might forbid.
            if not (may_land and falls_fast(b, r)):
                room = gap / h if gap > 0 else (gap / dt if gap > -noise else 0)
                wanted[i] = (swing(start[b], r, h)[1] if curves else 0) - room
        elif phase == LANDING:
            # Corners that land within a hundredth of a step of each other land together.
            drift = abs(at_point(kick[b], r)[1]) + 2 * norm(swing(now, r, dt))
            if gap < noise + dt * (dt * norm(gravity) + 0.01 * speed + drift):
                wanted[i] = 0
        elif end_impulses[b, i] > 0:
            wanted[i] = 0
    lowest = ends[0] if ends[0][1] < ends[1][1] else ends[1]
    arms[b] = vec(ends[0][0], ends[1][0], -lowest[1])
    targets[b] = vec(wanted, swing(start[b], lowest, h)[0] if curves else 0)
    near[b] = max(wanted) > -(2 * speed + 0.01 * size / dt)
    earlier[b], impulses[b] = 0, 0
    return inverse[b, 0] > 0 and max(wanted) > 0


def contact_rows(b):
    return mat((0, 1, arms[b, 0]), (0, 1, arms[b, 1]), (1, 0, arms[b, 2]))


def complementary(a, q):
    """The n >= 0 with a @ n + q >= 0, where one of the two is zero in each row, and whether there is one."""
    if q[0] >= 0 and q[1] >= 0:
        return zeros(2), True
    if a[0, 0] > 0 and q[0] < 0 and q[1] - a[1, 0] * (q[0] / a[0, 0]) >= 0:
        return vec(-q[0] / a[0, 0], 0), True
    if a[1, 1] > 0 and q[1] < 0 and q[0] - a[0, 1] * (q[1] / a[1, 1]) >= 0:
        return vec(0, -q[1] / a[1, 1]), True
    return (max(-inv(a) @ q, 0), True) if det(a) > 0 else (zeros(2), False)


def coulomb(compliance, excess, coefficient, pressed_before):
    """A box sticks if friction can hold it, and else slides. If it can do neither it jams (Painlevé)."""
    # In these units no determinant leaves the range of a float.
    a, q = compliance * (1 / compliance[2, 2]), excess * (1 / compliance[2, 2])
    normal, coupling = mat((a[0, 0], a[1, 0]), a[1, :2]), a[2, :2]
    held = complementary(normal - outer(coupling, coupling), q[:2] - q[2] * coupling)[0]
    hold, pressed = -(q[2] + dot(coupling, held)), pressed_before + sum(held)
    if not abs(hold) < coefficient * pressed:
        # Rounding must not give the first bit of friction a direction.
        noise = 0 if coefficient > 0 else 1e-6 * pressed
        drag = coefficient if hold > noise else (-coefficient if hold < -noise else 0)
        slid, slides = complementary(
            normal + drag * outer(coupling, ones(2)), q[:2] + drag * pressed_before * coupling
        )
        if slides:
            return vec(slid, drag * (pressed_before + sum(slid)))
    return vec(held, hold)


def press(b, compliance, coefficient):
    """Finds the ground's impulses on a box anew, and returns the wrench of their change."""
    rows, before, found = contact_rows(b), impulses[b], zeros(3)
    excess = rows @ (velocity[b] - compliance @ (before @ rows)) - targets[b]
    if inverse[b, 0] > 0 and (excess[0] < 0 or excess[1] < 0 or earlier[b] > 0):
        found = coulomb(rows @ compliance @ rows.T, excess, coefficient, earlier[b])
    impulses[b] = found
    return (found - before) @ rows


def joint_arms(j):
    a, b = links[j]
    ra, rb = rotate(turn[a], anchor_a[j]), rotate(turn[b], anchor_b[j])
    return ra, rb, (pose[b, :2] - pose[a, :2]) + (rb - ra), min(norm(half_size[a]), norm(half_size[b]))


def set_up_joint(j, phase, curves):
    a, b = links[j]
    ra, rb, exact, reach = joint_arms(j)
    far = norm(pose[a, :2]) + norm(ra) * abs(pose[a, 2]) + norm(rb) * abs(pose[b, 2])
    noise = ROUNDING * (0.1 * far + norm(ra) + norm(rb) + reach)
    gap = vec(significant(exact[0], noise), significant(exact[1], noise))
    # The move itself closes a gap that takes a small part of its speed.
    slop = noise + dt * (3e-3 * reach * (abs(start[a, 2]) + abs(start[b, 2])) + 0.1 * dt * norm(gravity))
    is_apart = phase == PLACING and norm(gap) > slop
    arm[j] = mat(ra, rb)
    closing[j] = -1 / dt * at_most(gap, slop if curves else reach / 2) if curves or is_apart else zeros(2)
    return is_apart


def factorize(island):
    first = island[0]
    for n in range(count(island, JOINTS)):
        blocks[joint(island, n)] = 0
    for n in range(count(island, ENTRIES)):
        blocks[A + first[ENTRIES] + n] = 0
    for n in range(count(island, COUPLINGS)):
        block, b, end, other = plan.couplings[first[COUPLINGS] + n]
        weight = 1 + MARGIN if end == other else 1 - 2 * ((end + other) % 2)
        turning = outer(across(arm[end // 2, end % 2]), across(arm[other // 2, other % 2]))
        blocks[block] += weight * (inverse[b, 0] * eye(2) + inverse[b, 1] * turning)
    for n in range(count(island, ELIMINATIONS)):
        block, left, pivot, right = plan.eliminations[first[ELIMINATIONS] + n]
        if block == pivot:
            # It is zero between two pinned boxes.
            size = trace(blocks[block])
            blocks[block] = inv(blocks[block] * (1 / size)) * (1 / size) if size > 0 else zeros(2, 2)
        else:
            blocks[block] -= blocks[left] @ blocks[pivot] @ blocks[right].T


def project(island, u, lacks):
    """Adds to the velocities u the joints' impulses that give each what it lacks."""
    for n in range(count(island, JOINTS)):
        j = joint(island, n)
        mismatch[j] = lacks(j, u[links[j, 0]], u[links[j, 1]])
    for n in range(count(island, ENTRIES)):
        e = island[0][ENTRIES] + n
        row, column = plan.entries[e]
        mismatch[row] -= blocks[A + e] @ (blocks[column] @ mismatch[column])
    for n in range(count(island, ENTRIES)):
        e = island[1][ENTRIES] - 1 - n
        row, column = plan.entries[e]
        mismatch[column] -= (blocks[row] @ mismatch[row]) @ blocks[A + e]
    for n in range(count(island, JOINTS)):
        j = joint(island, n)
        a, b = links[j]
        impulse = blocks[j] @ mismatch[j]
        u[a] -= mobility(a) * wrench(impulse, arm[j, 0])
        u[b] += mobility(b) * wrench(impulse, arm[j, 1])


def find_response(island, n):
    b = box(island, n)
    for c in range(3 * (near[b] > 0)):
        for other in range(count(island, BOXES)):
            trial[box(island, other)] = 0
        trial[b, c] = inverse[b, c // 2]
        project(island, trial, lambda j, ua, ub: at_point(ua, arm[j, 0]) - at_point(ub, arm[j, 1]))
        for other in range(count(island, BOXES)):
            response[island[0][BOXES] + n, other, c] = trial[box(island, other)]


def press_jointed(island, n, coefficient):
    """Against all the mass that the box's joints carry. That only steers the search, so it may be rough."""
    b, row = box(island, n), island[0][BOXES] + n
    own = response[row, n]
    share = max((own[0, 0] + own[1, 1]) / inverse[b, 0], 0) if inverse[b, 0] > 0 else 0
    change = press(b, own + (10 * MARGIN + 1e-3 * share) * diag(mobility(b)), coefficient)
    for other in range(count(island, BOXES)):
        velocity[box(island, other)] += change @ response[row, other]


def find_impulses(island, is_new, h, coefficient):
    """Joints are solved together, exactly. Sweeps reconcile them with the ground and the anchors' arcs."""
    boxes, is_jointed = count(island, BOXES), len(island) > 1
    responds = HAS_GROUND and is_jointed and boxes <= MOST_RESPONSES
    if is_jointed and is_new:
        factorize(island)
        for n in range(min(boxes, MOST_RESPONSES) if responds else 0):
            find_response(island, n)
    sweeps = solver_iterations if is_jointed else 1
    for sweep in range(sweeps):
        if is_jointed:
            project(
                island,
                velocity,
                lambda j, ua, ub: (
                    closing[j] - (mean_at_point(ub, arm[j, 1], h) - mean_at_point(ua, arm[j, 0], h))
                ),
            )
        for n in range(min(boxes, MOST_RESPONSES) if responds else 0):
            if near[box(island, n)] > 0:
                press_jointed(island, n, coefficient)
        # The ground has the last word, so that no box sinks or creeps if the sweeps have not converged.
        for n in range(boxes if HAS_GROUND and (not responds or sweep == sweeps - 1) else 0):
            b = box(island, n)
            velocity[b] += mobility(b) * press(b, diag(mobility(b)), coefficient)


def vigour(island):
    """Twice the kinetic energy, and the most that a move from here may end with."""
    energy, noise, fastest = 0.0, 0.0, 0.0
    for n in range(count(island, BOXES)):
        b = box(island, n)
        if inverse[b, 0] > 0:
            energy += sum(velocity[b] ** 2 / mobility(b))
            reach = norm(pose[b, :2]) + norm(half_size[b]) * (1 + abs(pose[b, 2]))
            noise += (ROUNDING * reach / dt) ** 2 / inverse[b, 0]
            fastest = max(fastest, (velocity[b, 2] * dt) ** 2)
    # A mean velocity exceeds the true one by a share of its turn squared.
    return energy, energy * (1.001 + 2 * fastest) + noise


def widest_opening(island):
    """As a share of the smaller box's half diagonal, and that joint's link."""
    widest, link = 0.0, 0
    for n in range(count(island, JOINTS)):
        _, _, gap, reach = joint_arms(joint(island, n))
        if norm(gap) / reach > widest:
            widest, link = norm(gap) / reach, joint(island, n)
    return widest, link


def prepare(b, phase, elapsed, time, kept):
    """Sets a phase's first pose and velocity, and returns the turn that says which side is down."""
    facing, past = turn[b], elapsed / dt
    if phase == MOVING:
        velocity[b] = (kept + past * (1 - kept)) * start[b] + (1 - past) * kick[b]
    elif phase == LANDING:
        # Both move with the impact's time, which gives the gradient its jump.
        place(b, pose[b] + (time - elapsed) * velocity[b])
        velocity[b] = start[b] + ((time - elapsed) / (dt - elapsed) if elapsed < dt else 0) * (
            velocity[b] - start[b]
        )
        facing = turn[b]
    elif phase == SETTLING:
        place(b, end_pose[b])
        velocity[b] = end_velocity[b]
    return facing


def advance(island, kept):
    """Takes an island through a step's phases. They share one loop, so the solver is compiled once."""
    boxes = count(island, BOXES)
    opening = widest_opening(island)[0]
    phase, elapsed, time, impacts, is_straight = PLACING, 0.0, dt, 0, False
    for _ in range(4 + 4 * MOST_IMPACTS):
        curves, may_land = phase == MOVING and not is_straight, impacts < MOST_IMPACTS
        has_work = phase != PLACING
        for n in range(boxes):
            b = box(island, n)
            if phase == REBOUNDING:
                # Poisson's law: the ground gives a share of its normal impulses again.
                again = restitution * vec(impulses[b, :2], 0)
                earlier[b], impulses[b] = sum(again), 0
            else:
                facing, again = prepare(b, phase, elapsed, time, kept), zeros(3)
                if HAS_GROUND:
                    is_misplaced = set_up_contact(b, phase, facing, dt - elapsed, curves, may_land)
                    has_work = has_work or is_misplaced
                if phase == SETTLING:
                    impulses[b] = again = end_impulses[b]
            if HAS_GROUND:
                velocity[b] += mobility(b) * (again @ contact_rows(b))
        for n in range(count(island, JOINTS) if phase != REBOUNDING else 0):
            is_apart = set_up_joint(joint(island, n), phase, curves)
            has_work = has_work or is_apart
        allowed = vigour(island)[1] if curves and len(island) > 1 else 0.0
        if has_work:
            find_impulses(
                island,
                phase != REBOUNDING,
                dt - elapsed if curves else 0.0,
                0 if phase == PLACING else friction,
            )
        if phase == SETTLING:
            break
        # Constraints do no work, so a move that gains energy has not converged. A straight one loses some.
        is_straight = curves and len(island) > 1 and vigour(island)[0] > allowed
        if is_straight:
            continue
        elapsed, time = time if phase == LANDING else elapsed, dt
        for n in range(boxes):
            b = box(island, n)
            if phase == PLACING and has_work:
                place(b, pose[b] + dt * velocity[b])
            elif phase == REBOUNDING:
                start[b] = velocity[b]
            elif phase == MOVING:
                end_pose[b], end_impulses[b] = pose[b] + (dt - elapsed) * velocity[b], impulses[b]
                end_velocity[b] = velocity[b] - mobility(b) * (impulses[b] @ contact_rows(b))
                if HAS_GROUND and may_land:
                    time = min(time, landing_time(b, elapsed))
        if phase == MOVING:
            phase, impacts = LANDING if time < dt else SETTLING, impacts + 1
        else:
            phase = REBOUNDING if phase == LANDING else MOVING
    # A joint may start apart, but then it must not open further.
    widest, link = widest_opening(island)
    assert not widest > max(1.001 * opening, 0.1), (
        "the joint of link %d comes apart; a smaller dt may hold it, "
        "or more solver_iterations where over 32 boxes are joined" % link
    )


def step(k, t):
    for b in parallel(B):
        total_x += x[b]
    centre = total_x / B
    for b in parallel(B):
        senses[b] = sensor_scale * vec(x[b] - centre, v[b], angle[b], omega[b])
        place(b, vec(x[b], angle[b]))
    actuate(senses, centre)

    for j in parallel(A):
        a, b = links[j]
        ra, rb, span, _ = joint_arms(j)
        pull, motor = zeros(2), zeros(3)
        if is_joint[j] == 1:
            motor[2] = motor_torque[j] * control[j]
        else:
            target = rest_length[j] * (1 + actuation_gain[j] * control[j])
            pull = stiffness[j] * (1 - (target / norm(span) if norm(span) > 0 else 0)) * span
        load[a] += wrench(pull, ra) - motor
        load[b] += motor - wrench(pull, rb)
    for b in parallel(B):
        if pinned[b] == 0:
            mass = 4 * density[b] * half_size[b, 0] * half_size[b, 1]
            inverse[b] = vec(1, 3 / dot(half_size[b], half_size[b])) / mass
            kick[b] = dt * (vec(gravity, 0) + mobility(b) * load[b])
            start[b] = vec(v[b], omega[b])

    kept = exp(-dt * damping)
    for i in range(len(plan.islands) - 1):
        advance((plan.islands[i], plan.islands[i + 1]), kept)
    if plan.has_lone:
        for b in parallel(B):
            if plan.is_lone[b] == 1:
                advance((b,), kept)
    for b in parallel(B):
        x[b], angle[b], v[b], omega[b] = pose[b, :2], pose[b, 2], velocity[b, :2], velocity[b, 2]
