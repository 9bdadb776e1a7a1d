"""Reads a run's rigid tools: their shapes, their poses, and how much of them a view takes in."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pullback._base.errors import invalid
from pullback._base.types import Array
from pullback.plot._film import Subject, finite, motion, titled
from pullback.plot._result import Result
from pullback.plot._sketch import each, require

SPHERE, CAPSULE, BOX, CYLINDER, PLANE, FIRST_MESH = range(6)
TOOL_INPUTS = ["tool_shape", "tool_size", "tool_distance"]
TOOL_OUTPUTS = ["tool_position", "tool_rotation"]


@dataclass(frozen=True, eq=False)
class Tool:
    """One tool in one run. A tool in 2D has a third axis too, which points at the viewer."""

    shape: int
    size: Array  # [3], as in tool_size.
    distances: Array  # A mesh's grid, with an axis for each of the scene's.
    hull: Array  # [point, 3] in its own axes. It lies within `rounding` of their convex hull.
    rounding: float
    centres: Array  # [frame, 3]
    axes: Array  # [frame, 3, 3], with its own axes as columns.

    def bounds(self, frame: int, projection: Array) -> Array:
        """The least and the greatest of its points times `projection`, from its centre."""
        points = self.hull @ (self.axes[frame].T @ projection)
        return np.array([points.min(axis=0) - self.rounding, points.max(axis=0) + self.rounding])


def read_tools(
    runs: Subject | Mapping[str, Subject], films: Mapping[str, Array], inputs: Mapping[str, ArrayLike] | None
) -> dict[str, list[Tool]]:
    """Each panel's tools. `films` are the positions of what they push."""
    if inputs is None or "tool_shape" not in inputs:
        return {title: [] for title in films}
    require(inputs, "tool_size")
    return {title: _tools_of(run, field, films[title], inputs) for title, run, field in titled(runs)}


def tool_reach(tools: Mapping[str, Sequence[Tool]], films: Mapping[str, Array], projection: Array) -> Array:
    """Points [point, axis] around the tools. A far or huge one counts only as far as it is near the body."""
    reach = [np.empty((0, projection.shape[1]))]
    for title, some in tools.items():
        if not some:
            continue
        x = films[title].reshape(-1, films[title].shape[-1])
        body = projection[: x.shape[1]].T @ x.T
        low, high = body.min(axis=1), body.max(axis=1)
        extent = np.max(high - low) or np.inf
        for tool in some:
            for frame, centre in enumerate(tool.centres):
                least, most = centre @ projection + tool.bounds(frame, projection)
                least, most = np.maximum(least, low - extent), np.minimum(most, high + extent)
                if (least <= most).all():
                    reach.append(np.array([least, most]))
    return np.vstack(reach)


def _tools_of(run: Subject, field: str, x: Array, inputs: Mapping[str, ArrayLike]) -> list[Tool]:
    if not isinstance(run, Result):
        raise invalid(field, "an array", "must be a run, with the outputs that place its tools")
    frames, _, dimensions = x.shape
    centres, rotations = (motion(run, name, field) for name in TOOL_OUTPUTS)
    count = centres.shape[1] if centres.ndim == 3 else 1
    widths = dimensions, 3 if dimensions == 3 else 1
    for name, value, width in zip(TOOL_OUTPUTS, (centres, rotations), widths, strict=True):
        if value.shape != (frames, count, width):
            raise invalid(f"the shape of the output {name}", value.shape, f"must be {[frames, count, width]}")
    shapes, sizes = each(inputs, "tool_shape", (count,)), each(inputs, "tool_size", (count, dimensions))
    meshes = finite(inputs.get("tool_distance", np.empty((0, 1, 1, 1))), "inputs.tool_distance")
    meshes = meshes[(None,) * (4 - meshes.ndim)]
    if meshes.ndim != 4:
        raise invalid("the shape of inputs.tool_distance", meshes.shape, "must be [mesh, X, Y, Z]")
    if not np.isin(shapes, np.arange(FIRST_MESH + len(meshes))).all():
        raise invalid("inputs.tool_shape", shapes, "must be from 0 to 4, or name a mesh of tool_distance")
    if dimensions == 2:
        centres, sizes, meshes = _in_space(centres), _in_space(sizes), meshes[:, 0]
        rotations = rotations * [0, 0, 1]

    tools = []
    for index, (shape, size) in enumerate(zip(shapes.astype(int).tolist(), sizes, strict=True)):
        path, axes = centres[:, index], _axes_of(rotations[:, index])
        distances = meshes[shape - FIRST_MESH] if shape >= FIRST_MESH else np.empty(0)
        hull, rounding = (_patch(x, path, axes), 0.0) if shape == PLANE else hull_of(shape, size, distances)
        if len(hull):
            tools.append(Tool(shape, size, distances, hull, rounding, path, axes))
    return tools


def _in_space(points: Array) -> Array:
    return np.pad(points, [(0, 0)] * (points.ndim - 1) + [(0, 3 - points.shape[-1])])


def _axes_of(rotations: Array) -> Array:
    """Rodrigues' formula, in a form that holds at no turn."""
    angles = np.linalg.norm(rotations, axis=1)[:, None, None]
    skew = np.cross(np.eye(3), rotations[:, None])
    axes: Array = (
        np.eye(3) + np.sinc(angles / np.pi) * skew + np.sinc(angles / (2 * np.pi)) ** 2 / 2 * skew @ skew
    )
    return axes


def _corners(low: Array, high: Array) -> Array:
    return np.array(list(itertools.product(*zip(low, high, strict=True))))


def hull_of(shape: int, size: Array, distances: Array) -> tuple[Array, float]:
    if shape == BOX:
        return _corners(-size, size), 0.0
    ends = np.outer([-1, 1], [0, 0 if shape == SPHERE else size[1], 0])
    if shape in (SPHERE, CAPSULE):
        return ends, size[0]
    if shape == CYLINDER:
        around = np.linspace(0, 2 * np.pi, 32, endpoint=False)
        rim = size[0] * np.column_stack([np.cos(around), 0 * around, np.sin(around)])
        return (ends[:, None] + rim).reshape(-1, 3), 0.01 * size[0]
    # The ends of each run of nodes inside. The surface crosses the cells around them.
    inside = (distances < 0) & (size[0] > 0)
    changes = np.diff(inside, prepend=False, append=False)
    nodes = np.argwhere(inside & (changes[..., 1:] | changes[..., :-1]))
    return _in_space((nodes - (np.array(distances.shape) - 1) / 2) * size[0]), 1.8 * size[0]


def _patch(x: Array, centres: Array, axes: Array) -> Array:
    """The corners of the piece of a plane that the body passes over."""
    own = axes.swapaxes(1, 2)[..., : x.shape[2]] @ (x - centres[:, None, : x.shape[2]]).swapaxes(1, 2)
    low, high = own.min(axis=(0, 2)), own.max(axis=(0, 2))
    border = 0.12 * (np.max(high - low) or 1)
    low, high = low - border, high + border
    low[1], high[1] = -border * (0.1 if x.shape[2] == 3 else 0.5), 0
    return _corners(low, high)
