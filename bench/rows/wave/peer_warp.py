"""The row in Warp, replayed from captured graphs, with a strip of the grid on each core."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import warp as wp
from harness import peer_warp
from harness.contract import Answer, Contender, Options

from rows.wave import kernels_warp, problem
from rows.wave.kernels_warp import LEFT, PITCH
from rows.wave.problem import MEDIUM, SIDE, STEPS, Medium
from rows.wave.strips import STEPS_ALONE, Strips


@contextmanager
def prepare(options: Options, *, medium: Medium = MEDIUM) -> Iterator[Contender]:
    peer_warp.start(options)
    strips = Strips.of(options)
    span = SIDE if options.device == "cpu" else 1
    kernels = kernels_warp.build(medium, span)
    wp.load_module(kernels_warp, device=options.device)
    size = (strips.window_rows, SIDE // span)

    def windows(field: np.ndarray | float = 0.0) -> wp.array:
        padded = np.pad(strips.split(field), ((0, 0), (1, 1), (LEFT, LEFT)))
        return wp.array(padded.reshape(strips.count, -1), dtype=float)

    initial_height, target, courant = map(
        windows, (problem.initial_height(), problem.target(), medium.courant)
    )
    # Steps take turns with each pair.
    spread, adjoint, carry = (windows(), windows()), (windows(), windows()), windows()
    squares = wp.zeros((strips.count, *size))

    def launch(kernel: wp.Kernel, strip: int, *arrays: wp.array) -> None:
        wp.launch(kernel, size, [array[strip] for array in arrays])

    def advance(strip: int, backward: bool) -> None:
        for step in range(STEPS_ALONE):
            now, then = step % 2, 1 - step % 2
            if medium.is_plain:
                launch(kernels.plain, strip, spread[now], spread[then])
            elif backward:
                launch(
                    kernels.backward, strip, spread[now], spread[then], adjoint[now], adjoint[then], courant
                )
            else:
                launch(kernels.forward, strip, spread[now], spread[then], carry, courant)

    def refresh(backward: bool) -> None:
        state = spread if medium.is_plain else (spread[0], *adjoint) if backward else (spread[0], carry)
        for strip, row, owner, owners_row in strips.copies():
            for f in state:
                wp.copy(f[strip], f[owner], (row + 1) * PITCH, (owners_row + 1) * PITCH, STEPS_ALONE * PITCH)

    def begin(strip: int) -> None:
        launch(
            kernels.begin, strip, initial_height, courant, spread[0], spread[1] if medium.is_plain else carry
        )

    def score_and_seed(strip: int) -> None:
        launch(kernels.score_and_seed, strip, target, courant, *spread, *adjoint, squares)

    def finish(strip: int) -> None:
        if not medium.is_plain:
            launch(kernels.finish, strip, *adjoint, courant, spread[0])

    def stretch(strip: int, index: int) -> None:
        """What a strip does between two meetings."""
        if index == 0:
            begin(strip)
        if index == meetings:
            score_and_seed(strip)
        if index < 2 * meetings:
            advance(strip, index >= meetings)
        else:
            finish(strip)

    meetings = STEPS // STEPS_ALONE
    stretches = range(2 * meetings + 1)
    lanes = [
        [peer_warp.capture(stretch, strip, index) for index in stretches] for strip in range(strips.count)
    ]
    between = [peer_warp.capture(refresh, index >= meetings) for index in stretches[:-1]]

    with ThreadPoolExecutor(strips.count) as pool:

        def run() -> Answer:
            peer_warp.replay(lanes, between, pool)
            loss = 0.5 * float(strips.join(squares.numpy()).sum(dtype=np.float64))
            padded = spread[0].numpy().reshape(strips.count, -1, PITCH)
            return Answer(loss, strips.join(padded[:, 1:-1, LEFT:-LEFT]))

        yield Contender(wp.__version__, run)
