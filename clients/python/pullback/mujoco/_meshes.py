"""The tables of core/simulators/articulated/hulls.py and faces.py: the hulls of geoms that may collide."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pullback.mujoco._structure import Tables
from pullback.mujoco._support import MJ, Model

# The values of collision_type where a hull may lie flat on a geom, or be lain on.
_LYING = {37, 57, 67, 77}


class _Hull(NamedTuple):
    vertices: Any
    starts: list[int]
    neighbours: list[list[int]]  # Of each vertex.
    quads: list[list[list[int]]]  # Likewise.
    normals: list[Any]  # Of each quad.
    faces: list[int]  # Likewise, its polygon.
    polygons: list[list[int]]  # Clockwise.


def _quad(points: Sequence[Sequence[float]], first: int) -> list[int]:
    """The corners of a convex polygon that MuJoCo takes with this one, to span a large area."""
    count = len(points)
    if count <= 4:
        return [(first + n) % count for n in (1, 2, 3)]

    def area(corners: list[int]) -> float:
        left, opposite, right = (points[n % count] for n in corners)
        x, y, z = (p - q for p, q in zip(points[first], opposite, strict=True))
        u, v, w = (p - q for p, q in zip(left, right, strict=True))
        return math.sqrt((y * w - z * v) ** 2 + (z * u - x * w) ** 2 + (x * v - y * u) ** 2)

    corners = [first + 1, first + 2, first + 3]

    def advance(which: int) -> bool:
        moved = [corner + (n == which) for n, corner in enumerate(corners)]
        grows = area(moved) > area(corners)
        if grows:
            corners[:] = moved
        return grows

    while advance(2):
        for which in (1, 0):
            while advance(which):
                pass
    return [corner % count for corner in corners]


def _edges(m: Model, mesh: int) -> tuple[list[int], dict[int, list[int]]]:
    """The vertices that MuJoCo's search starts from, and those that it tries from each one, in its order."""
    if m.mesh_graphadr[mesh] < 0 or m.mesh_hullvertadr[mesh] < 0:
        every = list(range(m.mesh_vertnum[mesh]))
        return [0] * 27, dict.fromkeys(every, every)
    graph = m.mesh_graph[m.mesh_graphadr[mesh] :]
    count, faces = graph[:2]
    firsts, ids, ends = (
        part.tolist() for part in np.split(graph[2:][: 3 * (count + faces)], [count, 2 * count])
    )
    edges = {ids[v]: [ids[end] for end in ends[n : ends.index(-1, n)]] for v, n in enumerate(firsts)}
    return [ids[v] for v in m.mesh_extrema[mesh]], edges


def _mesh_hull(m: Model, mesh: int) -> _Hull:
    vertices = m.mesh_vert[m.mesh_vertadr[mesh] :][: m.mesh_vertnum[mesh]].astype(np.float64)
    faces = range(m.mesh_polyadr[mesh], m.mesh_polyadr[mesh] + m.mesh_polynum[mesh])
    polygons = [m.mesh_polyvert[m.mesh_polyvertadr[n] :][: m.mesh_polyvertnum[n]].tolist() for n in faces]
    rows = {v: row for row, v in enumerate(sorted({v for polygon in polygons for v in polygon}))}
    points = [vertices[polygon].tolist() for polygon in polygons]

    def around(v: int) -> Any:
        at = m.mesh_vertadr[mesh] + v
        return m.mesh_polymap[m.mesh_polymapadr[at] :][: m.mesh_polymapnum[at]]

    def quad(v: int, face: int) -> list[int]:
        return [rows[polygons[face][n]] for n in _quad(points[face], polygons[face].index(v))]

    def kept(ids: list[int]) -> list[int]:
        """A vertex within a face never touches, so that face's corners stand for it."""
        found = []
        for v in ids:
            found += [v] if v in rows else [corner for face in around(v) for corner in polygons[face]]
        return [rows[v] for v in dict.fromkeys(found)]

    starts, edges = _edges(m, mesh)
    own = {v: [face for face in around(v) if v in polygons[face]] for v in rows}
    return _Hull(
        vertices[list(rows)],
        [(kept([v]) or [0])[0] for v in starts],
        [kept(edges[v]) for v in rows],
        [[quad(v, face) for face in own[v]] for v in rows],
        [m.mesh_polynormal[faces[face]] for v in rows for face in own[v]],
        [face for v in rows for face in own[v]],
        [[rows[v] for v in reversed(polygon)] for polygon in polygons],
    )


def _bounding_box(m: Model, geom: int) -> _Hull:
    centre, half = m.geom_aabb[geom].reshape(2, 3)
    corners = centre + half * list(itertools.product((-1, 1), repeat=3))
    return _Hull(corners, [0] * 27, [[v ^ 1, v ^ 2, v ^ 4] for v in range(8)], [[]] * 8, [], [], [])


def _ragged(kind: str, rows: Sequence[Sequence[Any]]) -> Tables:
    counts = [len(row) for row in rows]
    return {
        f"vert_{kind}adr": np.cumsum([0, *counts])[:-1],
        f"vert_{kind}num": counts,
        f"{kind}_vert": [entry for row in rows for entry in row],
    }


def _face_tables(placed: Sequence[tuple[int, _Hull]]) -> Tables:
    vertices: list[int] = []
    starts, counts = [], []
    for first, hull in placed:
        ends = len(vertices) + np.cumsum([0, *map(len, hull.polygons)])
        starts += [ends[face] for face in hull.faces]
        counts += [len(hull.polygons[face]) for face in hull.faces]
        vertices += [first + v for polygon in hull.polygons for v in polygon]
    return {"face_vert": vertices, "quad_faceadr": starts, "quad_facenum": counts}


def hull_tables(m: Model, tables: Tables) -> Tables:
    """A height field or an SDF gets its bounding box, and a geom_size that holds it, as MuJoCo's may not."""
    ids, sizes = np.zeros(m.ngeom, np.int32), m.geom_size.copy()
    hulls: dict[tuple[int, int], _Hull] = {}
    geoms = tables["collider_geomid"]
    for geom in (g for g in geoms if m.geom_type[g] in (MJ.GEOM_MESH, MJ.GEOM_HFIELD, MJ.GEOM_SDF)):
        kind, asset = key = m.geom_type[geom], m.geom_dataid[geom]
        if key not in hulls:
            hulls[key] = _mesh_hull(m, asset) if kind == MJ.GEOM_MESH else _bounding_box(m, geom)
        ids[geom] = list(hulls).index(key)
        if kind != MJ.GEOM_MESH:
            sizes[geom] = np.abs(hulls[key].vertices).max(axis=0)
    firsts = np.cumsum([0, *(len(hull.vertices) for hull in hulls.values())])[:-1]
    placed = list(zip(firsts, hulls.values(), strict=True))
    return {
        "geom_size": sizes,
        "geom_hullid": ids,
        "hull_vertadr": firsts,
        "hull_vertnum": [len(hull.vertices) for hull in hulls.values()],
        "hull_start": [first + hull.starts for first, hull in placed],
        "mesh_vert": [vertex for hull in hulls.values() for vertex in hull.vertices],
        **_ragged("neighbour", [first + row for first, hull in placed for row in hull.neighbours]),
        **_ragged("quad", [first + rows for first, hull in placed for rows in hull.quads]),
        "quad_normal": np.rint([1e9 * normal for hull in hulls.values() for normal in hull.normals]).astype(
            int
        ),
        **(_face_tables(placed) if _LYING.intersection(tables["collision_type"]) else {}),
    }
