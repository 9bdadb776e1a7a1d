"""Springs, dampers, tendons and actuators."""

# ruff: noqa: F403, F405, F821, F823, F841, RUF100, UP031
from pullback.language import *

FIRST_ACTUATOR = nrow - A

jacobian: Field[nentry]
row_length: Field[nv + ntendon]
row_speed: Field[nrow]
row_damping: Field[nrow]  # How its force falls with its speed.
applied: Field[nv]
driving: Field[nv]  # The actuators' part of that.
act_rate: Field[na]


def row_dot(r, values):
    total = 0.0
    for e in range(row_adr[r], row_adr[r] + row_num[r]):
        total += jacobian[e] * values[row_dof[e]]
    return total


def add_row(r, factor, values):
    for e in range(row_adr[r], row_adr[r] + row_num[r]):
        values[row_dof[e]] += factor * jacobian[e]


def copy_row(r, factor, first):
    for n in range(row_num[r]):
        jacobian[first + n] = factor * jacobian[row_adr[r] + n]


def add_outer_row(r, weight, matrix, depth, only_diagonal=False):
    for e in range(row_adr[r], row_adr[r] + row_num[r]):
        for other in range(row_adr[r], row_adr[r] + row_num[r]):
            i, j = row_dof[e], row_dof[other]
            if j == i or (j < i and not only_diagonal):
                matrix[i, depth[j + 1] - 1] += weight * jacobian[e] * jacobian[other]


def measure_rows(q, v):
    for i in range(nv):
        jacobian[i], row_speed[i] = 1, v[i]
        armature[i], row_damping[i] = dof_armature[i], dof_damping[i]
    for j in range(njnt):
        row_length[jnt_dofadr[j]] = q[jnt_qposadr[j]]
    for t in range(ntendon):
        r = nv + t
        for n in range(row_num[r]):
            jacobian[row_adr[r] + n] = wrap_prm[tendon_adr[t] + n]
        row_length[r], row_speed[r] = row_dot(r, row_length), row_dot(r, v)
        row_damping[r] = tendon_damping[t]


def pull_springs(q):
    for i in range(nv):
        applied[i] = driving[i] - row_damping[i] * row_speed[i]
    for j in range(njnt):
        kind, at, i = jnt_type[j], jnt_qposadr[j], jnt_dofadr[j]
        if kind in (FREE, BALL):
            skipped = straight_dofs(j)
            rest, own = unit(entries(qpos_spring, at + skipped, 4)), unit(entries(q, at + skipped, 4))
            torque = jnt_stiffness[j] * turn_of(multiply(conjugate(rest), own))
            for n in range(3):
                applied[i + skipped + n] -= torque[n]
        for n in range(straight_dofs(j)):
            applied[i + n] -= jnt_stiffness[j] * (q[at + n] - qpos_spring[at + n])
    for t in range(ntendon):
        r, (short, long) = nv + t, tendon_lengthspring[t]
        rest = long if row_length[r] >= long else (short if row_length[r] <= short else row_length[r])
        add_row(r, tendon_stiffness[t] * (rest - row_length[r]) - row_damping[r] * row_speed[r], applied)


def gear_to(source, a):
    gear = actuator_gear[a, 0]
    copy_row(source, gear, row_adr[FIRST_ACTUATOR + a])
    row_damping[source] += gear**2 * actuator_damping[a]
    return gear * row_length[source]


def transmit(a, q):
    """Fills an actuator's row, and returns its length."""
    kind, target, gear, r = actuator_trntype[a], actuator_trnid[a, 0], actuator_gear[a], FIRST_ACTUATOR + a
    if kind == ON_TENDON:
        return gear_to(nv + target, a)
    if kind == ON_SITE:
        point, quat = site_pose(target)
        arm = point - origin(site_bodyid[target])
        wrench = wrench_at(arm, rotate(quat, gear[:3]), rotate(quat, gear[3:]))
        for e in range(row_adr[r], row_adr[r] + row_num[r]):
            jacobian[e] = dot(motion[row_dof[e]], wrench)
        return 0.0
    if jnt_type[target] not in (FREE, BALL):
        armature[jnt_dofadr[target]] += gear[0] ** 2 * actuator_armature[a]
        return gear_to(jnt_dofadr[target], a)
    skipped = straight_dofs(target)
    torque = gear[3:] if skipped > 0 else gear[:3]
    if kind == IN_PARENT:
        torque = rotate(conjugate(unit(entries(q, jnt_qposadr[target] + skipped, 4))), torque)
    for n in range(3):
        jacobian[row_adr[r] + n] = gear[n]
    for n in range(3):
        jacobian[row_adr[r] + skipped + n] = torque[n]
    return 0.0


def next_activation(a, before, rate):
    lag = max(actuator_dynprm[a, 0], TINY)
    after = before + rate * (lag * (1 - exp(-dt / lag)) if actuator_dyntype[a] == FILTER_EXACT else dt)
    return within(after, actuator_actrange[a]) if actuator_actlimited[a] == 1 else after


def drive(q, v, w):
    for a in range(A):
        r, at = FIRST_ACTUATOR + a, actuator_actadr[a]
        length = transmit(a, q)
        terms = vec(1, length, row_dot(r, v))
        command = (
            within(last_actuation[a], actuator_ctrlrange[a])
            if actuator_ctrllimited[a] == 1
            else last_actuation[a]
        )
        if actuator_dyntype[a] != 0:
            lag = max(actuator_dynprm[a, 0], TINY)
            act_rate[at] = rate = command if actuator_dyntype[a] == INTEGRATOR else (command - w[at]) / lag
            command = next_activation(a, w[at], rate) if actuator_actearly[a] == 1 else w[at]
        factors = command * actuator_gainprm[a, :3] * vec(1, actuator_gaintype[a] * ones(2))
        factors += actuator_biastype[a] * actuator_biasprm[a, :3]
        force, row_damping[r] = dot(factors, terms), -factors[2]
        if (
            actuator_forcelimited[a] == 1
            and not actuator_forcerange[a, 0] < force < actuator_forcerange[a, 1]
        ):
            force, row_damping[r] = within(force, actuator_forcerange[a]), 0
        add_row(r, force, driving)
    for j in range(njnt):
        i = jnt_dofadr[j]
        if jnt_actfrclimited[j] == 1 and not jnt_actfrcrange[j, 0] < driving[i] < jnt_actfrcrange[j, 1]:
            driving[i] = within(driving[i], jnt_actfrcrange[j])
            for r in range(FIRST_ACTUATOR, nrow):
                if row_num[r] == 1 and row_dof[row_adr[r]] == i:
                    row_damping[r] = 0
