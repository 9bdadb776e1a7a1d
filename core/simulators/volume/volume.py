"""Views of a density in the unit cube, by ray marching. It has no time, and only frame 0."""

# ruff: noqa: F403, F405, F821, F823, F841, RUF100
from pullback.language import *

# These limits keep a sample within a small part of a voxel of its place in float32.
X: Axis = about(min=1, max=1024)
Y: Axis = about(min=1, max=1024)
Z: Axis = about(min=1, max=1024)
V: Axis = about(min=1, max=65536)
resolution: Setting = about(min=1, max=8192, help="Pixels along a side of a view.")
ray_step: Setting = about(min=1e-4, max=1e3, unit="length", help="The distance between a ray's samples.")
shading: Setting = about("sum", choices=["sum", "absorption"])
"""A pixel is its ray's depth, or 1 - exp(-depth)."""

density: Input[X, Y, Z] = about(unit="1/length")
"""The voxels, which fill the unit cube around the origin. Axis 1 is up."""
camera_angle: Input[V] = about(unit="radian")
"""Each view's angle around axis 1, from axis 2 towards axis 0."""
camera_distance: Input = about(above=0, max=1e3, unit="length")
"""The cameras' distance from the origin, which they look at."""
field_of_view: Input = about(above=0, max=1e6, help="The tangent of half the angle that a view spans.")

image: Output[V, resolution, resolution] = about(help="The views. Row 0 is the top.")

# Cameras are level with the middle of the cube, so a ray and its mirror image share their cells and weights.
# `folded` has the upper half of the voxels, each beside its mirror image. A border of two zeros holds the
# samples that rounding takes outside.
VOXELS = vec(X, Y, Z)
CORNER = vec(-2, Y // 2 - 1, -2)
SIDES = VOXELS + 2 - CORNER
HALF = (resolution + 1) // 2
folded: Field[SIDES[1], SIDES[0], SIDES[2], 2]
shades: Field[V, HALF, resolution, 2]


def voxel(x, y, z):
    return density[x, y, z] if 0 <= x < X and 0 <= y < Y and 0 <= z < Z else 0


def mix(a, b, share):
    return a + share * (b - a)


def face(x, y, z, v, w):
    lower = mix(folded[y, x, z], folded[y, x, z + 1], w)
    return mix(lower, mix(folded[y + 1, x, z], folded[y + 1, x, z + 1], w), v)


def sample(point):
    x, y, z = clamp(int(point), 0, SIDES - 2)
    u, v, w = point - floor(point)
    return mix(face(x, y, z, v, w), face(x + 1, y, z, v, w), u)


def clip(start, stride):
    """The first sample that can meet a voxel, and the one after the last."""
    enters, leaves = 0, 2**24
    for axis in range(3):
        pace = 1 / (stride[axis] if abs(stride[axis]) > 1e-20 else 1e-20)
        low, high = (-1 - start[axis]) * pace, (VOXELS[axis] - start[axis]) * pace
        enters, leaves = max(enters, min(low, high)), min(leaves, max(low, high))
    return clamp(int(vec(min(enters, 2**24), max(leaves, 0))), 0, 2**24) + 1


def shade(depth):
    if shading == "sum":
        return depth
    # 1 - exp(-depth) would cancel where the depth is small.
    half = tanh(depth / 2)
    return 2 * half / (1 + half) if abs(depth) < 1 else 1 - exp(-depth)


def observe():
    for y, x, z in parallel(SIDES[1], SIDES[0], SIDES[2]):
        a, b, c = vec(x, y, z) + CORNER
        folded[y, x, z] = vec(voxel(a, b, c), voxel(a, Y - 1 - b, c))

    for view, row, column in parallel(V, HALF, resolution):
        s, c = sin(camera_angle[view]), cos(camera_angle[view])
        right = field_of_view * ((2 * column + 1 - resolution) / resolution)
        up = field_of_view * ((resolution - 2 * row - 1) / resolution)
        start = (camera_distance * vec(s, 0, c) + 0.5) * VOXELS - 0.5
        stride = ray_step / norm(vec(1, right, up)) * vec(right * c - s, up, -right * s - c) * VOXELS
        first, end = clip(start, stride)
        total = zeros(2)
        for n in range(first, end):
            total += sample(start - CORNER + n * stride)
        shades[view, row, column] = vec(shade(ray_step * total[0]), shade(ray_step * total[1]))

    for view, row, column in parallel(V, resolution, resolution):
        pair = shades[view, min(row, resolution - 1 - row), column]
        image[view, row, column] = pair[0] if row < HALF else pair[1]
