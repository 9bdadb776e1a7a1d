"""Contacts' parameters and friction cones."""

# ruff: noqa: F403, F405, F821, F823, F841, RUF100, UP031
from pullback.language import *

# A contact's coordinates are its motion along the normal, and then its slips times their friction.
WIDTH = max(max(collision_dim), 2)
touching: Field[ncollision]
collision_scale: Field[ncollision, WIDTH]
collision_mu: Field[ncollision]  # Squared, of an elliptic cone.
contact_tangent: Field[CONTACTS, 3]
contact_weight: Field[CONTACTS]
contact_reference: Field[CONTACTS, WIDTH]
contact_column: Field[nv, WIDTH]


def margin_of(p):
    pair, (a, b) = collision_pairid[p], collision_geoms[p]
    return pair_margin[pair] if pair >= 0 else geom_margin[a] + geom_margin[b]


def find_contacts():
    place_geoms()
    for p in range(ncollision):
        (a, b), margin = collision_geoms[p], margin_of(p)
        apart, reach = geom_centre[b] - geom_centre[a], geom_radius[b] + max(margin, 0)
        if geom_type[a] == PLANE:
            is_near = dot(geom_axis[a], apart) < reach
        else:
            is_near = dot(apart, apart) < (geom_radius[a] + reach) ** 2
        if is_near:
            for c in range(collision_adr[p], collision_end[p]):
                contact_gap[c] = UNBOUNDED
            collide(p, margin)
            for c in range(collision_adr[p], collision_end[p]):
                if contact_gap[c] < margin:
                    touching[p] = 1


def mixed_friction(a, b):
    if fricmix == "geometric":
        return sqrt(max(a * b, TINY))
    return larger(a, b) if fricmix == "max" else -larger(-a, -b)


def parameters_of(p):
    """Five coefficients of friction, solref, that of friction, and solimp."""
    pair, (a, b) = collision_pairid[p], collision_geoms[p]
    if pair >= 0:
        own = pair_solreffriction[pair]
        sliding = own if cone == "elliptic" and any(own != 0) else pair_solref[pair]
        return pair_friction[pair], pair_solref[pair], sliding, pair_solimp[pair]
    share = 0.5 + 0.5 * sign(geom_priority[a] - geom_priority[b])
    friction = share * geom_friction[a] + (1 - share) * geom_friction[b]
    solref = share * geom_solref[a] + (1 - share) * geom_solref[b]
    if share == 0.5:
        for n in range(3):
            friction[n] = mixed_friction(geom_friction[a, n], geom_friction[b, n])
        if not (geom_solref[a, 0] > 0 and geom_solref[b, 0] > 0):
            for n in range(2):
                solref[n] = -larger(-geom_solref[a, n], -geom_solref[b, n])
    solimp = share * geom_solimp[a] + (1 - share) * geom_solimp[b]
    return vec(friction[0], friction, friction[2]), solref, solref, solimp


def tangent_of(p, normal):
    hint = vec(0.0, 1, 0) if abs(normal[1]) < 0.5 else vec(0.0, 0, 1)
    if collision_type[p] == 10 * PLANE + CAPSULE:
        hint = geom_axis[collision_geoms[p, 1]]
        for other in (vec(1.0, 0, 0), vec(0.0, 1, 0)):
            hint = other if dot(cross(hint, normal), cross(hint, normal)) < TINY else hint
    return unit(cross(normal, cross(hint, normal)))


def frame_of(c):
    return mat(contact_normal[c], contact_tangent[c], cross(contact_normal[c], contact_tangent[c]))


def coordinates(p, frame, turning, moving):
    return vec(frame @ moving, frame @ turning)[:WIDTH] * collision_scale[p]


def bodies_of(p):
    return geom_bodyid[collision_geoms[p, 0]], geom_bodyid[collision_geoms[p, 1]]


def contact_motion(p, c, links):
    a, b = bodies_of(p)
    first, second, point = links[body_link[a]], links[body_link[b]], contact_point[c]
    moving = at_point(second, point - origin(b)) - at_point(first, point - origin(a))
    return coordinates(p, frame_of(c), second[:3] - first[:3], moving)


