"""Warp's kernels for nodes, which stick to the walls."""

from types import SimpleNamespace

import warp as wp
from harness.peer_warp import MODULE_OPTIONS, dense

from rows.mpm2d_batch import kernels_warp_particles, problem
from rows.mpm2d_batch.problem import DT, EMPTY_MASS, GRAVITY, NODES, NODES_Y, WALL_NODES

wp.set_module_options(MODULE_OPTIONS)


def build(on_cpu: bool) -> SimpleNamespace:
    """The particles' kernels, and the nodes', which clear what they read."""
    # On a CPU a thread takes a column of nodes.
    column = NODES_Y if on_cpu else 1

    @wp.kernel
    def update_nodes(grid: wp.array[wp.vec4], velocities: wp.array[wp.vec3]):
        """Beside a velocity goes one over the mass, or zero if the node is empty or stuck."""
        start = (wp.tid() & 0xFFFFFF) * column
        totals, stored = dense(grid), dense(velocities)
        for b in range(column):
            total, u = totals[start + b], wp.vec3()
            if total[2] > EMPTY_MASS:
                inverse_mass = 1.0 / total[2]
                u = wp.vec3(total[0] * inverse_mass, total[1] * inverse_mass - DT * GRAVITY, inverse_mass)
                meets_side = start % NODES < WALL_NODES * NODES_Y and u[0] < 0.0
                if meets_side or (start % NODES_Y + b < WALL_NODES and u[1] < 0.0):
                    u = wp.vec3()
            totals[start + b] = wp.vec4()
            stored[start + b] = u

    @wp.kernel
    def update_nodes_back(grid: wp.array[wp.vec4], velocities: wp.array[wp.vec3], by_grid: wp.array[wp.vec3]):
        start = (wp.tid() & 0xFFFFFF) * column
        by_velocities, stored = dense(grid), dense(by_grid)
        for b in range(column):
            by_u, u = by_velocities[start + b], dense(velocities)[start + b]
            by_mass = -by_u[0] * u[0] - by_u[1] * (u[1] + DT * GRAVITY)
            stored[start + b] = u[2] * wp.vec3(by_u[0], by_u[1], by_mass)
            by_velocities[start + b] = wp.vec4()

    return SimpleNamespace(
        **vars(kernels_warp_particles.build(problem, on_cpu)),
        column=column,
        update_nodes=update_nodes,
        update_nodes_back=update_nodes_back,
    )
