"""Any two convex geoms. A search finds the parts that meet, and those give the contact its derivative."""

# ruff: noqa: F403, F405, F821, F823, F841, RUF100, UP031
from pullback.language import *

MOST_POLISHES = 8
# Values of collision_type: the pairs with no collider of their own, and those that may lie flat.
FLAT_PAIRS = (35, 37, 55, 56, 57, 67, 77)
CONVEX_PAIRS = (24, 27, 34, 44, 45, 46, 47, 35, 37, 55, 56, 57, 67, 77)


def part_of(g, side, normal, probes):
    """What a triangle of probes touches of a geom: its vertices, and in the geom's frame a point among
    them, two directions in which the surface is straight there or 0, and the radii that curve it."""
    part, point, shares = vec(0, 0, 0), zeros(3), shares_of(probes)
    is_cap = geom_type[g] == CYLINDER and norm(cross(normal, geom_axis[g])) < 1e-7
    for i in range(3):
        toward = frozen(side * probe_heading[probes[i]] @ geom_axes[g])
        part[i] = vertex_toward(g, side * probe_heading[probes[i]] @ geom_axes[g])
        point += shares[i] * (corner_at(g, part[i]) + (bulge_of(g, toward) if is_cap else zeros(3)))
    part = vec(part[0], part[2], part[1]) if part[1] == part[0] else part
    if is_cap:
        return part, point, vec(1.0, 0, 0), vec(0.0, 1, 0), zeros(3)
    edge, other = corner_at(g, part[1]) - corner_at(g, part[0]), corner_at(g, part[2]) - corner_at(g, part[0])
    if norm(cross(edge, other)) <= 1e-9 * dot(edge, edge):
        # A box's diagonal stands for its face.
        is_diagonal = geom_type[g] == BOX and sum(edge != 0) == 2
        other = cross(edge, 1.0 * (edge == 0)) if is_diagonal else zeros(3)
    return part, point, edge / max(norm(edge), TINY), other / max(norm(other), TINY), radii_of(g)


def curve_of(g, radii, normal):
    """An ellipsoid's farthest point along a normal, and how fast that moves as the normal turns."""
    arms = geom_axes[g] * radii
    squares = arms @ arms.T
    height = sqrt(max(dot(normal @ arms, normal @ arms), 1e-60))
    point = squares @ normal / height
    return point, (squares - outer(point, point)) / height


def meet(a, b, normal, probes):
    """The gap, the point and the normal, without the geoms' balls, and each geom's vertices there."""
    part, own, edge, across, radii = part_of(a, 1, normal, probes)
    other_part, other, other_edge, other_across, other_radii = part_of(b, -1, normal, probes)
    own, other = placed(a, own), placed(b, other)
    u, v = geom_axes[a] @ edge, geom_axes[b] @ other_edge
    # Two straight directions fix the normal. They are a face's, or those of edges that cross.
    fixed, is_on_first = cross(u, v), all(edge == 0)
    if any(across != 0):
        fixed = geom_axes[a] @ cross(edge, across)
    elif any(other_across != 0):
        fixed, is_on_first = geom_axes[b] @ cross(other_edge, other_across), True
    is_fixed = norm(fixed) > 1e-7 and norm(cross(fixed, normal)) < 1e-3 * norm(fixed)
    if is_fixed:
        normal = signs(dot(fixed, normal)) * unit(fixed)
    # Otherwise Newton's method turns it, across any one edge, until the two points are in line with it.
    line, first, second, is_done = v if is_on_first else u, own, other, is_fixed
    for _ in range(MOST_POLISHES):
        normal = normal if is_fixed else unit(normal - dot(normal, line) * line)
        bulge, bend = curve_of(a, radii, normal)
        other_bulge, other_bend = curve_of(b, other_radii, normal)
        first, second = own + bulge, other - other_bulge
        if is_done:
            break
        free = eye(3) - outer(normal, normal) - outer(line, line)
        rate = free @ (bend + other_bend) @ free + dot(normal, second - first) * free + (eye(3) - free)
        turn = inv(rate) @ (free @ (second - first)) if abs(det(rate)) > 1e-30 else ones(3)
        if norm(turn) > 0.1:
            break
        normal, is_done = normal + turn, norm(turn) < 1e-10
    gap = dot(normal, second - first)
    point = first + gap / 2 * normal if is_on_first else second - gap / 2 * normal
    if is_fixed and all(across == 0) and all(other_across == 0):
        slide = dot(cross(second - first, v), fixed) / dot(fixed, fixed)
        if abs(slide) < 0.01 * geom_radius[a]:  # Edges that are all but parallel may cross anywhere.
            point = first + slide * u + gap / 2 * normal
    return gap, point, normal, part, other_part


def convex_convex(p, a, b, margin):
    # Their boxes settle most cases, with no pass over a hull's vertices.
    if are_bounds_apart(a, b, max(margin, 0)):
        return
    kind, c, skins = collision_type[p], collision_adr[p], skin_of(a) + skin_of(b)
    reach, slack = max(margin, 0) + skins, PRECISION * min(geom_radius[a], geom_radius[b])
    gap, normal, probes = search_outside(a, b, reach, slack)
    assert kind != -1 or (gap > reach and geom_type[a] != PLANE), (
        "the two geoms in collision_geoms[%d] meet, and there is no collider for a height field or an SDF, "
        "or with nativeccd disabled; exclude the pair, or enable that flag" % p
    )
    if gap <= reach and kind in CONVEX_PAIRS:
        # The direction across a gap that is nearly closed is mostly rounding.
        if gap <= 1e-7 * max(geom_radius[a], geom_radius[b]):
            normal, probes = search_inside(a, b, slack)
        gap, point, normal, part, other_part = meet(a, b, normal, probes)
        found = 0
        if kind in FLAT_PAIRS and collision_end[p] > c + 1 and gap - skins < margin:
            found = lay_flat(c, a, b, part, other_part, normal, margin)
        if found == 0:
            touch(c, gap - skins, point + (skin_of(a) - skin_of(b)) / 2 * normal, normal)
