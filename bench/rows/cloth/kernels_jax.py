"""The residual of an AVF step of stvk springs, and its Jacobian, in JAX.

The springs are sorted into bands by how far apart their nodes' indices are. A band is then read with slices,
which on a cloth is twice as fast as gathers and scatters. Vectors are [axis, node] or [axis, band, first
node], and the barriers keep XLA from fusing a producer into each of its many readers.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.lax import optimization_barrier as barrier

from rows.cloth.problem import DT, GRAVITY, Cloth

AXES = range(3)


class Start(NamedTuple):
    """What a step starts from, after damping."""

    x: Array
    v: Array
    banded_stiffness: Array


def dot(a: Array, b: Array) -> Array:
    return sum(a[axis] * b[axis] for axis in AXES)


class Springs:
    def __init__(self, cloth: Cloth) -> None:
        self.mass = cloth.mass
        self.free = 1.0 - cloth.pinned
        self.nodes = len(cloth.x)
        self.first_node, second_node = np.sort(cloth.edges, axis=1).T
        offsets, self.band = np.unique(second_node - self.first_node, return_inverse=True)
        self.offsets = offsets.tolist()
        self.reach = max(self.offsets)
        self.squared_rest_length = self.banded(cloth.rest_length**2)

    def banded(self, by_spring: Array) -> Array:
        """A place in a band that has no spring gets zero."""
        return jnp.zeros((len(self.offsets), self.nodes)).at[self.band, self.first_node].set(by_spring)

    def padded(self, by_node: Array) -> Array:
        return barrier(jnp.pad(by_node, [(0, 0)] * (by_node.ndim - 1) + [(self.reach, self.reach)]))

    def shifted(self, padded: Array, offset: int) -> Array:
        return padded[..., self.reach + offset : self.reach + offset + self.nodes]

    def end_to_end(self, by_node: Array) -> Array:
        padded = self.padded(by_node)
        return barrier(jnp.stack([self.shifted(padded, offset) - by_node for offset in self.offsets], axis=1))

    def middle_and_change(self, new_v: Array, start: Start) -> tuple[Array, Array]:
        """Each spring's end-to-end vector halfway through the step, and its change over the step."""
        move = DT / 2 * (start.v + new_v)
        return self.end_to_end(start.x + move / 2), self.end_to_end(move)

    def residual(self, new_v: Array, start: Start) -> Array:
        middle, change = self.middle_and_change(new_v, start)
        # Simpson's rule for the cubic force, multiplied out.
        strain = dot(middle, middle) + dot(change, change) / 12 - self.squared_rest_length
        along_middle, along_change = barrier((strain, dot(middle, change) / 6))
        pulls = self.padded(2 * start.banded_stiffness * (along_middle * middle + along_change * change))
        force = sum(
            self.shifted(pulls[:, band], 0) - self.shifted(pulls[:, band], -offset)
            for band, offset in enumerate(self.offsets)
        )
        acceleration = (new_v - start.v) / DT - np.array([[0], [-GRAVITY], [0]])
        return self.free * DT * (self.mass * acceleration - force)

    def jacobian(self, new_v: Array, start: Start, dtype: type) -> Callable[[Array], Array]:
        """The product with the residual's derivative by `new_v`, which is symmetric."""
        middle, change = self.middle_and_change(new_v, start)
        end = middle + change / 2
        strain = 2 * dot(middle, middle) + dot(end, end) - 3 * self.squared_rest_length
        scale = DT**2 / 6 * start.banded_stiffness
        blocks = {}
        for i in AXES:
            for j in AXES[i:]:
                entry = 4 * middle[i] * middle[j] + 2 * end[i] * end[j] + (strain if i == j else 0)
                blocks[i, j] = blocks[j, i] = self.padded((scale * entry).astype(dtype))
        mass, free = self.mass.astype(dtype), self.free.astype(dtype)

        def multiply(p: Array) -> Array:
            padded = self.padded(p)
            rows = [mass * p[i] for i in AXES]
            for band, offset in enumerate(self.offsets):
                for way in (offset, -offset):
                    for (i, j), block in blocks.items():
                        gap = p[j] - self.shifted(padded[j], way)
                        rows[i] += self.shifted(block[band], min(way, 0)) * gap
            return barrier(jnp.stack(barrier([free * row for row in rows])))

        return multiply
