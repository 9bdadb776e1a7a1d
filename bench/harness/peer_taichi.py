"""Sets Taichi up for a peer."""

import itertools
import os

import taichi as ti

from harness.contract import Options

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


def _thread_ids() -> set[int]:
    return set(map(int, os.listdir("/proc/self/task")))
