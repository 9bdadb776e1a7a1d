"""The accelerations, at which the forces balance. They minimise a convex function, by Newton's method."""

# ruff: noqa: F403, F405, F821, F823, F841, RUF100, UP031
from pullback.language import *

MOST_ITERATIONS = 1000
FULL_STEPS = 4  # That are taken with no line search. Most solves need no more.
TOLERANCE = 1e-11
BLOWN_UP = 1e10  # As in MuJoCo.

qacc: Field[nv]
imbalance: Field[nv]
link_acceleration: Field[nlink, 6]
link_wrench: Field[nlink, 6]
hessian: Field[nv, npivot]  # Row i has the columns of pivot_path[i + 1].
search: Field[nv]


def push_apart(p, c):
    (a, b), (force, torque) = bodies_of(p), contact_wrench(p, c, link_acceleration)
    link_wrench[body_link[a]] += wrench_at(contact_point[c] - origin(a), force, torque)
    link_wrench[body_link[b]] -= wrench_at(contact_point[c] - origin(b), force, torque)


def balance():
    """Inverse dynamics, so a derivative needs no matrix but the Hessian."""
    spread(qacc, link_acceleration)
    for i in range(nv):
        link_wrench[i + 1] = load[i + 1] + inertial_wrench(i, link_acceleration)
        imbalance[i] = armature[i] * qacc[i] - applied[i] - row_response(i, qacc[i])[0]
    for r in range(nv, FIRST_ACTUATOR):
        add_row(r, -row_response(r, row_dot(r, qacc))[0], imbalance)
    each_contact(push_apart)
    project(link_wrench, imbalance)


def divide_by_hessian(x):
    for i in range(nv):
        for m in range(pivot_depth[i + 1]):
            hessian[i, m] = 0
        for m in range(link_depth[i + 1]):
            hessian[i, pivot_depth[link_path[i + 1, m] + 1] - 1] = mass_matrix[i, m]
        hessian[i, pivot_depth[i + 1] - 1] += row_response(i, qacc[i])[1]
    for r in range(nv, FIRST_ACTUATOR):
        weight = row_response(r, row_dot(r, qacc))[1]
        if weight > 0:
            add_outer_row(r, weight, hessian, pivot_depth)
    each_contact(lambda p, c: add_contact_hessian(p, c, link_acceleration, hessian))
    return solve_on_tree(hessian, pivot_depth, pivot_path, x)


def misfit_of_balance():
    """The imbalance and the accelerations in a norm of energy, squared, and the slope along the search."""
    misfit, size, slope = 0.0, 0.0, 0.0
    for i in range(nv):
        own = mass_matrix[i, link_depth[i + 1] - 1]
        misfit, size = misfit + imbalance[i] ** 2 / own, size + own * (1 + qacc[i] ** 2)
        slope += imbalance[i] * search[i]
    return misfit, size, slope


def newton():
    fill_mass_matrix()
    # The line search brackets a share of the step, at which the slope has fallen by half and is not yet up.
    share, low, high, start = 1.0, vec(0.0, 0), vec(1.0, 0), 0.0
    iteration = 0
    while iteration < MOST_ITERATIONS:
        balance()
        misfit, size, slope = misfit_of_balance()
        assert misfit < inf, "the forces are not finite; give each moving body a mass, or take a smaller dt"
        if misfit <= TOLERANCE**2 * size:
            return True
        is_last, before = False, share
        if iteration > FULL_STEPS and (slope > -0.01 * start or (share < 1 and slope < 0.5 * start)):
            low, high = (low, vec(share, slope)) if slope > 0 else (vec(share, slope), high)
            share = low[0] + clamp(low[1] / (low[1] - high[1]), 0.2, 0.8) * (high[0] - low[0])
        else:
            for i in range(nv):
                search[i] = -imbalance[i]
            is_regular = divide_by_hessian(search)
            assert is_regular, "the mass matrix is singular; give each moving body a mass and an inertia"
            start = misfit_of_balance()[2]
            before, share, low = 0.0, 1.0, vec(0, start)
            # Stiff constraints leave an imbalance that is only rounding.
            is_last = -start <= (10 * TOLERANCE) ** 2 * size
        for i in range(nv):
            qacc[i] += (share - before) * search[i]
        if is_last:
            return True
        iteration += 1
    return False


def invert_balance(solution, right, transposed):
    fill_mass_matrix()
    spread(qacc, link_acceleration)
    for i in range(nv):
        solution[i] = right[i]
    return divide_by_hessian(solution)


def accelerate(q, v, w):
    """Sets qacc and act_rate, once the bodies are placed."""
    move_links(v)
    load_links()
    measure_rows(q, v)
    drive(q, v, w)
    pull_springs(q)
    constrain_rows(q, v)
    find_contacts()
    for p in range(ncollision):
        if touching[p] > 0:
            constrain_contacts(p)
    solve(balance, qacc, imbalance, newton, invert_balance)
    for i in range(nv):
        assert abs(qacc[i]) < BLOWN_UP, "dof %d accelerates without bound; take a smaller dt" % i
