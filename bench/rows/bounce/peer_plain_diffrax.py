"""The row in plain Diffrax: `vmap` over the particles, and reverse mode through each flight and its event."""

# This comes first, since it sets Equinox up.
from rows.bounce.peer_diffrax import STEP, State, clearance, flow, rebound  # isort: skip

import math
from collections.abc import Iterator
from contextlib import contextmanager

import diffrax
import jax
import jax.numpy as jnp
import optimistix
from harness import peer_jax
from harness.contract import Contender, Options
from jax import Array, lax
from jax.flatten_util import ravel_pytree

from rows.bounce import problem
from rows.bounce.problem import DURATION, MAX_IMPACTS, Particles, Terrain

MAX_STEPS = math.ceil(DURATION / STEP) + 1
ROOT_TOLERANCE = 1e-8

Start = tuple[Array, State]


def squared_miss(particle: Particles, terrain: Terrain) -> Array:
    def flight(start: Start, _: None) -> tuple[Start, Array]:
        time, state = start
        solution = diffrax.diffeqsolve(
            diffrax.ODETerm(flow),
            diffrax.Heun(),
            time,
            DURATION,
            STEP,
            state,
            terrain,
            event=diffrax.Event(
                clearance, optimistix.Newton(ROOT_TOLERANCE, ROOT_TOLERANCE), direction=False
            ),
            # With a checkpoint for each step, none is taken twice.
            adjoint=diffrax.RecursiveCheckpointAdjoint(checkpoints=MAX_STEPS),
            max_steps=MAX_STEPS,
            throw=False,
        )
        before = State(*(values[0] for values in solution.ys))
        after = (solution.ts[0], rebound(before, particle.restitution, terrain))
        # A particle whose time is up repeats its last flight, since an empty one has a NaN for its gradient.
        return lax.cond(solution.event_mask, lambda: after, lambda: start), before.x

    start = (jnp.zeros(()), State(*particle.x, *particle.v))
    _, ends = lax.scan(flight, start, length=MAX_IMPACTS + 1)
    return (ends[-1] - particle.target) ** 2


@contextmanager
def prepare(options: Options) -> Iterator[Contender]:
    jax.config.update("jax_enable_x64", True)
    peer_jax.start(options)
    packed_terrain, unpack = ravel_pytree(problem.terrain())

    def loss(packed_terrain: Array, particles: Particles) -> Array:
        return jax.vmap(squared_miss, (0, None))(particles, unpack(packed_terrain)).mean()

    with peer_jax.plain(loss, (packed_terrain, problem.particles()), options) as contender:
        yield Contender(diffrax.__version__, contender.run)
