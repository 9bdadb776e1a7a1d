"""Serves a scene as a Tesseract. It needs the extra `pullback[tesseract]`."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import grpc
import numpy as np
from numpy.typing import NDArray

import pullback
from pullback.v1 import tensor_pb2

try:
    from fastapi import HTTPException
    from pydantic import BaseModel, Field, create_model
    from tesseract_core.runtime import Array, Differentiable  # type: ignore[import-untyped]
except ImportError as error:
    raise ImportError(f"pullback.tesseract needs the client's `tesseract` extra: {error}") from error

__all__ = ["Adapter"]

Arrays = dict[str, NDArray[Any]]

_CALLERS_FAULTS = (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.FAILED_PRECONDITION)
_API = (
    "InputSchema",
    "OutputSchema",
    "apply",
    "jacobian",
    "jacobian_vector_product",
    "vector_jacobian_product",
    "abstract_eval",
)


class Adapter:
    """A scene's rollout as a Tesseract's schemas and endpoints, on a session of its own.

    Attributes:
        InputSchema: An array for each input, in the scene's shape and with the scene's value by default.
        OutputSchema: An array for each of the scene's `outputs`, at its `frames`.
    """

    def __init__(
        self,
        client: pullback.Client,
        scene: Mapping[str, Any] | str | os.PathLike[str],
        *,
        inputs: Iterable[str] | None = None,
    ) -> None:
        """`inputs` are those that a caller may set: by default the scene's `inputs`, `batch` and `wrt`."""
        if isinstance(scene, str | os.PathLike):
            scene = pullback.load_scene(scene)
        self._client = client  # Closing it would free the session.
        self._session = client.session(scene)
        self._batched = set(scene.get("batch") or ())
        if inputs is None:
            inputs = [name for key in ("inputs", "batch", "wrt") for name in scene.get(key) or ()]
        names = list(dict.fromkeys([inputs] if isinstance(inputs, str) else inputs))
        values = self._session.inputs(*names) if names else {}
        self._layouts: dict[str, dict[str, Any]] = {
            name: {"shape": tuple(layout.shape), "dtype": _dtype_name(layout.dtype)}
            for name, layout in sorted(client.estimate(scene).outputs.items())
        }

        simulator = client.describe(scene["simulator"])
        input_help = {tensor.name: tensor.help for tensor in simulator.inputs}
        output_help = {tensor.name: tensor.help for tensor in simulator.outputs}
        input_fields = {name: _input_field(values[name], input_help.get(name)) for name in names}
        output_fields = {
            name: (_array_type(**layout), Field(description=output_help.get(name)))
            for name, layout in self._layouts.items()
        }
        self.InputSchema = _schema("InputSchema", "inputs", input_fields)
        self.OutputSchema = _schema("OutputSchema", "outputs", output_fields)

    def api(self) -> dict[str, Any]:
        """The names that a `tesseract_api.py` must define, for its `globals().update`."""
        return {name: getattr(self, name) for name in _API}

    def apply(self, inputs: BaseModel) -> Arrays:
        """Runs the scene from its start."""
        with self._rollout(inputs, keep_tape=False) as run:
            return dict(run.outputs)

    def jacobian(
        self, inputs: BaseModel, jac_inputs: Collection[str], jac_outputs: Collection[str]
    ) -> dict[str, Arrays]:
        """Takes a JVP for each number in the inputs or a VJP for each in the outputs, whichever are fewer."""
        points = {name: np.asarray(getattr(inputs, name)) for name in jac_inputs}
        with self._rollout(inputs, keep_tape=True) as run:
            results = {key: run.outputs[key] for key in jac_outputs}
            blocks: dict[str, Arrays] = {
                key: {name: np.zeros(y.shape + x.shape, y.dtype) for name, x in points.items()}
                for key, y in results.items()
            }
            if sum(x.size for x in points.values()) <= sum(y.size for y in results.values()):
                for name, index, tangent in _unit_vectors(points):
                    column = run.jvp({name: tangent})
                    for key in results:
                        blocks[key][name][(slice(None),) * column[key].ndim + index] = column[key]
            else:
                for key, index, cotangent in _unit_vectors(results):
                    for name, row in _vjp(run, {key: cotangent}, points).items():
                        blocks[key][name][index] = row
        return blocks

    def jacobian_vector_product(
        self,
        inputs: BaseModel,
        jvp_inputs: Collection[str],
        jvp_outputs: Collection[str],
        tangent_vector: Mapping[str, NDArray[Any]],
    ) -> Arrays:
        """Runs the scene, and pushes tangents of its inputs forward."""
        with self._rollout(inputs, keep_tape=True) as run:
            tangents = run.jvp({name: tangent_vector[name] for name in jvp_inputs})
        return {key: tangents[key] for key in jvp_outputs}

    def vector_jacobian_product(
        self,
        inputs: BaseModel,
        vjp_inputs: Collection[str],
        vjp_outputs: Collection[str],
        cotangent_vector: Mapping[str, NDArray[Any]],
    ) -> Arrays:
        """Runs the scene, and pulls cotangents of its outputs back."""
        with self._rollout(inputs, keep_tape=True) as run:
            return _vjp(run, {key: cotangent_vector[key] for key in vjp_outputs}, vjp_inputs)

    def abstract_eval(self, abstract_inputs: BaseModel) -> dict[str, dict[str, Any]]:
        """The outputs' shapes and types, which the scene fixes."""
        return {name: dict(layout) for name, layout in self._layouts.items()}

    @contextmanager
    def _rollout(self, inputs: BaseModel, *, keep_tape: bool) -> Iterator[pullback.Run]:
        given = {name: getattr(inputs, name) for name in inputs.model_fields_set}
        try:
            with self._session.rollout(
                inputs={name: value for name, value in given.items() if name not in self._batched},
                batch={name: value for name, value in given.items() if name in self._batched},
                keep_tape=keep_tape,
            ) as run:
                yield run
        except pullback.Error as error:
            # Of any other exception, a caller over HTTP would see only "Internal Server Error".
            raise HTTPException(422 if error.code in _CALLERS_FAULTS else 500, str(error)) from error


