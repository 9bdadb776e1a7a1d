"""A session's rollout as a JAX function, for `grad`, `jit`, `vmap` and `jacrev`."""

# mypy: allow-untyped-calls

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_batching import custom_vmap
from jax.custom_derivatives import SymbolicZero

from pullback._api.session import Session
from pullback._autodiff.differentiable import Function, stale_pass
from pullback._autodiff.shelf import TOKEN_SHAPE, shelf_of
from pullback._base.types import Array, Frames, Options, Outputs

__all__ = ["rollout"]

_Arrays = dict[str, Any]


def rollout(
    session: Session,
    *,
    inputs: Options | None = None,
    batch: Options | None = None,
    settings: Options | None = None,
    outputs: Outputs | None = None,
    frames: Frames | None = None,
    truncate: int | None = None,
    nan_on_failure: bool = False,
    timeout: float | None = None,
) -> dict[str, jax.Array]:
    """As `Session.rollout`, but gives the outputs as JAX arrays that depend on those in `inputs` and `batch`.

    `vmap` is sent as one batch, and `jacrev` as one call on the forward pass's tape. If the server has lost
    the tape or the session, they are made again. `truncate` is that of `Run.vjp`.

    With `nan_on_failure`, values that are out of range or make the simulation fail give NaN and no error.
    """
    function = Function(
        session,
        _as_tracer,
        inputs=inputs,
        batch=batch,
        settings=settings,
        outputs=outputs,
        frames=frames,
        truncate=truncate,
        nan_on_failure=nan_on_failure,
        timeout=timeout,
    )
    call = _Call(function)
    differentiable = jax.custom_vjp(lambda arrays: call.value(arrays))
    differentiable.defvjp(call.forward, call.backward, symbolic_zeros=True)
    results: dict[str, jax.Array] = differentiable(
        dict(zip(function.arguments, function.take_tensors(), strict=True))
    )
    return results


def _is_traced(tree: object) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def _as_tracer(value: Any) -> jax.Array | None:
    """A tracer, or lists that hold one, such as `[speed, 0]`."""
    if not _is_traced(value):
        return None
    array = jnp.asarray(value)
    if jnp.iscomplexobj(array):
        raise TypeError("it is complex")
    return array


def _to_numpy(arrays: _Arrays) -> dict[str, Array]:
    narrow = {name for name, array in arrays.items() if jnp.issubdtype(array.dtype, jnp.floating)}
    return {
        name: np.asarray(array, np.float32 if name in narrow and array.dtype.itemsize < 4 else None)
        for name, array in arrays.items()
    }


def _callback(compute: Callable[..., Any], layouts: Any, *arguments: Any) -> Any:
    """Under `vmap` alone it calls `compute` itself: JAX would compile a callback each time, and keep it."""

    def cast(*given: Any) -> Any:
        return jax.tree.map(lambda array, layout: np.asarray(array, layout.dtype), compute(*given), layouts)

    if not _is_traced(arguments):
        return jax.tree.map(jnp.asarray, cast(*arguments))
    call = custom_vmap(lambda *given: jax.pure_callback(cast, layouts, *given))

    @call.def_vmap
    def add_axis(size: int, is_mapped: Any, *given: Any) -> Any:
        led = jax.tree.map(lambda array, mapped: array if mapped else array[None], list(given), is_mapped)
        wider = jax.tree.map(
            lambda layout: jax.ShapeDtypeStruct((size, *layout.shape), layout.dtype), layouts
        )
        return _callback(compute, wider, *led), jax.tree.map(lambda _: True, layouts)

    return call(*arguments)


@jax.tree_util.register_static
@dataclass(frozen=True)
class _Plan:
    """What the backward pass knows when it is traced."""

    wrt: tuple[str, ...]
    is_eager: bool  # The token is an array that Python holds, and the tape lives as long as it does.


class _Call:
    """Values that are not traced go straight to the server, with no compilation and no call for shapes."""

    def __init__(self, function: Function[jax.Array]) -> None:
        self._function = function
        self._shelf = shelf_of(function.session._handle)

    def value(self, arrays: _Arrays) -> _Arrays:
        def compute(arrays: _Arrays) -> _Arrays:
            return self._function.forward(_to_numpy(arrays), (), keep_tape=False)[0]

        if _is_traced(arrays):
            outputs: _Arrays = _callback(compute, self._layouts, arrays)
            return outputs
        return {key: jnp.asarray(array) for key, array in compute(arrays).items()}

    def forward(self, primals: _Arrays) -> tuple[_Arrays, Any]:
        arrays = {name: primal.value for name, primal in primals.items()}
        wrt = [name for name, primal in primals.items() if primal.perturbed]
        plan = _Plan(tuple(_real(arrays, wrt)), is_eager=not _is_traced(arrays))

        def compute(arrays: _Arrays) -> tuple[_Arrays, Array]:
            outputs, done = self._function.forward(_to_numpy(arrays), plan.wrt, keep_tape=True)
            return outputs, self._shelf.put(done, is_owned=plan.is_eager)

        if plan.is_eager:
            outputs, numbers = compute(arrays)
            # Not a part of any trace that is open, so that it is the very array that JAX keeps.
            with jax.ensure_compile_time_eval():
                token = jnp.array(numbers)
            weakref.finalize(token, self._shelf.drop, numbers)
            outputs = {key: jnp.asarray(array) for key, array in outputs.items()}
        else:
            layouts = self._layouts, jax.ShapeDtypeStruct(TOKEN_SHAPE, np.uint32)
            outputs, token = _callback(compute, layouts, arrays)
        return outputs, (plan, token, arrays)

    def backward(self, residuals: Any, cotangents: _Arrays) -> tuple[_Arrays]:
        plan, token, arrays = residuals
        given = [key for key, seed in cotangents.items() if not isinstance(seed, SymbolicZero)]
        seeds = {key: cotangents[key] for key in _real(cotangents, given)}
        shapes = {key: tuple(seed.shape) for key, seed in seeds.items()}
        if not seeds or not plan.wrt:
            return (dict.fromkeys(arrays),)

        def compute(token: Any, arrays: _Arrays, seeds: _Arrays) -> _Arrays:
            tokens = np.asarray(token)
            done = self._shelf.find(tokens)
            if done is None:
                recipe = self._shelf.recipe_of(tokens)
                if recipe is None:
                    raise stale_pass()
                done = self._function.without_tape(_to_numpy(arrays), plan.wrt, recipe, shapes)
                return done.vjp(done.stacking.lead, _to_numpy(seeds), plan.wrt, last=True)
            try:
                return done.vjp(tokens.shape[:-1], _to_numpy(seeds), plan.wrt, last=not plan.is_eager)
            finally:
                if not plan.is_eager:
                    self._shelf.drop(tokens)

        layouts = {name: jax.ShapeDtypeStruct(arrays[name].shape, arrays[name].dtype) for name in plan.wrt}
        gradients = _callback(compute, layouts, token, arrays, seeds)
        return ({name: gradients.get(name) for name in arrays},)

    @functools.cached_property
    def _layouts(self) -> dict[str, jax.ShapeDtypeStruct]:
        return {
            key: jax.ShapeDtypeStruct(shape, jax.dtypes.canonicalize_dtype(dtype))
            for key, (shape, dtype) in self._function.layouts().items()
        }


def _real(arrays: _Arrays, names: Iterable[str]) -> list[str]:
    return [name for name in names if jnp.issubdtype(arrays[name].dtype, jnp.floating)]
