"""Sets Taichi up for a peer."""

import itertools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import taichi as ti

from harness import machine
from harness.contract import Answer, Contender, Options

VERSION = ".".join(map(str, ti.__version__))


def start(options: Options, threads: int, *, splits_loops: bool = False, **settings: object) -> None:
    """`splits_loops` suits long loops. It would give one with a turn for each core to one thread."""
    before = _thread_ids()
    ti.init(
        arch=ti.cuda if options.device == "cuda" else ti.cpu,
        enable_fallback=False,
        cpu_max_num_threads=threads,
        make_cpu_multithreading_loop=splits_loops,
        unrolling_limit=0,
        # With no cache, the warm-up shows the time to compile.
        offline_cache=False,
        **settings,
    )
    if options.device == "cpu" and threads > 1:
        # Linux often wakes all of Taichi's threads on one core, and a short launch ends before it moves them.
        for thread, core in zip(sorted(_thread_ids() - before), itertools.cycle(os.sched_getaffinity(0))):
            os.sched_setaffinity(thread, {core})


@contextmanager
def plain(build: Callable, options: Options) -> Iterator[Contender]:
    """`build` gives the rollout, the loss that it fills, and the field that the gradient is by."""
    start(options, machine.core_count(), splits_loops=True)
    forward, loss, variable = build()

    def run() -> Answer:
        with ti.ad.Tape(loss):
            forward()
        return Answer(loss[None], variable.grad.to_numpy())

    yield Contender(VERSION, run)


def set_first_step(history: ti.Field, values: np.ndarray) -> None:
    whole = np.zeros((history.shape[0], *values.shape), values.dtype)
    whole[0] = values
    history.from_numpy(whole)


def _thread_ids() -> set[int]:
    return set(map(int, os.listdir("/proc/self/task")))
