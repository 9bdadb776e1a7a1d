"""Several contacts for convex geoms that lie nearly flat on each other, chosen as MuJoCo chooses them."""

# ruff: noqa: F403, F405, F821, F823, F841, RUF100, UP031
from pullback.language import *

# Flat is within about 5 degrees.
FLAT_COSINE = 0.996
FLAT_SINE = 0.0888
MOST_CUTS = 2 * MOST_SIDES
patch: Field[2, MOST_CUTS, 3]  # A face or an edge that is being clipped, before and after a cut.


def corners_in(part):
    """A part of a geom is three of its vertices. Those that repeat the first come last."""
    return 1 + (part[1] != part[0]) + (part[2] != part[0] and part[2] != part[1])


def face_holding(g, part, n):
    """Face n of the part's first vertex, and its normal, which is 0 unless it holds the whole part."""
    f, earlier = face_at(g, part[0], n), 0
    holds = is_on_face(g, f, part[1]) and is_on_face(g, f, part[2])
    # Faces that MuJoCo has merged may overlap, and it takes only the first two at an edge.
    for m in range(n if holds and is_faceted(g) and part[1] != part[0] else 0):
        earlier += is_on_face(g, face_at(g, part[0], m), part[1])
    return f, (holds and earlier < 2) * listed_normal(g, f)


def opposed_faces(a, b, part, other_part, normal):
    """The two faces at the parts that are flattest on each other, or -1."""
    most, face, other_face = FLAT_COSINE, -1, -1
    for n in range(edges_at(a, part[0])):
        f, out = face_holding(a, part, n)
        for m in range(edges_at(b, other_part[0]) if dot(out, normal) > FLAT_SINE else 0):
            other, back = face_holding(b, other_part, m)
            if -dot(back, normal) > FLAT_SINE and -dot(out, back) > most:
                most, face, other_face = -dot(out, back), f, other
    return face, other_face


def edge_on_face(base, guest, part, guest_part, normal):
    """A face of the base that is across the normal, or -1, and the end of an edge that is flat on it."""
    most, face, start, end = FLAT_COSINE, -1, guest_part[0], 0
    for n in range(edges_at(base, part[0]) if corners_in(guest_part) < 3 else 0):
        f, out = face_holding(base, part, n)
        for m in range(edges_at(guest, start) if dot(out, normal) > most else 0):
            v = edge_at(guest, start, m) if corners_in(guest_part) == 1 else guest_part[1]
            along = geom_axes[guest] @ (corner_at(guest, v) - corner_at(guest, start))
            if abs(dot(along, out)) < FLAT_SINE * norm(along):
                most, face, end = dot(out, normal), f, v
                break
    return face, end


def clip_patch(g, f, up, count):
    """Cuts patch[0] down to what is over a face. Returns which patch then holds it, and its size."""
    is_edge, end, old = count == 2, face_corner(g, f, 0), 0
    for side in range(sides_of(g, f)):
        kept, start, end = 0, end, face_corner(g, f, side + 1)
        inward = unit(cross(end - start, up))
        for n in range(count):
            here, there = patch[old, n], patch[old, n + 1 if n + 1 < count else 0]
            room, next_room = dot(inward, here - start), dot(inward, there - start)
            is_in, is_next_in = room > -1e-12, next_room > -1e-12
            # A cut through a corner must not leave it twice, nor an edge be cut on its way back.
            if is_in != is_next_in and max(room, next_room) > 1e-12 and not (is_edge and n == 1):
                patch[1 - old, kept], kept = here + room / (room - next_room) * (there - here), kept + 1
            if is_next_in:
                patch[1 - old, kept], kept = there, kept + 1
        old, count = 1 - old, kept
    return old, count


def widest_quad(count):
    """Four corners of patch[0] that span a large area. For each first corner, the others creep forward."""
    corners, best, most = vec(0, 1, 2, 2), vec(0, 1, 2, 3), 0.0
    for first in range(count if count > 4 else 0):
        corners, which = vec(first, max(corners[1:], first + vec(1, 2, 3 if first > 0 else 2))), 3
        for _ in range(8 * count):
            moved = corners + (vec(0, 1, 2, 3) == which)
            i, j, k, m = moved % count
            area = norm(cross(patch[0, i] - patch[0, k], patch[0, j] - patch[0, m]))
            # A cap has many ties, which MuJoCo leaves to rounding. Going on gives a whole cap a square.
            if all(vec(moved[1:], first + count) > moved) and area > (1 - 1e-12) * most:
                corners, best, most, which = moved, moved % count, area, min(which, 2)
            elif which == 3:
                break
            else:
                which = 1 if which == 2 else 3
    return best


def lay_flat(c, a, b, part, other_part, normal, margin):
    """Clips a face or an edge to the other geom's face, and returns how many contacts that gave."""
    (face, other_face), base, guest, start, end = opposed_faces(a, b, part, other_part, normal), a, b, 0, 0
    # With no two faces, the geom that touches with fewer corners is the first to offer an edge.
    for n in range(2 if face < 0 else 0):
        if (n == 0) == (corners_in(other_part) < corners_in(part)):
            base, guest, under, over, heading = a, b, part, other_part, normal
        else:
            base, guest, under, over, heading = b, a, other_part, part, -normal
        (face, end), start = edge_on_face(base, guest, under, over, heading), over[0]
        if face >= 0:
            break
    if face < 0:
        return 0
    up, count = face_normal(base, face), 2
    slant = up
    if other_face >= 0:
        slant, count = -face_normal(b, other_face), sides_of(b, other_face)
        for n in range(count):
            patch[0, n] = face_corner(b, other_face, n)
    else:
        bulge = bulge_of(guest, -up @ geom_axes[guest])
        for n in range(2):
            patch[0, n] = placed(guest, corner_at(guest, (start, end)[n]) + bulge) - skin_of(guest) * up
    (old, count), level, found = clip_patch(base, face, up, count), dot(up, face_corner(base, face, 0)), 0
    for n in range(count):
        if dot(up, patch[old, n]) - level <= margin:
            patch[0, found], found = patch[old, n], found + 1
    corners = widest_quad(found)
    for n in range(min(found, 4)):
        corner = patch[0, corners[n]]
        height = dot(up, corner) - level
        gap = height * dot(up, slant)
        touch(c + n, gap, corner - height * up + gap / 2 * slant, slant if base == a else -slant)
    return found
