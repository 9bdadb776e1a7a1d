"""Requests that no client of ours would send get clear errors, and the server serves on."""

from collections.abc import Iterator
from typing import Any

import grpc
import pullback
import pytest
from pullback.v1 import error_pb2, service_pb2
from pullback.v1.tensor_pb2 import Attachment, Normal, Tensor
from support import DT, STEPS, assert_close, free_particle, position

REFUSALS = (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.RESOURCE_EXHAUSTED)


@pytest.fixture(autouse=True)
def serves_on(client: pullback.Client) -> Iterator[None]:
    yield
    assert_close(client.evaluate(free_particle()).outputs["x"], [[position(STEPS)]])


def evaluate(x: Tensor, size: int = 0, *chunks: bytes) -> list[service_pb2.EvaluateRequest]:
    request = service_pb2.EvaluateRequest(attachment=Attachment(size=size))
    request.scene.simulator = "mpm"
    request.scene.settings.update({"grid": 32, "dt": DT, "steps": 1})
    request.scene.inputs["x"].CopyFrom(x)
    return [request, *(service_pb2.EvaluateRequest(attachment=Attachment(chunk=chunk)) for chunk in chunks)]


def attached(offset: int) -> Tensor:
    return Tensor(shape=[1, 2], attachment_offset=offset)


def unknown_dtype() -> Tensor:
    tensor = Tensor(shape=[1, 2], data=bytes(16))
    tensor.dtype = 99  # type: ignore[assignment]
    return tensor


MALFORMED = {
    "short data": (evaluate(Tensor(shape=[1, 2], data=bytes(15))), "inputs.x"),
    "long data": (evaluate(Tensor(shape=[1, 2], data=bytes(24))), "inputs.x"),
    "no data": (evaluate(Tensor(shape=[1, 2])), "inputs.x"),
    "too few values": (evaluate(Tensor(shape=[2, 2], values=[0.5])), "inputs.x"),
    "data and values": (evaluate(Tensor(shape=[1, 2], data=bytes(16), values=[0.5, 0.5])), "inputs.x"),
    "unknown dtype": (evaluate(unknown_dtype()), "dtype"),
    "negative shape": (evaluate(Tensor(shape=[-1, -2], data=bytes(16))), "inputs.x"),
    "huge shape": (evaluate(Tensor(shape=[2**40, 2], data=bytes(16))), "inputs.x"),
    "overflowing shape": (evaluate(Tensor(shape=[2**62, 4])), "inputs.x"),
    "huge draw": (evaluate(Tensor(shape=[2**40, 2], normal=Normal())), "inputs.x"),
    "offset past the end": (evaluate(attached(8), 16, bytes(16)), "attachment"),
    "overflowing offset": (evaluate(attached(2**64 - 8), 16, bytes(16)), "attachment"),
    "offset with no attachment": (evaluate(attached(0)), "attachment"),
    "short attachment": (evaluate(attached(0), 16, bytes(8)), "attachment"),
    "long attachment": (evaluate(attached(0), 16, bytes(24)), "attachment"),
    "huge attachment": (evaluate(attached(0), 2**60), "attachment"),
    "empty request": ([service_pb2.EvaluateRequest()], "simulator"),
}


@pytest.mark.parametrize("case", MALFORMED)
def test_a_malformed_request_is_refused(stub: Any, case: str) -> None:
    messages, culprit = MALFORMED[case]
    call = stub.Evaluate(iter(messages), timeout=120)
    with pytest.raises(grpc.RpcError):
        list(call)
    assert call.code() in REFUSALS and culprit in call.details()

    details = error_pb2.StatusDetails.FromString(dict(call.trailing_metadata())["grpc-status-details-bin"])
    status = error_pb2.Status()
    assert details.details[0].Unpack(status) and status.reason
    assert (details.code, details.message) == (call.code().value[0], call.details())


@pytest.mark.parametrize(
    "method",
    [
        method.name
        for method in service_pb2.DESCRIPTOR.services_by_name["PullbackService"].methods
        if "attachment" in method.input_type.fields_by_name
    ],
)
def test_an_empty_stream_is_refused(stub: Any, method: str) -> None:
    with pytest.raises(grpc.RpcError) as caught:
        list(getattr(stub, method)(iter([]), timeout=120))
    assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert "request" in str(caught.value.details())
