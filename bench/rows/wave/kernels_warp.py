"""Warp's kernels. A strip's window is flat, with a border of zeros.

The rollout is linear, so the way back needs no history. It is written out as a stencil, since Warp's own
adjoint would scatter with atomics.
"""

from types import SimpleNamespace

import warp as wp
from harness.peer_warp import MODULE_OPTIONS, dense

from rows.wave.problem import SIDE, Medium

wp.set_module_options(MODULE_OPTIONS)

# The border on the left is this wide so that rows stay aligned.
LEFT = 8
PITCH = LEFT + SIDE + LEFT
Window = wp.array[float]


@wp.func
def laplacian(f: Window, c: int):
    return f[c - PITCH] + f[c + PITCH] + f[c - 1] + f[c + 1] - 4.0 * f[c]


def build(medium: Medium, span: int) -> SimpleNamespace:
    """A launch is [row, part of the row], and a thread takes `span` cells."""
    viscosity = medium.viscosity
    plain_factor = medium.courant**2 if medium.is_plain else 0.0

    @wp.func
    def first_cell(row: int, part: int):
        # The masks show the compiler that no index is negative, and so none needs wrapping.
        return ((row & 0xFFFF) + 1) * PITCH + LEFT + (part & 0xFFFF) * span

    @wp.kernel
    def plain(now: Window, then: Window):
        row, part = wp.tid()
        h, old = dense(now), dense(then)
        for j in range(span):
            c = first_cell(row, part) + j
            old[c] = 2.0 * h[c] - old[c] + plain_factor * laplacian(h, c)

    @wp.kernel
    def forward(now: Window, then: Window, carries: Window, courants: Window):
        """The carry is what the previous height takes from the next, so that a step takes one Laplacian."""
        row, part = wp.tid()
        h, new, carry, courant = dense(now), dense(then), dense(carries), dense(courants)
        for j in range(span):
            c = first_cell(row, part) + j
            k, here = courant[c], h[c]
            curvature = k * laplacian(h, c)
            new[c] = 2.0 * here + (k + viscosity) * curvature - carry[c]
            carry[c] = here + viscosity * curvature

    @wp.kernel
    def backward(now: Window, then: Window, adjoints: Window, laters: Window, courants: Window):
        """`now` is what the Laplacian is taken of. The earlier adjoint takes the place of the later."""
        row, part = wp.tid()
        spread, next_spread, courant = dense(now), dense(then), dense(courants)
        adjoint, later = dense(adjoints), dense(laters)
        for j in range(span):
            c = first_cell(row, part) + j
            k, here = courant[c], adjoint[c]
            earlier = 2.0 * here - later[c] + laplacian(spread, c)
            later[c] = earlier
            next_spread[c] = k * (k * earlier + viscosity * (earlier - here))

    @wp.kernel
    def begin(initial: Window, courants: Window, heights: Window, carries: Window):
        row, part = wp.tid()
        start, courant, h, carry = dense(initial), dense(courants), dense(heights), dense(carries)
        for j in range(span):
            c = first_cell(row, part) + j
            h[c] = start[c]
            carry[c] = start[c] + courant[c] * viscosity * laplacian(start, c)

    @wp.kernel
    def score_and_seed(
        targets: Window,
        courants: Window,
        now: Window,
        then: Window,
        adjoints: Window,
        laters: Window,
        squares: wp.array2d[float],
    ):
        row, part = wp.tid()
        target, courant, spread, old = dense(targets), dense(courants), dense(now), dense(then)
        adjoint, later = dense(adjoints), dense(laters)
        total = float(0.0)  # noqa: UP018  A bare literal would be a constant.
        for j in range(span):
            c = first_cell(row, part) + j
            miss = spread[c] - target[c]
            total += miss * miss
            if wp.static(medium.is_plain):
                spread[c] = miss
                old[c] = miss
            else:
                spread[c] = courant[c] * (courant[c] + viscosity) * miss
                adjoint[c] = miss
                later[c] = 0.0
        squares[row, part] = total

    @wp.kernel
    def finish(adjoints: Window, laters: Window, courants: Window, gradients: Window):
        """Adds the gradient by the previous height to that by the height."""
        row, part = wp.tid()
        adjoint, later, k, gradient = dense(adjoints), dense(laters), dense(courants), dense(gradients)
        for j in range(span):
            c = first_cell(row, part) + j
            across = k[c - PITCH] * later[c - PITCH] + k[c + PITCH] * later[c + PITCH]
            along = k[c - 1] * later[c - 1] + k[c + 1] * later[c + 1]
            gradient[c] = adjoint[c] - later[c] - viscosity * (across + along - 4.0 * k[c] * later[c])

    return SimpleNamespace(
        plain=plain,
        forward=forward,
        backward=backward,
        begin=begin,
        score_and_seed=score_and_seed,
        finish=finish,
    )
