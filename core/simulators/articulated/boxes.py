"""Two boxes. They meet across the axis along which they overlap least: a face's, or that of two edges."""

# ruff: noqa: F403, F405, F821, F823, F841, RUF100, UP031
from pullback.language import *

MOST_CORNERS = 8
outline: Field[2, MOST_CORNERS, 3]  # A face that is being clipped, before and after a cut.


def axis_of(g, i):
    """With no gather, where i depends on the data."""
    return geom_axes[g] @ (1.0 * (vec(0, 1, 2) == i % 3))


def half_of(g, i):
    return dot(geom_size[g], 1.0 * (vec(0, 1, 2) == i % 3))


def widest_gaps(a, b):
    """The gap across the best face and its number, the second box's from 3, and likewise for two edges."""
    turn, own, other = geom_axes[a].T @ geom_axes[b], geom_size[a], geom_size[b]
    apart = geom_centre[b] - geom_centre[a]
    seen = apart @ geom_axes[a]
    gaps = vec(abs(seen) - own - abs(turn) @ other, abs(apart @ geom_axes[b]) - other - own @ abs(turn))
    face_gap, face = gaps[0], 0
    for n in range(1, 6):
        if gaps[n] > face_gap:
            face_gap, face = gaps[n], n
    edge_gap, edges = face_gap, -1
    for n in range(9):
        across = cross(eye(3)[n // 3], turn[:, n % 3])
        if dot(across, across) >= 1e-16:
            across = unit(across)
            gap = abs(dot(across, seen)) - dot(own, abs(across)) - dot(other, abs(across @ turn))
            if gap - 1e-6 * abs(gap) > edge_gap:
                edge_gap, edges = gap, n
    return face_gap, face, edge_gap, edges


def leading_edge(g, i, toward, is_flipped):
    """The middle of the edge along axis i that is farthest in a direction, or of one that ties with it."""
    lean, others = toward @ geom_axes[g], vec(0, 1, 2) != i
    sides = signs(lean) * (1 - 2 * is_flipped * (abs(lean) < 1e-9))
    return geom_centre[g] + geom_axes[g] @ (others * sides * geom_size[g])


def edge_edge(c, a, b, i, j, normal):
    own, other, half, other_half = axis_of(a, i), axis_of(b, j), half_of(a, i), half_of(b, j)
    cosine, least, first, second = dot(own, other), UNBOUNDED, zeros(3), zeros(3)
    for n in range(4):
        start, other_start = leading_edge(a, i, normal, n // 2), leading_edge(b, j, -normal, n % 2)
        ahead, other_ahead = dot(own, other_start - start), dot(other, other_start - start)
        s = (ahead - cosine * other_ahead) / (1 - cosine**2) if 1 - cosine**2 >= TINY else 0.0
        t = clamp(cosine * clamp(s, -half, half) - other_ahead, -other_half, other_half)
        start, other_start = start + clamp(ahead + cosine * t, -half, half) * own, other_start + t * other
        if norm(other_start - start) < least:
            least, first, second = norm(other_start - start), start, other_start
    touch(c, dot(second - first, normal), (first + second) / 2, normal)


def clip_outline(count, size):
    """Cuts outline[0] down to the rectangle ± size, and returns how many corners it then has."""
    for side in range(4):
        old, kept, outward = side % 2, 0, (1 - 2 * (side % 2)) * eye(3)[side // 2]
        for n in range(min(count, MOST_CORNERS)):
            here, there = outline[old, n], outline[old, n + 1 if n + 1 < count else 0]
            out, next_out = dot(outward, here) - size[side // 2], dot(outward, there) - size[side // 2]
            if out <= 0 and kept < MOST_CORNERS:
                outline[1 - old, kept], kept = here, kept + 1
            if out * next_out < 0 and kept < MOST_CORNERS:
                outline[1 - old, kept], kept = here + out / (out - next_out) * (there - here), kept + 1
        count = kept
    return count


def face_face(c, a, b, face, margin):
    """The corners of the other box's most opposed face, once it is clipped to this one."""
    base, guest = (a, b) if face < 3 else (b, a)
    apart = geom_centre[guest] - geom_centre[base]
    up = -signs(-dot(axis_of(base, face), apart)) * axis_of(base, face)
    frame = mat(axis_of(base, face + 1), axis_of(base, face + 2), up)
    size = vec(half_of(base, face + 1), half_of(base, face + 2), half_of(base, face))
    lean = abs(up @ geom_axes[guest])
    j = 0 if lean[0] >= max(lean[1:]) else (1 if lean[1] >= lean[2] else 2)
    middle = frame @ (apart - signs(dot(up, axis_of(guest, j))) * half_of(guest, j) * axis_of(guest, j))
    wide = half_of(guest, j + 1) * (frame @ axis_of(guest, j + 1))
    long = half_of(guest, j + 2) * (frame @ axis_of(guest, j + 2))
    for n in range(4):
        outline[0, n] = middle + (1, -1, -1, 1)[n] * wide + (1, 1, -1, -1)[n] * long
    found = 0
    for n in range(min(clip_outline(4, size), MOST_CORNERS)):
        x, y, z = outline[0, n]
        is_new = z - size[2] <= margin
        # A cut through a corner leaves it twice.
        for m in range(min(found, MOST_CORNERS)):
            is_new = is_new and norm(outline[1, m, :2] - vec(x, y)) >= 1e-7 * norm(size[:2])
        if is_new:
            point = geom_centre[base] + vec(x, y, (z + size[2]) / 2) @ frame
            touch(c + found, z - size[2], point, up if face < 3 else -up)
            outline[1, found], found = vec(x, y, z), found + 1


def box_box(c, a, b, margin):
    face_gap, face, edge_gap, edges = widest_gaps(a, b)
    if edge_gap <= margin + 1e-13 * sum(geom_size[a] + geom_size[b]):
        normal, is_edge = zeros(3), edges >= 0
        if is_edge:
            normal = unit(cross(axis_of(a, edges // 3), axis_of(b, edges)))
            normal *= -signs(-dot(normal, geom_centre[b] - geom_centre[a]))
            # A face holds a stack with more points, so it wins over edges that are nearly as good and alike.
            is_alike = abs(dot(normal, axis_of(a, face) if face < 3 else axis_of(b, face))) > 0.99
            is_edge = not (is_alike and edge_gap < face_gap + 0.05 * abs(face_gap) + TINY)
        if is_edge:
            edge_edge(c, a, b, edges // 3, edges % 3, normal)
        else:
            face_face(c, a, b, face, margin)
