"""The row in JAX: jitted loops, with a strip of the grid on each core by `shard_map`.

The rollout is linear, so the way back needs no history. It is written out, as a stencil that works in place.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import jax
import jax.numpy as jnp
from harness import peer_jax
from harness.contract import Answer, Contender, Options
from jax import Array, lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from rows.wave import problem
from rows.wave.problem import MEDIUM, SIDE, STEPS, Medium
from rows.wave.strips import STEPS_ALONE, Strips

State = tuple[Array, ...]

# A window is flat. A column of zeros parts its rows, and a row of them lies before and after.
PITCH = SIDE + 8


def flat(window: Array) -> Array:
    return jnp.pad(window, ((1, 1), (0, PITCH - SIDE))).ravel()


def inner(f: Array) -> Array:
    return f[PITCH:-PITCH]


def laplacian(f: Array) -> Array:
    up, left, right, down = (f[PITCH + k : len(f) - PITCH + k] for k in (-PITCH, -1, 1, PITCH))
    return up + left + right + down - 4 * inner(f)


def put(f: Array, values: Array) -> Array:
    return lax.dynamic_update_slice(f, values, (PITCH,))


def loss_and_gradient(height: Array, target: Array, courant: Array, medium: Medium, strips: Strips) -> State:
    strip = lax.axis_index("strip")
    own_size = strips.own_rows * PITCH
    own_start = (strip * strips.own_rows - jnp.asarray(strips.first_rows)[strip] + 1) * PITCH
    k, viscosity = inner(flat(courant)), medium.viscosity

    def owned(f: Array) -> Array:
        return lax.dynamic_slice(f, (own_start,), (own_size,))

    def refreshed(f: Array) -> Array:
        size, start, end = STEPS_ALONE * PITCH, own_start, own_start + own_size
        down = [(index, index + 1) for index in range(strips.count - 1)]
        for pairs, sent, kept, has_neighbour in (
            (down, end - size, start - size, strip > 0),
            ([pair[::-1] for pair in down], start, end, strip < strips.count - 1),
        ):
            rows = lax.ppermute(lax.dynamic_slice(f, (sent,), (size,)), "strip", pairs)
            rows = jnp.where(has_neighbour, rows, lax.dynamic_slice(f, (kept,), (size,)))
            f = lax.dynamic_update_slice(f, rows, (kept,))
        return f

    def sweep(step: Callable[..., State], turns: int, *state: Array) -> State:
        """After `turns` steps each buffer is back in its place, so that XLA copies none."""

        def alone(_: int, state: State) -> State:
            state = lax.fori_loop(0, STEPS_ALONE, lambda _, it: step(*it), state, unroll=turns)
            return tuple(map(refreshed, state)) if strips.count > 1 else state

        return lax.fori_loop(0, STEPS // STEPS_ALONE, alone, state)

    def plain(h: Array, old: Array) -> State:
        return put(old, 2 * inner(h) - inner(old) + k * k * laplacian(h)), h

    def forward(h: Array, old: Array, spare: Array) -> State:
        curvature = (k + viscosity) * laplacian(h) - viscosity * laplacian(old)
        return put(spare, 2 * inner(h) - inner(old) + k * curvature), h, old

    def spread_of(adjoint: Array, later: Array) -> Array:
        return k * (k * inner(adjoint) + viscosity * (inner(adjoint) - inner(later)))

    def backward(adjoint: Array, later: Array, spread: Array) -> State:
        earlier = put(later, 2 * inner(adjoint) - inner(later) + laplacian(spread))
        return earlier, adjoint, put(spread, spread_of(earlier, adjoint))

    start = flat(height)
    if medium.is_plain:
        miss = sweep(plain, 2, start, start)[0] - flat(target)
        gradient = sweep(plain, 2, miss, miss)[0]
    else:
        miss = sweep(forward, 3, start, start, start)[0] - flat(target)
        adjoint, later, _ = sweep(backward, 2, miss, 0 * miss, put(miss, spread_of(miss, 0 * miss)))
        gradient = put(adjoint, inner(adjoint - later) - laplacian(put(later, k * viscosity * inner(later))))
    loss = 0.5 * lax.psum(jnp.sum(owned(miss) ** 2), "strip")
    return loss, owned(gradient).reshape(-1, PITCH)[:, :SIDE]


@contextmanager
def prepare(options: Options, *, medium: Medium = MEDIUM) -> Iterator[Contender]:
    strips = Strips.of(options)
    peer_jax.start(options, cpu_devices=strips.count, whole_loops=True)
    mesh, by_strip = Mesh(jax.devices()[: strips.count], ("strip",)), PartitionSpec("strip")
    body = partial(loss_and_gradient, medium=medium, strips=strips)
    sharded = jax.shard_map(body, mesh=mesh, in_specs=by_strip, out_specs=(PartitionSpec(), by_strip))
    compiled = peer_jax.jit(sharded, options)
    arrays = [
        jax.device_put(strips.split(field).reshape(-1, SIDE), NamedSharding(mesh, by_strip))
        for field in (problem.initial_height(), problem.target(), medium.courant)
    ]

    def run() -> Answer:
        loss, gradient = jax.device_get(compiled(*arrays))
        return Answer(float(loss), gradient)

    yield Contender(jax.__version__, run)
