"""Whether two geoms that have no collider are safely apart. Nothing here has a derivative."""

# ruff: noqa: F403, F405, F821, F823, F841, RUF100, UP031
from pullback.language import *


def half_box(g):
    """The half lengths of a box around a geom."""
    kind, (radius, half, _) = geom_type[g], geom_size[g]
    if kind in (SPHERE, CAPSULE, CYLINDER):
        return vec(radius, radius, (kind != CYLINDER) * radius + (kind != SPHERE) * half)
    return MESH_SLACK * geom_size[g] if kind == MESH else geom_size[g]


def farthest_point(g, heading):
    """A geom's farthest point in a direction of unit length. A height field or an SDF is a hull here."""
    kind, size, toward = geom_type[g], geom_size[g], heading @ geom_axes[g]
    point, end = signs(toward) * size, signs(toward[2]) * size[1]
    if kind in (SPHERE, CAPSULE):
        point = size[0] * toward + vec(0, 0, (kind == CAPSULE) * end)
    elif kind == ELLIPSOID:
        point = size * unit(size * toward)
    elif kind == CYLINDER:
        point = vec(size[0] / max(norm(toward[:2]), TINY) * toward[:2], end)
    elif nmeshvert > 0 and kind != BOX:
        point = mesh_vert[farthest_vertex(g, toward)]
    return geom_centre[g] + geom_axes[g] @ point


def are_apart(a, b, margin):
    """True only once a direction is found along which they are farther apart than the margin."""
    if geom_type[a] == PLANE:
        return height_over(a, farthest_point(b, -geom_axis[a])) > margin
    # Their boxes settle most cases, with no pass over a hull's vertices.
    apart, turn = geom_centre[b] - geom_centre[a], abs(geom_axes[a].T @ geom_axes[b])
    own, other = half_box(a), half_box(b)
    gaps = vec(abs(apart @ geom_axes[a]) - own - turn @ other, abs(apart @ geom_axes[b]) - other - own @ turn)
    if max(gaps) > margin:
        return True
    # Gilbert, Johnson and Keerthi's search for the shortest vector from one geom to the other.
    nearest, p, q, r = apart if norm(apart) > TINY else geom_axis[a], zeros(3), zeros(3), zeros(3)
    for n in range(MOST_PROBES):
        heading = unit(nearest)
        new = farthest_point(b, -heading) - farthest_point(a, heading)
        if dot(heading, new) > margin:
            return True
        if n == 0:
            p, q, r = new, new, new
        nearest, p, q = nearest_of_simplex(new, p, q, r)
        r = new
        if norm(nearest) <= margin + TINY:
            break
    return False