def constrain_contacts(p):
    (a, b), dim, margin = bodies_of(p), collision_dim[p], margin_of(p)
    friction, solref, sliding, solimp = parameters_of(p)
    scale = vec(1, max(friction, 1e-5))
    for n in range(WIDTH):
        collision_scale[p, n] = (n < dim) * scale[n]
    collision_mu[p] = mu = scale[1] ** 2 / impratio
    invweight = body_invweight0[a, 0] + body_invweight0[b, 0]
    if cone == "pyramidal":
        # With no friction, two edges that are alike stand for the normal.
        invweight *= 2 * mu * (1 + scale[1] ** 2) if dim > 1 else 2.0
    stiffness, damping = spring_of(solref, solimp)
    dampings = vec(damping, spring_of(sliding, solimp)[1] * ones(WIDTH - 1))
    for c in range(collision_adr[p], collision_end[p]):
        error = contact_gap[c] - margin
        if error < 0:
            hardness, contact_tangent[c] = impedance(solimp, error), tangent_of(p, contact_normal[c])
            reference = -dampings * contact_motion(p, c, velocity)
            reference[0] -= stiffness * hardness * error
            least = least_softness(a, contact_point[c]) + least_softness(b, contact_point[c])
            contact_weight[c], contact_reference[c] = weight_of(hardness, invweight, least), reference


def pyramid_response(p, excess):
    force, stiffness = zeros(WIDTH), zeros(WIDTH, WIDTH)
    for n in range(1, WIDTH):
        for side in (1, -1):
            edge = eye(WIDTH)[0] + side * eye(WIDTH)[n]
            presses = dot(edge, excess) < 0 and n < max(collision_dim[p], 2)
            force -= presses * dot(edge, excess) * edge
            stiffness += presses * outer(edge, edge)
    return force, stiffness


def ellipse_response(p, excess):
    slip, mu = norm(excess[1:]), collision_mu[p]
    if excess[0] >= slip:
        return zeros(WIDTH), zeros(WIDTH, WIDTH)
    if mu * excess[0] + slip <= 0:
        weights = vec(1, ones(WIDTH - 1) / mu)
        return -weights * excess, diag(weights)
    depth, along = (slip - excess[0]) / (1 + mu), vec(0, excess[1:] / slip)
    edge, across = eye(WIDTH)[0] - along, diag(vec(0, ones(WIDTH - 1))) - outer(along, along)
    return depth * edge, outer(edge, edge) / (1 + mu) + depth / slip * across


def contact_response(p, c, links, change=0.0):
    """A contact's force, and how fast that falls with its acceleration."""
    excess = (contact_motion(p, c, links) - contact_reference[c]) + change
    force, stiffness = pyramid_response(p, excess) if cone == "pyramidal" else ellipse_response(p, excess)
    return contact_weight[c] * force, contact_weight[c] * stiffness


def each_contact(action):
    for p in range(ncollision):
        if touching[p] > 0:
            for c in range(collision_adr[p], collision_end[p]):
                if contact_weight[c] > 0:
                    action(p, c)


def contact_wrench(p, c, links):
    """The force and the torque on the second geom."""
    force = vec(contact_response(p, c, links)[0] * collision_scale[p], zeros(6))
    return force[:3] @ frame_of(c), force[3:6] @ frame_of(c)


def add_contact_hessian(p, c, links, matrix):
    stiffness, frame, first = contact_response(p, c, links)[1], frame_of(c), collision_movingadr[p]
    if stiffness[0, 0] > 0:
        for n in range(collision_movingnum[p]):
            i = moving_dof[first + n]
            own = moving_sign[first + n] * motion[i]
            contact_column[n] = coordinates(
                p, frame, own[:3], at_point(own, contact_point[c] - origin(dof_bodyid[i]))
            )
            pull = stiffness @ contact_column[n]
            for m in range(n + 1):
                matrix[i, pivot_depth[moving_dof[first + m] + 1] - 1] += dot(pull, contact_column[m])
