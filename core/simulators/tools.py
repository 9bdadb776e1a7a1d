"""Rigid tools that push points. The build writes this out where a simulator imports it."""

# ruff: noqa: F403, F405, F821, F823, F841, RUF100, UP031
from pullback.language import *

T: Axis = about(min=1, max=64)
R: Axis = about(rotations=D)
K: Axis = about(min=1)

path_duration: Setting = about(optional=True, above=0, unit="time")
"""When tools reach the end of tool_path and tool_turn. By default it is steps * dt."""

tool_shape: IntInput[T] = about(optional=True, min=0, max=68)
"""0: sphere. 1: capsule. 2: box. 3: cylinder. 4: plane. 5 on: a mesh of tool_distance."""
tool_size: Input[T, D] = about(needs=tool_shape, min=0, unit="length")
"""A radius and half a length along its own axis 1, a box's half sides, or the cell of a mesh's distances."""
tool_distance: Input[M, X, Y, Z] = about(optional=True, needs=tool_shape, unit="cells")
"""Each mesh's signed distance, on a grid that is centred on the tool. In 2D, X is 1."""
tool_friction: Input[T] = about(0, needs=tool_shape, min=0, help="The Coulomb coefficient.")
tool_position: State[T, D] = about(0, needs=tool_shape, unit="length", help="Each tool's centre.")
tool_rotation: State[T, R] = about(0, needs=tool_shape, unit="radians", help="Its axis times its angle.")
tool_path: Input[K, T, D] = about(optional=True, needs=tool_shape, unit="length")
"""How far each has moved at K evenly spaced times, of which the last is path_duration."""
tool_turn: Input[K, T, R] = about(optional=True, needs=tool_shape, unit="radians")
"""The integral of its spin until then."""
tool_velocity: Input[steps, T, D] = about(
    0, needs=tool_shape, unit="length/time", help="Added to the path's."
)
tool_spin: Input[steps, T, R] = about(0, needs=tool_shape, unit="radians/time", help="Added to the path's.")
tool_last_velocity: State[T, D] = about(0, needs=tool_shape, unit="length/time", help="In the step before.")
tool_last_spin: State[T, R] = about(0, needs=tool_shape, unit="radians/time", help="In the step before.")
tool_slip: State[N, T, D] = about(0, needs=tool_shape, unit="length")
"""How far each point has strayed from where a tool's friction holds it."""

tool_axes: Field[T, D, D]
tool_force: Output[T, D] = about(needs=tool_shape, unit="force", help="On each tool, in the step to come.")
tool_torque: Output[T, R] = about(needs=tool_shape, unit="force*length", help="Likewise, about its centre.")

SPHERE = 0
CAPSULE = 1
BOX = 2
CYLINDER = 3
PLANE = 4
FIRST_MESH = 5


def quaternion(turn):
    square = dot(turn, turn)
    if square < 1e-6:
        return 1 - square / 8 + square**2 / 384, (0.5 - square / 48 + square**2 / 3840) * turn
    angle = sqrt(square)
    return cos(angle / 2), sin(angle / 2) / angle * turn


def turned(rotation, turn):
    """The rotation after a further turn. In 3D its angle is at most pi."""
    if D == 2:
        return rotation + turn
    (a, u), (b, w) = quaternion(turn), quaternion(rotation)
    real, axis = a * b - dot(u, w), a * w + b * u + cross(u, w)
    real, axis, square = abs(real), (axis if real >= 0 else -axis), dot(axis, axis)
    if square < 1e-6:
        return (2 + square / 3 + 3 / 20 * square**2) * axis
    return 2 * atan2(sqrt(square), real) / sqrt(square) * axis


def axes_of(rotation):
    if D == 2:
        c, s = cos(rotation[0]), sin(rotation[0])
        return mat((c, -s), (s, c))
    real, u = quaternion(rotation)
    skew = mat((0, -u[2], u[1]), (u[2], 0, -u[0]), (-u[1], u[0], 0))
    return eye(3) + 2 * (real * skew + skew @ skew)


def orient_tools():
    for tool in parallel(T):
        assert tool_shape[tool] < FIRST_MESH + (M if given(tool_distance) else 0), (
            "tool_shape[%d] is a mesh that tool_distance does not hold" % tool
        )
        assert tool_shape[tool] < FIRST_MESH or (
            tool_size[tool, 0] > 0 and min(vec(X, Y, Z)[3 - D :]) >= 3
        ), "tool %d is a mesh, which needs a tool_size above 0 and 3 or more distances on each axis" % tool
        tool_axes[tool] = axes_of(tool_rotation[tool])


def box_distance(excess):
    return norm(max(excess, 0)) if max(excess) > 0 else max(excess)


