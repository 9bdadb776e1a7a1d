"""Sets Warp up for a peer.

Warp runs a CPU launch on one thread. To use every core, Python threads replay captured graphs, which releases
the GIL.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import warp as wp

from harness.contract import Answer, Contender, Options

_CLANG_FLAGS = (
    wp.config.cpu_compiler_flags,
    # On a CPU, the option fast_math does nothing, and fuse_fp only fuses within one expression.
    "-ffast-math -ffp-contract=fast -Wno-nan-infinity-disabled",
    # Past these limits, LLVM stops telling a kernel's local variables from its arrays, and cannot vectorise.
    "-mllvm=-capture-tracking-max-uses-to-explore=5000 -mllvm=-alias-set-saturation-threshold=5000",
)
# Most peers write out their own way back.
MODULE_OPTIONS = {
    "enable_backward": False,
    "fast_math": True,
    "optimization_level": 3,
    "cpu_compiler_flags": " ".join(_CLANG_FLAGS),
}


@wp.func
def dense(array: wp.array[Any]):
    """The same array with a stride that the compiler knows, so that it vectorises loops over it."""
    return wp.array(ptr=array.ptr, shape=(array.shape[0],), dtype=array.dtype)


def start(options: Options) -> None:
    # With no cache, the warm-up shows the time to compile.
    wp.config.cache_kernels = False
    wp.config.log_level = wp.LOG_WARNING
    wp.set_device(options.device)


def capture(issue: Callable[..., None], *arguments: object) -> wp.Graph:
    """A graph holds only the addresses of its arrays, so the caller must keep them."""
    with wp.ScopedCapture() as captured:
        issue(*arguments)
    return captured.graph


def replay(lanes: list[list[wp.Graph]], between: list[wp.Graph], pool: ThreadPoolExecutor) -> None:
    """Runs the lanes side by side. When all have done their graph t, any between[t] runs alone."""
    pending = iter(between)

    def meet() -> None:
        if graph := next(pending, None):
            wp.capture_launch(graph)

    barrier = threading.Barrier(len(lanes), meet)

    def replay_lane(graphs: list[wp.Graph]) -> None:
        try:
            for graph in graphs[:-1]:
                wp.capture_launch(graph)
                barrier.wait()
            wp.capture_launch(graphs[-1])
        except Exception:
            barrier.abort()
            raise

    others = pool.map(replay_lane, lanes[1:])
    replay_lane(lanes[0])
    list(others)


@contextmanager
def plain(build: Callable, options: Options) -> Iterator[Contender]:
    """`build` gives the rollout, which adds to a loss, and the array that the gradient is by."""
    start(options)
    forward, variable = build()
    loss = wp.zeros(1, dtype=float, requires_grad=True)
    tape = wp.Tape()

    def there_and_back() -> None:
        loss.zero_()
        with tape:
            forward(loss)
        tape.backward(loss)

    # As in Warp's examples, a graph spares Python's cost for each launch.
    graph = capture(there_and_back)

    def run() -> Answer:
        tape.zero()
        wp.capture_launch(graph)
        return Answer(float(loss.numpy()[0]), variable.grad.numpy().squeeze().copy())

    yield Contender(wp.__version__, run)


def history(steps: int, shape: int | tuple[int, ...], dtype: type) -> list[wp.array]:
    """An array for the start and for each step, since a tape's arrays may not be overwritten."""
    return [wp.zeros(shape, dtype=dtype, requires_grad=True) for _ in range(steps + 1)]
