"""Soft constraints on rows: dry friction, limits and equalities."""

# ruff: noqa: F403, F405, F821, F823, F841, RUF100, UP031
from pullback.language import *

# A row has three springs on its acceleration: one whose force is at most its bound, and two limits.
row_weight: Field[FIRST_ACTUATOR, 3]
row_reference: Field[FIRST_ACTUATOR, 3]
row_bound: Field[FIRST_ACTUATOR]
UNBOUNDED = 1e300


def impedance(solimp, violation):
    least, most = clamp(solimp[:2], 1e-4, 0.9999)
    if solimp[2] <= TINY:
        return (least + most) / 2
    x, middle, power = abs(violation) / solimp[2], clamp(solimp[3], 1e-4, 0.9999), max(solimp[4], 1)
    if not 0 < x < 1:
        return most if x >= 1 else least
    part, whole = (x, middle) if x <= middle else (1 - x, 1 - middle)
    bend = whole * exp(power * log(part / whole))
    return least + (bend if x <= middle else 1 - bend) * (most - least)


def spring_of(solref, solimp):
    """The stiffness and the damping of a reference acceleration."""
    most = clamp(solimp[1], 1e-4, 0.9999)
    time = larger(solref[0], 2 * dt) if refsafe else solref[0]
    stiffness = 1 / max((most * time * solref[1]) ** 2, TINY) if solref[0] > 0 else -solref[0] / most**2
    return stiffness, 2 / max(most * time, TINY) if solref[1] > 0 else -solref[1] / most


def least_softness(b, point):
    """MuJoCo lets a constraint be as good as rigid, as on a wheel's hub, where rounding then decides."""
    arm = point - origin(b) - body_arm[b]
    return 1e-10 * (body_invweight0[b, 0] + body_invweight0[b, 1] * dot(arm, arm))


def weight_of(hardness, invweight, least):
    return hardness / max((1 - hardness) * invweight, max(least, TINY) * hardness)


def constrain(r, spring, solref, solimp, invweight, error, violation, bias=0.0, least=0.0):
    hardness, (stiffness, damping) = impedance(solimp, violation), spring_of(solref, solimp)
    row_weight[r, spring] = weight_of(hardness, invweight, least)
    row_reference[r, spring] = -(damping * row_speed[r] + stiffness * hardness * error + bias)


def limit(r, length, bounds, margin, solref, solimp, invweight):
    for side in range(2):
        error = length - (bounds[0] + margin if side == 0 else bounds[1] - margin)
        if (error < 0) if side == 0 else (error > 0):
            constrain(r, 1 + side, solref, solimp, invweight, error, error)


def limit_ball(j, q, v):
    r, turn = jnt_row[j], turn_of(unit(entries(q, jnt_qposadr[j], 4)))
    if norm(turn) > 0:
        for n in range(3):
            jacobian[row_adr[r] + n] = unit(turn)[n]
        row_speed[r], bounds = row_dot(r, v), vec(-inf, max(jnt_range[j]))
        limit(
            r, norm(turn), bounds, jnt_margin[j], jnt_solref[j], jnt_solimp[j], dof_invweight0[jnt_dofadr[j]]
        )


def coordinate(e, n):
    """The row, the length and the inverse weight of what an equality couples."""
    is_tendon = eq_type[e] == TENDONS
    r = is_tendon * (nv + n) + (1 - is_tendon) * jnt_dofadr[(1 - is_tendon) * n]
    if is_tendon:
        return r, row_length[r] - tendon_length0[n], tendon_invweight0[n]
    return r, row_length[r] - qpos0[jnt_qposadr[n]], dof_invweight0[r]


def couple(e, v):
    r, c = eq_row[e], eq_data[e]
    first, error, invweight = coordinate(e, eq_obj1id[e])
    copy_row(first, 1, row_adr[r])
    error -= c[0]
    if eq_obj2id[e] >= 0:
        second, x, other = coordinate(e, eq_obj2id[e])
        copy_row(
            second, -(c[1] + x * (2 * c[2] + x * (3 * c[3] + x * 4 * c[4]))), row_adr[r] + row_num[first]
        )
        error, invweight = error - x * (c[1] + x * (c[2] + x * (c[3] + x * c[4]))), invweight + other
    row_speed[r] = row_dot(r, v)
    constrain(r, 0, eq_solref[e], eq_solimp[e], invweight, error, error)
    row_bound[r] = UNBOUNDED


