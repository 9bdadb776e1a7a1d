"""Turns the axes that `vmap` adds into one call's members and directions.

Under `vmap` each array has the same number of further leading axes, of size 1 where it does not vary. Those
along which an input varies become members of a batch. Those along which only a seed (a cotangent or a
tangent) varies become directions, on one tape.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from pullback._base.types import Array, Shape


@dataclass(frozen=True)
class Argument:
    """An input that a framework traces."""

    shape: Shape  # As the user's function sees it.
    batched: bool  # It was given under `batch`.


def leading_axes(array: Array, shape: Shape) -> Shape:
    return tuple(array.shape[: array.ndim - len(shape)])


class Stacking:
    """How one forward pass lays its leading axes out as members.

    Attributes:
        lead: The leading axes.
        count: Their product.
        members: The size of the batch that the user's own call has, if it is stacked and has one; else 0.
    """

    def __init__(self, arguments: Mapping[str, Argument], arrays: Mapping[str, Array]) -> None:
        self._arguments = arguments
        self._leads = {name: leading_axes(arrays[name], arguments[name].shape) for name in arguments}
        self.lead: Shape = np.broadcast_shapes(*self._leads.values())
        self.count = math.prod(self.lead)
        self.members = 0

    @property
    def is_stacked(self) -> bool:
        return self.count != 1

    def is_batched(self, name: str, differentiable: Collection[str]) -> bool:
        """Whether an argument travels under `batch`. One with derivatives needs them member by member."""
        varies = name in differentiable or math.prod(self._leads[name]) != 1
        return self._arguments[name].batched or (self.is_stacked and varies)

    def spread(self, name: str, array: Array) -> Array:
        """[..., count, *shape] as [..., member, *own shape], for an argument that travels under `batch`."""
        argument = self._arguments[name]
        outer = array.shape[: array.ndim - len(argument.shape) - 1]
        if not self.is_stacked:
            return array.reshape(outer + argument.shape)
        own = argument.shape[argument.batched :]
        each = max(self.members, 1)
        split = array.reshape((*outer, self.count, each if argument.batched else 1, *own))
        return np.broadcast_to(split, (*outer, self.count, each, *own)).reshape(
            *outer, self.count * each, *own
        )

    def collect(self, name: str, gradients: Array, directions: int) -> Array:
        """The transpose of `spread`, as [direction, count, *shape]."""
        argument = self._arguments[name]
        if argument.batched or not self.members:
            return gradients.reshape(directions, self.count, *argument.shape)
        summed: Array = gradients.reshape(directions, self.count, self.members, *argument.shape).sum(2)
        return summed

    def sent_shape(self, shape: Shape) -> Shape:
        """The inverse of `output_shape`."""
        if not self.is_stacked:
            return shape
        return (self.count * self.members, *shape[1:]) if self.members else (self.count, *shape)

    def output_shape(self, sent: Shape) -> Shape:
        """What the user's function sees of an output."""
        if not self.is_stacked:
            return sent
        return (self.members, *sent[1:]) if self.members else sent[1:]


class Directions:
    """How one derivative's call orders its leading axes: the directions, and then the members."""

    def __init__(self, member_lead: Shape, seed_leads: Collection[Shape]) -> None:
        self.lead: Shape = np.broadcast_shapes(member_lead, *seed_leads)
        self._order = sorted(range(len(self.lead)), key=lambda axis: member_lead[axis] != 1)
        self._members = math.prod(member_lead)
        self.count = math.prod(self.lead) // self._members

    def stack(self, array: Array, shape: Shape) -> Array:
        """[*lead, *shape] as [direction, count, *shape]."""
        ordered = np.moveaxis(np.broadcast_to(array, self.lead + shape), self._order, range(len(self.lead)))
        return ordered.reshape(self.count, self._members, *shape)

    def unstack(self, array: Array, shape: Shape) -> Array:
        """The inverse of `stack`."""
        ordered = array.reshape(tuple(self.lead[axis] for axis in self._order) + shape)
        return np.moveaxis(ordered, range(len(self.lead)), self._order)
