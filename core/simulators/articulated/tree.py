"""Kinematics and Newton-Euler passes. Spatial vectors have the world's axes, at their tree's root body."""

# ruff: noqa: F403, F405, F821, F823, F841, RUF100, UP031
from pullback.language import *

position: Field[nbody, 3]
orientation: Field[nbody, 4]
direction: Field[nv, 3]
anchor: Field[nv, 3]
motion: Field[nv, 6]  # Of a dof's unit velocity.
inertia: Field[nlink, 10]
velocity: Field[nlink, 6]
drift: Field[nlink, 6]  # The acceleration that a link has while no dof accelerates.
load: Field[nlink, 6]  # The wrench which that takes, less those of gravity and the fluid.
body_arm: Field[nbody, 3]  # To its centre of mass.
body_axes: Field[nbody, 3, 3]  # Its principal ones.
drag: Field[nbody, 6]  # How the fluid's wrench falls with the motion, on those axes.
armature: Field[nv]
composite: Field[nlink, 10]
mass_matrix: Field[nv, ndepth]  # Row i has the columns of link_path[i + 1].


def origin(b):
    return position[body_rootid[b]]


def pose_of(b, pos, quat):
    return position[b] + rotate(orientation[b], pos), multiply(orientation[b], unit(quat))


def site_pose(s):
    return pose_of(site_bodyid[s], site_pos[s], site_quat[s])


def straight_dofs(j):
    """Those of a joint that are not a quaternion's. They come first."""
    return (jnt_type[j] != BALL) + 2 * (jnt_type[j] == FREE)


def set_axes(first, axes, point):
    for n in range(3):
        direction[first + n], anchor[first + n] = axes[:, n], point


def place_bodies(q):
    orientation[0] = IDENTITY
    for b in range(1, nbody):
        pos, quat = pose_of(body_parentid[b], body_pos[b], body_quat[b])
        for j in range(body_jntadr[b], body_jntadr[b] + body_jntnum[b]):
            kind, at, i = jnt_type[j], jnt_qposadr[j], jnt_dofadr[j]
            if kind == FREE:
                pos, quat = entries(q, at, 3), unit(entries(q, at + 3, 4))
                set_axes(i, eye(3), pos)
                set_axes(i + 3, matrix_of(quat), pos)
            elif kind == SLIDE:
                direction[i] = along = rotate(quat, jnt_axis[j])
                pos += (q[at] - qpos0[at]) * along
            else:
                point = pos + rotate(quat, jnt_pos[j])
                if kind == BALL:
                    quat = multiply(quat, unit(entries(q, at, 4)))
                    set_axes(i, matrix_of(quat), point)
                else:
                    along, half = unit(jnt_axis[j]), (q[at] - qpos0[at]) / 2
                    direction[i], anchor[i] = rotate(quat, along), point
                    quat = multiply(quat, vec(cos(half), sin(half) * along))
                pos = point - rotate(quat, jnt_pos[j])
        position[b], orientation[b] = pos, quat


def entries(array, first, count):
    values = zeros(count)
    for n in range(count):
        values[n] = array[first + n]
    return values


def move_links(v):
    for i in range(nv):
        j, parent = dof_jntid[i], dof_parent[i]
        own = vec(direction[i], cross(anchor[i] - origin(dof_bodyid[i]), direction[i]))
        if jnt_type[j] == SLIDE or (jnt_type[j] == FREE and i < jnt_dofadr[j] + 3):
            own = vec(zeros(3), direction[i])
        motion[i] = own
        velocity[i + 1] = velocity[parent] + v[i] * own
        drift[i + 1] = drift[parent] + cross_motion(velocity[dof_carrier[i]], v[i] * own)


def ends_body(i):
    """Only the link of a body's last dof has inertia."""
    return body_link[dof_bodyid[i]] == i + 1


def on_own_axes(b, whole):
    return vec(whole[:3] @ body_axes[b], at_point(whole, body_arm[b]) @ body_axes[b])


