"""The row in JAX: one jitted `scan`, differentiated by `jax.grad`.

Each component is its own array over the particles, which XLA vectorises better than a trailing axis of 2.
"""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from harness import peer_jax
from harness.contract import Answer, Contender, Options
from jax import Array, lax
from jax.ad_checkpoint import checkpoint_name

from rows.mpm2d import problem
from rows.mpm2d.problem import DT, GRID, LAME_LAMBDA, LAME_MU, NODES, NODES_Y, PARTICLES

Vector = tuple[Array, Array]
Matrix = tuple[Vector, Vector]

AXES = (0, 1)
OFFSETS = list(itertools.product(range(3), repeat=2))
SHIFTS = [i * NODES_Y + j for i, j in OFFSETS]


class State(NamedTuple):
    x: Vector
    v: Vector
    C: Matrix
    F: Matrix


class Stencil(NamedTuple):
    first_node: Array
    # From the first node to the particle, in cells.
    fraction: Vector
    weights: list[Array]


def stencil_at(x: Vector) -> Stencil:
    first = [jnp.floor(x[a] * GRID - 0.5) for a in AXES]
    fraction = tuple(x[a] * GRID - first[a] for a in AXES)
    wx, wy = ([0.5 * (1.5 - f) ** 2, 0.75 - (f - 1) ** 2, 0.5 * (f - 0.5) ** 2] for f in fraction)
    first_node = first[0].astype(jnp.int32) * NODES_Y + first[1].astype(jnp.int32)
    return Stencil(first_node, fraction, [wx[i] * wy[j] for i, j in OFFSETS])


def kirchhoff_stress(F: Matrix) -> Matrix:
    (a, b), (c, d) = F
    J = a * d - b * c
    scale = lax.rsqrt((a + d) ** 2 + (c - b) ** 2)
    cos, sin = (a + d) * scale, (c - b) * scale
    dilation = LAME_LAMBDA * (J - 1) * J
    shear = 2 * LAME_MU * ((a - cos) * c + (b + sin) * d)
    return (
        (2 * LAME_MU * ((a - cos) * a + (b + sin) * b) + dilation, shear),
        (shear, 2 * LAME_MU * ((c - sin) * c + (d - cos) * d) + dilation),
    )


def scatter(stencil: Stencil, v: Vector, affine: Matrix) -> Array:
    """Momentum and mass, [3, NODES]."""
    fx, fy = stencil.fraction
    shares = []
    for (i, j), w in zip(OFFSETS, stencil.weights, strict=True):
        shares += [w * (v[a] + affine[a][0] * (i - fx) + affine[a][1] * (j - fy)) for a in AXES] + [w]
    # XLA's scatter pays by the index. So a particle adds one wide row, and dense shifts spread it.
    rows = lax.optimization_barrier(jnp.stack(shares)).T
    cells = jnp.zeros((NODES, len(shares))).at[stencil.first_node].add(rows, mode="promise_in_bounds")
    planes = cells.T.reshape(len(SHIFTS), 3, NODES)
    return sum(jnp.pad(planes[k, :, : NODES - shift], ((0, 0), (shift, 0))) for k, shift in enumerate(SHIFTS))


def node_velocities(grid: Array) -> Vector:
    inverse_mass = 1 / jnp.where(grid[2] > problem.EMPTY_MASS, grid[2], 1)
    u = (grid[0] * inverse_mass, grid[1] * inverse_mass - DT * problem.GRAVITY)
    index = np.divmod(np.arange(NODES), NODES_Y)
    return tuple(jnp.where((index[a] < problem.WALL_NODES) & (u[a] < 0), 0, u[a]) for a in AXES)


def gather(stencil: Stencil, u: Vector) -> tuple[Vector, Matrix]:
    cells = jnp.stack([jnp.pad(u[a][shift:], (0, shift)) for shift in SHIFTS for a in AXES], axis=1)
    rows = cells.at[stencil.first_node].get(mode="promise_in_bounds")
    near = lax.optimization_barrier(rows.T.reshape(len(SHIFTS), 2, PARTICLES))
    shares = [[w * near[k, a] for k, w in enumerate(stencil.weights)] for a in AXES]
    v = tuple(sum(shares[a]) for a in AXES)

    def moment(a: int, b: int) -> Array:
        return sum(share * offset[b] for share, offset in zip(shares[a], OFFSETS, strict=True) if offset[b])

    return v, tuple(tuple(4 * GRID * (moment(a, b) - v[a] * stencil.fraction[b]) for b in AXES) for a in AXES)


def step(state: State, _: None) -> tuple[State, None]:
    x, v, C, F = state
    F = tuple(tuple(F[a][b] + DT * (C[a][0] * F[0][b] + C[a][1] * F[1][b]) for b in AXES) for a in AXES)
    stress = kirchhoff_stress(F)
    affine = tuple(tuple(C[a][b] / GRID - 4 * GRID * DT * stress[a][b] for b in AXES) for a in AXES)
    stencil = stencil_at(x)
    # The barriers keep XLA from fusing a producer into each of its many readers.
    grid = checkpoint_name(scatter(stencil, v, lax.optimization_barrier(affine)), "grid")
    v, C = gather(stencil, node_velocities(grid))
    return State(tuple(x[a] + DT * v[a] for a in AXES), v, C, F), None


def loss(velocity: Array, positions: Array) -> Array:
    zero, one = jnp.zeros(PARTICLES), jnp.ones(PARTICLES)
    start = State(
        x=(positions[:, 0], positions[:, 1]),
        v=(velocity[0] * one, velocity[1] * one),
        C=((zero, zero), (zero, zero)),
        F=((one, zero), (zero, one)),
    )
    # Recomputing is faster than storing every residual, except for the scatter's small result.
    policy = jax.checkpoint_policies.save_only_these_names("grid")
    end, _ = lax.scan(jax.checkpoint(step, prevent_cse=False, policy=policy), start, length=problem.STEPS)
    return 0.5 * sum((end.x[a].mean() - problem.TARGET[a]) ** 2 for a in AXES)


@contextmanager
def prepare(options: Options) -> Iterator[Contender]:
    peer_jax.start(options)
    loss_and_gradient = peer_jax.jit(jax.value_and_grad(loss), options)
    velocity, positions = jnp.zeros(2), jnp.asarray(problem.initial_positions())

    def run() -> Answer:
        value, gradient = loss_and_gradient(velocity, positions)
        return Answer(float(value), np.asarray(gradient, dtype=np.float64))

    yield Contender(jax.__version__, run)
