"""A controller in the client drives a session, and walks back through it."""

import gc
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any

import grpc
import numpy as np
import pullback
import pytest
from closed_loop import Arrays, ClosedLoop, assert_both_places_agree
from numpy.typing import NDArray
from pullback.v1 import service_pb2
from support import TOO_FAST, Server, assert_close, eventually, fails, muscle_block, position, serving

DT = 0.1


def pushed_ball(steps: int = 10, **keys: Any) -> dict[str, Any]:
    return {
        "simulator": "balls",
        "settings": {"steps": steps, "dt": DT},
        "inputs": {"x": [[0, 0]], "radius": 0.1, "mass": 2},
        "outputs": ["x", "v"],
        **keys,
    }


def memory_used(client: pullback.Client) -> int:
    return sum(device.memory_used for device in client.info().devices)


def soft_robot() -> ClosedLoop:
    scene = muscle_block()
    scene["settings"] |= {"steps": 60, "clock_waves": 3}
    scene["inputs"] = {"lame_mu": 10, "lame_lambda": 10, "v": [0.1, -1], "gravity": [0, -10]}
    scene["inputs"]["muscle_strength"] = 30
    return ClosedLoop(
        scene,
        actuators=2,
        sense=lambda frame: np.concatenate([frame["x"].mean(axis=0), frame["v"].mean(axis=0)]),
        wrt=["x", "v", "gravity", "lame_mu"],
    )


def spring_robot() -> ClosedLoop:
    """A triangle that drops onto a sticky ground."""
    settings = {"steps": 120, "dt": 0.004, "ground": "sticky", "clock_waves": 4, "clock_omega": 10}
    body = {
        "x": [[0.2, 0.115], [0.3, 0.12], [0.25, 0.2]],
        "v": [0.2, -0.1],
        "edges": [[0, 1], [1, 2], [2, 0]],
    }
    springs = {"rest_length": 0.1, "stiffness": 3000, "actuation_gain": 0.1}
    world = {"gravity": [0, -4.8], "damping": 2, "ground_height": 0.1}

    def sense(frame: Arrays) -> NDArray[Any]:
        centre = frame["x"].mean(axis=0)
        return np.append(0.05 * np.hstack([frame["x"] - centre, frame["v"]]), centre)

    return ClosedLoop(
        {
            "simulator": "springs",
            "settings": settings | {"sensor_scale": 0.05},
            "inputs": body | springs | world,
        },
        actuators=3,
        sense=sense,
        wrt=["x", "v", "stiffness", "ground_height"],
    )


