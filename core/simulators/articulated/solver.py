"""The accelerations, at which the forces balance. They minimise a convex function, by Newton's method."""

# ruff: noqa: F403, F405, F821, F823, F841, RUF100, UP031
from pullback.language import *

MOST_ITERATIONS = 200
MOST_TRIES = 80
FULL_STEPS = 4  # That are taken with no line search. Most solves need no more.
PATIENCE = 20  # The iterations after which a larger step counts as rounding.
TOLERANCE = 1e-11
BLOWN_UP = 1e10  # As in MuJoCo.

qacc: Field[nv]
imbalance: Field[nv]
link_acceleration: Field[nlink, 6]
link_wrench: Field[nlink, 6]
hessian: Field[nv, npivot]  # Row i has the columns of pivot_path[i + 1].
search: Field[nv]
link_search: Field[nlink, 6]
line_sums: Field[2]  # The constraints' part of the slope and the curvature along the search.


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


def own_mass(i):
    return mass_matrix[i, link_depth[i + 1] - 1]


def misfit_and_size():
    """The imbalance and qacc, both as accelerations so that a light body counts, and squared."""
    misfit, size = 0.0, 0.0
    for i in range(nv):
        misfit, size = misfit + (imbalance[i] / own_mass(i)) ** 2, size + 1 + qacc[i] ** 2
    return misfit, size


def add_row_to_line(r, acceleration, change, share):
    force, weight = row_response(r, acceleration, share * change)
    line_sums += vec(-force * change, weight * change**2)


def add_contact_to_line(p, c, share):
    change = contact_motion(p, c, link_search)
    force, stiffness = contact_response(p, c, link_acceleration, share * change)
    line_sums += vec(-dot(force, change), dot(change, stiffness @ change))


def line_search(start):
    """The share of the search at which the slope, from `start`, is near 0. It is Newton's, in a bracket."""
    spread(search, link_search)
    curvature = 0.0
    for i in range(nv):
        curvature += armature[i] * search[i] ** 2 + dot(link_search[i + 1], inertial_wrench(i, link_search))
    share, low, high, offset, tries = 0.0, 0.0, inf, 0.0, 0
    while tries < MOST_TRIES:
        line_sums = zeros(2)
        for i in range(nv):
            add_row_to_line(i, qacc[i], search[i], share)
        for r in range(nv, FIRST_ACTUATOR):
            add_row_to_line(r, row_dot(r, qacc), row_dot(r, search), share)
        each_contact(lambda p, c: add_contact_to_line(p, c, share))  # noqa: B023
        offset = start - line_sums[0] if tries == 0 else offset
        slope = offset + line_sums[0] + share * curvature
        if abs(slope) <= -0.01 * start:
            break
        low, high = (share, high) if slope < 0 else (low, share)
        share -= slope / (curvature + line_sums[1])
        share, tries = share if low < share < high else (low + min(high, 3 * low + 1)) / 2, tries + 1
    return share


def judge_search(size, iteration):
    """The slope along it, and whether it is only rounding, as stiff constraints leave."""
    slope, length, energy = 0.0, 0.0, 0.0
    for i in range(nv):
        slope, length = slope + imbalance[i] * search[i], length + search[i] ** 2
        energy += own_mass(i) * (1 + qacc[i] ** 2)
    least = (10 if iteration < PATIENCE else 1e4) * TOLERANCE
    # A short step may still release a stiff constraint, which its slope shows.
    goes_on = length > least**2 * size or -slope > least**2 * energy
    return slope, not (goes_on and iteration < MOST_ITERATIONS)


def newton():
    fill_mass_matrix()
    iteration = 0
    while True:
        balance()
        misfit, size = misfit_and_size()
        assert misfit < inf, "the forces are not finite; give each moving body a mass, or take a smaller dt"
        if misfit <= TOLERANCE**2 * size:
            break
        assert iteration < MOST_ITERATIONS, (
            "the constraints' forces do not converge; soften them by their solimp, or take a smaller dt"
        )
        for i in range(nv):
            search[i] = -imbalance[i]
        is_regular = divide_by_hessian(search)
        assert is_regular, "the mass matrix is singular; give each moving body a mass and an inertia"
        slope, is_last = judge_search(size, iteration)
        share = 1.0 if is_last or iteration < FULL_STEPS else line_search(slope)
        for i in range(nv):
            qacc[i] += share * search[i]
        if is_last:
            break
        iteration += 1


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
