"""Reads a robot's geoms from its inputs, and places them by a run's bodies."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from pullback._base.errors import invalid
from pullback._base.types import Array
from pullback.plot import _tools
from pullback.plot._canvas import rows
from pullback.plot._film import Subject, finite, motion
from pullback.plot._rays import ellipsoid_hit, first_hit, polyhedron_hit
from pullback.plot._result import Result
from pullback.plot._sketch import each

PLANE, HEIGHT_FIELD, SPHERE, CAPSULE, ELLIPSOID, CYLINDER, BOX, MESH = range(8)
_GEOM_DEFAULTS: dict[str, ArrayLike | None] = {
    "geom_type": None,
    "geom_bodyid": None,
    "geom_hullid": 0,
    "geom_size": [0, 0, 0],
    "geom_pos": [0, 0, 0],
    "geom_quat": [1, 0, 0, 0],
}
_HULL_INPUTS = ["collider_geomid", "hull_vertadr", "hull_vertnum", "mesh_vert"]
ROBOT_INPUTS = [*_GEOM_DEFAULTS, *_HULL_INPUTS, "body_parentid", "body_link", "body_pos", "body_ipos"]
ROBOT_OUTPUTS = ["xpos", "xquat"]

_MOST_CORNERS = 100  # The farthest point is added first, so the rest would hardly show.
_AS_TOOL = {SPHERE: _tools.SPHERE, CAPSULE: _tools.CAPSULE, CYLINDER: _tools.CYLINDER, BOX: _tools.BOX}
# Its columns are a tool's axes in a geom's. A tool's length is along y, and a geom's along z.
_TOOL_AXES = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])


@dataclass(frozen=True, eq=False)
class Shape:
    hull: Array  # [point, 3]. The shape lies within `rounding` of their convex hull.
    rounding: float
    hit: Callable[[Array, Array], Array]  # As `first_hit`.


@dataclass(frozen=True, eq=False)
class Geom:
    shape: Shape | None  # None for a plane, whose normal is its last axis.
    body: int
    centre: Array
    axes: Array  # Its own, as columns.

    def placed(self, poses: Array) -> tuple[Array, Array]:
        """Its centre and axes in the world. `poses` is [..., body, 3, 4], the axes and then the origin."""
        axes, origin = poses[..., self.body, :, :3], poses[..., self.body, :, 3]
        return origin + axes @ self.centre, axes @ self.axes


def body_poses(run: Subject, field: str) -> Array:
    """[frame, body, 3, 4]"""
    if not isinstance(run, Result):
        raise invalid(field, "an array", "must be a run, with the outputs xpos and xquat")
    origins, turns = (motion(run, name, field) for name in ROBOT_OUTPUTS)
    if origins.shape[2:] != (3,) or turns.shape != (*origins.shape[:2], 4) or origins.size == 0:
        raise invalid(f"the shape of {field}", origins.shape, "must be [frame, body, 3], each with its xquat")
    return np.concatenate([_axes_of(turns), origins[..., None]], axis=-1)


def read_geoms(inputs: Mapping[str, ArrayLike], moves: Array) -> list[Geom]:
    """`moves` says which bodies can. If none of those has a geom, sticks stand in."""
    given = {name: finite(inputs[name], f"inputs.{name}") for name in _GEOM_DEFAULTS if name in inputs}
    *tables, sizes, centres, turns = rows(given, **_GEOM_DEFAULTS)
    kinds, bodies, hulls = (table.astype(np.intp) for table in tables)
    if not np.isin(bodies, np.arange(len(moves))).all():
        raise invalid("inputs.geom_bodyid", bodies, f"must hold indices of the run's {len(moves)} bodies")
    vertices = _vertices(inputs, kinds, hulls)

    # A mesh that is only for looks would hide, in its bounding box, the shapes that collide in its place.
    is_vague = (kinds >= MESH) & np.array([len(own) == 0 for own in vertices], bool)
    hidden = (kinds == HEIGHT_FIELD) | (is_vague & np.isin(bodies, bodies[~is_vague & (kinds != PLANE)]))
    geoms = []
    for n in np.flatnonzero(~hidden):
        shape = None if kinds[n] == PLANE else _shape(kinds[n], sizes[n], vertices[n])
        geoms.append(Geom(shape, bodies[n], centres[n], _axes_of(turns[n])))
    if not any(geom.shape and moves[geom.body] for geom in geoms):
        geoms += _sticks(inputs, moves)
    return geoms


def ball(centre: Array, radius: float) -> Geom:
    """One that is fixed in the world."""
    return Geom(_primitive(SPHERE, np.full(3, radius)), 0, centre, np.eye(3))


def _vertices(inputs: Mapping[str, ArrayLike], kinds: Array, hulls: Array) -> list[Array]:
    """Each geom's. Only a mesh that may collide has any."""
    colliders, starts, counts, points = (
        finite(inputs.get(name, []), f"inputs.{name}") for name in _HULL_INPUTS
    )
    vertices = [np.empty((0, 3))] * len(kinds)
    for geom in np.intersect1d(np.flatnonzero(kinds == MESH), colliders).astype(np.intp):
        hull = hulls[geom]
        is_listed = points.shape[1:] == (3,) and hull < min(starts.size, counts.size)
        if not is_listed or len(points) < starts.flat[hull] + counts.flat[hull]:
            raise invalid(
                "the shape of inputs.mesh_vert", points.shape, "must be [vertex, 3], for every mesh"
            )
        vertices[geom] = points[int(starts.flat[hull]) :][: int(counts.flat[hull])]
    return vertices


