"""The row in Warp, replayed from captured graphs, with a share of the rays and of the slabs on each core."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import warp as wp
from harness import machine, peer_warp
from harness.contract import Answer, Contender, Options

from rows.volume import kernels_warp, mirror, problem
from rows.volume.kernels_warp import Cell, Ramps
from rows.volume.mirror import BORDER, TALL, WIDE
from rows.volume.problem import SIDE


@contextmanager
def prepare(options: Options) -> Iterator[Contender]:
    peer_warp.start(options)
    on_cpu = options.device == "cpu"
    count = min(machine.core_count(), mirror.MOST_LANES) if on_cpu else 1
    kernels = kernels_warp.build(on_cpu, count)
    wp.load_module(kernels_warp, device=options.device)

    numbers = [field.reshape(-1, kernels.bundle, *field.shape[3:] or (1,)) for field in mirror.rays()]
    rays = wp.array(np.concatenate(numbers, axis=-1, dtype=np.float32).mT)
    squares = wp.zeros(len(rays))
    density, gradient = wp.array(problem.density()), wp.zeros((SIDE,) * 3)
    table, adjoints = (
        wp.zeros((WIDE, WIDE, TALL), dtype=Cell),
        wp.zeros((count, WIDE, WIDE, TALL), dtype=Cell),
    )
    under_way = kernels.bundle if on_cpu else len(rays)
    spaces = [
        [wp.zeros(under_way, dtype=int), wp.zeros(3 * under_way), wp.zeros(under_way, dtype=Cell)]
        for _ in range(count)
    ]

    def share(lane: int, size: int, offset: int = 0) -> slice:
        return slice(offset + lane * size // count, offset + (lane + 1) * size // count)

    def tabulate(lane: int) -> None:
        slabs = density[share(lane, SIDE)]
        wp.launch(kernels.tabulate, (len(slabs), WIDE), [slabs, table[share(lane, SIDE, BORDER)]])
        adjoints[lane].zero_()

    def march(lane: int) -> None:
        own = share(lane, len(rays))
        arrays = [array.flatten() for array in (rays[own], table, adjoints[lane])]
        wp.launch(kernels.march, len(rays[own]), [*arrays, Ramps(mirror.RAMPS), *spaces[lane], squares[own]])

    def collect(lane: int) -> None:
        slabs = gradient[share(lane, SIDE)]
        wp.launch(kernels.collect, (len(slabs), SIDE), [adjoints[:, share(lane, SIDE, BORDER)], slabs])

    lanes = [
        [peer_warp.capture(stage, lane) for stage in (tabulate, march, collect)] for lane in range(count)
    ]

    with ThreadPoolExecutor(count) as pool:

        def run() -> Answer:
            peer_warp.replay(lanes, [], pool)
            return Answer(0.5 * float(squares.numpy().sum(dtype=np.float64)), gradient.numpy())

        yield Contender(wp.__version__, run)
