"""Where two geoms touch. Each collider gives the contacts that MuJoCo's does, from contact c on."""

# ruff: noqa: F403, F405, F821, F823, F841, RUF100, UP031
from pullback.language import *

geom_centre: Field[ngeom, 3]
geom_axis: Field[ngeom, 3]  # Its z axis.
geom_axes: Field[ngeom, 3, 3]
geom_radius: Field[ngeom]  # Of a sphere around it.

CONTACTS = max(collision_end)
contact_gap: Field[CONTACTS]
contact_point: Field[CONTACTS, 3]  # Midway between the surfaces.
contact_normal: Field[CONTACTS, 3]  # From the first geom to the second.


def place_geoms():
    for n in range(ncollider):
        g = collider_geomid[n]
        geom_centre[g], quat = pose_of(geom_bodyid[g], geom_pos[g], geom_quat[g])
        geom_axes[g], geom_axis[g], size = matrix_of(quat), matrix_of(quat)[:, 2], geom_size[g]
        is_round = geom_type[g] in (SPHERE, CAPSULE)
        size *= MESH_SLACK if geom_type[g] == MESH else 1.0
        geom_radius[g] = size[0] + (geom_type[g] == CAPSULE) * size[1] if is_round else norm(size)


def touch(c, gap, point, normal):
    contact_gap[c], contact_point[c], contact_normal[c] = gap, point, normal


def touch_in(c, b, centre, radius, distance, normal):
    """A ball whose centre is a distance from geom b. The centre and the normal are in that geom's frame."""
    point = centre + (radius + distance) / 2 * normal
    touch(c, distance - radius, geom_centre[b] + geom_axes[b] @ point, geom_axes[b] @ normal)


def centre_in(b, a):
    """Geom a's centre, in the frame of geom b."""
    return (geom_centre[a] - geom_centre[b]) @ geom_axes[b]


def signs(v):
    """Like sign, but 0 counts as negative."""
    return 2 * (v > 0) - 1.0


def height_over(plane, point):
    return dot(geom_axis[plane], point - geom_centre[plane])


def plane_ball(c, plane, centre, radius):
    gap = height_over(plane, centre) - radius
    touch(c, gap, centre - (radius + gap / 2) * geom_axis[plane], geom_axis[plane])


def ball_ball(c, a, b, centre, radius, other, other_radius):
    distance, normal = norm(other - centre), other - centre
    if distance < TINY:
        normal = cross(geom_axis[a], geom_axis[b])
        normal = vec(1.0, 0, 0) if norm(normal) < TINY else normal
    gap = distance - radius - other_radius
    touch(c, gap, centre + (radius + gap / 2) * unit(normal), unit(normal))


def plane_capsule(c, a, b):
    for end in range(2):
        plane_ball(
            c + end, a, geom_centre[b] + (1 - 2 * end) * geom_size[b, 1] * geom_axis[b], geom_size[b, 0]
        )


def plane_ellipsoid(c, a, b):
    lowest = geom_size[b] * unit(geom_size[b] * (geom_axis[a] @ geom_axes[b]))
    plane_ball(c, a, geom_centre[b] - geom_axes[b] @ lowest, 0)


def plane_cylinder(c, a, b):
    """The lowest point of each rim, and two more of the lower rim."""
    normal, (radius, half, _) = geom_axis[a], geom_size[b]
    down = -geom_axis[b] if dot(normal, geom_axis[b]) > 0 else geom_axis[b]
    out = cross(down, cross(down, normal))
    out = unit(out) if dot(out, out) >= TINY else geom_axes[b, :, 0]
    lower, side = geom_centre[b] + half * down, sqrt(0.75) * radius * cross(out, down)
    plane_ball(c, a, lower + radius * out, 0)
    plane_ball(c + 1, a, lower + radius * out - 2 * half * down, 0)
    plane_ball(c + 2, a, lower - radius / 2 * out + side, 0)
    plane_ball(c + 3, a, lower - radius / 2 * out - side, 0)


