"""The row in JAX: a jitted `scan` of Newton solves, each differentiated at its solution by a `custom_vjp`.

Newton's method is inexact: conjugate gradients in float32 reduce a residual that is computed in float64,
until the float64 tolerance is met. That is faster than exact solves, a banded Cholesky factorisation or a
block Jacobi preconditioner.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from harness import peer_jax
from harness.contract import Answer, Contender, Options
from jax import Array, lax
from jax.numpy.linalg import norm
from jax.scipy.sparse.linalg import cg

from rows.cloth import problem
from rows.cloth.kernels_jax import Springs, Start
from rows.cloth.problem import DT, NEWTON_TOLERANCE

# What one run of conjugate gradients leaves of its residual.
FORCING = 1e-3
MOST_ITERATIONS = 50


def solve_roughly(multiply: Callable[[Array], Array], residual: Array, small_enough: Array) -> Array:
    # At unit length, the squares stay within float32's range.
    length = jnp.maximum(norm(residual), 1e-300)
    tolerance = jnp.clip(small_enough / length, FORCING, 2).astype(jnp.float32)
    return length * cg(multiply, (residual / length).astype(jnp.float32), tol=tolerance)[0]


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def new_velocity(springs: Springs, start: Start) -> Array:
    def iterate(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        v, _, count = carry
        limit = NEWTON_TOLERANCE * jnp.maximum(1, jnp.abs(v).max())
        multiply = springs.jacobian(v, start, jnp.float32)
        update = solve_roughly(multiply, springs.residual(v, start), limit * springs.mass.min())
        return v - update, jnp.abs(update).max() >= limit, count + 1

    return lax.while_loop(lambda carry: carry[1] & (carry[2] < MOST_ITERATIONS), iterate, (start.v, True, 0))[
        0
    ]


def solve_and_keep(springs: Springs, start: Start) -> tuple[Array, tuple[Array, Start]]:
    v = new_velocity(springs, start)
    return v, (v, start)


def pull_back(springs: Springs, kept: tuple[Array, Start], cotangent: Array) -> tuple[Start]:
    """By the implicit function theorem. The solve is refined in float64, to Newton's tolerance."""
    v, start = kept
    rough, exact = (springs.jacobian(v, start, dtype) for dtype in (jnp.float32, jnp.float64))
    target = -springs.free * cotangent
    limit = NEWTON_TOLERANCE * norm(target)

    def refine(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        adjoint, residual, count = carry
        adjoint += solve_roughly(rough, residual, 0.9 * limit)
        return adjoint, target - exact(adjoint), count + 1

    adjoint, _, _ = lax.while_loop(
        lambda carry: (norm(carry[1]) > limit) & (carry[2] < MOST_ITERATIONS),
        refine,
        (jnp.zeros_like(v), target, 0),
    )
    return jax.vjp(partial(springs.residual, v), start)[1](adjoint)


new_velocity.defvjp(solve_and_keep, pull_back)


def loss(springs: Springs, stiffness: Array, positions: Array) -> Array:
    banded_stiffness = springs.banded(stiffness)

    def step(state: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], None]:
        x, v = state
        v *= np.exp(-DT * problem.DAMPING)
        new_v = new_velocity(springs, Start(x, v, banded_stiffness))
        return (x + DT / 2 * (v + new_v), new_v), None

    (x, _), _ = lax.scan(step, (positions, jnp.zeros_like(positions)), length=problem.STEPS)
    return x[1].mean()


@contextmanager
def prepare(options: Options, *, side: int = problem.SIDE) -> Iterator[Contender]:
    peer_jax.start(options, whole_loops=True)
    jax.config.update("jax_enable_x64", True)
    cloth = problem.cloth(side)
    loss_and_gradient = peer_jax.jit(jax.value_and_grad(partial(loss, Springs(cloth))), options)
    stiffness, positions = jnp.asarray(cloth.stiffness), jnp.asarray(cloth.x.T)

    def run() -> Answer:
        value, gradient = loss_and_gradient(stiffness, positions)
        return Answer(float(value), np.asarray(gradient))

    yield Contender(jax.__version__, run)
