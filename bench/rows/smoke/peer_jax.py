"""The row in JAX: a jitted `scan` forwards and one back.

XLA's gathers and scatters are slow on a CPU. Since smoke moves under REACH cells, advection is a weighted sum
of shifted planes, and so is its transpose. The way back is written out; the projection is its own transpose.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import jax
import jax.numpy as jnp
from harness import peer_jax
from harness.contract import Answer, Contender, Options
from jax import Array, lax

from rows.smoke import problem
from rows.smoke.padding import BORDER, PADDED
from rows.smoke.problem import DT, REACH, SIDE, STEPS, SWEEPS

Planes = Sequence[Array]
OFFSETS = range(-REACH, REACH + 1)
# Keeps XLA from fusing a producer into each of its many readers.
barrier = lax.optimization_barrier


def shifted(plane: Array, rows: int, i: int = 0, j: int = 0) -> Array:
    """Of a flat plane, the middle rows, read from i rows and j columns further on."""
    start = (len(plane) - rows * PADDED) // 2 + i * PADDED + j
    return plane[start : start + rows * PADDED]


def wrapped(plane: Array) -> Array:
    """Fills in the border. XLA vectorises updates in place, but not the concatenations of `jnp.pad`."""
    put, rings = lax.dynamic_update_slice, BORDER + 1
    grid = barrier(put(jnp.zeros((SIDE + 2 * rings) * PADDED), plane, (rings * PADDED,))).reshape(-1, PADDED)
    grid = put(grid, barrier(grid[:, SIDE : SIDE + BORDER]), (0, 0))
    grid = put(grid, barrier(grid[:, BORDER : 2 * BORDER]), (0, SIDE + BORDER))
    grid = put(grid, barrier(grid[SIDE : SIDE + rings]), (0, 0))
    grid = put(grid, barrier(grid[rings : 2 * rings]), (SIDE + rings, 0))
    return barrier(grid).ravel()


def project(planes: Planes) -> Planes:
    u, v, density = map(wrapped, planes)
    rows = PADDED
    first = shifted(u, rows, i=1) - shifted(u, rows, i=-1) + shifted(v, rows, j=1) - shifted(v, rows, j=-1)
    p = first = barrier(-0.125 * first)
    for _ in range(1, SWEEPS):
        rows -= 2
        near = shifted(p, rows, i=1) + shifted(p, rows, i=-1) + shifted(p, rows, j=1) + shifted(p, rows, j=-1)
        p = barrier(shifted(first, rows) + 0.25 * near)
    rows -= 2
    return barrier(
        (
            shifted(u, rows) - 0.5 * (shifted(p, rows, i=1) - shifted(p, rows, i=-1)),
            shifted(v, rows) - 0.5 * (shifted(p, rows, j=1) - shifted(p, rows, j=-1)),
            shifted(density, rows),
        )
    )


def weight(speed: Array, offset: int) -> Array:
    return jnp.maximum(0, 1 - jnp.abs(DT * speed + offset))


def slope(speed: Array, offset: int) -> Array:
    """The weight's derivative, taken in the cell at the floor."""
    way = -DT * speed
    return jnp.where((way >= offset - 1) & (way < offset + 1), jnp.where(way < offset, -DT, DT), 0)


def sample(plane: Array, along_u: Planes, along_v: Planes) -> Array:
    return sum(
        wi * sum(wj * shifted(plane, SIDE, i, j) for j, wj in zip(OFFSETS, along_v, strict=True))
        for i, wi in zip(OFFSETS, along_u, strict=True)
    )


def advect(state: Planes) -> Planes:
    weights = [[weight(shifted(speed, SIDE), offset) for offset in OFFSETS] for speed in state[:2]]
    return barrier([sample(plane, *weights) for plane in state])


def advect_back(state: Planes, cotangent: Planes) -> Planes:
    wu, wv = barrier([[weight(speed, offset) for offset in OFFSETS] for speed in state[:2]])
    inner_u, inner_v = ([shifted(w, SIDE) for w in weights] for weights in (wu, wv))
    su, sv = ([slope(shifted(speed, SIDE), offset) for offset in OFFSETS] for speed in state[:2])
    by_position = barrier(
        [
            sum(shifted(g, SIDE) * sample(plane, *weights) for g, plane in zip(cotangent, state, strict=True))
            for weights in ((su, inner_v), (inner_u, sv))
        ]
    )
    by_sample = [
        sum(
            shifted(g, SIDE, -i, -j) * shifted(wi, SIDE, -i, -j) * shifted(wj, SIDE, -i, -j)
            for i, wi in zip(OFFSETS, wu, strict=True)
            for j, wj in zip(OFFSETS, wv, strict=True)
        )
        for g in cotangent
    ]
    return barrier([by_sample[0] + by_position[0], by_sample[1] + by_position[1], by_sample[2]])


def loss_and_gradient(velocity: Array, density: Array, target: Array) -> tuple[Array, Array]:
    def flat(field: Array) -> Array:
        return jnp.pad(field, ((REACH + 1,) * 2, (BORDER,) * 2), mode="wrap").ravel()

    def inside(plane: Array) -> Array:
        return plane.reshape(SIDE, PADDED)[:, BORDER:-BORDER]

    def forward(planes: Planes, _: None) -> tuple[Planes, Planes]:
        state = project(planes)
        return advect(state), state

    def backward(cotangent: Planes, state: Planes) -> tuple[Planes, None]:
        return project(advect_back(barrier(state), cotangent)), None

    zero = flat(jnp.zeros_like(density))
    start = barrier((flat(velocity[..., 0]), flat(velocity[..., 1]), zero))
    end, states = lax.scan(forward, [*advect(start)[:2], shifted(flat(density), SIDE)], length=STEPS)
    miss = inside(end[2]) - target
    cotangent, _ = lax.scan(backward, (zero, zero, flat(miss)), states, reverse=True)
    by_u, by_v, _ = advect_back(start, cotangent)
    return 0.5 * jnp.sum(miss * miss), jnp.stack([inside(by_u), inside(by_v)], axis=-1)


@contextmanager
def prepare(options: Options) -> Iterator[Contender]:
    peer_jax.start(options)
    compiled = peer_jax.jit(loss_and_gradient, options)
    arrays = jax.device_put([problem.initial_velocity(), problem.initial_density(), problem.target()])

    def run() -> Answer:
        loss, gradient = jax.device_get(compiled(*arrays))
        return Answer(float(loss), gradient)

    yield Contender(jax.__version__, run)