@pytest.mark.parametrize("robot", [soft_robot, spring_robot])
def test_a_policy_in_the_client_has_the_gradient_of_one_in_the_server(
    binary: str, client: pullback.Client, robot: Callable[[], ClosedLoop]
) -> None:
    loop = robot()
    ample = client.estimate(loop.scene)
    assert ample.recomputations == 0
    assert_both_places_agree(client, loop)
    with (
        serving(binary, "--tape-memory", str(ample.tape_bytes // 12)) as (_, server),
        pullback.connect(server.address, timeout=60) as tight,
    ):
        assert tight.estimate(loop.scene).recomputations > 1
        assert_both_places_agree(tight, loop)


def test_a_step_has_the_gradient_of_what_it_was_sent(client: pullback.Client) -> None:
    with client.session(pushed_ball()).drive(wrt=["v", "mass"]) as loop:
        assert (loop.step_index, loop.steps) == (0, 10)
        assert_close(loop.step(force=[[4, 0]])["x"], [[DT**2, 0]])
        loop.step()
        assert_close(loop.step(force=[0, 4])["v"], [[2 * DT, 2 * DT]])
        assert_close(loop.back({"v": [[1, 3]]})["force"], [DT / 2, 3 * DT / 2])
        assert loop.back() == {}
        assert_close(loop.back({"v": [[1, 0]]})["force"], [[DT, 3 * DT / 2]])
        gradients = loop.gradients({"v": [[10, 0]]})
    assert_close(gradients["v"], [[12, 3]])
    assert_close(gradients["mass"], -5 * DT)


def test_the_sessions_state_moves_when_the_forward_pass_ends(client: pullback.Client) -> None:
    session = client.session(pushed_ball(steps=3))
    before = session.info()
    with pytest.raises(KeyError), session.drive() as loop:
        loop.step(force=[2, 0])
        raise KeyError
    assert session.info() == before

    with session.drive(expected_state_version=before.state_version) as loop:
        loop.step(force=[2, 0])
        assert session.info() == before
    assert (session.info().current_step, session.info().state_version) == (1, loop.state_version)
    with fails(grpc.StatusCode.ABORTED):
        session.drive(expected_state_version=before.state_version)

    with session.drive(resume=True) as loop, session.drive(resume=True) as rival:
        assert_close(loop.frame["v"], [[DT, 0]])
        for _ in range(3):
            loop.step(force=[2, 0])
        assert session.info().current_step == 4
        with fails(grpc.StatusCode.ABORTED):
            rival.stop()
    assert_close(session.rollout(resume=True).outputs["v"], [[[4 * DT, 0]]])


def test_outputs_of_the_whole_rollout_go_with_the_last_frame(client: pullback.Client) -> None:
    scene = pushed_ball(outputs=["x", {"name": "impact_time", "elements": [0]}])
    scene["inputs"] |= {"v": [1, 0], "wall_normal": [-1, 0], "wall_offset": -0.25}
    with client.session(scene).drive(wrt=["v"]) as loop:
        loop.step()
        assert list(loop.step()) == ["x"]
        assert_close(loop.stop()["impact_time"], [0.15])
        assert loop.report is not None and loop.report.events == 1
        loop.back({"impact_time": [1]})
        loop.back()
        assert_close(loop.gradients()["v"], [-0.15, 0])


def test_it_may_take_no_step(session: pullback.Session) -> None:
    for steps in (0, 5):
        with session.drive(settings={"steps": steps}, wrt=["x"]) as loop:
            assert_close(loop.frame["x"], [position(0)])
            assert_close(loop.gradients({"x": [[1, 2]]})["x"], [[1, 2]])


def test_members_have_their_own_values_or_share_one(client: pullback.Client) -> None:
    session = client.session(pushed_ball())
    for by_member in (False, True):
        with session.drive(batch={"mass": [1, 2]}, keep_tape=True, by_member=by_member) as loop:
            loop.step(force=[[[1, 0]], [[0, 2]]])
            assert_close(loop.step(force=[2, 0])["v"], [[[3 * DT, 0]], [[DT, DT]]])
            each = [[DT, DT], [DT / 2, DT / 2]]
            shared = loop.back({"v": np.ones((2, 1, 2))})["force"]
            assert_close(shared, each if by_member else np.sum(each, axis=0))
            assert_close(loop.back()["force"], np.reshape(each, (2, 1, 2)))


def test_a_member_fails_alone(session: pullback.Session) -> None:
    session.update(inputs={"actuator": 0, "actuation": [0]})
    before, batch = session.info(), {"v": [[1, 0], TOO_FAST]}
    with fails(grpc.StatusCode.FAILED_PRECONDITION, "member 1 failed"), session.drive(batch=batch) as loop:
        loop.step()
        loop.step()
    with session.drive(batch=batch, wrt=["v"], allow_failures=True) as loop:
        loop.step(actuation=[0])
        assert_close(loop.step()["x"], [[position(2, [1, 0])], [[0, 0]]])
        assert list(loop.failures) == [1]
        loop.back({"x": np.ones((2, 1, 2))})
        with fails(grpc.StatusCode.FAILED_PRECONDITION, "actuation sums over all members"):
            loop.back()
    assert session.info() == before


@pytest.mark.parametrize("first", [[1, 0], TOO_FAST])
def test_failed_members_have_zero_gradients(session: pullback.Session, first: list[float]) -> None:
    with session.drive(batch={"v": [first, TOO_FAST]}, wrt=["v"], allow_failures=True) as loop:
        for _ in range(4):
            loop.step()
        loop.back({"x": np.ones((2, 1, 2))})
        while loop.step_index > 0:
            loop.back()
        gradients = loop.gradients()
    assert_close(gradients["v"], [[0 if first == TOO_FAST else 4e-3] * 2, [0, 0]])
    assert len(gradients.failures) == (2 if first == TOO_FAST else 1)


def test_tensors_may_be_larger_than_a_message(client: pullback.Client) -> None:
    members, actuators = 40, 4000
    scene = muscle_block(batch={"friction": np.zeros(members)})
    scene["inputs"] = {"lame_mu": 10, "lame_lambda": 10}
    scene["settings"]["steps"] = 1
    scene["boxes"][1] |= {"count": [50, 40], "inputs": {"actuator": actuators - 1}}
    random = np.random.default_rng(0)
    control, cotangent = random.normal(size=(members, actuators)), random.normal(size=(members, 2018, 2))
    assert min(control.nbytes, cotangent.nbytes) > 1 << 20
    session = client.session(scene)
    run = session.rollout(batch={"actuation": control}, outputs=["v"], keep_tape=True)
    with session.drive(outputs=["v"], keep_tape=True) as loop:
        assert_close(loop.step(actuation=control)["v"], run.outputs["v"][:, 0])
        expected = run.vjp({"v": cotangent[:, None]}, wrt=["actuation"])["actuation"]
        assert expected.any()
        assert_close(loop.back({"v": cotangent})["actuation"], expected)


@pytest.mark.parametrize(
    ("act", "field", "words"),
    [
        (lambda loop: loop.step(force=[1, 2, 3]), "inputs.force", r"step 1: .* shape \[1, 2\]"),
        (lambda loop: loop.step(force=1), "inputs.force", r"shape \[1, 2\]"),
        (lambda loop: loop.step(force=[0, np.nan]), "inputs.force[1]", "finite"),
        (lambda loop: loop.step(forse=[0, 0]), "inputs", "force"),
        (lambda loop: loop.step(mass=1), "inputs.mass", "only the driven inputs: force"),
        (lambda loop: [loop.step() for _ in range(3)], "forward", "all 3 steps"),
        (lambda loop: [loop.stop(), loop.step()], "forward", "has ended"),
        (lambda loop: [loop.back(), loop.step()], "forward", "has ended"),
        (lambda loop: loop.back({"x": [1, 0]}), "cotangents.x", r"frame 1: .* shape \[1, 2\]"),
        (lambda loop: loop.back({"x": [[np.inf, 0]]}), "cotangents.x[0][0]", "finite"),
        (lambda loop: loop.back({"z": 1}), "cotangents", "output"),
        (lambda loop: [loop.back(), loop.gradients({"impact_time": 1})], "cotangents.impact_time", "last"),
    ],
)
def test_a_bad_request_names_its_field_and_ends_the_call(
    client: pullback.Client, act: Callable[[pullback.Drive], object], field: str, words: str
) -> None:
    with client.session(pushed_ball(steps=3)).drive(outputs=["x", "impact_time"], keep_tape=True) as loop:
        loop.step()
        out_of_order = field in ("forward", "cotangents.impact_time")
        code = grpc.StatusCode.FAILED_PRECONDITION if out_of_order else grpc.StatusCode.INVALID_ARGUMENT
        with fails(code, words) as caught:
            act(loop)
        assert caught.value.field == field
        with fails(grpc.StatusCode.FAILED_PRECONDITION, "the drive has ended"):
            loop.step()


def test_a_bad_opening_names_its_field(client: pullback.Client) -> None:
    session = client.session(pushed_ball())
    for keys, words in [
        ({"driven": ["mass"]}, "driven is mass, but .* axis `steps`"),
        ({"driven": []}, "must not be an empty list"),
        ({"driven": ["force"], "wrt": ["force"]}, "wrt is force, but .* step by step"),
        ({"wrt": ["status"]}, "integers"),
    ]:
        with fails(match=words):
            session.drive(**keys)
    with fails(grpc.StatusCode.RESOURCE_EXHAUSTED, "the driven input force"):
        session.drive(batch={"mass": np.ones(1000)}, settings={"steps": 1_000_000})


def test_walking_back_out_of_order(client: pullback.Client) -> None:
    session = client.session(pushed_ball())
    before = session.info()
    with session.drive() as loop:
        with fails(grpc.StatusCode.FAILED_PRECONDITION, "no step before frame 0"):
            loop.back()
        loop.step()
        with fails(grpc.StatusCode.FAILED_PRECONDITION, "this is frame 1"):
            loop.gradients()
        with fails(grpc.StatusCode.FAILED_PRECONDITION, "neither `keep_tape` nor `wrt`"):
            loop.back()
    assert session.info() == before


def test_requests_that_the_client_would_never_send(stub: Any, session: pullback.Session) -> None:
    opening, stop = {"open": {"session_id": session.id, "plain_numbers": True}}, {"stop": {}}

    def call(*requests: dict[str, Any]) -> list[Any]:
        return list(stub.Step((service_pb2.StepRequest(**keys) for keys in requests), timeout=60))

    before = session.info()
    for requests, words in [
        ([], "a request is required"),
        ([{"forward": {}}], "open is required"),
        ([opening, opening], "open already"),
        ([opening, {}], "action is required"),
        ([opening, {"forward": {}}], "stop is required"),
        ([opening, {"forward": {}, "attachment": {"size": 8}}], "0 bytes came"),
    ]:
        with pytest.raises(grpc.RpcError, match=words) as caught:
            call(*requests)
        assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert session.info() == before
    with pytest.raises(grpc.RpcError, match="stop is given, but the forward pass has ended"):
        call(opening, stop, stop)
    assert_close(call(opening, {"forward": {}}, stop)[1].outputs["x"].values, position(1))


def test_a_drive_that_is_dropped_or_late_frees_its_tape_and_thread(client: pullback.Client) -> None:
    session = client.session(muscle_block())
    before, used, threads = session.info(), memory_used(client), threading.active_count()
    loop = session.drive(wrt=["v"])
    loop.step(actuation=1)
    assert memory_used(client) > used
    del loop
    gc.collect()
    assert eventually(lambda: memory_used(client) <= used and threading.active_count() <= threads)

    with fails(grpc.StatusCode.DEADLINE_EXCEEDED):
        loop = session.drive(wrt=["v"], timeout=0.5)
        assert eventually(lambda: memory_used(client) <= used)
        loop.step()
    assert session.info() == before


@pytest.mark.parametrize("ending", ["os._exit(0)", "pass"])
def test_a_client_that_exits_frees_its_tape(
    server: Server, client: pullback.Client, stub: Any, ending: str
) -> None:
    script = f"""
import os, pullback
loop = pullback.connect("{server.address}", timeout=60).session({pushed_ball(100_000)}).drive(wrt=["v"])
loop.step()
{ending}"""
    used, sessions = memory_used(client), client.sessions()
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)
    for left in client.sessions():
        if left not in sessions:
            assert left.current_step == 0
            stub.DeleteSession(service_pb2.DeleteSessionRequest(session_id=left.id), timeout=60)
    assert eventually(lambda: memory_used(client) <= used)


def test_a_drive_outlives_its_session(client: pullback.Client) -> None:
    with client.session(pushed_ball()) as session:
        loop = session.drive()
    with loop:
        assert_close(loop.step(force=[2, 0])["v"], [[DT, 0]])


def test_the_server_stops_with_an_idle_drive_open(binary: str) -> None:
    with (
        serving(binary, "--grace", "100ms") as (process, server),
        pullback.connect(server.address, timeout=60) as client,
    ):
        loop = client.session(pushed_ball()).drive(wrt=["v"])
        loop.step()
        process.terminate()
        assert process.wait(60) == 0
        with pytest.raises(pullback.Error) as caught:
            loop.step()
        assert caught.value.code in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED)
