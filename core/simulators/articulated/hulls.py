"""Meshes, as their convex hulls."""

# ruff: noqa: F403, F405, F821, F823, F841, RUF100, UP031
from pullback.language import *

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
