"""The row in plain Warp, in float32. Arrays are [step, robot, item], since the tape needs every step's."""

from collections.abc import Callable
from contextlib import AbstractContextManager

import numpy as np
import warp as wp
from harness.contract import Contender, Options

from rows.robot import problem
from rows.robot.kernels_plain_warp import affine, in_groups
from rows.robot.problem import (
    CLOCK_WAVES,
    DECAY,
    DT,
    FEATURES,
    GAIN,
    GRAVITY,
    GROUND_HEIGHT,
    HIDDEN,
    NODES,
    SENSOR_SCALE,
    SPRINGS,
    STEPS,
    STIFFNESS,
)

# A robot's tape is 1.6 MB.
LARGEST_GROUP = 4096
Scalars, Vectors = wp.array3d[float], wp.array3d[wp.vec2]


@wp.kernel
def average(t: int, x: Vectors, mean: Vectors):
    robot, node = wp.tid()
    wp.atomic_add(mean, t, robot, 0, x[t, robot, node] / float(NODES))


@wp.kernel
def sense(t: int, clock: wp.array2d[float], x: Vectors, v: Vectors, mean: Vectors, features: Scalars):
    robot, node = wp.tid()
    centre = mean[t, robot, 0]
    offset, velocity = x[t, robot, node] - centre, v[t, robot, node]
    for axis in range(2):
        features[t, robot, CLOCK_WAVES + 4 * node + axis] = SENSOR_SCALE * offset[axis]
        features[t, robot, CLOCK_WAVES + 4 * node + 2 + axis] = SENSOR_SCALE * velocity[axis]
    if node == 0:
        for wave in range(CLOCK_WAVES):
            features[t, robot, wave] = clock[t, wave]
        for axis in range(2):
            features[t, robot, FEATURES - 2 + axis] = centre[axis]


@wp.kernel
def layer(t: int, weights: wp.array2d[float], first: int, inputs: Scalars, outputs: Scalars):
    """From `first` on, a robot's weights are this layer's matrix and then its biases."""
    robot, unit = wp.tid()
    width = inputs.shape[2]
    bias = first + outputs.shape[2] * width + unit
    outputs[t, robot, unit] = wp.tanh(affine(weights[robot], first + unit * width, bias, inputs[t, robot]))


@wp.kernel
def add_springs(
    t: int,
    edges: wp.array[wp.vec2i],
    rest_length: wp.array[float],
    x: Vectors,
    control: Scalars,
    force: Vectors,
):
    robot, spring = wp.tid()
    ends = edges[spring]
    d = x[t, robot, ends[1]] - x[t, robot, ends[0]]
    target = rest_length[spring] * (1.0 + GAIN * control[t, robot, spring])
    pull = STIFFNESS * (1.0 - target / wp.length(d)) * d
    wp.atomic_add(force, t, robot, ends[0], pull)
    wp.atomic_sub(force, t, robot, ends[1], pull)


@wp.kernel
def advance(t: int, force: Vectors, x: Vectors, v: Vectors):
    robot, node = wp.tid()
    old_x = x[t, robot, node]
    u = DECAY * v[t, robot, node] + DT * (force[t, robot, node] + wp.vec2(0.0, -GRAVITY))
    if u[1] < 0.0 and old_x[1] + DT * u[1] < GROUND_HEIGHT:
        x[t + 1, robot, node] = old_x + wp.max((GROUND_HEIGHT - old_x[1]) / u[1], 0.0) * u
        v[t + 1, robot, node] = wp.vec2()
    else:
        x[t + 1, robot, node] = old_x + DT * u
        v[t + 1, robot, node] = u


@wp.kernel
def measure(mean: Vectors, loss: wp.array[float]):
    wp.atomic_sub(loss, 0, mean[STEPS, wp.tid(), 0][0])


def build(weights: wp.array) -> Callable:
    robots = len(weights)

    def history(items: int, dtype: type) -> wp.array:
        return wp.zeros((STEPS + 1, robots, items), dtype=dtype, requires_grad=True)

    x, v, force, mean = (history(items, wp.vec2) for items in (NODES, NODES, NODES, 1))
    features, hidden, control = (history(items, float) for items in (FEATURES, HIDDEN, SPRINGS))
    x[0].assign(np.tile(problem.POSITIONS, (robots, 1, 1)))
    clock, rest_length = (wp.array(values, dtype=float) for values in (problem.clock(), problem.REST_LENGTHS))
    edges = wp.array(problem.EDGES, dtype=wp.vec2i)

    def forward(loss: wp.array, _: wp.Tape) -> None:
        mean.zero_()
        force.zero_()
        for t in range(STEPS):
            wp.launch(average, (robots, NODES), [t, x], [mean])
            wp.launch(sense, (robots, NODES), [t, clock, x, v, mean], [features])
            wp.launch(layer, (robots, HIDDEN), [t, weights, 0, features], [hidden])
            wp.launch(layer, (robots, SPRINGS), [t, weights, HIDDEN * (FEATURES + 1), hidden], [control])
            wp.launch(add_springs, (robots, SPRINGS), [t, edges, rest_length, x, control], [force])
            wp.launch(advance, (robots, NODES), [t, force], [x, v])
        wp.launch(average, (robots, NODES), [STEPS, x], [mean])
        wp.launch(measure, robots, [mean], [loss])

    return forward


def prepare(options: Options, *, robots: int = 1) -> AbstractContextManager[Contender]:
    return in_groups(build, problem.packed(problem.policies(robots)), min(robots, LARGEST_GROUP), options)
