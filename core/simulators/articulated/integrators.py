"""MuJoCo's integrators."""

# ruff: noqa: F403, F405, F821, F823, F841, RUF100, UP031
from pullback.language import *

IS_IMPLICIT = integrator == "implicitfast"

# A velocity changes by dt * (qacc + correction), where M @ correction + dt * D @ (qacc + correction) = 0.
correction: Field[nv]
damping_imbalance: Field[nv]
damped: Field[nv]
link_damped: Field[nlink, 6]
link_correction: Field[nlink, 6]
correction_wrench: Field[nlink, 6]
lone_solution: Field[nlone, 6]

stage_qpos: Field[nq]
stage_qvel: Field[nv]
stage_act: Field[na]
stage_rate: Field[nv]  # Of the positions, in a stage.
mean_rate: Field[nv]
mean_qacc: Field[nv]
mean_act_rate: Field[na]


def gyroscopic(link, change):
    """How a free body's bias wrench changes with its spin."""
    spin, more = vec(velocity[link, :3], zeros(3)), vec(change[:3], zeros(3))
    return cross_wrench(more, momentum(inertia[link], spin)) + cross_wrench(
        spin, momentum(inertia[link], more)
    )


def each_damped_row(action):
    """As in MuJoCo, a tendon that spans branches of a tree stays explicit."""
    for first, end in ((nv, nv + ntendon), (FIRST_ACTUATOR, nrow)):
        for r in range(first, end):
            if row_branches[r] == 0 and row_num[r] > 0:
                action(r, dt * row_damping[r], link_simple[row_dof[row_adr[r]] + 1] == 1)


def damp_row(r, weight, is_simple):
    if is_simple:
        for e in range(row_adr[r], row_adr[r] + row_num[r]):
            damping_imbalance[row_dof[e]] += weight * jacobian[e] ** 2 * damped[row_dof[e]]
    else:
        add_row(r, weight * row_dot(r, damped), damping_imbalance)


def drag_on(b, twist):
    return dt * from_own_axes(b, drag[b] * on_own_axes(b, twist))


def damp_body(b):
    link = body_link[b]
    if link_simple[link] == 1:
        for n in range(link_depth[link]):
            i = link_path[link, n]
            damping_imbalance[i] += dot(motion[i], drag_on(b, motion[i])) * damped[i]
    else:
        correction_wrench[link] += drag_on(b, link_damped[link])


def balance_damping():
    spread(correction, link_correction)
    for i in range(nv):
        damped[i] = qacc[i] + correction[i]
        correction_wrench[i + 1] = inertial_wrench(i, link_correction)
        damping_imbalance[i] = armature[i] * correction[i] + dt * row_damping[i] * damped[i]
    if IS_IMPLICIT:
        each_damped_row(damp_row)
        spread(damped, link_damped)
        for b in range(1, nbody):
            damp_body(b)
        for n in range(nlone):
            link = lone_dofadr[n] + 6
            correction_wrench[link] += dt * gyroscopic(link, link_damped[link])
    project(correction_wrench, damping_imbalance)


def add_drag(b):
    link = body_link[b]
    for n in range(link_depth[link]):
        i = link_path[link, n]
        wrench = drag_on(b, motion[i])
        for m in range(link_simple[link] * n, n + 1):
            mass_matrix[i, m] += dot(motion[link_path[link, m]], wrench)


def lone_matrix(first):
    matrix = zeros(6, 6)
    for i in range(6):
        wrench = dt * gyroscopic(first + 6, motion[first + i]) if i >= 3 else zeros(6)
        for j in range(6):
            matrix[j, i] = mass_matrix[first + max(i, j), min(i, j)] + dot(motion[first + j], wrench)
    return matrix


