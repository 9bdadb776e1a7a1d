"""Serves a scene as a Tesseract. It needs the extra `pullback[tesseract]`."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from google.protobuf.json_format import MessageToDict
from numpy.typing import NDArray

import pullback
from pullback.v1 import scene_pb2, tensor_pb2

try:
    from fastapi import HTTPException
    from pydantic import BaseModel, Field, create_model
    from tesseract_core.runtime import Array, Differentiable  # type: ignore[import-untyped]
except ImportError as error:
    raise ImportError(f"pullback.tesseract needs the client's `tesseract` extra: {error}") from error

__all__ = ["Adapter"]

Arrays = dict[str, NDArray[Any]]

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
        written = client._defaults_of(scene).request
        self._client = client  # Closing it would free the session.
        self._session = client.session(scene)
        info = self._session.info()
        self._batched = set(info.batch)
        if inputs is None:
            inputs = sorted([*written.scene.inputs, *written.scene.batch, *written.wrt])
        names = list(dict.fromkeys([inputs] if isinstance(inputs, str) else inputs))
        values = self._session.inputs(*names) if names else {}
        self._layouts: dict[str, dict[str, Any]] = {
            name: {"shape": tuple(layout.shape), "dtype": _dtype_name(layout.dtype)}
            for name, layout in sorted(client.estimate(scene).outputs.items())
        }
        self._outputs = {one.label or one.name: _as_argument(one) for one in written.selection.outputs}

        simulator = client.describe(info.simulator)
        if info.simulator == "program":
            # It may fail at the small sizes that `describe` tries, which only costs the help.
            with suppress(pullback.InvalidArgumentError):
                simulator = client.describe("program", MessageToDict(written.scene.model))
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
        with _reported():
            return dict(self._session.rollout(**self._changes(inputs)).outputs)

    def jacobian(
        self, inputs: BaseModel, jac_inputs: Collection[str], jac_outputs: Collection[str]
    ) -> dict[str, Arrays]:
        """Runs the scene, and takes the whole Jacobians in the same call."""
        outputs = [self._outputs.get(key, key) for key in jac_outputs]
        with _reported():
            blocks = self._session.jacobian(wrt=list(jac_inputs), outputs=outputs, **self._changes(inputs))
        return {
            key: {
                name: _by_all_members(block, blocks.outputs[key].ndim) if name in self._batched else block
                for name, block in blocks[key].items()
            }
            for key in jac_outputs
        }

    def jacobian_vector_product(
        self,
        inputs: BaseModel,
        jvp_inputs: Collection[str],
        jvp_outputs: Collection[str],
        tangent_vector: Mapping[str, NDArray[Any]],
    ) -> Arrays:
        """Runs the scene, and pushes tangents of its inputs forward."""
        with _reported(), self._session.rollout(keep_tape=True, **self._changes(inputs)) as run:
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
        cotangents = {key: cotangent_vector[key] for key in vjp_outputs}
        with _reported(), self._session.rollout(keep_tape=True, **self._changes(inputs)) as run:
            # The scene's training aids are off, or this would not be the transpose of the JVP.
            return dict(run.vjp(cotangents, wrt=vjp_inputs, by_member=False, adjoint_norms=False, truncate=0))

    def abstract_eval(self, abstract_inputs: BaseModel) -> dict[str, dict[str, Any]]:
        """The outputs' shapes and types, which the scene fixes."""
        return {name: dict(layout) for name, layout in self._layouts.items()}

    def _changes(self, inputs: BaseModel) -> dict[str, Any]:
        """The session already has the inputs that the caller left out."""
        given = {name: getattr(inputs, name) for name in inputs.model_fields_set}
        return {
            "inputs": {name: value for name, value in given.items() if name not in self._batched},
            "batch": {name: value for name, value in given.items() if name in self._batched},
        }


@contextmanager
def _reported() -> Iterator[None]:
    """Of any other exception, a caller over HTTP would see only "Internal Server Error"."""
    try:
        yield
    except pullback.Error as error:
        refused = isinstance(error, pullback.InvalidArgumentError | pullback.SimulationError)
        raise HTTPException(400 if refused else 500, str(error)) from error


def _as_argument(output: scene_pb2.Output) -> dict[str, Any]:
    return {field.name: value for field, value in output.ListFields()}


def _by_all_members(block: NDArray[Any], output_axes: int) -> NDArray[Any]:
    """Gives the input a member axis of its own, with zeros where it is another member's."""
    members = len(block)
    full = np.zeros((*block.shape[:output_axes], members, *block.shape[output_axes:]), block.dtype)
    np.moveaxis(full, output_axes, 1)[range(members), range(members)] = block
    return full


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