def mesh_distance(mesh, point):
    """By quadratic splines, so that the normal has no jumps."""
    counts = vec(X, Y, Z)[3 - D :]
    shifted = point + 0.5 * counts - 1
    if not (all(shifted >= 0) and all(shifted < counts - 2)):
        return 1e9
    first, t = int(shifted), shifted - floor(shifted)
    weights = mat(0.5 * (1 - t) ** 2, 0.75 - (t - 0.5) ** 2, 0.5 * t**2).T
    summed = 0.0
    for i in range(3 if D == 3 else 1):
        for j in range(3):
            row = (first[0] + i if D == 3 else 0, first[D - 2] + j)
            line = 0.0
            for k in range(3):
                line += weights[D - 1, k] * tool_distance[mesh, row[0], row[1], first[D - 1] + k]
            summed += (weights[0, i] if D == 3 else 1) * weights[D - 2, j] * line
    return summed


def distance(point, shape, size):
    """Signed, from a point in a tool's own axes."""
    across = point * (1 - eye(D)[1])
    if given(tool_distance) and shape >= FIRST_MESH:
        return size[0] * mesh_distance(shape - FIRST_MESH, point / size[0])
    if shape == PLANE:
        return point[1]
    if shape == BOX:
        return box_distance(abs(point) - size)
    if shape == CYLINDER:
        return box_distance(vec(norm(across) - size[0], abs(point[1]) - size[1]))
    half_length = size[1] if shape == CAPSULE else 0
    return norm(point - clamp(point[1], -half_length, half_length) * eye(D)[1]) - size[0]


def contact(tool, p, deepest):
    """A point's gap from a tool, their closing speed if they meet, its change of velocity, and its new slip.

    A tool takes away half the speed by which the point would end the step inside it. Friction is a spring
    and a damper, up to Coulomb's limit. These shares leave a step stable, and the force has no jumps.
    """
    arm, spin = x[p] - tool_position[tool], tool_last_spin[tool]
    relative = (
        v[p] - tool_last_velocity[tool] - (cross(spin, arm) if D == 3 else spin[0] * vec(-arm[1], arm[0]))
    )
    point = arm @ tool_axes[tool]
    gap = distance(point, tool_shape[tool], tool_size[tool])
    closing, kick, slip = 0.0, zeros(D), zeros(D)
    if gap < dt * sum(abs(relative)):
        normal = tool_axes[tool] @ grad(distance)(point, tool_shape[tool], tool_size[tool])
        if given(tool_distance) and norm(normal) > 0:
            normal *= 1 / norm(normal)
        push = -0.5 * (max(gap, -deepest) * (1 / dt) + dot(relative, normal))
        if push > 0:
            closing = -dot(relative, normal)
            sliding = relative + closing * normal
            slip = tool_slip[p, tool] - dot(tool_slip[p, tool], normal) * normal + dt * sliding
            hold, limit = 0.25 / dt * slip + 0.5 * sliding, tool_friction[tool] * push
            share = limit / norm(hold) if norm(hold) > limit else (1 if limit > 0 else 0)
            kick, slip = push * normal - share * hold, share * slip
    return gap, closing, kick, slip


def touch_tools(p, t, deepest):
    """The change of a point's velocity. A push grows with the depth up to `deepest`."""
    summed = zeros(D)
    for tool in range(T):
        gap, closing, kick, slip = contact(tool, p, deepest)
        assert t > 0 or not gap < -deepest, "the body starts inside tools[%d]; move them apart" % tool
        assert not dt * closing > deepest, (
            "tools[%d] meets the body too fast for one step; try a smaller dt" % tool
        )
        tool_slip[p, tool] = slip
        summed += kick
    return summed


def leg(path, tool, j):
    if j >= K:
        return 0 * path[0, tool]
    return path[j, tool] - path[j - 1, tool] if j > 0 else path[j, tool]


def pace(path, tool, t):
    """The mean rate along a path in the step from t, which may round a corner."""
    assert given(path_duration) or start_step == 0, "a rollout that goes on along a path needs path_duration"
    rate = K / (path_duration if given(path_duration) else max(steps, 1) * dt)
    assert rate * dt <= 1.000001, "a path may have at most one point for each step"
    along = min(rate * t, K)
    share = min((floor(along) + 1 - along) * (1 / (rate * dt)), 1)
    return rate * (share * leg(path, tool, int(along)) + (1 - share) * leg(path, tool, int(along) + 1))


def move_tool(tool, k, t, velocity, spin):
    velocity += tool_velocity[k, tool] + (pace(tool_path, tool, t) if given(tool_path) else 0)
    spin += tool_spin[k, tool] + (pace(tool_turn, tool, t) if given(tool_turn) else 0)
    tool_position[tool] += dt * velocity
    tool_rotation[tool] = turned(tool_rotation[tool], dt * spin)
    tool_last_velocity[tool], tool_last_spin[tool] = velocity, spin


def weigh_tools(p, point_mass, deepest):
    for tool in range(T):
        load = -point_mass / dt * contact(tool, p, deepest)[2]
        tool_force[tool] += load
        tool_torque[tool] += cross(x[p] - tool_position[tool], load)
