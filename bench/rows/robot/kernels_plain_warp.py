"""What the plain Warp peers that train a batch of policies share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import warp as wp
from harness import peer_warp
from harness.contract import Answer, Contender, Options


@wp.func
def affine(weights: wp.array[float], first: int, bias: int, inputs: wp.array[float]) -> float:
    """One unit of a layer. The adjoint replays a dynamic loop only when it is inside a call."""
    total = weights[bias]
    for k in range(inputs.shape[0]):
        total += weights[first + k] * inputs[k]
    return total


@contextmanager
def in_groups(build: Callable, weights: np.ndarray, group: int, options: Options) -> Iterator[Contender]:
    """Takes `group` members there and back at a time, which bounds the tape.

    `weights` has a row for each member. `build` takes a group's rows, and gives the rollout, which takes the
    loss to add to and the tape that records it.
    """
    peer_warp.start(options)
    groups = [wp.array(rows, dtype=float) for rows in weights.reshape(-1, group, weights.shape[-1])]
    variable = wp.zeros_like(groups[0], requires_grad=True)
    forward = build(variable)
    loss = wp.zeros(1, dtype=float, requires_grad=True)
    tape = wp.Tape()

    def there_and_back() -> None:
        loss.zero_()
        with tape:
            forward(loss, tape)
        tape.backward(loss)

    graph = peer_warp.capture(there_and_back)

    def run() -> Answer:
        total, gradients = 0.0, []
        for rows in groups:
            variable.assign(rows)
            tape.zero()
            wp.capture_launch(graph)
            total += float(loss.numpy()[0])
            gradients.append(variable.grad.numpy().copy())
        return Answer(total, np.reshape(gradients, weights.shape))

    yield Contender(wp.__version__, run)