def _shape(kind: int, size: Array, vertices: Array) -> Shape:
    if kind == ELLIPSOID and size.min() > 0:
        return Shape(_primitive(BOX, size).hull, 0, partial(ellipsoid_hit, size))
    if kind == MESH and len(vertices) and (planes := hull_planes(vertices)) is not None:
        return Shape(vertices, 0, partial(polyhedron_hit, planes))
    return _primitive(kind if kind in _AS_TOOL else BOX, size)


def _primitive(kind: int, size: Array) -> Shape:
    size, none = size[[0, 2, 1]] if kind == BOX else size, np.empty(0)
    hull, rounding = _tools.hull_of(_AS_TOOL[kind], size, none)
    tool = _tools.Tool(_AS_TOOL[kind], size, none, hull, rounding, none, none)
    return Shape(
        hull @ _TOOL_AXES.T,
        rounding,
        lambda origins, direction: first_hit(tool, _TOOL_AXES.T @ origins, _TOOL_AXES.T @ direction),
    )


def _sticks(inputs: Mapping[str, ArrayLike], moves: Array) -> Iterator[Geom]:
    """From each body's origin to its centre of mass, and to its children."""
    parents = each(inputs, "body_parentid", moves.shape).astype(np.intp)
    origins, centres = (each(inputs, name, (len(moves), 3)) for name in ("body_pos", "body_ipos"))
    ends = [(body, centres[body]) for body in np.flatnonzero(moves).tolist()]
    ends += [(parents[body], origins[body]) for body in np.flatnonzero(moves[parents])]
    radius = 0.08 * (max((np.linalg.norm(end) for _, end in ends), default=0) or 1)
    for body, end in ends:
        axes = np.linalg.svd(end[None])[2][::-1].T
        yield Geom(_primitive(CAPSULE, np.array([radius, np.linalg.norm(end) / 2, 0])), body, end / 2, axes)


def _axes_of(quaternions: Array) -> Array:
    unit = quaternions / np.linalg.norm(quaternions, axis=-1, keepdims=True).clip(min=1e-300)
    skew = np.cross(np.eye(3), unit[..., None, 1:])
    axes: Array = np.eye(3) + 2 * unit[..., :1, None] * skew + 2 * skew @ skew
    return axes


def hull_planes(points: Array) -> Array | None:
    """[face, 4]: each outward unit normal, and its distance from the origin. None if the points are flat."""
    tolerance = 1e-6 * np.ptp(points, axis=0).max()
    corners = [int(points[:, 0].argmin())]
    away = points - points[corners[0]]
    for _ in range(3):
        lengths = np.linalg.norm(away, axis=1)
        if lengths.max() <= tolerance:
            return None
        corners.append(int(lengths.argmax()))
        direction = away[corners[-1]] / lengths.max()
        away = away - np.outer(away @ direction, direction)

    inside = points[corners].mean(axis=0)
    faces = np.sort([np.delete(corners, skipped) for skipped in range(4)])
    planes = _planes(points[faces], inside)
    for _ in range(_MOST_CORNERS - 4):
        heights = planes[:, :3] @ points.T - planes[:, 3:]
        if heights.max() <= tolerance:
            break
        corner = heights.max(axis=0).argmax()
        seen = heights[:, corner] > tolerance
        edges, uses = np.unique(faces[seen][:, [0, 1, 0, 2, 1, 2]].reshape(-1, 2), axis=0, return_counts=True)
        added = np.sort(np.insert(edges[uses == 1], 2, corner, axis=1))
        faces = np.vstack([faces[~seen], added])
        planes = np.vstack([planes[~seen], _planes(points[added], inside)])
    return planes


def _planes(triangles: Array, inside: Array) -> Array:
    a, b, c = triangles.swapaxes(0, 1)
    normals = np.cross(b - a, c - a)
    normals *= np.sign(np.sum(normals * (a - inside), axis=1, keepdims=True))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(min=1e-300)
    return np.column_stack([normals, np.sum(normals * a, axis=1)])
