"""Batches, and members that fail."""

import numpy as np
import pullback
import pytest
from support import DT, STEPS, TOO_FAST, assert_close, fall, free_particle, position

THROWS = np.array([[1, 0], [0, 1], [-1, 0.5]])
ONE_BAD_THROW = np.array([THROWS[0], TOO_FAST, THROWS[2]])
ONES = {"x": np.ones((3, 1, 1, 2))}


def test_members_come_first(session: pullback.Session) -> None:
    run = session.rollout(batch={"v": THROWS}, frames=[5, STEPS])
    assert_close(run.outputs["x"], [[[position(5, v)], [position(STEPS, v)]] for v in THROWS])
    assert run.failures == {}


def test_a_shared_gradient_is_summed_or_given_by_member(session: pullback.Session) -> None:
    assert session.update(batch={"v": THROWS}).members == 3
    run = session.rollout(keep_tape=True)
    summed = run.vjp(ONES, wrt=["v", "gravity"])
    assert_close(summed["v"], np.full((3, 2), STEPS * DT))
    assert_close(summed["gravity"], np.full(2, 3 * fall(STEPS)))
    assert_close(run.vjp(ONES, wrt=["gravity"], by_member=True)["gravity"], np.full((3, 2), fall(STEPS)))


def test_a_failed_member_raises_and_leaves_no_tape(session: pullback.Session) -> None:
    with pytest.raises(pullback.Error, match=r"member 1 .*particle 0") as caught:
        session.rollout(batch={"v": ONE_BAD_THROW}, keep_tape=True)
    assert caught.value.reason
    assert not session.info().tape_ids


def test_the_other_members_go_on(session: pullback.Session) -> None:
    run = session.rollout(batch={"v": ONE_BAD_THROW}, allow_failures=True)
    assert list(run.failures) == [1] and "particle 0" in str(run.failures[1])
    expected = [position(STEPS, THROWS[0]), np.zeros(2), position(STEPS, THROWS[2])]
    assert_close(run.outputs["x"][:, 0, 0], expected)
    assert session.info().current_step == 0


def test_derivatives_report_a_failed_member(session: pullback.Session) -> None:
    run = session.rollout(batch={"v": ONE_BAD_THROW}, keep_tape=True, allow_failures=True)
    expected = fall(STEPS) * np.array([[1, 1], [0, 0], [1, 1]])

    with pytest.raises(pullback.Error, match="member 1"):
        run.vjp(ONES, wrt=["gravity"], by_member=True)
    gradients = run.vjp(ONES, wrt=["gravity"], by_member=True, allow_failures=True)
    assert list(gradients.failures) == [1]
    assert_close(gradients["gravity"], expected)

    with pytest.raises(pullback.Error, match="member 1"):
        run.jvp({"gravity": [1, 1]})
    tangents = run.jvp({"gravity": [1, 1]}, allow_failures=True)
    assert list(tangents.failures) == [1]
    assert_close(tangents["x"][:, 0, 0], expected)


def test_a_sum_never_leaves_out_a_failed_member(session: pullback.Session) -> None:
    run = session.rollout(batch={"v": ONE_BAD_THROW}, keep_tape=True, allow_failures=True)
    with pytest.raises(pullback.Error, match="member 1"):
        run.vjp(ONES, wrt=["gravity"], allow_failures=True)


def test_a_member_can_fail_in_the_vjp_alone(session: pullback.Session) -> None:
    run = session.rollout(batch={"v": THROWS}, keep_tape=True)
    overflowing = np.ones((3, 1, 1, 2))
    overflowing[2] = 1.7e308
    cotangents = {"x": overflowing, "v": overflowing}
    with pytest.raises(pullback.Error, match="member 2"):
        run.vjp(cotangents, wrt=["v"])
    assert list(run.vjp(cotangents, wrt=["v"], allow_failures=True).failures) == [2]


def test_evaluate_reports_a_failed_member(client: pullback.Client) -> None:
    scene = free_particle(batch={"v": ONE_BAD_THROW}, cotangents=ONES, wrt=["gravity"], by_member=True)
    del scene["inputs"]["v"]
    with pytest.raises(pullback.Error, match="member 1"):
        client.evaluate(scene)
    result = client.evaluate(scene, allow_failures=True)
    assert list(result.failures) == [1]
    assert_close(result.gradients["gravity"][:, 0], [fall(STEPS), 0, fall(STEPS)])
