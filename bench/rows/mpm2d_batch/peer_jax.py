"""The row in JAX: a jitted `scan` forwards and one back, under `vmap` for a group of members on a GPU.

On a CPU each member is one call, and the cores share the calls. The particles are the last axis of every
array, which XLA vectorises. The way back is written out: a gather and a scatter are each other's transposes.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import jax
import jax.numpy as jnp
import numpy as np
from harness import machine, peer_jax
from harness.contract import Answer, Contender, Options
from jax import Array, lax

from rows.mpm2d_batch import problem
from rows.mpm2d_batch.problem import DT, GRID, LAME_LAMBDA, LAME_MU, NODES, NODES_Y, PARTICLES, SCALE
from rows.mpm3d.peer_jax import OFFSETS, Stencil, barrier, dot, transpose

# From a stencil's first node to each of its nodes, [i, j].
SHIFTS = np.tensordot(np.int32([NODES_Y, 1]), np.indices((3, 3), dtype=np.int32), axes=1)
MARGIN = int(SHIFTS.max())
IDENTITY = np.eye(2, dtype=np.float32)[..., None]
QUARTER_TURN = np.float32([[0, -1], [1, 0]])[..., None]
UP = IDENTITY[1]
# [axis, node].
IN_WALL = np.array(np.divmod(np.arange(NODES), NODES_Y)) < problem.WALL_NODES
FALL = np.float32([[0], [DT * problem.GRAVITY]])


def product(A: Array, B: Array) -> Array:
    return A[:, 0, None] * B[0] + A[:, 1, None] * B[1]


def stencil_at(x: Array) -> Stencil:
    """Its `first` is the flat index of a node."""
    first = jnp.floor(x * GRID - 0.5)
    way = OFFSETS - (x * GRID - first)[:, None]
    # Each of the three pieces is a parabola.
    curvature, centred = np.float32([[1], [-2], [1]]), way + np.float32([[1.5], [0], [-1.5]])
    weight = 0.5 * curvature * centred**2 + np.float32([[0], [0.75], [0]])
    index = (first[0] * NODES_Y + first[1]).astype(jnp.int32)
    return barrier(Stencil(index, way, weight, -curvature * centred))


def nodes_near(grid: Array, stencil: Stencil) -> Array:
    """[i, j, component, particle], from [component, node]."""
    index = (SHIFTS[..., None] + NODES * np.arange(len(grid), dtype=np.int32))[..., None] + stencil.first
    return barrier(grid.ravel().at[index].get(mode="promise_in_bounds", wrap_negative_indices=False))


def gather(near: Array, stencil: Stencil) -> tuple[Array, Array]:
    """Σ w u and Σ w u rᵀ, one axis at a time."""
    (wx, wy), (mx, my) = stencil.weight, stencil.weight * stencil.way
    plain, by_x = barrier((dot(wx, near[:, :, :2]), dot(mx, near[:, :, :2])))
    return barrier((dot(wy, plain), jnp.stack(barrier([dot(wy, by_x), dot(my, plain)]), axis=1)))


def spread(stencil: Stencil, v: Array, A: Array) -> Array:
    """v + A r at each node of the stencil."""
    x, y = (stencil.way[axis][:, None] * A[:, axis] for axis in range(2))
    x, y = barrier((v + x, y))
    return x[:, None] + y


def scatter(stencil: Stencil, values: Array) -> Array:
    """[component, node]. XLA's scatter pays by the index, so a particle adds one row. Shifts spread it."""
    wx, wy = stencil.weight
    rows = barrier(barrier((wx[:, None] * wy)[:, :, None] * values).reshape(-1, PARTICLES).T)
    cells = jnp.zeros((MARGIN + NODES, rows.shape[1])).at[MARGIN + stencil.first]
    cells = cells.add(rows, mode="promise_in_bounds", wrap_negative_indices=False)
    planes = cells.reshape(MARGIN + NODES, SHIFTS.size, -1)
    total = sum(planes[MARGIN - shift :, k][:NODES] for k, shift in enumerate(SHIFTS.flat))
    return barrier(barrier(total).T)


def weight_gradient(stencil: Stencil, dots: Array) -> Array:
    """Σ ∇w dots."""
    (wx, wy), (sx, sy) = stencil.weight, stencil.slope
    dots = barrier(dots)
    return jnp.stack(barrier([dot(wy, dot(sx, dots)), dot(sy, dot(wx, dots))]))


def polar(F: Array) -> tuple[Array, Array, Array]:
    """The rotation, one over the sum of the singular values, and the determinant."""
    (a, b), (c, d) = F
    scale = barrier(lax.rsqrt((a + d) ** 2 + (c - b) ** 2))
    R = scale * ((a + d) * IDENTITY + (c - b) * QUARTER_TURN)
    return barrier((R, scale, a * d - b * c))


def affine_momentum(moment: Array, F: Array, tension: Array) -> Array:
    R, _, J = polar(F)
    stress = 2 * LAME_MU * product(F - R, transpose(F)) + tension * F[:, 1, None] * F[:, 1]
    return barrier(4 * moment - SCALE * (stress + LAME_LAMBDA * (J - 1) * J * IDENTITY))


def stress_gradient(F: Array, tension: Array, S: Array) -> tuple[Array, Array]:
    """Of S : τ for a symmetric S, by F and by the tension."""
    R, scale, J = polar(F)
    SF, turned = barrier((product(S, F), product(QUARTER_TURN, R)))
    by_angle = scale * dot(SF.reshape(4, -1), turned.reshape(4, -1))
    by_angle, by_J = barrier((by_angle, LAME_LAMBDA * (2 * J - 1) * (S[0, 0] + S[1, 1])))
    cofactors = (F[0, 0] + F[1, 1]) * IDENTITY - transpose(F)
    by_F = 2 * LAME_MU * (2 * SF - product(S, R) - by_angle * turned) + by_J * cofactors
    return by_F + 2 * tension * SF * UP, dot(F[:, 1], SF[:, 1])


