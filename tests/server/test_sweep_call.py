"""The Sweep call, from a generated stub."""

import grpc
import pytest
from pullback.v1 import service_pb2 as pb
from support import assert_close
from sweeps import height

SCENE = {
    "simulator": "bounce",
    "settings": {"steps": 1, "dt": 0.8},
    "inputs": {"x": {"shape": [1, 2], "values": [0, 1.25]}, "gravity": {"values": [0, -10]}},
}


def opening(*columns, **fields):
    request = {"scene": SCENE, "selection": {"outputs": [{"name": "x"}]}, **fields}
    return pb.SweepRequest(open={"request": request, "columns": columns}, plain_numbers=True)


def designs(*values):
    return pb.SweepRequest(designs={"shape": [len(values), 1], "values": values})


def test_results_come_in_order_with_their_own_statuses(stub):
    requests = [opening("restitution"), designs(0.5, float("nan")), designs(), designs(*[0.9] * 2000)]
    header, first, *rest = stub.Sweep(iter(requests), timeout=120)
    assert header.header.pack >= 1
    assert [design.status.reason for design in first.designs] == ["", "INVALID_VALUE"]
    assert_close(first.outputs["x"].values, [0, height(0.5), 0, 0])
    assert_close([y for response in rest for y in response.outputs["x"].values[1::2]], [height(0.9)] * 2000)


@pytest.mark.parametrize(
    ("requests", "words"),
    [
        ([designs(1)], "open is required"),
        ([opening()], "columns is required"),
        ([opening("restitution")] * 2, "open is given again"),
        ([opening("restitution", session_id="any")], "session_id is given"),
        ([opening("restitution", changes={})], "changes is given"),
        ([opening("restitution", no_outputs=True)], "no_outputs is given"),
        ([opening("x[0][-1]")], "must name an input or one of its numbers"),
        ([opening("x[0")], "must name an input or one of its numbers"),
        ([opening("colour")], "is no input of bounce"),
        ([opening("restitution", "restitution[0]")], "another column sets that input too"),
        ([opening("restitution", "x[0][0]"), designs(1)], "designs is of shape [1, 1]"),
    ],
)
def test_a_request_that_is_at_fault_ends_the_call(stub, requests, words):
    with pytest.raises(grpc.RpcError) as caught:
        list(stub.Sweep(iter(requests), timeout=120))
    assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert words in caught.value.details()
