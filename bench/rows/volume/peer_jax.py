"""The row in JAX, with a share of the rays on each core by `shard_map`.

XLA's gathers and scatters pay by the index, so a row of the table holds two cells, which is all that a sample
needs. A bundle of rays goes forwards and at once back, for as many samples as its longest ray has.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import jax
import jax.numpy as jnp
import numpy as np
from harness import machine, peer_jax
from harness.contract import Answer, Contender, Options
from jax import Array, lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from rows.volume import mirror, problem
from rows.volume.mirror import BORDER, CELLS, TALL, WIDE, Rays
from rows.volume.problem import RAY_STEP, RESOLUTION, VIEWS

# Columns by rows. Near rays are about as long as each other, and meet the same cells.
CPU_BUNDLE = (32, 32)
# Keeps XLA from fusing a producer into each of its many readers.
barrier = lax.optimization_barrier
IN_BOUNDS = {"mode": "promise_in_bounds", "wrap_negative_indices": False}
# For each axis, whether a number in a row of the table is the later of its two voxels.
LATER = np.indices((2, 2, 2, 2), dtype=np.float32).reshape(4, 16)[:3]


def tabulate(density: Array) -> Array:
    padded = jnp.pad(density, BORDER).transpose(0, 2, 1)
    pairs = jnp.stack([padded[:, :, -TALL - 1 :], padded[:, :, TALL::-1]], axis=-1)
    flat = barrier(jnp.pad(pairs, ((0, 1), (0, 1), (0, 0), (0, 0))))
    corners = [flat[x : x + WIDE, z : z + WIDE, y : y + TALL] for x, z, y in np.ndindex(2, 2, 2)]
    return jnp.concatenate(corners, axis=-1).reshape(CELLS, 16)


def march(table: Array, adjoint: Array, rays: Rays) -> tuple[Array, Array]:
    def stencil_at(k: Array) -> tuple[Array, Array]:
        p = rays.first_sample + k * rays.stride
        x, z, y = corner = jnp.floor(p)
        # The first row is all zeros, and its adjoint is dropped.
        row = jnp.where(k < rays.samples, (x * WIDE + z) * TALL + y, 0).astype(jnp.int32)
        row, way = barrier((row, p - corner))
        wx, wz, wy = (1 - later + (2 * later - 1) * f[:, None] for later, f in zip(LATER, way, strict=True))
        return row, wx * wz * wy

    def forward(k: Array, total: Array) -> Array:
        row, weights = stencil_at(k)
        return total + weights * table.at[row].get(**IN_BOUNDS)

    def backward(k: Array, adjoint: Array) -> Array:
        row, weights = stencil_at(k)
        return adjoint.at[row].add(barrier(weights * cotangent), **IN_BOUNDS)

    count = rays.samples.max()
    total = lax.fori_loop(0, count, forward, jnp.zeros((len(rays.samples), 16)))
    miss = RAY_STEP * total.reshape(-1, 8, 2).sum(axis=1) - rays.targets.T
    cotangent = barrier(jnp.tile(RAY_STEP * miss, 8))
    return lax.fori_loop(0, count, backward, adjoint), 0.5 * jnp.sum(miss * miss)


def loss_and_gradient(density: Array, bundles: Rays) -> tuple[Array, Array]:
    table, by_density = jax.vjp(tabulate, density)
    adjoint, losses = lax.scan(lambda *it: march(table, *it), jnp.zeros_like(table), bundles)
    return lax.psum((losses.sum(), *by_density(adjoint)), "lane")


def bundled(field: np.ndarray, columns: int, rows: int) -> np.ndarray:
    """[bundle, component if any, ray]."""
    cut = field.reshape(VIEWS * RESOLUTION // columns, columns, -1, rows, *field.shape[3:]).swapaxes(1, 2)
    return np.moveaxis(cut.reshape(-1, columns * rows, *field.shape[3:]), 1, -1)


@contextmanager
def prepare(options: Options) -> Iterator[Contender]:
    on_cpu = options.device == "cpu"
    # A power of two, which divides the bundles.
    count = 1 << (min(machine.core_count(), mirror.MOST_LANES).bit_length() - 1) if on_cpu else 1
    peer_jax.start(options, cpu_devices=count)
    mesh, shared, by_lane = Mesh(jax.devices()[:count], ("lane",)), PartitionSpec(), PartitionSpec("lane")
    sharded = jax.shard_map(
        loss_and_gradient, mesh=mesh, in_specs=(shared, by_lane), out_specs=shared, check_vma=False
    )
    compiled = peer_jax.jit(sharded, options)
    shape = CPU_BUNDLE if on_cpu else (RESOLUTION, RESOLUTION // 2)
    density = jax.device_put(problem.density(), NamedSharding(mesh, shared))
    bundles = jax.device_put(
        Rays(*(bundled(it, *shape) for it in mirror.rays())), NamedSharding(mesh, by_lane)
    )

    def run() -> Answer:
        loss, gradient = jax.device_get(compiled(density, bundles))
        return Answer(float(loss), gradient)

    yield Contender(jax.__version__, run)
