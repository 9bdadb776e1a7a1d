"""Meshes, as their convex hulls."""

# ruff: noqa: F403, F405, F821, F823, F841, RUF100, UP031
from pullback.language import *

MOST_PROBES = 64

nmeshvert: Axis = about(optional=True)
nneighbour: Axis = about(optional=True)
nquad: Axis = about(optional=True)
nhull: Axis = about(optional=True)

geom_hullid: Table[ngeom] = about(0, min=0, help="A mesh's hull.")
hull_vertadr: Table[nhull] = about(min=0, help="A hull's first row of mesh_vert.")
hull_vertnum: Table[nhull] = about(min=0, help="The number of its rows.")
hull_start: Table[nhull, 27] = about(min=0, help="A vertex to search from, for each of 3 x 3 x 3 directions.")
mesh_vert: Input[nmeshvert, 3] = about(unit="length", help="Convex hulls' vertices, in their geoms' frames.")
vert_neighbouradr: Table[nmeshvert] = about(min=0, help="A vertex's first entry of neighbour_vert.")
vert_neighbournum: Table[nmeshvert] = about(min=0, help="The number of its entries.")
neighbour_vert: Table[nneighbour] = about(min=0, help="The vertices that it has an edge to.")
vert_quadadr: Table[nmeshvert] = about(min=0, help="Its first row of quad_vert.")
vert_quadnum: Table[nmeshvert] = about(min=0, help="The number of its rows, one for each of its faces.")
quad_vert: Table[nquad, 3] = about(min=0)
"""The face's other vertices that may touch a plane with it. A triangle's last is itself."""
quad_normal: Table[nquad, 3] = about(help="The face's normal, in billionths.")


def farthest_vertex(g, toward):
    """Climbs along edges, in a direction in the geom's frame. On a level face it ends where MuJoCo does."""
    cell = 1 + (toward > 0.4) - (toward < -0.4)
    best, before = hull_start[geom_hullid[g], 9 * cell[0] + 3 * cell[1] + cell[2]], -1
    most = dot(toward, mesh_vert[best])
    for _ in range(nmeshvert):
        if best == before:
            break
        before = best
        for n in range(vert_neighbournum[before]):
            v = neighbour_vert[vert_neighbouradr[before] + n]
            if dot(toward, mesh_vert[v]) > most:
                most, best = dot(toward, mesh_vert[v]), v
    return best


def plane_mesh(c, a, b, margin):
    """The lowest vertex, and up to three more of its flattest face, if they are under the mesh's centre."""
    down = -geom_axis[a] @ geom_axes[b]
    if height_over(a, geom_centre[b]) - MESH_SLACK * dot(geom_size[b], abs(down)) < margin:
        lowest, most, quad = farthest_vertex(b, down), -UNBOUNDED, 0
        for n in range(vert_quadnum[lowest]):
            q = vert_quadadr[lowest] + n
            if dot(down, quad_normal[q]) > most:
                most, quad = dot(down, quad_normal[q]), q
        for n in range(4):
            v = lowest if n == 0 else quad_vert[quad, n - 1]
            if n == 0 or (v != lowest and dot(down, mesh_vert[v]) >= 0):
                plane_ball(c + n, a, geom_centre[b] + geom_axes[b] @ mesh_vert[v], 0)


def nearest_of_simplex(new, p, q, r):
    """The point nearest to 0 on the edges and triangles at `new`, and the other corners that it needs."""
    nearest, first, second = new, new, new
    for _ in range(3):
        u, v = p - new, q - new
        if dot(u, new) < 0:
            point = new + min(-dot(u, new) / dot(u, u), 1) * u
            if dot(point, point) < dot(nearest, nearest):
                nearest, first, second = point, p, p
        normal = cross(u, v)
        area, s, t = dot(normal, normal), dot(normal, cross(v, new)), dot(normal, cross(new, u))
        if s > 0 and t > 0 and s + t < area:
            point = dot(normal, new) / area * normal
            if dot(point, point) < dot(nearest, nearest):
                nearest, first, second = point, p, q
        p, q, r = q, r, p
    return nearest, first, second


def nearest_face(g, point):
    """For a point in a hull: its height over the nearest face, and that face's normal."""
    most, normal = -UNBOUNDED, zeros(3)
    for m in range(hull_vertnum[geom_hullid[g]]):
        v = hull_vertadr[geom_hullid[g]] + m
        for n in range(vert_quadnum[v]):
            out = unit(1.0 * quad_normal[vert_quadadr[v] + n])
            if dot(out, point - mesh_vert[v]) > most:
                most, normal = dot(out, point - mesh_vert[v]), out
    return most, normal


def sphere_mesh(c, a, b, margin):
    """Gilbert, Johnson and Keerthi's search, which on a hull ends at the nearest point itself."""
    centre, radius = centre_in(b, a), geom_size[a, 0]
    if norm(max(abs(centre) - MESH_SLACK * geom_size[b], 0)) <= radius + max(margin, 0):
        nearest = mesh_vert[farthest_vertex(b, centre / max(norm(centre), TINY))] - centre
        p, q, r, is_outside = nearest, nearest, nearest, False
        for _ in range(MOST_PROBES):
            if norm(nearest) <= 1e-9 * radius:
                break
            new = mesh_vert[farthest_vertex(b, -unit(nearest))] - centre
            is_outside = is_outside or dot(nearest, new) > 0
            closer, p, q = nearest_of_simplex(new, p, q, r)
            if norm(closer) >= (1 - 1e-14) * norm(nearest):
                break
            nearest, r = closer, new
        if is_outside:
            touch_in(c, b, centre, radius, norm(nearest), unit(nearest))
        else:
            distance, out = nearest_face(b, centre)
            touch_in(c, b, centre, radius, distance, -out)