def end_of(e, n, pos, quat):
    """The body of one end of a connect or a weld, its point and orientation, and that point's drift."""
    is_site = eq_objtype[e] == SITE
    b = n + is_site * (site_bodyid[is_site * n] - n) if SITE in eq_objtype else n
    point, turned = site_pose(n) if is_site else pose_of(b, pos, quat)
    arm, link = point - origin(b), body_link[b]
    bias = at_point(drift[link], arm) + cross(velocity[link, :3], at_point(velocity[link], arm))
    return b, point, turned, vec(drift[link, :3], bias)


def join(e, v):
    welds, data, r = eq_type[e] == WELD, eq_data[e], eq_row[e]
    own, other = (data[3:6], data[:3]) if welds else (data[:3], data[3:6])
    a, point, quat, bias = end_of(e, eq_obj1id[e], own, data[6:10] if welds else 1.0 * IDENTITY)
    b, other_point, other_quat, other_bias = end_of(e, eq_obj2id[e], other, IDENTITY)
    scale, back = data[10] if welds else 0.0, conjugate(other_quat)
    for n in range(row_num[r]):
        i = row_dof[row_adr[r] + n]
        first, second = moves(i, body_link[a]) * motion[i], moves(i, body_link[b]) * motion[i]
        apart = at_point(first, point - origin(a)) - at_point(second, other_point - origin(b))
        column = vec(apart, 0.5 * scale * multiply(multiply(back, vec(0, (first - second)[:3])), quat)[1:])
        for c in range(3 + 3 * welds):
            jacobian[row_adr[r + c] + n] = column[c]
    spin, other_spin = vec(0, velocity[body_link[a], :3]), vec(0, velocity[body_link[b], :3])
    turning = multiply(spin - other_spin, spin) - multiply(other_spin, spin - other_spin)
    turning = multiply(multiply(back, vec(0, (bias - other_bias)[:3]) + 0.5 * turning), quat)
    biases = vec((bias - other_bias)[3:], 0.5 * scale * turning[1:])
    least = least_softness(a, point) + least_softness(b, other_point)
    errors = vec(point - other_point, scale * multiply(back, quat)[1:])
    for c in range(3 + 3 * welds):
        row_speed[r + c], row_bound[r + c] = row_dot(r + c, v), UNBOUNDED
        invweight = body_invweight0[a, c // 3] + body_invweight0[b, c // 3]
        constrain(r + c, 0, eq_solref[e], eq_solimp[e], invweight, errors[c], norm(errors), biases[c], least)


def constrain_rows(q, v):
    for i in range(nv):
        constrain(i, 0, dof_solref[i], dof_solimp[i], dof_invweight0[i], 0.0, 0.0)
        row_bound[i] = dof_frictionloss[i]
    for j in range(njnt):
        i = jnt_dofadr[j]
        if jnt_limited[j] == 1 and jnt_type[j] == BALL:
            limit_ball(j, q, v)
        elif jnt_limited[j] == 1:
            limit(
                i, row_length[i], jnt_range[j], jnt_margin[j], jnt_solref[j], jnt_solimp[j], dof_invweight0[i]
            )
    for t in range(ntendon):
        r, invweight = nv + t, tendon_invweight0[t]
        constrain(r, 0, tendon_solref_fri[t], tendon_solimp_fri[t], invweight, 0.0, 0.0)
        row_bound[r] = tendon_frictionloss[t]
        if tendon_limited[t] == 1:
            solref, solimp = tendon_solref_lim[t], tendon_solimp_lim[t]
            limit(r, row_length[r], tendon_range[t], tendon_margin[t], solref, solimp, invweight)
    for e in range(neq):
        if eq_active0[e] == 1 and eq_type[e] in (CONNECT, WELD):
            join(e, v)
        if eq_active0[e] == 1 and eq_type[e] in (JOINTS, TENDONS):
            couple(e, v)


def row_response(r, acceleration, change=0.0):
    """A row's force, and how fast that falls with its acceleration."""
    weights, bound = row_weight[r], row_bound[r]
    pulls = weights * ((row_reference[r] - acceleration) - change)
    sticks, is_under, is_over = abs(pulls[0]) < bound, pulls[1] > 0, pulls[2] < 0
    force = (
        sticks * pulls[0] + (not sticks) * sign(pulls[0]) * bound + is_under * pulls[1] + is_over * pulls[2]
    )
    return force, sticks * weights[0] + is_under * weights[1] + is_over * weights[2]
