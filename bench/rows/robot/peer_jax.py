"""The row in JAX: a jitted `scan`, under `vmap` for groups of robots.

The scan is differentiated by each step's biases, and one product with the layers' inputs then gives the
weights' gradient. That is faster than adding to it at every step, as differentiating by the weights would.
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

from rows.robot import problem
from rows.robot.problem import CLOCK_WAVES, DT, EDGES, GROUND_HEIGHT, NODES, STEPS, Policies

# On a CPU, each group of robots is one call, and the cores share the calls. Larger groups are slower.
GROUP = 4

# [node, spring]. At this size, a product with it is faster than a gather or a scatter.
INCIDENCE = (np.eye(NODES)[:, EDGES[:, 1]] - np.eye(NODES)[:, EDGES[:, 0]]).astype(problem.PRECISION)
# The state is [axis, node], so the first layer's columns are put in that order.
SENSOR_COLUMNS = CLOCK_WAVES + np.append(np.arange(4 * NODES).reshape(NODES, 4).T, [4 * NODES, 4 * NODES + 1])

Pair = tuple[Array, Array]


def advance(x: Array, v: Array, control: Array) -> Pair:
    d = x @ INCIDENCE
    target = problem.REST_LENGTHS * (1 + problem.GAIN * control)
    pull = DT * problem.STIFFNESS * (1 - target * lax.rsqrt(d[0] ** 2 + d[1] ** 2)) * d
    v = problem.DECAY * v - pull @ INCIDENCE.T + jnp.array([[0], [-DT * problem.GRAVITY]])
    hit = (v[1] < 0) & (x[1] + DT * v[1] < GROUND_HEIGHT)
    flight = jnp.where(hit, jnp.maximum((GROUND_HEIGHT - x[1]) / jnp.where(hit, v[1], -1), 0), DT)
    return x + flight * v, jnp.where(hit, 0, v)


def loss_and_layer_inputs(biases: Pair, w0: Array, w1: Array) -> tuple[Array, Pair]:
    def step(state: Pair, bias: Pair) -> tuple[Pair, Pair]:
        x, v = state
        mean = x.mean(axis=1)
        scaled = problem.SENSOR_SCALE * jnp.concatenate([x - mean[:, None], v])
        sensors = jnp.concatenate([scaled.ravel(), mean])
        hidden = jnp.tanh(w0 @ sensors + bias[0])
        return advance(x, v, jnp.tanh(w1 @ hidden + bias[1])), (sensors, hidden)

    start = jnp.asarray(problem.POSITIONS.T)
    (x, _), layer_inputs = lax.scan(step, (start, jnp.zeros_like(start)), biases)
    return -x[0].mean(), layer_inputs


def loss_and_gradient(policy: Policies) -> tuple[Array, Policies]:
    w0, b0, w1, b1 = policy
    clock = problem.clock()
    biases = clock @ w0[:, :CLOCK_WAVES].T + b0, jnp.tile(b1, (STEPS, 1))
    differentiated = jax.value_and_grad(loss_and_layer_inputs, has_aux=True)
    (loss, (sensors, hidden)), (by_b0, by_b1) = differentiated(biases, w0[:, SENSOR_COLUMNS], w1)
    by_w0 = jnp.hstack([by_b0.T @ clock, (by_b0.T @ sensors)[:, np.argsort(SENSOR_COLUMNS)]])
    return loss, Policies(by_w0, by_b0.sum(axis=0), by_b1.T @ hidden, by_b1.sum(axis=0))


@contextmanager
def prepare(options: Options, *, robots: int = 1) -> Iterator[Contender]:
    peer_jax.start(options, whole_loops=True)
    jax.config.update("jax_enable_x64", problem.PRECISION == "float64")
    compiled = peer_jax.jit(jax.vmap(loss_and_gradient), options)

    policies = problem.policies(robots)
    size = GROUP if options.device == "cpu" else robots
    groups = [
        Policies(*(jnp.asarray(field[first : first + size]) for field in policies))
        for first in range(0, robots, size)
    ]

    def run_group(group: Policies) -> Answer:
        losses, gradients = jax.device_get(compiled(group))
        return Answer(float(losses.sum(dtype=np.float64)), problem.packed(gradients))

    with ThreadPoolExecutor(machine.core_count()) as pool:
        each = pool.map if len(groups) > 1 else map

        def run() -> Answer:
            parts = list(each(run_group, groups))
            if len(parts) == 1:
                return parts[0]
            return Answer(sum(part.loss for part in parts), np.concatenate([part.gradient for part in parts]))

        yield Contender(jax.__version__, run)
