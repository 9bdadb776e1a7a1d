"""The row in Diffrax: one `diffeqsolve` for each flight, stopped by an `Event` and restarted after it.

Diffrax finds each impact, but the gradient does not go through its steps. Once a flight's end is known, the
flight is a parabola, and one Newton step there gives that end's derivative. This is faster than
`RecursiveCheckpointAdjoint`, even with a checkpoint at every step.
"""

import os

# Equinox reads this on import. Its default checks for errors through calls back into Python.
os.environ.setdefault("EQX_ON_ERROR", "nan")

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple

import diffrax
import jax
import jax.numpy as jnp
import lineax
import numpy as np
import optimistix
from harness import machine, peer_jax
from harness.contract import Answer, Contender, Options
from jax import Array, lax

from rows.bounce import problem
from rows.bounce.problem import DURATION, GRAVITY, MAX_IMPACTS, TANGENTIAL_LOSS, Particles, Terrain

# Heun's method and its interpolant are exact on a parabola, so only the events limit the step. Diffrax looks
# for them at the ends of steps, and with a step of 0.15 s it loses impacts.
STEP = 0.125
# The Newton step in `fly` squares the error that this leaves.
ROOT_TOLERANCE = 1e-4
# On a CPU, each group of particles is one call, and the cores share the calls.
GROUPS_FOR_EACH_CORE = 2


class State(NamedTuple):
    x: Array
    y: Array
    vx: Array
    vy: Array


def height(x: Array, terrain: Terrain) -> Array:
    distance = (x - terrain.bump_center[:, 0]) * (1 / terrain.bump_width)
    return jnp.sum(terrain.bump_height * jnp.exp(-0.5 * distance**2))


def flow(t: Array, state: State, terrain: Terrain) -> State:
    return State(state.vx, state.vy, jnp.zeros(()), jnp.full((), -GRAVITY))


def coast(state: State, duration: Array) -> State:
    x, y, vx, vy = state
    return State(x + duration * vx, y + duration * (vy - GRAVITY / 2 * duration), vx, vy - GRAVITY * duration)


def clearance(t: Array, y: State, args: Terrain, *, t0: Array, **_: Any) -> Array:
    # A flight starts on the terrain. It must count as above it, or a hop within the first step is missed.
    return y.y - height(y.x, args) + jnp.where(t > t0, 0.0, 1e-3)


def find_end(start: Array, limit: Array, state: State, terrain: Terrain) -> tuple[Array, Array]:
    """When the flight ends, and whether it ends on the terrain."""
    division = lineax.Diagonal(well_posed=True)
    newton = optimistix.Newton(ROOT_TOLERANCE, ROOT_TOLERANCE, linear_solver=division)
    solution = diffrax.diffeqsolve(
        diffrax.ODETerm(flow),
        diffrax.Heun(),
        start,
        limit,
        STEP,
        state,
        terrain,
        event=diffrax.Event(clearance, newton, direction=False),
        # Nothing is differentiated here, and this adjoint's loop is the plain `lax.while_loop`.
        adjoint=diffrax.ForwardMode(),
        max_steps=math.ceil(DURATION / STEP) + 1,
        throw=False,
    )
    return solution.ts[0], solution.event_mask


def fly(start: Array, state: State, moving: Array, terrain: Terrain) -> tuple[Array, State, Array]:
    limit = jnp.where(moving, DURATION, start)
    end, hit = find_end(*lax.stop_gradient((start, limit, state, terrain)))
    end, hit = jnp.where(moving, end, start), hit & moving
    near = coast(state, end - start)
    ground, slope = jax.value_and_grad(height)(near.x, terrain)
    # By the implicit function theorem, this step's derivative is that of the impact's time.
    closing_speed = lax.stop_gradient(jnp.where(hit, slope * near.vx - near.vy, 1))
    correction = jnp.where(hit, (near.y - ground) / closing_speed, 0)
    return end + correction, coast(near, correction), hit


def rebound(state: State, restitution: Array, terrain: Terrain) -> State:
    x, y, vx, vy = state
    slope = jax.grad(height)(x, terrain)
    scale = 1 / (1 + slope**2)
    normal = -restitution * scale * (vy - slope * vx)
    tangential = (1 - TANGENTIAL_LOSS) * scale * (vx + slope * vy)
    return State(x, y, tangential - slope * normal, slope * tangential + normal)


def final_state(state: State, restitution: Array, terrain: Terrain) -> State:
    def flight(carry: tuple[Array, State, Array], impacts: Array) -> tuple[tuple[Array, State, Array], None]:
        time, before, hit = fly(*carry, terrain)
        bounces = hit & (impacts < MAX_IMPACTS)
        after = rebound(before, restitution, terrain)
        return (time, jax.tree.map(lambda a, b: jnp.where(bounces, a, b), after, before), bounces), None

    (_, state, _), _ = lax.scan(flight, (jnp.zeros(()), state, jnp.array(True)), jnp.arange(MAX_IMPACTS + 1))
    return state


def share_of_loss(terrain: Terrain, group: Particles) -> Array:
    end = jax.vmap(final_state, (0, 0, None))(State(*group.x.T, *group.v.T), group.restitution, terrain)
    return jnp.sum((end.x - group.target) ** 2) / problem.PARTICLES


def packed_loss_and_gradient(terrain: Terrain, group: Particles) -> Array:
    loss, gradient = jax.value_and_grad(share_of_loss)(terrain, group)
    return jnp.concatenate([part.ravel() for part in (loss, *gradient)])


@contextmanager
def prepare(options: Options) -> Iterator[Contender]:
    peer_jax.start(options)
    jax.config.update("jax_enable_x64", True)
    on_cpu = options.device == "cpu"
    # XLA's own loops sum the bumps faster than the library that it would hand them to.
    flags = {"xla_cpu_experimental_ynn_fusion_type": ""} if on_cpu else {}
    compiled = jax.jit(packed_loss_and_gradient, compiler_options=flags)

    # Under `vmap` a flight takes as many steps as its group's longest, so like particles go together.
    particles = problem.particles()
    count = GROUPS_FOR_EACH_CORE * machine.core_count() if on_cpu else 1
    members = np.array_split(np.argsort(particles.restitution), count)
    groups = [Particles(*(jnp.asarray(field[chosen]) for field in particles)) for chosen in members]
    terrain = jax.device_put(problem.terrain())

    with ThreadPoolExecutor(machine.core_count()) as pool:

        def run() -> Answer:
            total = sum(pool.map(lambda group: np.asarray(compiled(terrain, group)), groups))
            return Answer(float(total[0]), total[1:])

        yield Contender(diffrax.__version__, run)
