"""A session's rollout as a PyTorch function, with backward and forward modes."""

# mypy: allow-untyped-calls

from __future__ import annotations

import functools
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import grpc
import numpy as np
import torch
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import get_proxy_mode
from torch.utils.module_tracker import ModuleTracker

from pullback._api.session import Session
from pullback._autodiff.differentiable import Function, cannot_resume
from pullback._autodiff.passes import Pass
from pullback._base.errors import Error
from pullback._base.types import Array, Frames, Options, Outputs

__all__ = ["rollout"]


def rollout(
    session: Session,
    *,
    inputs: Options | None = None,
    batch: Options | None = None,
    settings: Options | None = None,
    outputs: Outputs | None = None,
    frames: Frames | None = None,
    resume: bool = False,
    truncate: int | None = None,
    nan_on_failure: bool = False,
    timeout: float | None = None,
) -> dict[str, torch.Tensor]:
    """As `Session.rollout`, but gives the outputs as tensors that depend on those in `inputs` and `batch`.

    Real outputs have the device and dtype, float32 at least, of the real tensors that went in. The tape is
    freed with the graph. If the server has lost the tape or the session, they are made again. With `resume`,
    the state that it starts from is a constant. `truncate` is that of `Run.vjp`.

    With `nan_on_failure`, values that are out of range or make the simulation fail give NaN and no error.
    """
    # The server is nothing that torch.compile can trace.
    run = torch.compiler.disable(_rollout) if torch.compiler.is_compiling() else _rollout
    results: dict[str, torch.Tensor] = run(
        session,
        inputs=inputs,
        batch=batch,
        settings=settings,
        outputs=outputs,
        frames=frames,
        resume=resume,
        truncate=truncate,
        nan_on_failure=nan_on_failure,
        timeout=timeout,
    )
    return results


def _rollout(session: Session, **options: Any) -> dict[str, torch.Tensor]:
    if get_proxy_mode() is not None:
        raise Error(
            "make_fx, and so torch.func.linearize, would take a rollout for a constant: use torch.func.jvp",
            code=grpc.StatusCode.UNIMPLEMENTED,
            reason="NOT_TRACEABLE",
        )
    if options["resume"] and ModuleTracker().is_bw:
        raise cannot_resume("in a checkpoint, whose second run would find that the state has moved")
    function = Function(session, _as_tensor, **options)
    call = _Call(function)
    _, *results = _Rollout.run(call, *function.take_tensors())
    return dict(zip(call.done.output_shapes, results, strict=True))


@dataclass
class _Call:
    """What one rollout's autograd functions share."""

    function: Function[torch.Tensor]
    keeps_tape: bool = False
    input_types: list[tuple[torch.dtype, torch.device]] = field(default_factory=list)
    output_types: list[tuple[torch.dtype, torch.device]] = field(default_factory=list)
    done: Pass = field(init=False)


def _as_tensor(value: object) -> torch.Tensor | None:
    """A tensor, or lists that hold one, such as `[speed, 0]`."""
    if isinstance(value, torch.Tensor):
        if value.is_complex():
            raise TypeError("it is complex")
        return value
    if not isinstance(value, list | tuple):
        return None
    parts = [_as_tensor(item) for item in value]
    tensors = [part for part in parts if part is not None]
    if not tensors:
        return None
    dtype, device = _result_type(tensors) or (torch.float64, tensors[0].device)
    return torch.stack(
        [
            torch.tensor(np.asarray(item, float), dtype=dtype, device=device)
            if part is None
            else part.to(dtype)
            for item, part in zip(value, parts, strict=True)
        ]
    )


def _result_type(tensors: Sequence[torch.Tensor]) -> tuple[torch.dtype, torch.device] | None:
    real = [tensor for tensor in tensors if tensor.is_floating_point()]
    if not real:
        return None
    return functools.reduce(torch.promote_types, (tensor.dtype for tensor in real), torch.float32), real[
        0
    ].device


def _to_numpy(tensor: torch.Tensor) -> Array:
    if tensor.is_floating_point() and tensor.element_size() < 4:
        tensor = tensor.float()
    return tensor.to_dense().numpy(force=True)


def _from_numpy(array: Array, kind: tuple[torch.dtype, torch.device]) -> torch.Tensor:
    return torch.from_numpy(array).to(dtype=kind[0], device=kind[1])


def _has_derivative(tensor: torch.Tensor) -> bool:
    if tensor.requires_grad and torch.is_grad_enabled():
        return True
    try:
        return forward_ad.unpack_dual(tensor).tangent is not None
    except RuntimeError:  # Under vmap. The rule for that asks again, of the tensor inside.
        return False


def _lead(in_dims: Sequence[int | None], tensors: Sequence[torch.Tensor | None]) -> list[torch.Tensor | None]:
    """Gives each tensor vmap's axis in front, with size 1 if it lacks it."""
    return [
        None if tensor is None else tensor.unsqueeze(0) if axis is None else tensor.movedim(axis, 0)
        for axis, tensor in zip(in_dims, tensors, strict=True)
    ]