def plane_box(c, a, b):
    """The lower one of each two opposite corners."""
    for n in range(4):
        corner = geom_axes[b] @ (geom_size[b] * vec(1, 1 - 2 * (n % 2), 1 - 2 * (n // 2)))
        plane_ball(c + n, a, geom_centre[b] + (-corner if dot(corner, geom_axis[a]) > 0 else corner), 0)


def sphere_capsule(c, a, b):
    along = clamp(dot(geom_axis[b], geom_centre[a] - geom_centre[b]), -geom_size[b, 1], geom_size[b, 1])
    ball_ball(
        c, a, b, geom_centre[a], geom_size[a, 0], geom_centre[b] + along * geom_axis[b], geom_size[b, 0]
    )


def sphere_cylinder(c, a, b):
    centre, (radius, half, _) = geom_centre[a], geom_size[b]
    along = dot(geom_axis[b], centre - geom_centre[b])
    out, up = centre - geom_centre[b] - along * geom_axis[b], sign(along) * geom_axis[b]
    if norm(out) < radius and half - abs(along) < radius - norm(out):
        gap = abs(along) - half - geom_size[a, 0]
        touch(c, gap, centre - (geom_size[a, 0] + gap / 2) * up, -up)
    elif abs(along) < half:
        ball_ball(c, a, b, centre, geom_size[a, 0], centre - out, radius)
    else:
        ball_ball(c, a, b, centre, geom_size[a, 0], geom_centre[b] + half * up + radius * unit(out), 0)


def capsule_capsule(c, a, b):
    """The segments' nearest points, or one pair of them for each end of the first if they are parallel."""
    own, other, apart = geom_axis[a], geom_axis[b], geom_centre[b] - geom_centre[a]
    half, other_half, across = geom_size[a, 1], geom_size[b, 1], cross(own, other)
    is_parallel = dot(across, across) <= 1e-8
    for n in range(2):
        if n == 0 or is_parallel:
            s = (2 * n - 1) * half
            if not is_parallel:
                s = clamp(dot(across, cross(apart, other)) / dot(across, across), -half, half)
            t = dot(other, s * own - apart)
            if abs(t) > other_half:
                t = sign(t) * other_half
                s = clamp(dot(own, apart + t * other), -half, half)
            first, second = geom_centre[a] + s * own, geom_centre[b] + t * other
            ball_ball(c + n, a, b, first, geom_size[a, 0], second, geom_size[b, 0])


def collide(p, margin):
    (a, b), kind, c = collision_geoms[p], collision_type[p], collision_adr[p]
    if kind == 10 * PLANE + SPHERE:
        plane_ball(c, a, geom_centre[b], geom_size[b, 0])
    elif kind == 10 * PLANE + CAPSULE:
        plane_capsule(c, a, b)
    elif kind == 10 * PLANE + ELLIPSOID:
        plane_ellipsoid(c, a, b)
    elif kind == 10 * PLANE + CYLINDER:
        plane_cylinder(c, a, b)
    elif kind == 10 * PLANE + BOX:
        plane_box(c, a, b)
    elif kind == 10 * PLANE + MESH:
        plane_mesh(c, a, b, margin)
    elif kind == 10 * SPHERE + SPHERE:
        ball_ball(c, a, b, geom_centre[a], geom_size[a, 0], geom_centre[b], geom_size[b, 0])
    elif kind == 10 * SPHERE + CAPSULE:
        sphere_capsule(c, a, b)
    elif kind == 10 * SPHERE + CYLINDER:
        sphere_cylinder(c, a, b)
    elif kind == 10 * SPHERE + BOX:
        sphere_box(c, a, b)
    elif kind == 10 * CAPSULE + CAPSULE:
        capsule_capsule(c, a, b)
    elif kind == 10 * CAPSULE + BOX:
        capsule_box(c, a, b)
    elif kind == 10 * BOX + BOX:
        box_box(c, a, b, margin)
    elif kind == -1 or kind in CONVEX_PAIRS:
        convex_convex(p, a, b, margin)
