"""Rollouts, and a session's scene and state."""

from typing import Any

import numpy as np
import pullback
import pytest
from grpc import StatusCode
from support import DT, GRAVITY, STEPS, VELOCITY, assert_close, fails, free_particle, muscle_block, position


@pytest.mark.parametrize(
    ("frames", "steps"),
    [
        (None, [STEPS]),
        ([0, 3, 50], [0, 3, 50]),
        ([50, 0, 3], [50, 0, 3]),
        (np.array([1, 2]), [1, 2]),
        (range(0, 30, 10), [0, 10, 20]),
        ({"every": 40}, [0, 40, 80, STEPS]),
        ("all", list(range(STEPS + 1))),
    ],
)
def test_a_free_particle_follows_the_closed_form(
    session: pullback.Session, frames: Any, steps: list[int]
) -> None:
    run = session.rollout(frames=frames)
    assert run.frames.tolist() == steps
    assert set(run.outputs) == {"x", "v", "C", "F"}
    assert_close(run.outputs["x"], [[position(step)] for step in steps])
    assert_close(run.outputs["v"], [[VELOCITY + step * DT * GRAVITY] for step in steps])


def test_float32_results_are_float32(session: pullback.Session) -> None:
    run = session.rollout(settings={"precision": "float32"}, keep_tape=True)
    gradient = run.vjp({"x": [[[1, 0]]]}, wrt=["v"])["v"]
    assert run.outputs["x"].dtype == gradient.dtype == np.float32
    assert_close(run.outputs["x"], [[position(STEPS)]], 1e-5)
    assert_close(gradient, [STEPS * DT, 0], 1e-5)


def test_outputs_pick_elements_and_means(client: pullback.Client) -> None:
    outputs = [{"name": "x", "elements": [7, 0]}, {"name": "x", "mean": True, "label": "centre"}]
    session = client.session(muscle_block(outputs=outputs, frames=[10, 20]))
    picked, whole = session.rollout().outputs, session.rollout(outputs=["x"]).outputs
    assert (set(picked), set(whole)) == ({"x", "centre"}, {"x"})
    assert_close(picked["x"], whole["x"][:, [7, 0]], 0)
    assert_close(picked["centre"], whole["x"].mean(axis=1))


def test_a_rollouts_changes_do_not_last(session: pullback.Session) -> None:
    changed = session.rollout(inputs={"v": [0, 1]}, settings={"steps": np.int64(10)})
    assert_close(changed.outputs["x"], [[position(10, [0, 1])]])
    assert_close(session.rollout().outputs["x"], [[position(STEPS)]])


def test_an_evaluation_takes_changes_and_leaves_the_session_as_it_was(session: pullback.Session) -> None:
    before = session.info()
    result = session.evaluate(inputs={"v": [0, 1]}, outputs=["x"], cotangents={"x": [[[1, 2]]]}, wrt=["v"])
    assert_close(result.outputs["x"], [[position(STEPS, [0, 1])]])
    assert_close(result.gradients["v"], [STEPS * DT, 2 * STEPS * DT])
    assert session.info() == before
    assert_close(session.evaluate().outputs["x"], [[position(STEPS)]])


def test_an_evaluation_of_an_objective_may_leave_the_outputs_out(session: pullback.Session) -> None:
    objective = [{"kind": "squared_distance", "output": "x", "target": [0.1, 0.2], "weight": [1, 3]}]
    miss = position(STEPS) - [0.1, 0.2]
    result = session.evaluate(outputs=[], objective=objective, wrt=["v"])
    assert result.outputs == {}
    assert_close(result.loss, miss[0] ** 2 + 3 * miss[1] ** 2)
    assert_close(result.gradients["v"], 2 * STEPS * DT * miss * [1, 3])
    with pytest.raises(pullback.Error, match=r"outputs.*must not be an empty list"):
        session.evaluate(outputs=[])
    with pytest.raises(pullback.Error, match=r"frames.*a term of the objective has its own"):
        session.evaluate(outputs=[], objective=objective, frames=[50])
    with pytest.raises(pullback.Error, match="`objective` stands in their place"):
        session.evaluate(outputs=[], objective=objective, cotangents={"x": [[[1, 0]]]}, wrt=["v"])