class _Rollout(torch.autograd.Function):
    """Its first result is a token, shaped like vmap's axes. The tape lives as long as the token's memory.

    As a saved tensor, PyTorch frees that after `backward` unless the graph is retained.
    """

    @classmethod
    def run(cls, call: _Call, *tensors: Any) -> Any:
        call.keeps_tape |= any(_has_derivative(tensor) for tensor in tensors)
        return cls.apply(call, *tensors)

    @staticmethod
    def forward(call: _Call, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        named = dict(zip(call.function.arguments, tensors, strict=True))
        real = [name for name, tensor in named.items() if tensor.is_floating_point()]
        arrays = {name: _to_numpy(tensor) for name, tensor in named.items()}
        outputs, call.done = call.function.forward(arrays, real, keep_tape=call.keeps_tape)
        token = np.zeros(call.done.stacking.lead)
        weakref.finalize(token, call.done.tape.release)
        results = [torch.from_numpy(array) for array in outputs.values()]
        if kind := _result_type(tensors):
            dtype, device = kind
            results = [result.to(device, dtype if result.is_floating_point() else None) for result in results]
        call.input_types = [(tensor.dtype, tensor.device) for tensor in tensors]
        call.output_types = [(result.dtype, result.device) for result in results]
        return torch.from_numpy(token), *results

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[torch.Tensor, ...]) -> None:
        ctx.call = inputs[0]
        ctx.save_for_backward(output[0])
        ctx.save_for_forward(output[0])
        ctx.set_materialize_grads(False)
        ctx.mark_non_differentiable(*(result for result in output if not result.is_floating_point()))

    @staticmethod
    def backward(ctx: Any, _: object, *cotangents: torch.Tensor | None) -> Any:
        call = ctx.call
        needed = dict(zip(call.function.arguments, ctx.needs_input_grad[1:], strict=True))
        if all(cotangent is None for cotangent in cotangents):
            return (None,) * len(ctx.needs_input_grad)
        wrt = frozenset(name for name in needed if needed[name])
        gradients = iter(
            _Derivative.apply(functools.partial(_vjp, call, wrt), *ctx.saved_tensors, *cotangents)
        )
        return None, *(next(gradients) if name in wrt else None for name in needed)

    @staticmethod
    def jvp(ctx: Any, _: object, *tangents: torch.Tensor | None) -> Any:
        call, (token,) = ctx.call, ctx.saved_tensors
        results = iter(_Derivative.apply(functools.partial(_jvp, call), token, *tangents))
        real = [dtype.is_floating_point for dtype, _ in call.output_types]
        return torch.zeros_like(token), *(next(results) if is_real else None for is_real in real)

    @staticmethod
    def vmap(_: object, in_dims: Sequence[int | None], call: _Call, *tensors: torch.Tensor) -> Any:
        return _Rollout.run(call, *_lead(in_dims[1:], tensors)), 0


def _seeds(names: Any, tensors: Sequence[torch.Tensor | None]) -> dict[str, Array]:
    pairs = zip(names, tensors, strict=True)
    return {name: _to_numpy(seed) for name, seed in pairs if seed is not None and seed.is_floating_point()}


def _vjp(call: _Call, wrt: frozenset[str], token: torch.Tensor, *cotangents: Any) -> list[torch.Tensor]:
    gradients = call.done.vjp(tuple(token.shape), _seeds(call.done.output_shapes, cotangents), sorted(wrt))
    kinds = zip(call.function.arguments, call.input_types, strict=True)
    return [_from_numpy(gradients[name], kind) for name, kind in kinds if name in wrt]


def _jvp(call: _Call, token: torch.Tensor, *tangents: Any) -> list[torch.Tensor]:
    results = call.done.jvp(tuple(token.shape), _seeds(call.function.arguments, tangents))
    kinds = zip(call.done.output_shapes, call.output_types, strict=True)
    return [_from_numpy(results[key], kind) for key, kind in kinds if kind[0].is_floating_point]


class _Derivative(torch.autograd.Function):
    """A VJP or a JVP. As a function of its own it gets plain tensors, and a rule for vmap.

    It depends on the token, so a second derivative reaches it and fails, where it would otherwise be zero.
    """

    @staticmethod
    def forward(compute: Any, *tensors: torch.Tensor | None) -> tuple[torch.Tensor, ...]:
        return tuple(compute(*tensors))

    @staticmethod
    def setup_context(ctx: Any, inputs: object, output: object) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, *seeds: object) -> Any:
        raise Error(
            "a rollout has first derivatives only: this one is being differentiated again, as "
            "torch.autograd.functional.jvp does and torch.func.jvp does not",
            code=grpc.StatusCode.UNIMPLEMENTED,
            reason="SECOND_DERIVATIVE",
        )

    jvp = backward

    @staticmethod
    def vmap(_: object, in_dims: Sequence[int | None], compute: Any, *tensors: torch.Tensor | None) -> Any:
        return _Derivative.apply(compute, *_lead(in_dims[1:], tensors)), 0
