"""Where parallel rays first meet a tool, in its own axes. Only a mesh has no closed form."""

import functools

import numpy as np

from pullback._base.types import Array
from pullback.plot._tools import BOX, CAPSULE, FIRST_MESH, PLANE, SPHERE, Tool

Span = tuple[Array, Array]  # How far along each ray it enters a solid, and leaves it.

_TINY = 1e-12
_LEAST_STEP = 0.5  # Cells. A mesh has no finer detail.


def first_hit(tool: Tool, origins: Array, direction: Array) -> Array:
    """How far along each line from `origins`, [3, ray], it enters the tool, or NaN. It may be negative."""
    radius, half_length = tool.size[:2]
    if tool.shape >= FIRST_MESH:
        hits: Array = radius * _march(tool, origins / radius, direction)
        return hits
    if tool.shape in (BOX, PLANE):
        return _entry(_box(origins, direction, tool.hull.min(axis=0), tool.hull.max(axis=0)))
    if tool.shape == SPHERE:
        return _entry(_ball(origins, direction, radius))
    tube = _ball(origins[::2], direction[::2], radius)
    hits = _entry(_common(tube, _slab(origins[1], direction[1], -half_length, half_length)))
    if tool.shape == CAPSULE:
        for end in tool.hull:
            hits = np.fmin(hits, _entry(_ball(origins - end[:, None], direction, radius)))
    return hits


def ellipsoid_hit(radii: Array, origins: Array, direction: Array) -> Array:
    return _entry(_ball(origins / radii[:, None], direction / radii, 1))


def polyhedron_hit(planes: Array, origins: Array, direction: Array) -> Array:
    """`planes` is [face, 4], each with its outward normal and its distance from the origin."""
    rates = planes[:, :3] @ direction
    rates = np.where(np.abs(rates) > _TINY, rates, _TINY)
    crossings = (planes[:, 3:] - planes[:, :3] @ origins) / rates[:, None]
    return _entry((crossings[rates < 0].max(axis=0), crossings[rates > 0].min(axis=0)))


def covers(tool: Tool, points: Array) -> Array:
    """Which of the points [3, point] lie in a tool in 2D."""
    if tool.shape == PLANE:
        return np.asarray(points[1] <= 0)
    if tool.shape >= FIRST_MESH:
        cells, half = points[:2] / tool.size[0], _half_grid(tool)
        inside: Array = (np.abs(cells) <= half[:, None]).all(axis=0) & (_sample(tool.distances, cells) < 0)
        return inside
    return np.asarray(np.isfinite(first_hit(tool, points, np.array([0.0, 0, -1]))))


def _slab(origins: Array, rate: float, low: float, high: float) -> Span:
    rate = rate if abs(rate) > _TINY else _TINY
    first, second = (low - origins) / rate, (high - origins) / rate
    return (first, second) if rate > 0 else (second, first)


def _box(origins: Array, direction: Array, low: Array, high: Array) -> Span:
    return functools.reduce(_common, map(_slab, origins, direction, low, high))


def _ball(origins: Array, direction: Array, radius: float) -> Span:
    """With two axes it is an endless tube."""
    square = max(float(direction @ direction), _TINY**2)
    middle = direction @ origins / -square
    room = radius**2 - (origins**2).sum(axis=0) + square * middle**2
    half = np.sqrt(np.where(room >= 0, room / square, np.nan))
    return middle - half, middle + half


def _common(first: Span, second: Span) -> Span:
    return np.maximum(first[0], second[0]), np.minimum(first[1], second[1])


def _entry(span: Span) -> Array:
    return np.where(span[0] <= span[1], span[0], np.nan)


def _half_grid(tool: Tool) -> Array:
    """In cells. The simulator's splines reach no further, so a mesh ends there."""
    half: Array = np.array(tool.distances.shape) / 2 - 1
    return half


def _march(tool: Tool, origins: Array, direction: Array) -> Array:
    """Sphere tracing, in cells. The zero lies between the last two samples."""
    half, own = _half_grid(tool), tool.hull / tool.size[0]
    hits = np.full(origins.shape[1], np.nan)
    if half.min() <= 0:
        return hits
    low, high = np.maximum(own.min(axis=0) - 1, -half), np.minimum(own.max(axis=0) + 1, half)
    start, end = _box(origins, direction, low, high)
    rays = np.flatnonzero(start <= end)
    along = before = start[rays]
    gap_before = np.zeros(len(rays))
    while len(rays):
        gap = _sample(tool.distances, origins.take(rays, axis=1) + along * direction[:, None])
        met = gap < 0
        share = gap_before[met] / (gap_before[met] - gap[met])
        hits[rays[met]] = before[met] + share * (along[met] - before[met])
        going = ~met & (along < end[rays])
        rays, before, gap_before = rays[going], along[going], gap[going]
        along = np.minimum(before + np.maximum(gap_before, _LEAST_STEP), end[rays])
    return hits


def _sample(grid: Array, points: Array) -> Array:
    """Interpolates linearly at points [axis, point], in cells from the grid's centre."""
    last = np.array(grid.shape)[:, None] - 1
    places = np.clip(points + last / 2, 0, last * (1 - 1e-9))
    first = places.astype(np.intp)
    corners = np.ravel_multi_index(tuple(np.indices((2,) * grid.ndim)), grid.shape, mode="clip")
    values: Array = grid.take(corners[..., None] + np.ravel_multi_index(tuple(first), grid.shape))
    for share in places - first:
        values = values[0] + share * (values[1] - values[0])
    return values
