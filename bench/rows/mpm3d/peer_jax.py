"""The row in JAX: a jitted `scan` forwards and one back, with a share of the particles on each core.

The particles are the last axis of every array, which XLA vectorises. They go a chunk at a time, so that what
passes between XLA's loops stays in the cache. The way back is written out: a gather and a scatter are each
other's transposes.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from harness import machine, peer_jax
from harness.contract import Answer, Contender, Options
from jax import Array, lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from rows.mpm3d import problem
from rows.mpm3d.problem import (
    DT,
    FRICTION,
    GRID,
    LAME_LAMBDA,
    LAME_MU,
    NODES,
    NODES_Y,
    NODES_Z,
    PARTICLES,
    SCALE,
)

CPU_CHUNK = 624
# Keeps XLA from fusing a producer into each of its many readers.
barrier = lax.optimization_barrier

AXES = range(3)
# Nodes along z and their four components are one axis, so that a stencil is nine runs of twelve numbers.
SHAPE = (problem.NODES_X, NODES_Y, 4 * NODES_Z)
STRIDES = np.int32([SHAPE[1] * SHAPE[2], SHAPE[2], 1])
NEAR = np.tensordot(np.int32([*STRIDES[:2], 4, 1]), np.indices((3, 3, 3, 4), dtype=np.int32), axes=1)
FIRST_NODE = np.array([[problem.FIRST_X], [problem.FIRST_Y], [problem.FIRST_Z]], dtype=np.float32)
OFFSETS = np.arange(3, dtype=np.float32)[:, None]
IDENTITY = np.eye(3, dtype=np.float32)[..., None]
UP = IDENTITY[1]
ON_FLOOR = np.arange(NODES) // NODES_Z % NODES_Y + problem.FIRST_Y < problem.WALL_NODES


def product(A: Array, B: Array) -> Array:
    return sum(A[:, k, None] * B[k] for k in AXES)


def transpose(A: Array) -> Array:
    return A.swapaxes(0, 1)


def dot(a: Array, b: Array) -> Array:
    """Along the first axis."""
    return sum(a[k] * b[k] for k in range(len(a)))


class Stencil(NamedTuple):
    # [particle, axis], in a grid of SHAPE.
    first: Array
    # These are [axis, offset, particle]. The way is from the particle to the node, in cells.
    way: Array
    weight: Array
    slope: Array


def stencil_at(x: Array) -> Stencil:
    first = jnp.floor(x * GRID - 0.5)
    way = OFFSETS - (x * GRID - first)[:, None]
    # Each of the three pieces is a parabola.
    curvature, centred = np.float32([[1], [-2], [1]]), way + np.float32([[1.5], [0], [-1.5]])
    weight = 0.5 * curvature * centred**2 + np.float32([[0], [0.75], [0]])
    index = ((first - FIRST_NODE) * np.float32([[1], [1], [4]])).astype(jnp.int32).T
    return barrier(Stencil(index, way, weight, -curvature * centred))


def nodes_near(grid: Array, stencil: Stencil) -> Array:
    """[i, j, k, component, particle]."""
    index = NEAR[..., None] + barrier(dot(stencil.first.T, STRIDES))
    return barrier(grid.ravel().at[index].get(mode="promise_in_bounds", wrap_negative_indices=False))


def gather(near: Array, stencil: Stencil) -> tuple[Array, Array]:
    """Σ w u and Σ w u rᵀ, one axis at a time."""
    (wx, wy, wz), (mx, my, mz) = stencil.weight, stencil.weight * stencil.way
    near = near[:, :, :, :3]
    plain, by_x = barrier((dot(wx, near), dot(mx, near)))
    plain, by_x, by_y = barrier((dot(wy, plain), dot(wy, by_x), dot(my, plain)))
    columns = barrier([dot(wz, by_x), dot(wz, by_y), dot(mz, plain)])
    return barrier((dot(wz, plain), jnp.stack(columns, axis=1)))


def spread(stencil: Stencil, v: Array, mass: float, A: Array) -> Array:
    """(v + A r, mass) at each node of the stencil."""
    v, A = jnp.pad(v, ((0, 1), (0, 0)), constant_values=mass), jnp.pad(A, ((0, 1), (0, 0), (0, 0)))
    x, y, z = (stencil.way[axis][:, None] * A[:, axis] for axis in AXES)
    x, y, z = barrier((v + x, y, z))
    return x[:, None, None] + y[:, None] + z


def scatter(grid: Array, stencil: Stencil, values: Array) -> Array:
    wx, wy, wz = stencil.weight
    shares = barrier((wx[:, None, None] * wy[:, None] * wz)[:, :, :, None] * values)
    rows = barrier(shares.reshape(108, -1).T)
    numbers = lax.ScatterDimensionNumbers((1, 2, 3), (), (0, 1, 2))
    return lax.scatter_add(grid, stencil.first, rows.reshape(-1, 3, 3, 12), numbers, mode="promise_in_bounds")


def summed(grid: Array) -> Array:
    """Over the lanes, as [component, node]."""
    return barrier(lax.psum(grid, "lane").reshape(NODES, 4).T)


def weight_gradient(near: Array, stencil: Stencil, values: Array) -> Array:
    """Σ ∇w u · values."""
    (wx, wy, wz), (sx, sy, sz) = stencil.weight, stencil.slope
    dots = barrier(sum(near[:, :, :, c] * values[:, :, :, c] for c in range(4)))
    plain, by_x = barrier((dot(wx, dots), dot(sx, dots)))
    return jnp.stack(barrier([dot(wz, dot(wy, by_x)), dot(wz, dot(sy, plain)), dot(sz, dot(wy, plain))]))


def cofactors_of(F: Array) -> Array:
    def minor(i: int, j: int) -> Array:
        return F[i - 2, j - 2] * F[i - 1, j - 1] - F[i - 2, j - 1] * F[i - 1, j - 2]

    return barrier(jnp.stack(barrier([minor(i, j) for i in AXES for j in AXES])).reshape(F.shape))


def affine_momentum(moment: Array, F: Array, tension: Array) -> Array:
    J = sum(F[0, j] * (F[1, j - 2] * F[2, j - 1] - F[1, j - 1] * F[2, j - 2]) for j in AXES)
    dilation = barrier(LAME_LAMBDA * jnp.log(J) - LAME_MU)
    stress = LAME_MU * product(F, transpose(F)) + dilation * IDENTITY + tension * F[:, 1, None] * F[:, 1]
    return barrier(4 * moment - SCALE * stress)


def advance(u: Array, grid: Array, x: Array, F: Array, tension: Array) -> tuple[Array, tuple[Array, ...]]:
    stencil = stencil_at(x)
    v, moment = gather(nodes_near(u, stencil), stencil)
    x, F = barrier((x + DT * v, F + SCALE * product(moment, F)))
    stencil = stencil_at(x)
    return scatter(grid, stencil, spread(stencil, v, 1, affine_momentum(moment, F, tension))), (x, F)


def advance_back(
    u: Array,
    by_total: Array,
    by_u: Array,
    x: Array,
    old_F: Array,
    next_x: Array,
    tension: Array,
    by_x: Array,
    by_F: Array,
) -> tuple[Array, tuple[Array, ...]]:
    stencil, next_stencil = stencil_at(x), stencil_at(next_x)
    near, by_near = nodes_near(u, stencil), nodes_near(by_total, next_stencil)
    v, moment = gather(near, stencil)
    F = barrier(old_F + SCALE * product(moment, old_F))
    A = affine_momentum(moment, F, tension)

    by_v, by_A = gather(by_near, next_stencil)
    by_x += GRID * (weight_gradient(by_near, next_stencil, spread(next_stencil, v, 1, A)) - dot(by_v, A))

    by_stress, cofactors = barrier(-SCALE * (by_A + transpose(by_A))), cofactors_of(F)
    by_J = 0.5 * LAME_LAMBDA * sum(by_stress[a, a] for a in AXES) / dot(F[0], cofactors[0])
    pull, by_J, by_x = barrier((dot(F[:, 1], by_stress), by_J, by_x))
    by_F = barrier(by_F + LAME_MU * product(by_stress, F) + tension * pull[:, None] * UP + by_J * cofactors)

    by_v, by_moment = barrier((by_v + DT * by_x, 4 * by_A + SCALE * product(by_F, transpose(old_F))))
    values = spread(stencil, by_v, 0, by_moment)
    by_x += GRID * (weight_gradient(near, stencil, values) - dot(v, by_moment))
    by_F += SCALE * product(transpose(moment), by_F)
    return scatter(by_u, stencil, values), barrier((by_x, by_F, 0.5 * dot(F[:, 1], pull)))


def node_velocities(total: Array) -> Array:
    """[component, node], with a fourth component of zeros."""
    filled = total[3] > problem.EMPTY_MASS
    x, y, z = jnp.where(filled, total[:3], 0) / jnp.where(filled, total[3], 1)
    y -= DT * problem.GRAVITY
    hits = ON_FLOOR & (y < 0)
    kept = 1 + FRICTION * y * lax.rsqrt(jnp.maximum(x * x + z * z, 1e-24))
    kept = jnp.where(hits, jnp.maximum(kept, 0), 1)
    return jnp.stack([kept * x, jnp.where(hits, 0, y), kept * z, jnp.zeros_like(x)])


def loss_and_by_tension(tensions: Array, positions: Array, muscles: Array) -> tuple[Array, Array]:
    def forward(state: tuple[Array, ...], tension: Array) -> tuple[tuple[Array, ...], tuple[Array, ...]]:
        x, F, total, started = state
        u = barrier((started * node_velocities(total)).T)
        grid, moved = lax.scan(
            lambda grid, it: advance(u, grid, *barrier(it)), jnp.zeros(SHAPE), (x, F, tension[muscles])
        )
        return (*moved, summed(grid), jnp.float32(1)), (x, F, total, u)

    def backward(state: tuple[Array, ...], turn: tuple[Array, ...]) -> tuple[tuple[Array, ...], Array]:
        (next_x, by_x, by_F, by_total), (x, F, total, u, tension) = state, turn
        grid, (by_x, by_F, by_tension) = lax.scan(
            lambda grid, it: advance_back(u, by_total, grid, *barrier(it)),
            jnp.zeros(SHAPE),
            (x, F, next_x, tension[muscles], by_x, by_F),
        )
        (by_earlier,) = jax.vjp(node_velocities, total)[1](summed(grid))
        return (x, by_x, by_F, by_earlier.T), jnp.zeros_like(tension).at[muscles].add(by_tension)

    F = jnp.broadcast_to(IDENTITY, (len(positions), 3, *positions.shape[1:]))
    (x, *_), history = lax.scan(forward, (positions, F, jnp.zeros((4, NODES)), jnp.float32(0)), tensions)
    end = (x, jnp.broadcast_to(-IDENTITY[0] / PARTICLES, x.shape), jnp.zeros_like(F), jnp.zeros((NODES, 4)))
    _, by_tensions = lax.scan(backward, end, (*history, tensions), reverse=True)
    return lax.psum((-x[:, 0].sum() / PARTICLES, by_tensions), "lane")


@contextmanager
def prepare(options: Options) -> Iterator[Contender]:
    on_cpu = options.device == "cpu"
    # A power of two, which divides the chunks.
    count = 1 << (min(machine.core_count(), problem.MOST_LANES).bit_length() - 1) if on_cpu else 1
    peer_jax.start(options, cpu_devices=count)
    mesh, shared, by_lane = Mesh(jax.devices()[:count], ("lane",)), PartitionSpec(), PartitionSpec("lane")
    sharded = jax.shard_map(
        loss_and_by_tension, mesh=mesh, in_specs=(shared, by_lane, by_lane), out_specs=shared, check_vma=False
    )
    compiled = peer_jax.jit(sharded, options)
    chunk = CPU_CHUNK if on_cpu else PARTICLES
    body = problem.initial_positions().reshape(-1, chunk, 3).mT, problem.muscles().reshape(-1, chunk)
    positions, muscles = jax.device_put(body, NamedSharding(mesh, by_lane))
    policy = problem.policy()

    def run() -> Answer:
        tension = problem.tensions(policy)
        loss, by_tension = jax.device_get(compiled(tension, positions, muscles))
        return Answer(float(loss), problem.gradient(tension, by_tension))

    yield Contender(jax.__version__, run)