def advance(u: Array, x: Array, F: Array, tension: Array) -> tuple[Array, ...]:
    stencil = stencil_at(x)
    v, moment = gather(nodes_near(u, stencil), stencil)
    x, F = barrier((x + DT * v, F + SCALE * product(moment, F)))
    stencil = stencil_at(x)
    momenta = spread(stencil, v, affine_momentum(moment, F, tension))
    values = jnp.pad(momenta, ((0, 0), (0, 0), (0, 1), (0, 0)), constant_values=1)
    return x, F, scatter(stencil, values)


def advance_back(
    u: Array,
    by_total: Array,
    x: Array,
    old_F: Array,
    next_x: Array,
    tension: Array,
    by_x: Array,
    by_F: Array,
) -> tuple[Array, ...]:
    stencil, next_stencil = stencil_at(x), stencil_at(next_x)
    near, by_near = nodes_near(u, stencil), nodes_near(by_total, next_stencil)
    v, moment = gather(near, stencil)
    F = barrier(old_F + SCALE * product(moment, old_F))
    A = affine_momentum(moment, F, tension)

    by_v, by_A = gather(by_near, next_stencil)
    momenta = spread(next_stencil, v, A)
    dots = by_near[:, :, 2] + sum(by_near[:, :, c] * momenta[:, :, c] for c in range(2))
    by_x += GRID * (weight_gradient(next_stencil, dots) - dot(by_v, A))
    by_stressed, by_tension = stress_gradient(F, tension, barrier(-0.5 * SCALE * (by_A + transpose(by_A))))
    by_x, by_F = barrier((by_x, by_F + by_stressed))

    by_v, by_moment = barrier((by_v + DT * by_x, 4 * by_A + SCALE * product(by_F, transpose(old_F))))
    values = spread(stencil, by_v, by_moment)
    dots = sum(near[:, :, c] * values[:, :, c] for c in range(2))
    by_x += GRID * (weight_gradient(stencil, dots) - dot(v, by_moment))
    by_F += SCALE * product(transpose(moment), by_F)
    return *barrier((by_x, by_F, by_tension)), scatter(stencil, values)


def node_velocities(total: Array) -> tuple[Array, Array]:
    """The velocity, and one over the mass. Both are zero if the node is empty or stuck."""
    inverse_mass = 1 / jnp.maximum(total[2], problem.EMPTY_MASS)
    u = total[:2] * inverse_mass - FALL
    meets = IN_WALL & (u < 0)
    free = (total[2] > problem.EMPTY_MASS) & ~meets[0] & ~meets[1]
    return barrier((jnp.where(free, u, 0), jnp.where(free, inverse_mass, 0)))


def loss_and_by_tension(tensions: Array, positions: Array, muscles: Array) -> tuple[Array, Array]:
    """Of one member."""

    def forward(state: tuple[Array, ...], tension: Array) -> tuple[tuple[Array, ...], tuple[Array, ...]]:
        x, F, u, _ = state
        x, F, total = advance(u, x, F, barrier(tension[muscles]))
        return (x, F, *node_velocities(total)), state

    def backward(state: tuple[Array, ...], turn: tuple[Array, ...]) -> tuple[tuple[Array, ...], Array]:
        (next_x, by_x, by_F, by_total), (x, F, u, inverse_mass, tension) = state, barrier(turn)
        by_x, by_F, by_tension, by_u = advance_back(
            u, by_total, x, F, next_x, barrier(tension[muscles]), by_x, by_F
        )
        by_earlier = inverse_mass * jnp.concatenate([by_u, -dot(by_u, u + FALL)[None]])
        by_muscle = jnp.where(muscles == np.arange(len(tension))[:, None], by_tension, 0)
        return (x, by_x, by_F, by_earlier), by_muscle.sum(axis=1)

    F = jnp.broadcast_to(IDENTITY, (2, 2, PARTICLES))
    (x, *_), history = lax.scan(forward, (positions, F, jnp.zeros((2, NODES)), jnp.zeros(NODES)), tensions)
    end = (x, jnp.broadcast_to(-IDENTITY[0] / PARTICLES, x.shape), jnp.zeros_like(F), jnp.zeros((3, NODES)))
    _, by_tensions = lax.scan(backward, end, (*history, tensions), reverse=True)
    return -x[0].mean(), by_tensions


@contextmanager
def prepare(options: Options) -> Iterator[Contender]:
    peer_jax.start(options)
    on_cpu = options.device == "cpu"
    function = loss_and_by_tension if on_cpu else jax.vmap(loss_and_by_tension, in_axes=(0, None, None))
    compiled, group = peer_jax.jit(function, options), () if on_cpu else (problem.GPU_GROUP,)
    body = jax.device_put((problem.initial_positions().T, problem.muscles()))
    policies = problem.policies(problem.member_count(options))

    def run_group(tension: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return jax.device_get(compiled(tension, *body))

    with ThreadPoolExecutor(machine.core_count() if on_cpu else 1) as pool:

        def run() -> Answer:
            tension = problem.tensions(policies)
            parts = pool.map(run_group, tension.reshape(-1, *group, *tension.shape[1:]))
            losses, by_tension = map(np.array, zip(*parts, strict=True))
            return problem.answer(losses, tension, by_tension.reshape(tension.shape))

        yield Contender(jax.__version__, run)
