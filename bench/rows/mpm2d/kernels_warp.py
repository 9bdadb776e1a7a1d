"""Warp's kernels for nodes, which separate from the walls. Those for particles are mpm2d_batch's."""

from types import SimpleNamespace

import warp as wp
from harness.peer_warp import MODULE_OPTIONS, dense

from rows.mpm2d import problem
from rows.mpm2d.problem import DT, EMPTY_MASS, GRAVITY, NODES, NODES_Y, WALL_NODES
from rows.mpm2d_batch import kernels_warp_particles
from rows.mpm2d_batch.kernels_warp_particles import Numbers

wp.set_module_options(MODULE_OPTIONS)


def build(on_cpu: bool, lanes: int) -> SimpleNamespace:
    """Each lane scatters to a grid of its own. The nodes' kernels sum those grids, and clear them."""
    # On a CPU a thread takes a column of nodes.
    column = NODES_Y if on_cpu else 1

    @wp.func
    def drain(grids: Numbers, node: int, component: int):
        total = 0.0
        for lane in range(lanes):
            at = 4 * (lane * NODES + node) + component
            total += grids[at]
            grids[at] = 0.0
        return total

    @wp.kernel
    def update_nodes(grids: Numbers, velocities: Numbers):
        """Beside a velocity goes one over the mass, or zero if the node is empty."""
        start = (wp.tid() & 0xFFFF) * column
        totals, stored = dense(grids), dense(velocities)
        for b in range(column):
            node = start + b
            mass = drain(totals, node, 2)
            inverse_mass = wp.where(mass > EMPTY_MASS, 1.0 / wp.max(mass, EMPTY_MASS), 0.0)
            ux = drain(totals, node, 0) * inverse_mass
            uy = drain(totals, node, 1) * inverse_mass - DT * GRAVITY
            stored[3 * node] = wp.where(start < WALL_NODES * NODES_Y, wp.max(ux, 0.0), ux)
            stored[3 * node + 1] = wp.where(start % NODES_Y + b < WALL_NODES, wp.max(uy, 0.0), uy)
            stored[3 * node + 2] = inverse_mass

    @wp.kernel
    def update_nodes_back(grids: Numbers, velocities: Numbers, by_grid: Numbers):
        start = (wp.tid() & 0xFFFF) * column
        totals, u, stored = dense(grids), dense(velocities), dense(by_grid)
        for b in range(column):
            node = start + b
            ux, uy, inverse_mass = u[3 * node], u[3 * node + 1], u[3 * node + 2]
            by_ux = wp.where(start < WALL_NODES * NODES_Y and ux == 0.0, 0.0, drain(totals, node, 0))
            by_uy = wp.where(start % NODES_Y + b < WALL_NODES and uy == 0.0, 0.0, drain(totals, node, 1))
            stored[3 * node] = inverse_mass * by_ux
            stored[3 * node + 1] = inverse_mass * by_uy
            stored[3 * node + 2] = -inverse_mass * (by_ux * ux + by_uy * (uy + DT * GRAVITY))

    return SimpleNamespace(
        **vars(kernels_warp_particles.build(problem, on_cpu)),
        column=column,
        update_nodes=update_nodes,
        update_nodes_back=update_nodes_back,
    )
