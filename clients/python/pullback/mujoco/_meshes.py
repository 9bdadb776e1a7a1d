"""The convex hulls of the meshes that may collide."""

from typing import Any

import numpy as np

from pullback.mujoco._structure import Tables
from pullback.mujoco._support import MJ, Model


def hull_tables(m: Model, geoms: Any) -> Tables:
    starts, counts = np.zeros(m.ngeom, np.int32), np.zeros(m.ngeom, np.int32)
    hulls: dict[int, tuple[int, Any]] = {}
    size = 0
    for geom in (g for g in geoms if m.geom_type[g] == MJ.GEOM_MESH):
        if (mesh := m.geom_dataid[geom]) not in hulls:
            vertices = m.mesh_vert[m.mesh_vertadr[mesh] :][: m.mesh_vertnum[mesh]]
            if (graph := m.mesh_graphadr[mesh]) >= 0:
                count = m.mesh_graph[graph]
                vertices = vertices[np.sort(m.mesh_graph[graph + 2 + count :][:count])]
            hulls[mesh], size = (size, vertices), size + len(vertices)
        starts[geom], counts[geom] = hulls[mesh][0], len(hulls[mesh][1])
    points = [vertices.astype(np.float64) for _, vertices in hulls.values()]
    return {"geom_vertadr": starts, "geom_vertnum": counts, "mesh_vert": np.concatenate(points or [[]])}
