"""The loss of the plain Warp peers that fit a field to a target."""

import warp as wp
from harness.fields import Field


@wp.kernel
def add_squared_miss(field: wp.array2d[float], target: wp.array2d[float], row_losses: wp.array[float]):
    i, j = wp.tid()
    miss = field[i, j] - target[i, j]
    wp.atomic_add(row_losses, i, 0.5 * miss * miss)


@wp.kernel
def add_rows(row_losses: wp.array[float], loss: wp.array[float]):
    wp.atomic_add(loss, 0, row_losses[wp.tid()])


class SquaredDistance:
    """½ |field − target|². It sums each row first, since one float32 sum of a million terms drifts."""

    def __init__(self, target: Field) -> None:
        self.target = wp.array(target, dtype=float)
        self.row_losses = wp.zeros(len(target), dtype=float, requires_grad=True)

    def add_to(self, loss: wp.array, field: wp.array) -> None:
        self.row_losses.zero_()
        wp.launch(add_squared_miss, field.shape, [field, self.target], [self.row_losses])
        wp.launch(add_rows, len(self.row_losses), [self.row_losses], [loss])