def from_own_axes(b, own):
    return wrench_at(body_arm[b], body_axes[b] @ own[3:], body_axes[b] @ own[:3])


def fluid_resistance(b):
    """That of the box with the body's inertia."""
    own = on_own_axes(b, velocity[body_link[b]] - vec(zeros(3), wind))
    x, y, z = sqrt(1.5 / body_mass[b] * max(sum(body_inertia[b]) - 2 * body_inertia[b], TINY))
    radius = (x + y + z) / 3
    viscous = viscosity * pi * vec(8 * radius**3 * ones(3), 6 * radius * ones(3))
    turning = 0.5 * vec(x * (y**4 + z**4), y * (x**4 + z**4), z * (x**4 + y**4))
    quadratic = density * vec(turning, 2 * y * z, 2 * x * z, 2 * x * y) * abs(own)
    drag[b] = viscous + 2 * quadratic
    return from_own_axes(b, (viscous + quadratic) * own)


def load_links():
    for b in range(1, nbody):
        link = body_link[b]
        if link > 0:
            centre, quat = pose_of(b, body_ipos[b], body_iquat[b])
            body_arm[b], body_axes[b] = arm, axes = centre - origin(b), matrix_of(quat)
            inertia[link] += inertia_of(body_mass[b], arm, body_inertia[b], axes)
            load[link] += wrench_at(arm, (body_gravcomp[b] - 1) * body_mass[b] * gravity, zeros(3))
            if body_mass[b] >= TINY:
                load[link] += fluid_resistance(b)
    for i in range(nv):
        if ends_body(i):
            own, moving = inertia[i + 1], velocity[i + 1]
            load[i + 1] += momentum(own, drift[i + 1]) + cross_wrench(moving, momentum(own, moving))


def spread(rates, links):
    """Sets the links' motions that the dofs' rates give."""
    for i in range(nv):
        links[i + 1] = links[dof_parent[i]] + rates[i] * motion[i]


def inertial_wrench(i, links):
    return momentum(inertia[i + 1], links[i + 1]) if ends_body(i) else zeros(6)


def project(wrenches, forces):
    """Adds to each dof's force its part of the wrenches on all that it moves."""
    for n in range(nv):
        i = nv - 1 - n
        forces[i] += dot(motion[i], wrenches[i + 1])
        wrenches[dof_parent[i]] += wrenches[i + 1]


def fill_mass_matrix():
    for n in range(nv):
        i = nv - 1 - n
        carried = composite[i + 1] + inertia[i + 1]
        composite[dof_parent[i]] += carried
        wrench = momentum(carried, motion[i])
        for m in range(link_depth[i + 1]):
            mass_matrix[i, m] = dot(motion[link_path[i + 1, m]], wrench)
        mass_matrix[i, link_depth[i + 1] - 1] += armature[i]


def moves(i, link):
    depth = link_depth[i + 1]
    return depth <= link_depth[link] and link_path[link, depth - 1] == i


def solve_on_tree(matrix, depth, path, x):
    """Turns x into the solution, by LᵀDL in place. A row has the columns of its path, so nothing fills in."""
    is_regular = True
    for n in range(nv):
        i = nv - 1 - n
        last = depth[i + 1] - 1
        is_regular = is_regular and matrix[i, last] > 0
        scale, own = 1 / matrix[i, last], x[i]
        x[i] = scale * own
        for back in range(last):
            m = last - 1 - back
            if matrix[i, m] != 0:
                j, share = path[i + 1, m], scale * matrix[i, m]
                for column in range(m + 1):
                    matrix[j, column] -= share * matrix[i, column]
                x[j] -= share * own
                matrix[i, m] = share
    for i in range(nv):
        own = x[i]
        for m in range(depth[i + 1] - 1):
            own -= matrix[i, m] * x[path[i + 1, m]]
        x[i] = own
    return is_regular
