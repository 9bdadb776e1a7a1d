"""The row in Warp, replayed from captured graphs.

Warp runs a CPU launch on one thread. To use every core, each takes a share of the robots, and a Python thread
replays its graph, which releases the GIL.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import warp as wp
from harness import machine, peer_warp
from harness.contract import Answer, Contender, Options

from rows.robot import kernels_warp as kernels
from rows.robot import problem
from rows.robot.kernels_warp import ControlColumn, HiddenColumn, Vector, real
from rows.robot.problem import FEATURES, NODES, STEPS


def number_by_number(columns: wp.array) -> wp.array:
    numbers = columns.view(real)
    numbers.grad = columns.grad.view(real)
    return numbers


def new_tape(robots: int) -> list[wp.array]:
    """Its adjoints need no clearing: the adjoint of a store zeroes what it has read."""

    def history(dtype: type, *shape: int) -> wp.array:
        return wp.zeros((robots, STEPS + 1, *shape), dtype=dtype, requires_grad=True)

    x, v, free_v = (history(Vector, NODES) for _ in range(3))
    x.assign(np.tile(problem.POSITIONS, (robots, STEPS + 1, 1, 1)))
    hidden, control = history(HiddenColumn), history(ControlColumn)
    features = history(real, FEATURES)
    return [x, v, free_v, features, hidden, number_by_number(hidden), control, number_by_number(control)]


def capture(body: list[wp.array], weights: list[wp.array], loss: wp.array, groups: list[slice]) -> wp.Graph:
    """Each group of robots in turn goes forwards and back on the one tape, which so stays in the cache."""
    size = groups[0].stop - groups[0].start
    tape = new_tape(size)
    with wp.ScopedCapture() as captured:
        for group in groups:
            arrays = [*body, *(tensor[group] for tensor in weights), *tape, loss[group]]
            adjoints = [array.grad for array in arrays]
            wp.launch(kernels.rollout, size, arrays)
            wp.launch(kernels.rollout, size, arrays, adj_inputs=adjoints, adjoint=True)
    # A graph holds only the addresses of its arrays.
    captured.graph.tape = tape
    return captured.graph


@contextmanager
def prepare(options: Options, *, robots: int = 1) -> Iterator[Contender]:
    peer_warp.start(options)
    wp.load_module(kernels, device=options.device)

    body = [
        wp.array(problem.EDGES, dtype=wp.vec2i),
        wp.array(problem.REST_LENGTHS, dtype=real),
        wp.array(problem.clock(), dtype=real),
    ]
    w0, b0, w1, b1 = problem.policies(robots)
    weights = [
        wp.array(w0.mT, dtype=HiddenColumn, requires_grad=True),
        wp.array(b0, dtype=HiddenColumn, requires_grad=True),
        wp.array(w1.mT, dtype=ControlColumn, requires_grad=True),
        wp.array(b1, dtype=ControlColumn, requires_grad=True),
    ]
    loss = wp.zeros(robots, dtype=real, requires_grad=True)
    size = 1 if options.device == "cpu" else robots
    groups = [slice(first, first + size) for first in range(0, robots, size)]
    count = min(machine.core_count(), len(groups))
    graphs = [capture(body, weights, loss, groups[index::count]) for index in range(count)]

    with ThreadPoolExecutor(count) as pool:
        each = pool.map if count > 1 else map

        def run() -> Answer:
            for tensor in weights:
                tensor.grad.zero_()
            loss.grad.fill_(1)
            list(each(wp.capture_launch, graphs))
            w0, b0, w1, b1 = (tensor.grad.numpy() for tensor in weights)
            return Answer(float(loss.numpy().sum(dtype=np.float64)), problem.packed([w0.mT, b0, w1.mT, b1]))

        yield Contender(wp.__version__, run)
