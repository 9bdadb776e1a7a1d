"""A convex geom is the sum of a polytope, an ellipsoid that may be flat, and a ball."""

# ruff: noqa: F403, F405, F821, F823, F841, RUF100, UP031
from pullback.language import *


def is_hull(g):
    """A height field or an SDF is one here too."""
    return nmeshvert > 0 and geom_type[g] not in (SPHERE, CAPSULE, ELLIPSOID, CYLINDER, BOX)


def half_box(g):
    """The half lengths of a box around a geom."""
    kind, (radius, half, _) = geom_type[g], geom_size[g]
    if kind in (SPHERE, CAPSULE, CYLINDER):
        return vec(radius, radius, (kind != CYLINDER) * radius + (kind != SPHERE) * half)
    return MESH_SLACK * geom_size[g] if kind == MESH else geom_size[g]


def vertex_toward(g, toward):
    """The polytope's farthest vertex. Unless it is a hull's, bit i tells its side along axis i."""
    if is_hull(g):
        return farthest_vertex(g, toward)
    return (geom_type[g] == BOX) * ((toward[0] > 0) + 2 * (toward[1] > 0)) + 4 * (toward[2] > 0)


def corner_at(g, v):
    """Where a vertex is, in the geom's frame."""
    if is_hull(g):
        return mesh_vert[v]
    sides = 2.0 * (vec(v, v // 2, v // 4) % 2) - 1
    if geom_type[g] == BOX:
        return sides * geom_size[g]
    return vec(0, 0, (geom_type[g] in (CAPSULE, CYLINDER)) * sides[2] * geom_size[g, 1])


def radii_of(g):
    if geom_type[g] == CYLINDER:
        return geom_size[g, 0] * vec(1, 1, 0)
    return geom_size[g] if geom_type[g] == ELLIPSOID else zeros(3)


def bulge_of(g, toward):
    """The ellipsoid's farthest point."""
    scaled = radii_of(g) * toward
    return radii_of(g) * scaled / max(norm(scaled), 1e-100)


def skin_of(g):
    """The ball's radius, which only comes off every distance."""
    return geom_size[g, 0] if geom_type[g] in (SPHERE, CAPSULE) else 0.0


def placed(g, point):
    return geom_centre[g] + geom_axes[g] @ point


def farthest_point(g, heading):
    """From the geom's centre, and without the ball."""
    toward = heading @ geom_axes[g]
    return geom_axes[g] @ (corner_at(g, vertex_toward(g, toward)) + bulge_of(g, toward))


def are_bounds_apart(a, b, margin):
    """By the boxes around them. Only an SDF, whose hull is its box, comes here with a plane."""
    if geom_type[a] == PLANE:
        return height_over(a, geom_centre[b]) - dot(half_box(b), abs(geom_axis[a] @ geom_axes[b])) > margin
    apart, turn = geom_centre[b] - geom_centre[a], abs(geom_axes[a].T @ geom_axes[b])
    own, other = half_box(a), half_box(b)
    gaps = vec(abs(apart @ geom_axes[a]) - own - turn @ other, abs(apart @ geom_axes[b]) - other - own @ turn)
    return max(gaps) > margin
