"""A sphere or a capsule against a box, worked out in the frame of the box."""

# ruff: noqa: F403, F405, F821, F823, F841, RUF100, UP031
from pullback.language import *


def ball_in_box(c, b, centre, radius):
    size = geom_size[b]
    toward = clamp(centre, -size, size) - centre
    distance = norm(toward)
    if distance > TINY:
        normal = toward / distance
    else:
        distance, normal = -UNBOUNDED, zeros(3)
        for i in range(3):
            depth = abs(size[i] - abs(centre[i]))
            if -depth > distance:
                distance, normal = -depth, -signs(centre[i]) * eye(3)[i]
    touch_in(c, b, centre, radius, distance, normal)


def sphere_box(c, a, b):
    ball_in_box(c, b, centre_in(b, a), geom_size[a, 0])


def way_out(centre, arm, size):
    """How far the segment centre ± arm must move to leave the box, and which way."""
    least, way = UNBOUNDED, zeros(3)
    for n in range(6):
        across = eye(3)[n] if n < 3 else cross(eye(3)[n % 3], unit(arm))
        if norm(across) >= TINY:
            across = unit(across)
            depth = dot(size, abs(across)) + abs(dot(arm, across)) - abs(dot(centre, across))
            if depth < least:
                least, way = depth, -signs(-dot(centre, across)) * across
    return least, way


def nearest_end(centre, arm, size):
    """Of the segment's ends that are over a face: the squared distance, the end, and how far the
    segment goes on over that face. Places on the segment go from -1 to 1."""
    least, place, onward = UNBOUNDED, 0.0, 0.0
    for end in (-1.0, 1.0):
        tip = centre + end * arm
        beyond = max(abs(tip) - size, 0)
        if sum(beyond > 0) <= 1 and dot(beyond, beyond) < least:
            least, place, onward = dot(beyond, beyond), end, 2.0
            for i in range(3):
                room = size[i] + end * sign(arm[i]) * tip[i]
                if beyond[i] == 0 and 0 < room < onward * abs(arm[i]):
                    onward = room / abs(arm[i])
    return least, place, -place * onward


def nearest_to_edge(start, arm, along, half):
    """Of the segments start ± arm and ± half * along: the places of their nearest points, the way between
    them, and the edge's end that counts as nearest, or 0. In MuJoCo that is any that stopped the search."""
    across = cross(along, arm)
    on_edge = dot(across, cross(start, arm)) / dot(across, across)
    end, on_edge = sign(on_edge) * (abs(on_edge) > half), clamp(on_edge, -half, half)
    place = dot(arm, on_edge * along - start) / dot(arm, arm)
    if abs(place) > 1:
        place = sign(place)
        on_edge = dot(along, start + place * arm)
        end, on_edge = sign(on_edge) if abs(on_edge) > half else end, clamp(on_edge, -half, half)
    return place, on_edge, start + place * arm - on_edge * along, end


def past_corner(corner, arm, size, place):
    """How far the segment goes on over the box from a corner, by an edge or across a face."""
    agree, spans = corner * signs(arm), 2 * size / max(abs(arm), TINY)
    if abs(sum(agree)) == 3:
        return False, 0.0
    way = sum(agree)
    odd = (1 - way * agree) / 2
    if dot(odd, arm) ** 2 > dot(arm, arm) / 2:
        return True, way * min(1 - way * place, dot(odd, spans))
    return True, -way * min(1 + way * place, min(spans + UNBOUNDED * odd))


def past_edge(corner, along, on_edge, arm, size, place):
    """Likewise from an edge that it crosses, over the face that it is flatter to."""
    agree, rates = corner * signs(arm), max(abs(arm), TINY)
    if sum(agree) != 0:
        return False, 0.0
    second, third = vec(along[2], along[:2]), vec(along[1:], along[0])
    inward = second if dot(second, abs(arm)) > dot(third, abs(arm)) else third
    way = -dot(inward, agree)
    spans = dot(inward, 2 * size / rates), dot(along, (size - way * signs(arm) * on_edge) / rates)
    return True, way * min(1 - way * place, spans[0], spans[1])


def capsule_box(c, a, b):
    """A ball at the segment's nearest point, and another as far along it as the box lies under it."""
    size, radius = geom_size[b], geom_size[a, 0]
    centre = centre_in(b, a)
    arm = geom_size[a, 1] * (geom_axis[a] @ geom_axes[b])
    # A segment that enters the box has no nearest point, so it is lifted out, and the contacts moved back.
    depth, way = way_out(centre, arm, size)
    lift = depth + radius if depth > 0 else 0.0
    centre += lift * way
    least, place, onward = nearest_end(centre, arm, size)
    has_two, corner, along, on_edge = True, zeros(3), zeros(3), 0.0
    # Ties go to the earlier edge, so their order is MuJoCo's: by the corners that they start from.
    for n in range(24):
        start, edge = 2.0 * (vec(n // 3, n // 6, n // 12) % 2) - 1, 1.0 * (vec(0, 1, 2) == n % 3)
        half, across, middle = dot(edge, size), cross(edge, arm), start * (1 - edge)
        if dot(start, edge) < 0 and half**2 * dot(across, across) >= TINY:
            own, other, between, end = nearest_to_edge(centre - middle * size, arm, edge, half)
            if dot(between, between) < least - TINY:
                least, place, on_edge = dot(between, between), own, other
                corner, along = middle + end * edge, edge
    if all(corner != 0):
        has_two, onward = past_corner(corner, arm, size, place)
    elif any(corner != 0):
        has_two, onward = past_edge(corner, along, on_edge, arm, size, place)
    for n in range(2):
        if n == 0 or has_two:
            ball_in_box(c + n, b, centre + (place + n * onward) * arm, radius)
            contact_gap[c + n] -= lift
            contact_point[c + n] -= geom_axes[b] @ (lift / 2 * way)