def test_an_update_lasts(session: pullback.Session) -> None:
    version = session.info().state_version
    info = session.update(inputs={"v": [0, 1]}, settings={"steps": 10}, expected_state_version=version)
    assert info == session.info()
    assert info.settings["steps"] == 10 and info.state_version > version
    assert_close(session.rollout().outputs["x"], [[position(10, [0, 1])]])


def test_a_failed_update_changes_nothing(session: pullback.Session) -> None:
    before = session.info()
    with fails(match="gravity"):
        session.update(inputs={"v": [0, 1], "gravity": -9.8})
    with fails(StatusCode.ABORTED):
        session.update(inputs={"v": [0, 1]}, expected_state_version=before.state_version + 1)
    assert session.info() == before
    assert_close(session.inputs("v")["v"], VELOCITY, 0)


def test_inputs_have_boxes_and_draws_worked_out(client: pullback.Client) -> None:
    session = client.session(muscle_block())
    inputs = session.inputs()
    assert set(inputs) == set(session.info().inputs)
    assert_close(inputs["x"][:2], [[0.3 + 0.1 / 6, 0.2 + 0.1 / 6], [0.3 + 0.1 / 6, 0.25]])
    assert inputs["actuator"].tolist() == [0] * 18 + [1] * 18 and inputs["actuator"].dtype.kind == "i"
    assert inputs["lame_mu"].shape == ()
    assert np.unique(inputs["policy_w0"]).size == 4
    assert_close(client.session(muscle_block()).inputs("policy_w0")["policy_w0"], inputs["policy_w0"], 0)


def test_sessions_are_listed(client: pullback.Client, session: pullback.Session) -> None:
    info = session.info()
    assert info in client.sessions()
    assert (info.id, info.simulator, info.members) == (session.id, "mpm", 0)
    assert info.settings["precision"] == "float64"


def test_resumed_rollouts_equal_one_long_one(client: pullback.Client) -> None:
    session = client.session(muscle_block())
    whole = session.rollout()
    first = session.rollout(settings={"steps": 15})
    second = session.rollout(settings={"steps": 25}, resume=True, expected_state_version=first.state_version)
    assert session.info().current_step == 40
    for name, output in whole.outputs.items():
        assert_close(second.outputs[name], output, 1e-12)


def test_a_retry_cannot_advance_the_state_twice(session: pullback.Session) -> None:
    version = session.info().state_version
    run = session.rollout(resume=True, expected_state_version=version)
    with fails(StatusCode.ABORTED):
        session.rollout(resume=True, expected_state_version=version)
    assert (session.info().current_step, session.info().state_version) == (STEPS, run.state_version)


def test_reset_state_returns_to_the_start(session: pullback.Session) -> None:
    session.rollout()
    assert session.update(reset_state=True).current_step == 0
    assert_close(session.rollout(resume=True).outputs["x"], [[position(STEPS)]])


def test_editing_the_dict_does_not_change_the_session(client: pullback.Client) -> None:
    scene = free_particle(frames=[1])
    session = client.session(scene)
    scene["frames"].append(2)
    assert session.rollout().frames.tolist() == [1]


def test_updating_the_start_resets_the_state(session: pullback.Session) -> None:
    session.rollout()
    assert session.update(inputs={"mass": 2}).current_step == STEPS
    assert session.update(inputs={"v": [0, 1]}).current_step == 0
    session.rollout()
    assert session.update(settings={"start_step": 7}).current_step == 7
    assert_close(session.rollout(resume=True).outputs["x"], [[position(STEPS, [0, 1])]])


def test_the_state_keeps_its_rollouts_batch(session: pullback.Session) -> None:
    throws = [[1, 0], [0, 1]]
    session.rollout(batch={"v": throws}, settings={"steps": 10})
    assert_close(session.rollout(resume=True).outputs["x"], [[[position(10 + STEPS, v)]] for v in throws])
