"""The row in plain JAX: Newton's method with conjugate gradients, differentiated by `lax.custom_root`."""

from collections.abc import Callable
from contextlib import AbstractContextManager

import jax
import jax.numpy as jnp
from harness import peer_jax
from harness.contract import Contender, Options
from jax import Array, lax
from jax.scipy.sparse.linalg import cg

from rows.cloth import problem
from rows.cloth.problem import DT, GRAVITY, NEWTON_TOLERANCE, NODE_MASS, Cloth

MOST_ITERATIONS = 50
Function = Callable[[Array], Array]


def newton(residual: Function, guess: Array) -> Array:
    def iterate(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        v, _, count = carry
        limit = NEWTON_TOLERANCE * jnp.maximum(1, jnp.abs(v).max())
        value, jacobian = jax.linearize(residual, v)
        update, _ = cg(jacobian, value, atol=limit * NODE_MASS)
        return v - update, jnp.abs(update).max() >= limit, count + 1

    v, _, _ = lax.while_loop(lambda carry: carry[1] & (carry[2] < MOST_ITERATIONS), iterate, (guess, True, 0))
    return v


def solve_tangent(jacobian: Function, value: Array) -> Array:
    # JAX cannot transpose a bare `cg` inside `custom_root`.
    return lax.custom_linear_solve(
        jacobian, value, lambda *system: cg(*system, tol=NEWTON_TOLERANCE)[0], symmetric=True
    )


def loss(stiffness: Array, cloth: Cloth) -> Array:
    first, second = cloth.edges.T
    free = 1 - cloth.pinned[:, None]

    def pull(d: Array) -> Array:
        return (2 * stiffness * (jnp.sum(d**2, axis=1) - cloth.rest_length**2))[:, None] * d

    def step(state: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], None]:
        x, v = state
        v *= jnp.exp(-DT * problem.DAMPING)

        def residual(new_v: Array) -> Array:
            # Masking both the move and the force keeps the Jacobian symmetric.
            new_x = x + DT / 2 * free * (v + new_v)
            start, end = x[second] - x[first], new_x[second] - new_x[first]
            # Simpson's rule averages the cubic force exactly.
            mean_pull = (pull(start) + 4 * pull((start + end) / 2) + pull(end)) / 6
            weight = cloth.mass[:, None] * jnp.array([0, -GRAVITY, 0])
            force = weight.at[first].add(mean_pull).at[second].add(-mean_pull)
            return cloth.mass[:, None] * (new_v - v) - DT * free * force

        new_v = lax.custom_root(residual, v, newton, solve_tangent)
        return (x + DT / 2 * (v + new_v), new_v), None

    (x, _), _ = lax.scan(step, (cloth.x, jnp.zeros_like(cloth.x)), length=problem.STEPS)
    return x[:, 1].mean()


def prepare(options: Options) -> AbstractContextManager[Contender]:
    jax.config.update("jax_enable_x64", True)
    cloth = problem.cloth()
    return peer_jax.plain(loss, (cloth.stiffness, cloth), options)
