"""The flat faces of convex geoms. A hull's is a row of quad_vert. Any other is 2 * its axis + its side."""

# ruff: noqa: F403, F405, F821, F823, F841, RUF100, UP031
from pullback.language import *

CAP_SIDES = 16  # MuJoCo takes a cylinder's cap as a polygon.

nfacevert: Axis = about(optional=True)

face_vert: Table[nfacevert] = about(min=0, help="Faces' vertices, clockwise, if a hull may lie on a geom.")
quad_faceadr: Table[nquad] = about(0, min=0, help="The face's first entry of face_vert.")
quad_facenum: Table[nquad] = about(0, min=0, max=2**16, help="The number of its entries.")

MOST_SIDES = max(max(quad_facenum), CAP_SIDES) if nfacevert > 0 else CAP_SIDES


def is_faceted(g):
    return nfacevert > 0 and geom_type[g] == MESH


def edges_at(g, v):
    """How many edges a vertex has. It has as many faces, unless it is a capsule's."""
    return vert_quadnum[v] if is_faceted(g) else (3 if geom_type[g] == BOX else 1)


def face_at(g, v, n):
    if is_faceted(g):
        return vert_quadadr[v] + n
    i = n if geom_type[g] == BOX else 2
    return 2 * i + (v // 4 if i == 2 else v // (i + 1)) % 2


def edge_at(g, v, n):
    """The vertex at the edge's other end."""
    f, end = face_at(g, v, n), v
    if not is_faceted(g):
        return v + (1 - 2 * (f % 2)) * max(f - f % 2, 1)
    for m in range(quad_facenum[f]):
        if face_vert[quad_faceadr[f] + m] == v:
            end = face_vert[quad_faceadr[f] + (m + 1) % quad_facenum[f]]
    return end


def is_on_face(g, f, v):
    is_on = False
    for n in range(edges_at(g, v)):
        own = face_at(g, v, n)
        is_on = is_on or (quad_faceadr[own] == quad_faceadr[f] if is_faceted(g) else own == f)
    return is_on and geom_type[g] != CAPSULE


def sides_of(g, f):
    return quad_facenum[f] if is_faceted(g) else (4 if geom_type[g] == BOX else CAP_SIDES)


def axis_out(f):
    return (2.0 * (f % 2) - 1) * (vec(0, 1, 2) == f // 2)


def face_corner(g, f, n):
    """Clockwise from where MuJoCo starts, since the choice of four contacts depends on that."""
    if is_faceted(g):
        return placed(g, mesh_vert[face_vert[quad_faceadr[f] + n % quad_facenum[f]]])
    (x, y, z), angle = axis_out(f), 2 * pi * n / sides_of(g, f)
    start = vec(-abs(y) - z, abs(x) + abs(z), x - y) if geom_type[g] == BOX else vec(1.0, 0, 0)
    return placed(
        g, half_box(g) * (axis_out(f) + cos(angle) * start + sin(angle) * cross(start, axis_out(f)))
    )


def listed_normal(g, f):
    """Enough to choose a face by."""
    return geom_axes[g] @ (1e-9 * quad_normal[f] if is_faceted(g) else axis_out(f))


def face_normal(g, f):
    """A hull's is that of its area, which has a derivative by the vertices."""
    area = axis_out(f)
    if is_faceted(g):
        at, area = quad_faceadr[f], zeros(3)
        first = mesh_vert[face_vert[at]]
        for n in range(at + 2, at + quad_facenum[f]):
            area += cross(mesh_vert[face_vert[n]] - first, mesh_vert[face_vert[n - 1]] - first)
    return geom_axes[g] @ unit(area)
