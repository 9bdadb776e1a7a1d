"""Quaternions, and spatial vectors: a twist is (turning, moving) and a wrench (torque, force)."""

# ruff: noqa: F403, F405, F821, F823, F841, RUF100, UP031
from pullback.language import *

TINY = 1e-15


def larger(a, b):
    """At a tie, each has half of the derivative, as central differences would give it."""
    return (0.5 if a == b else (1.0 if a > b else 0.0)) * (a - b) + b


def within(x, bounds):
    return clamp(x, bounds[0], bounds[1])


def unit(v):
    return v * (1 / norm(v))


def multiply(p, q):
    return vec(p[0] * q[0] - dot(p[1:], q[1:]), p[0] * q[1:] + q[0] * p[1:] + cross(p[1:], q[1:]))


def conjugate(q):
    return vec(q[0], -q[1:])


def rotate(q, v):
    twice = 2 * cross(q[1:], v)
    return v + q[0] * twice + cross(q[1:], twice)


def matrix_of(q):
    w, x, y, z = q
    a, b, c = 2 * q[1:]
    return mat(
        (1 - (b * y + c * z), a * y - c * w, a * z + b * w),
        (a * y + c * w, 1 - (a * x + c * z), b * z - a * w),
        (a * z - b * w, b * z + a * w, 1 - (a * x + b * y)),
    )


def quaternion_of(turn):
    squared = dot(turn, turn)
    if squared < 1e-8:
        return vec(1 - squared / 8, (0.5 - squared / 48) * turn)
    angle = sqrt(squared)
    return vec(cos(angle / 2), sin(angle / 2) / angle * turn)


def turn_of(q):
    """The axis times the angle, which is at most pi."""
    w, v = q[0], q[1:]
    if dot(v, v) < 1e-8:
        return 2 / w * (1 - dot(v, v) / (3 * w * w)) * v
    angle = 2 * atan2(norm(v), w)
    return (angle - 2 * pi if angle > pi else angle) / norm(v) * v


def turn_rate(turn, spin):
    """How fast a turn's axis times its angle changes, if the turned frame has this spin."""
    squared, bend = dot(turn, turn), cross(turn, spin)
    half = sqrt(squared) / 2
    factor = (
        1 / 12 + squared / 720 + squared**2 / 30240 if squared < 1e-3 else (1 - half / tan(half)) / squared
    )
    return spin + 0.5 * bend + factor * cross(turn, bend)


def at_point(twist, arm):
    return twist[3:] + cross(twist[:3], arm)


def wrench_at(arm, force, torque):
    return vec(torque + cross(arm, force), force)


def cross_motion(a, b):
    return vec(cross(a[:3], b[:3]), cross(a[:3], b[3:]) + cross(a[3:], b[:3]))


def cross_wrench(twist, wrench):
    spin = twist[:3]
    return vec(cross(spin, wrench[:3]) + cross(twist[3:], wrench[3:]), cross(spin, wrench[3:]))


def inertia_of(mass, arm, principal, frame):
    """Ten numbers: the mass, its first moment, and the tensor's diagonal and other entries."""
    scaled, moment = frame * principal, mass * arm
    along = moment * arm
    return vec(
        mass,
        moment,
        dot(scaled[0], frame[0]) + (along[1] + along[2]),
        dot(scaled[1], frame[1]) + (along[0] + along[2]),
        dot(scaled[2], frame[2]) + (along[0] + along[1]),
        dot(scaled[0], frame[1]) - moment[0] * arm[1],
        dot(scaled[0], frame[2]) - moment[0] * arm[2],
        dot(scaled[1], frame[2]) - moment[1] * arm[2],
    )


def momentum(body, twist):
    mass, moment, (xx, yy, zz, xy, xz, yz) = body[0], body[1:4], body[4:]
    tensor = mat((xx, xy, xz), (xy, yy, yz), (xz, yz, zz))
    spin, move = twist[:3], twist[3:]
    return vec(tensor @ spin + cross(moment, move), mass * move + cross(spin, moment))
