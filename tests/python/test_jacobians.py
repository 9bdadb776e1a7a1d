"""Whole Jacobians, and several derivatives on one tape."""

import numpy as np
import one_bounce
import pullback
import pytest
from grpc import RpcError, StatusCode
from pullback._wire.tensors import Request, Response
from pullback.v1 import service_pb2
from support import DT, STEPS, TOO_FAST, assert_close, counting, fails, fall, free_particle, muscle_block

modes = pytest.mark.parametrize("mode", [None, "forward", "reverse"])


@modes
def test_a_jacobian_takes_one_call_and_matches_the_closed_form(server, client, mode):
    with counting(server, "Jacobian", "Rollout", "Vjp", "Jvp") as calls:
        jacobians = client.jacobian(one_bounce.scene(), wrt=["x", "restitution"], mode=mode)
    assert calls == {"Jacobian": 1, "Rollout": 0, "Vjp": 0, "Jvp": 0}
    assert set(jacobians) == set(jacobians.outputs) - {"impacts", "status"}
    assert_close(jacobians.outputs["x"], [[[0, 0.75]]])
    assert_close(jacobians["x"]["x"], [[[[[1, 0]], [[0, 0.28]]]]])
    assert_close(jacobians["x"]["restitution"], [[[0, 1.5]]])
    assert_close(jacobians["impact_time"]["x"][0, 0], [[0, 0.2]])
    assert jacobians.report.events == 1


@modes
def test_a_batch_has_one_member_axis_and_a_member_fails_alone(session, mode):
    arguments = {
        "batch": {"v": [[1, 0], TOO_FAST, [0, 1]]},
        "outputs": ["x"],
        "frames": [10, STEPS],
        "mode": mode,
    }
    with pytest.raises(pullback.SimulationError, match="member 1"):
        session.jacobian(wrt=["v"], **arguments)
    jacobians = session.jacobian(wrt=["v", "gravity"], allow_failures=True, **arguments)
    assert list(jacobians.failures) == [1]
    sound = np.array([1, 0, 1]).reshape(3, 1, 1, 1, 1)
    assert_close(jacobians["x"]["v"], sound * np.reshape([10 * DT, STEPS * DT], (2, 1, 1, 1)) * np.eye(2))
    assert_close(
        jacobians["x"]["gravity"], sound * np.reshape([fall(10), fall(STEPS)], (2, 1, 1, 1)) * np.eye(2)
    )
    assert session.info().state_version == 1


def test_the_modes_agree_on_a_body_with_muscles(client):
    scene = muscle_block(
        outputs=[{"name": "x", "mean": True}, {"name": "v", "elements": [0, 7]}], frames=[20, 40]
    )
    forward, reverse = (
        client.jacobian(scene, wrt=["policy_w0", "lame_mu"], mode=m) for m in ("forward", "reverse")
    )
    assert forward["v"]["policy_w0"].shape == (2, 2, 2, 2, 2) and forward["v"]["policy_w0"].all()
    for key, by_input in forward.items():
        for name, block in by_input.items():
            assert_close(reverse[key][name], block, 1e-9)


def test_bad_jacobians_name_the_field(client, session):
    with fails(match="wrt is required"):
        session.jacobian()
    with fails(match="wrt.*gravity"):
        session.jacobian(wrt=["gravty"])
    with fails(match="mode.*reverse"):
        session.jacobian(wrt=["v"], mode="revers")
    with fails(StatusCode.RESOURCE_EXHAUSTED, "wrt is a Jacobian with"):
        client.jacobian(free_particle(inputs={"x": np.full((10_000, 2), 0.5)}), wrt=["x"])


def send(method, message, **tensors):
    for field, arrays in tensors.items():
        for name, array in arrays.items():
            Request(message).put(getattr(message, field)[name], np.asarray(array, float))
    (reply,) = method(iter([message]))
    return Response(reply, memoryview(b""))


def test_directions_share_a_tape_and_a_failure_covers_them_all(stub, session):
    run = session.rollout(batch={"v": [[1, 0], [0, 1]]}, outputs=["x"], keep_tape=True)
    ids = {"session_id": session.id, "tape_id": session.info().tape_ids[0], "directions": 3}
    seeds = np.arange(12.0).reshape(3, 2, 2)
    forward = send(stub.Jvp, service_pb2.JvpRequest(**ids), tangents={"v": seeds})
    assert_close(forward.view(forward.message.tangents["x"]), STEPS * DT * seeds.reshape(3, 2, 1, 1, 2))

    seeds[2, 1] = 1.7e308
    request = service_pb2.VjpRequest(**ids, wrt=["v"], adjoint_norms=True, delete_tape=True)
    backward = send(stub.Vjp, request, cotangents={"x": seeds.reshape(3, 2, 1, 1, 2)})
    assert [status.reason for status in backward.message.member_statuses] == ["", "NOT_FINITE"]
    assert_close(backward.view(backward.message.gradients["v"]), STEPS * DT * seeds * [[1], [0]])
    assert backward.message.adjoint_norms.shape == [3, 2, STEPS + 1]
    assert not session.info().tape_ids
    run.close()


@pytest.mark.parametrize(
    ("directions", "shape", "words"),
    [
        (-1, [1, 2], "directions is -1"),
        (2**40, [1, 2], "directions is"),
        (3, [2, 2], "first axis of 3"),
        (1, [], "first"),
    ],
)
def test_bad_directions_name_the_field(stub, session, directions, shape, words):
    with session.rollout(keep_tape=True), pytest.raises(RpcError, match=words):
        ids = {"session_id": session.id, "tape_id": session.info().tape_ids[0]}
        send(stub.Jvp, service_pb2.JvpRequest(**ids, directions=directions), tangents={"v": np.ones(shape)})


def test_a_vjp_may_free_its_tape(server, session):
    with counting(server, "DeleteTape") as calls, session.rollout(keep_tape=True) as run:
        assert_close(run.vjp({"x": [[[1, 0]]]}, wrt=["v"], keep_tape=False)["v"], [STEPS * DT, 0])
        assert not session.info().tape_ids
        with fails(StatusCode.FAILED_PRECONDITION, "no tape"):
            run.jvp({"v": [1, 0]})
    assert calls == {"DeleteTape": 0}


def test_an_estimate_needs_only_the_shapes_of_inputs(stub, session):
    def estimate(**fields):
        return stub.Estimate(iter([service_pb2.EstimateRequest(session_id=session.id, **fields)]))

    reply = estimate(unknown_inputs={"x": {"shape": [7, 2]}}, unknown_batch={"mass": {"shape": [3]}})
    assert reply.outputs["F"].shape == [3, 1, 7, 2, 2] and reply.tape_bytes == 0
    assert estimate(changes={"settings": {"steps": 5}}).tape_bytes > 0
    for shape, words in (([-1], "negative"), ([2**20, 2**20], "at most"), ([7, 5], "must have shape")):
        with pytest.raises(RpcError, match=words):
            estimate(unknown_inputs={"x": {"shape": shape}})
    with pytest.raises(RpcError, match="must be known"):
        estimate(unknown_inputs={"actuator": {"shape": [1]}})