def divide_by_damped_mass(x, transposed):
    fill_mass_matrix()
    for i in range(nv):
        mass_matrix[i, link_depth[i + 1] - 1] += dt * row_damping[i]
    if IS_IMPLICIT:
        each_damped_row(
            lambda r, weight, is_simple: add_outer_row(r, weight, mass_matrix, link_depth, is_simple)
        )
        for b in range(1, nbody):
            if any(drag[b] != 0):
                add_drag(b)
        for n in range(nlone):
            matrix = lone_matrix(lone_dofadr[n])
            lone_solution[n] = inv(matrix.T if transposed else matrix) @ entries(x, lone_dofadr[n], 6)
    is_regular = solve_on_tree(mass_matrix, link_depth, link_path, x)
    for n in range(nlone if IS_IMPLICIT else 0):
        for i in range(6):
            x[lone_dofadr[n] + i] = lone_solution[n, i]
    return is_regular


def find_correction():
    if IS_IMPLICIT:
        balance_damping()
    for i in range(nv):
        correction[i] = -(damping_imbalance[i] if IS_IMPLICIT else dt * row_damping[i] * qacc[i])
    is_regular = divide_by_damped_mass(correction, False)
    assert is_regular, "a negative damping outweighs the mass; take a smaller dt"


def invert_damping(solution, right, transposed):
    for i in range(nv):
        solution[i] = right[i]
    return divide_by_damped_mass(solution, transposed)


def displace(rates, h, q):
    """Sets q to where qpos comes in a time h."""
    for j in range(njnt):
        kind, at, i = jnt_type[j], jnt_qposadr[j], jnt_dofadr[j]
        straight = straight_dofs(j)
        for n in range(straight):
            q[at + n] = qpos[at + n] + h * rates[i + n]
        if kind in (FREE, BALL):
            turn = quaternion_of(h * entries(rates, i + straight, 3))
            quat = multiply(unit(entries(qpos, at + straight, 4)), turn)
            for n in range(4):
                q[at + straight + n] = quat[n]


def activate(rates):
    for a in range(A):
        if actuator_dyntype[a] != 0:
            at = actuator_actadr[a]
            act[at] = next_activation(a, act[at], rates[at])


def single_step():
    place_bodies(qpos)
    accelerate(qpos, qvel, act)
    if IS_IMPLICIT or eulerdamp:
        solve(balance_damping, correction, damping_imbalance, find_correction, invert_damping)
    for i in parallel(nv):
        qvel[i] += dt * (qacc[i] + correction[i])
    displace(qvel, dt, stage_qpos)
    activate(act_rate)


def start_stage(h):
    displace(stage_rate, h, stage_qpos)
    for i in range(nv):
        stage_qvel[i] = qvel[i] + h * qacc[i]
    for n in range(na):
        stage_act[n] = act[n] + h * act_rate[n]
    inertia = load = driving = row_weight = touching = contact_weight = 0
    link_acceleration = link_wrench = 0


def find_rates(h):
    """A quaternion's is that of its turn since the step's start, which keeps the order (Munthe-Kaas)."""
    for j in range(njnt):
        kind, i = jnt_type[j], jnt_dofadr[j]
        straight = straight_dofs(j)
        for n in range(straight):
            stage_rate[i + n] = stage_qvel[i + n]
        if kind in (FREE, BALL):
            turning = turn_rate(
                h * entries(stage_rate, i + straight, 3), entries(stage_qvel, i + straight, 3)
            )
            for n in range(3):
                stage_rate[i + straight + n] = turning[n]


def runge_kutta():
    for stage in range(4):
        h, weight = dt * (0.0, 0.5, 0.5, 1.0)[stage], (1.0, 2.0, 2.0, 1.0)[stage] / 6
        start_stage(h)
        place_bodies(stage_qpos)
        accelerate(stage_qpos, stage_qvel, stage_act)
        find_rates(h)
        for i in range(nv):
            mean_rate[i] += weight * stage_rate[i]
            mean_qacc[i] += weight * qacc[i]
        for n in range(na):
            mean_act_rate[n] += weight * act_rate[n]
    for i in parallel(nv):
        qvel[i] += dt * mean_qacc[i]
    displace(mean_rate, dt, stage_qpos)
    activate(mean_act_rate)
