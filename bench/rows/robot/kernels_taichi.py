"""Taichi's fields and kernels: one launch runs a group of robots from start to end.

Whatever leaves a loop goes through a field, so the adjoint needs no stack and recomputes little. A layer adds
up whole columns of its weights, which LLVM turns into SIMD. Taichi's adjoint would add to their gradient
number by number at every step, so it stops at the layers' sums, and one product then gives the weights'
gradient.
"""

import taichi as ti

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


def history(group: int, length: int) -> ti.ScalarField:
    return ti.field(float, (group, STEPS, length), needs_grad=True)


def vector_history(size: int, *shape: int) -> ti.MatrixField:
    return ti.Vector.field(size, float, shape, needs_grad=True)


@ti.data_oriented
class Layer:
    """A slot is a robot's place in the group, and on the tape."""

    def __init__(self, robots: int, inputs: ti.ScalarField, width: int) -> None:
        group, _, self.fan_in = inputs.shape
        self.width = width
        self.inputs = inputs
        self.columns, self.by_columns = (
            ti.Vector.field(width, float, (robots, self.fan_in)) for _ in range(2)
        )
        self.bias, self.by_bias = (ti.Vector.field(width, float, robots) for _ in range(2))
        self.sum = vector_history(width, group, STEPS)
        self.outputs = history(group, width)

    @ti.func
    def multiply(self, robot, slot, t):
        for column in range(self.fan_in):
            self.sum[slot, t] += self.columns[robot, column] * self.inputs[slot, t, column]

    @ti.func
    def activate(self, robot, slot, t):
        # The adjoint allows no statement beside a loop.
        for _ in range(1):
            # This is tanh. The C library's exp is the faster of the two.
            output = 1 - 2 / (ti.exp(2 * self.sum[slot, t]) + 1)
            for unit in ti.static(range(self.width)):
                self.outputs[slot, t, unit] = output[unit]

    @ti.func
    def reset(self, robot, slot, t):
        self.sum[slot, t] = self.bias[robot]
        self.sum.grad[slot, t] = 0

    @ti.kernel
    def collect_gradient(self, first: int):
        for slot, column in ti.ndrange(self.sum.shape[0], self.fan_in):
            total = ti.Vector.zero(float, self.width)
            for t in range(STEPS):
                total += self.sum.grad[slot, t] * self.inputs[slot, t, column]
            self.by_columns[first + slot, column] = total
        for slot in range(self.sum.shape[0]):
            total = ti.Vector.zero(float, self.width)
            for t in range(STEPS):
                total += self.sum.grad[slot, t]
            self.by_bias[first + slot] = total


@ti.data_oriented
class Simulation:
    def __init__(self, robots: int, group: int) -> None:
        self.group = group
        self.edges = ti.Vector.field(2, int, SPRINGS)
        self.rest_length = ti.field(float, SPRINGS)
        self.initial_x = ti.Vector.field(2, float, NODES)
        self.clock = ti.field(float, (STEPS, CLOCK_WAVES))
        self.loss = ti.field(float, robots)
        self.x = vector_history(2, group, STEPS + 1, NODES)
        self.v = vector_history(2, group, STEPS + 1, NODES)
        self.pulls = vector_history(2, group, STEPS, NODES)
        self.mean = vector_history(2, group, STEPS)
        self.features = history(group, FEATURES)
        self.hidden = Layer(robots, self.features, HIDDEN)
        self.control = Layer(robots, self.hidden.outputs, SPRINGS)
        self.layers = [self.hidden, self.control]
        policy = [stage for layer in self.layers for stage in (layer.multiply, layer.activate)]
        self.stages = [self.average, self.sense, *policy, self.pull, self.move]

    @ti.func
    def average(self, robot, slot, t):
        for node in range(NODES):
            share = self.x[slot, t, node] * (1 / NODES)
            self.mean[slot, t] += share
            for axis in ti.static(range(2)):
                self.features[slot, t, FEATURES - 2 + axis] += share[axis]

    @ti.func
    def sense(self, robot, slot, t):
        for node in range(NODES):
            offset = self.x[slot, t, node] - self.mean[slot, t]
            first = CLOCK_WAVES + 4 * node
            for axis in ti.static(range(2)):
                self.features[slot, t, first + axis] = SENSOR_SCALE * offset[axis]
                self.features[slot, t, first + 2 + axis] = SENSOR_SCALE * self.v[slot, t, node][axis]

    @ti.func
    def pull(self, robot, slot, t):
        for spring in range(SPRINGS):
            a, b = self.edges[spring]
            d = self.x[slot, t, b] - self.x[slot, t, a]
            target = self.rest_length[spring] * (1 + GAIN * self.control.outputs[slot, t, spring])
            pull = DT * STIFFNESS * (1 - target * ti.rsqrt(d.norm_sqr())) * d
            self.pulls[slot, t, a] += pull
            self.pulls[slot, t, b] -= pull

    @ti.func
    def move(self, robot, slot, t):
        for node in range(NODES):
            x = self.x[slot, t, node]
            u = DECAY * self.v[slot, t, node] + self.pulls[slot, t, node] + ti.Vector([0, -DT * GRAVITY])
            hit = (u[1] < 0) & (x[1] + DT * u[1] < GROUND_HEIGHT)
            flight = ti.select(hit, ti.max((GROUND_HEIGHT - x[1]) / ti.select(hit, u[1], -1.0), 0.0), DT)
            self.x[slot, t + 1, node] = x + flight * u
            self.v[slot, t + 1, node] = ti.select(hit, 0.0, 1.0) * u

    @ti.kernel
    def reset(self, first: int):
        """Starts the sums. The other adjoints need no clearing: that of a store zeroes what it has read."""
        for slot, t in ti.ndrange(self.group, STEPS):
            for layer in ti.static(self.layers):
                layer.reset(first + slot, slot, t)
            self.mean[slot, t] = 0
            self.mean.grad[slot, t] = 0
            for node in range(NODES):
                self.pulls[slot, t, node] = 0
                self.pulls.grad[slot, t, node] = 0
            for wave in range(CLOCK_WAVES):
                self.features[slot, t, wave] = self.clock[t, wave]
            for feature in range(FEATURES - 2, FEATURES):
                self.features[slot, t, feature] = 0
                self.features.grad[slot, t, feature] = 0
        for slot, node in ti.ndrange(self.group, NODES):
            self.x[slot, 0, node] = self.initial_x[node]

    @ti.kernel
    def rollout(self, first: int, order: ti.template()):
        """The adjoint reverses each inner loop but not their order, so `grad` is given an `order` of -1."""
        ti.loop_config(block_dim=1)
        for slot in range(self.group):
            for t in range(STEPS):
                for stage in ti.static(self.stages[::order]):
                    stage(first + slot, slot, t)

    @ti.kernel
    def score_and_seed(self, first: int):
        for slot in range(self.group):
            total = 0.0
            for node in range(NODES):
                total += self.x[slot, STEPS, node][0]
                self.x.grad[slot, STEPS, node] = ti.Vector([-1 / NODES, 0])
            self.loss[first + slot] = -total / NODES
