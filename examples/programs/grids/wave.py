"""Waves on a height field, and the view of a picture through them."""

# ruff: noqa: F403, F405, F821, F823, F841, RUF100
from pullback.language import *

H: Axis = about(min=1, max=8192)
W: Axis = about(min=1, max=8192)
dx: Setting = about(min=1e-18, max=1e18, unit="length", help="The size of a cell.")

height: State[H, W] = about(unit="length", help="The surface. It is 0 outside the grid.")
previous_height: State[H, W] = about(height, unit="length")
"""The surface a step earlier. By default it starts at rest."""
speed: Input[H, W] = about(min=0, unit="length/time", help="The speed of waves in each cell.")
damping: Input = about(0, min=0, unit="length", help="Viscosity over speed. Short waves fade first.")
bottom: Input[H, W, 3] = about(optional=True, help="The picture under the surface, in red, green and blue.")
refraction: Input = about(optional=True, unit="cells")
"""How far a slope of 1 shifts the view. Required with bottom."""

next_height: Field[H, W]
image: Output[H, W, 3] = about(needs=bottom, help="The bottom, if it is given, seen through the surface.")


def at(u, i, j):
    return u[i, j] if 0 <= i < H and 0 <= j < W else 0


def laplacian(u, i, j):
    return (at(u, i - 1, j) + at(u, i + 1, j)) + (at(u, i, j - 1) + at(u, i, j + 1) - 4 * u[i, j])


def step(k, t):
    drag = damping / dx
    for i, j in parallel(H, W):
        courant = speed[i, j] * (dt / dx)
        pull = (courant + drag) * laplacian(height, i, j) - drag * laplacian(previous_height, i, j)
        next_height[i, j] = 2 * height[i, j] - previous_height[i, j] + courant * pull
    previous_height = height
    height = next_height


def locate(seen, pixels):
    """The pixel before a coordinate that is clamped to the picture, and the way from there to the next."""
    if seen >= pixels - 1:
        return pixels - 1, 0
    if not seen >= 0:
        return 0, 0
    return int(seen), seen - floor(seen)


def colour(i, j, across):
    return at(bottom, i, j) + across * (at(bottom, i, j + 1) - at(bottom, i, j))


def observe():
    if not given(bottom):
        return
    bend = refraction / (2 * dx)
    for i, j in parallel(H, W):
        row, down = locate(i - bend * (at(height, i + 1, j) - at(height, i - 1, j)), H)
        column, across = locate(j - bend * (at(height, i, j + 1) - at(height, i, j - 1)), W)
        above = colour(row, column, across)
        image[i, j] = above + down * (colour(row + 1, column, across) - above)
