"""Sets JAX up for a peer."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import jax
import numpy as np

from harness.contract import Answer, Contender, Options


def start(options: Options, *, cpu_devices: int = 1, whole_loops: bool = False) -> None:
    """With `whole_loops`, XLA compiles a loop into one function for one core, but obeys no barrier."""
    # By default JAX takes most of a GPU, which the other contenders share.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if whole_loops:
        threshold = f"xla_cpu_small_while_loop_byte_threshold={2**40}"
        os.environ.setdefault("XLA_FLAGS", f"--xla_backend_extra_options={threshold}")
    elif options.device == "cpu":
        # That pass removes each `optimization_barrier` before XLA decides what to fuse.
        os.environ.setdefault("XLA_FLAGS", "--xla_disable_hlo_passes=cse_barrier_expander")
    # A call then runs on the thread that makes it, so calls run side by side.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    jax.config.update("jax_num_cpu_devices", cpu_devices)
    jax.config.update("jax_platforms", options.device)
    jax.config.update("jax_default_matmul_precision", "highest")


def jit(function: Callable, options: Options, **keywords: object) -> Callable:
    # XLA's own loops are faster on these arrays than the library that it would hand them to.
    flags = {"xla_cpu_enable_fast_math": True, "xla_cpu_experimental_ynn_fusion_type": ""}
    return jax.jit(function, compiler_options=flags if options.device == "cpu" else {}, **keywords)


@contextmanager
def plain(loss: Callable, arguments: tuple, options: Options) -> Iterator[Contender]:
    """The gradient is by the first argument."""
    start(options)
    loss_and_gradient = jax.jit(jax.value_and_grad(loss))
    arguments = jax.device_put(arguments)

    def run() -> Answer:
        value, gradient = loss_and_gradient(*arguments)
        return Answer(float(value), np.asarray(gradient))

    yield Contender(jax.__version__, run)
