"""Curved shapes that MuJoCo collides by a general search. These give the contacts that it converges to."""

# ruff: noqa: F403, F405, F821, F823, F841, RUF100, UP031
from pullback.language import *

MOST_REFINEMENTS = 64
# Within 5 degrees of a cylinder's cap, MuJoCo lays a capsule flat on it, and takes the cap as a polygon.
FLAT_COSINE = 0.996
FLAT_SINE = 0.0888
CAP_SIDES = 16


def sphere_ellipsoid(c, a, b):
    """The nearest point is size**2 * slope, for the root of an equation that is concave in the shift."""
    size, centre = geom_size[b], centre_in(b, a)
    centre += TINY * signs(centre)  # Deep inside, the middle plane has two nearest points.
    excess = size**2 - min(size) ** 2
    shift = max(size * abs(centre) - excess)
    for _ in range(MOST_REFINEMENTS):
        scaled = size * centre / (excess + shift)
        change = (norm(scaled) - 1) * dot(scaled, scaled) / dot(scaled, scaled / (excess + shift))
        shift += change
        if abs(change) <= 1e-12 * shift:
            break
    slope = centre / (excess + shift)
    touch_in(c, b, centre, geom_size[a, 0], (shift - min(size) ** 2) * norm(slope), -unit(slope))


def across_rim(centre, arm, radius, half):
    """The best normal of a rim that is also across the segment, along which the rim is an ellipse."""
    level = unit(vec(-arm[1], arm[0], 0))
    rising = cross(unit(arm), level)
    x, y = dot(centre, level), abs(dot(centre, rising)) - half * rising[2]
    minor = radius**2 * (unit(arm)[2] ** 2 + 1e-20)  # Its shorter radius, squared.
    # Newton's method for the normal's lean, which it nears from one side.
    lean, focal = 0.0, radius**2 - minor
    for _ in range(MOST_REFINEMENTS):
        cube = sqrt((radius * lean) ** 2 + minor) ** 3
        rate, before = y + focal * minor / cube, lean
        if rate <= TINY:
            break
        lean = (x - focal * radius**2 * lean**3 / cube) / rate
        if abs(lean - before) <= 1e-12 * abs(lean):
            break
    return unit(lean * level + signs(dot(centre, rising)) * rising)


def rim_toward(v, radius, half):
    return vec(radius / max(norm(v[:2]), TINY) * v[:2], signs(v[2]) * half)


def segment_cylinder(centre, arm, radius, half):
    """The distance, negative inside, the cylinder's normal, and the place on the segment, from -1 to 1."""
    is_upright = norm(arm[:2]) < 1e-9 * norm(arm)
    most, normal, place = -UNBOUNDED, zeros(3), 0.0
    # The distance is the widest gap along any direction, which is that of the side, a cap or a rim.
    for n in range(5):
        at, out = 0.0, vec(0, 0, signs(centre[2]))
        if n == 0:
            at = -signs(dot(out, arm))
        elif n == 1:
            if is_upright:
                at = (clamp(centre[2] + arm[2], -half, half) + clamp(centre[2] - arm[2], -half, half)) / 2
                at = clamp((at - centre[2]) / arm[2], -1, 1)
            else:
                at = clamp(-dot(centre[:2], arm[:2]) / dot(arm[:2], arm[:2]), -1, 1)
            out = vec((centre + at * arm)[:2], 0)
            if norm(out) < 1e-12 * radius:
                out = vec(1.0, 0, 0) if is_upright else vec(-arm[1], arm[0], 0)
        elif n < 4:
            at = 2.0 * n - 5
            out = centre + at * arm - rim_toward(centre + at * arm, radius, half)
        elif not is_upright:
            out = across_rim(centre, arm, radius, half)
            at = clamp(dot(arm, rim_toward(out, radius, half) - centre) / dot(arm, arm), -1, 1)
        if norm(out) > TINY:
            out = unit(out)
            gap = dot(centre, out) - abs(dot(arm, out)) - radius * norm(out[:2]) - half * abs(out[2])
            if gap > most + 1e-14 * radius:
                most, normal, place = gap, out, at
    return most, normal, place


def span_over_cap(centre, arm, radius):
    """The places between which the segment is over the cap's polygon."""
    low, high = -1.0, 1.0
    for n in range(CAP_SIDES):
        angle = (2 * n + 1) * pi / CAP_SIDES
        out = vec(cos(angle), sin(angle), 0)
        room, rate = radius * cos(pi / CAP_SIDES) - dot(out, centre), dot(out, arm)
        if abs(rate) > TINY:
            low, high = (low, min(high, room / rate)) if rate > 0 else (max(low, room / rate), high)
        elif room < 0:
            low = UNBOUNDED
    return low, high


def capsule_cylinder(c, a, b, margin, may_have_two):
    (radius, half, _), own = geom_size[b], geom_size[a, 0]
    centre, axis = centre_in(b, a), geom_axis[a] @ geom_axes[b]
    arm = geom_size[a, 1] * axis
    distance, normal, place = segment_cylinder(centre, arm, radius, half)
    if distance - own < margin:
        low, high = 1.0, -1.0
        if may_have_two and abs(normal[2]) > FLAT_COSINE and abs(axis[2]) < FLAT_SINE:
            low, high = span_over_cap(centre, arm, radius)
        up = vec(0, 0, signs(normal[2]))
        if low <= high and dot(up, centre + (low if dot(up, arm) > 0 else high) * arm) - half - own < margin:
            for n in range(2):
                point = centre + (low, high)[n] * arm
                touch_in(c + n, b, point, own, dot(up, point) - half, -up)
        else:
            touch_in(c, b, centre + place * arm, own, distance, -normal)