def _vjp(run: pullback.Run, cotangents: Arrays, wrt: Iterable[str]) -> Arrays:
    """The scene's training aids are off, or this would not be the transpose of the JVP."""
    return dict(run.vjp(cotangents, wrt=list(wrt), by_member=False, adjoint_norms=False, truncate=0))


def _unit_vectors(arrays: Arrays) -> Iterator[tuple[str, tuple[int, ...], NDArray[Any]]]:
    for name, array in arrays.items():
        for index in np.ndindex(array.shape):
            vector = np.zeros_like(array)
            vector[index] = 1
            yield name, index, vector


def _dtype_name(dtype: int) -> str:
    return tensor_pb2.DType.Name(dtype).removeprefix("D_TYPE_").lower()


def _array_type(shape: tuple[int, ...], dtype: str) -> Any:
    array = Array[shape, dtype]
    return Differentiable[array] if np.dtype(dtype).kind == "f" else array


def _input_field(value: NDArray[Any], description: str | None) -> tuple[Any, Any]:
    # A plain default would be copied for each call, and written out in the OpenAPI schema.
    field = Field(default_factory=lambda: value, description=description)
    return _array_type(value.shape, value.dtype.name), field


def _schema(title: str, key: str, fields: dict[str, Any]) -> type[BaseModel]:
    for name in fields:
        if not name.isidentifier() or name.startswith("_") or hasattr(BaseModel, name):
            rule = "must be a Python name that does not start with _ and that pydantic's models do not use"
            message = f'{key} has the name "{name}", but in a Tesseract a name {rule}'
            raise pullback.Error(message, reason="INVALID_VALUE", field=key, value=name, rule=rule)
    return create_model(title, **fields)
