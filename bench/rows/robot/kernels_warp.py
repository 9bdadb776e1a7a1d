"""Warp's kernel: a thread runs one robot from start to end.

Warp's adjoint does not replay a dynamic loop, so whatever leaves a loop for anything but a sum goes through
the tape. The stages are not functions, because the adjoint would run each of those again, with its stores.
"""

import warp as wp
from harness.peer_warp import MODULE_OPTIONS

from rows.robot import problem
from rows.robot.problem import CLOCK_WAVES, FEATURES, HIDDEN, NODES, SPRINGS, STEPS

real = getattr(wp, problem.PRECISION)
Vector = wp.types.vector(2, real)
# A layer adds up whole columns of its weights, which Clang turns into SIMD.
HiddenColumn = wp.types.vector(HIDDEN, real)
ControlColumn = wp.types.vector(SPRINGS, real)

ZERO = real(0)
ONE = real(1)
TWO = real(2)
DT = real(problem.DT)
DECAY = real(problem.DECAY)
GAIN = real(problem.GAIN)
GROUND_HEIGHT = real(problem.GROUND_HEIGHT)
SENSOR_SCALE = real(problem.SENSOR_SCALE)
SHARE_OF_MEAN = real(1 / NODES)
STEP_STIFFNESS = real(problem.DT * problem.STIFFNESS)
STEP_GRAVITY = Vector(0, -problem.DT * problem.GRAVITY)

wp.set_module_options({**MODULE_OPTIONS, "enable_backward": True, "max_unroll": 0})


@wp.func
def tanh(a: real):
    # The C library's exp is faster than its tanh.
    return ONE - TWO / (wp.exp(TWO * a) + ONE)


@wp.kernel
def rollout(
    edges: wp.array[wp.vec2i],
    rest_length: wp.array[real],
    clock: wp.array2d[real],
    w0: wp.array2d[HiddenColumn],
    b0: wp.array[HiddenColumn],
    w1: wp.array2d[ControlColumn],
    b1: wp.array[ControlColumn],
    x: wp.array3d[Vector],
    v: wp.array3d[Vector],
    free_v: wp.array3d[Vector],
    features: wp.array3d[real],
    hidden_sums: wp.array2d[HiddenColumn],
    hidden_sum: wp.array3d[real],
    control_sums: wp.array2d[ControlColumn],
    control_sum: wp.array3d[real],
    loss: wp.array[real],
):
    """`hidden_sum` and `control_sum` are the memory of their plurals, number by number."""
    robot = wp.tid()
    for t in range(STEPS):
        for wave in range(CLOCK_WAVES):
            features[robot, t, wave] = clock[t, wave]
        mean = Vector()
        for node in range(NODES):
            mean += SHARE_OF_MEAN * x[robot, t, node]
        for node in range(NODES):
            offset = SENSOR_SCALE * (x[robot, t, node] - mean)
            velocity = v[robot, t, node]
            first = CLOCK_WAVES + 4 * node
            features[robot, t, first] = offset[0]
            features[robot, t, first + 1] = offset[1]
            features[robot, t, first + 2] = SENSOR_SCALE * velocity[0]
            features[robot, t, first + 3] = SENSOR_SCALE * velocity[1]
            free_v[robot, t, node] = DECAY * velocity + STEP_GRAVITY
        features[robot, t, FEATURES - 2] = mean[0]
        features[robot, t, FEATURES - 1] = mean[1]

        hidden = HiddenColumn()
        for feature in range(FEATURES):
            hidden += w0[robot, feature] * features[robot, t, feature]
        hidden_sums[robot, t] = hidden + b0[robot]
        control = ControlColumn()
        for unit in range(HIDDEN):
            control += w1[robot, unit] * tanh(hidden_sum[robot, t, unit])
        control_sums[robot, t] = control + b1[robot]

        for spring in range(SPRINGS):
            ends = edges[spring]
            d = x[robot, t, ends[1]] - x[robot, t, ends[0]]
            target = rest_length[spring] * (ONE + GAIN * tanh(control_sum[robot, t, spring]))
            pull = STEP_STIFFNESS * (ONE - target / wp.length(d)) * d
            wp.atomic_add(free_v, robot, t, ends[0], pull)
            wp.atomic_sub(free_v, robot, t, ends[1], pull)

        for node in range(NODES):
            old_x = x[robot, t, node]
            u = free_v[robot, t, node]
            if u[1] < ZERO and old_x[1] + DT * u[1] < GROUND_HEIGHT:
                x[robot, t + 1, node] = old_x + wp.max((GROUND_HEIGHT - old_x[1]) / u[1], ZERO) * u
                v[robot, t + 1, node] = Vector()
            else:
                x[robot, t + 1, node] = old_x + DT * u
                v[robot, t + 1, node] = u

    total = Vector()
    for node in range(NODES):
        total += x[robot, STEPS, node]
    loss[robot] = -SHARE_OF_MEAN * total[0]
