"""Runs many designs of a scene in one call."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pullback._base.errors import Error, from_status, invalid
from pullback._base.report import read_report, warn
from pullback._base.types import Array
from pullback._wire.connection import Connection
from pullback._wire.tensors import Request, Response, real_array
from pullback.v1 import report_pb2, service_pb2


@dataclass(frozen=True, eq=False, kw_only=True)
class Sweep:
    """What `Client.sweep` gives. Each array has a first axis over the designs.

    Attributes:
        loss: The objective's value; NaN where a design failed, or if there is no objective.
        outputs: As in `Evaluation`, with zeros where a design failed.
        gradients: Likewise.
        best_inputs: After an optimisation, the shared inputs that the design or the optimiser changed.
        best_batch: After an optimisation, the variables that differ between the members of the scene's batch.
        failures: The error of each design that failed.
        warnings: For each design that has any, the reasons of the warnings about its events.
    """

    loss: Array
    outputs: dict[str, Array]
    gradients: dict[str, Array]
    best_inputs: dict[str, Array]
    best_batch: dict[str, Array]
    failures: dict[int, Error]
    warnings: dict[int, list[str]]


def put_designs(request: Request[service_pb2.SweepRequest], designs: Mapping[str, ArrayLike]) -> None:
    # A DataFrame is no Mapping.
    columns = list(designs.items()) if hasattr(designs, "items") else []
    arrays = [real_array(getattr(values, "values", values), f"designs.{name}") for name, values in columns]
    if not arrays or any(array.ndim != 1 or not 0 < array.size == arrays[0].size for array in arrays):
        raise invalid("designs", designs, "must give each column a list of numbers, all of one length")
    request.message.open.columns[:] = [str(name) for name, _ in columns]
    request.put(request.message.designs, np.stack(arrays, axis=1))


def run_sweep(connection: Connection, request: Request[service_pb2.SweepRequest]) -> Sweep:
    with contextlib.closing(connection.stream(request, service_pb2.SweepResponse, request.timeout)) as stream:
        responses = list(stream)
    results = [result for response in responses for result in response.message.designs]
    told = {entry.reason: entry for response in responses for entry in response.message.warnings}
    warn(read_report(report_pb2.Report(warnings=told.values())))
    return Sweep(
        loss=np.array([result.loss if result.HasField("loss") else np.nan for result in results]),
        outputs=_stacked(responses, "outputs", len(results)),
        gradients=_stacked(responses, "gradients", len(results)),
        best_inputs=_stacked(responses, "best_inputs", len(results)),
        best_batch=_stacked(responses, "best_batch", len(results)),
        failures={i: from_status(result.status) for i, result in enumerate(results) if result.status.code},
        warnings={i: list(result.warnings) for i, result in enumerate(results) if result.warnings},
    )


def _stacked(
    responses: list[Response[service_pb2.SweepResponse]], field: str, count: int
) -> dict[str, Array]:
    """A response has no tensors if all of its designs failed."""
    arrays: dict[str, Array] = {}
    first = 0
    for response in responses:
        for name, part in response.arrays(getattr(response.message, field)).items():
            if name not in arrays:
                arrays[name] = np.zeros((count, *part.shape[1:]), part.dtype)
            arrays[name][first : first + len(part)] = part
        first += len(response.message.designs)
    return arrays
