"""Frames as an iterator, progress bars, typed errors, the current state, and forks."""

import json
import pickle
import subprocess
import sys

import numpy as np
import one_bounce
import pullback
import pytest
from support import STEPS, TOO_FAST, assert_close, free_particle, position


def test_frames_come_one_at_a_time(session):
    frames = session.frames({"every": 25}, outputs=["x"])
    assert len(frames) == 5 and frames.report is None
    for index, frame in enumerate(frames):
        assert (frame.index, frame.step) == (index, 25 * index)
        assert_close(frame["x"], [position(frame.step)])
    assert index == 4 and not list(frames)
    assert frames.state_version == session.info().state_version == 2


def test_outputs_with_no_frame_axis_come_at_the_end(client):
    frames = client.session(one_bounce.scene()).frames(outputs=["x", "impact_time"])
    assert [list(frame) for frame in frames] == [["x"], ["x"]]
    assert_close(frames.outputs["impact_time"][0, 0], 0.5)
    assert frames.report.events == 1


def test_leaving_the_frames_cancels_the_rollout(session):
    with session.frames(settings={"steps": 1_000_000, "dt": 1e-8}) as frames:
        assert next(frames).step == 0
    assert not list(frames) and session.info().current_step == 0


def test_the_frames_before_a_failure_are_given(session):
    seen = []
    with pytest.raises(pullback.SimulationError):
        seen.extend(frame.step for frame in session.frames(inputs={"v": TOO_FAST}))
    assert seen[0] == 0
    frames = session.frames([STEPS], batch={"v": [[1, 0], TOO_FAST]}, allow_failures=True)
    assert next(frames)["x"].shape == (2, 1, 2) and not list(frames) and list(frames.failures) == [1]


def test_progress_bars_count_frames_and_iterations(session, capsys):
    session.rollout(frames={"every": 25})
    assert not capsys.readouterr().err
    session.rollout(frames={"every": 25}, progress=True)
    assert "5/5" in capsys.readouterr().err
    session.optimize(objective="x[0][0]^2", optimizer={"variables": ["v"], "iterations": 7}, progress=True)
    shown = capsys.readouterr().err
    assert "7/7" in shown and "loss=" in shown


def test_the_state_is_the_arguments_of_a_rollout_that_goes_on(session):
    assert session.state() == {"settings": {}, "inputs": {}, "batch": {}}
    session.rollout(settings={"steps": 30})
    state = session.state()
    assert state["settings"] == {"start_step": 30}
    session.rollout(batch={"v": [[0, 0], [1, 1]]})
    assert session.state()["batch"]["x"].shape == (2, 1, 2)
    assert_close(session.rollout(**state).outputs["x"], [[position(30 + STEPS)]])


def test_errors_have_types_and_survive_pickling(client, session):
    closed = client.session(free_particle())
    closed.close()
    huge = {"x": {"shape": [2**20, 2**20], "fill": 0.5}}
    attempts = {
        pullback.InvalidArgumentError: lambda: session.rollout(inputs={"mass": -1}),
        pullback.SimulationError: lambda: session.rollout(inputs={"v": TOO_FAST}),
        pullback.FailedPreconditionError: lambda: session.rollout().jvp({}),
        pullback.NotFoundError: closed.rollout,
        pullback.StaleVersionError: lambda: session.rollout(expected_state_version=99),
        pullback.ResourceExhaustedError: lambda: session.rollout(inputs=huge),
        pullback.DeadlineExceededError: lambda: session.rollout(timeout=0),
    }
    for kind, attempt in attempts.items():
        with pytest.raises(kind) as caught:
            attempt()
        copy = pickle.loads(pickle.dumps(caught.value))
        assert (type(copy), str(copy), vars(copy)) == (kind, str(caught.value), vars(caught.value))
    assert issubclass(pullback.DeadlineExceededError, TimeoutError)
    assert issubclass(pullback.UnavailableError, ConnectionError)


@pytest.mark.parametrize("timeout", [0, -1])
def test_a_call_with_no_time_left_is_not_made(session, timeout):
    before = session.info()
    for _ in range(20):
        with pytest.raises(pullback.DeadlineExceededError, match="timeout"):
            session.rollout(resume=True, timeout=timeout)
    assert session.info() == before


def test_odd_arrays_are_read_as_their_numbers(session):
    x = np.array([[0.25, 0.5, 0.75], [0.5, 0.5, 0.375]])
    clean = session.rollout(inputs={"x": x.T.copy()}).outputs["x"]
    for odd in (
        x.T,
        x.T.astype(">f8"),
        x.T.astype(np.float16),
        x.astype(np.longdouble).T,
        x[:, ::-1].T[::-1],
    ):
        assert np.array_equal(session.rollout(inputs={"x": odd}).outputs["x"], clean)


FORKS = """
import json, os, sys, pullback
address, scene = sys.argv[1], json.loads(sys.argv[2])

def in_child(*attempts):
    if os.fork() == 0:
        for attempt in attempts:
            try:
                attempt()
                print("works", flush=True)
            except pullback.Error as error:
                print(error.reason, flush=True)
        sys.exit()
    assert os.wait()[1] == 0

in_child(lambda: pullback.connect(address, timeout=60).session(scene).rollout())
client = pullback.connect(address, timeout=60)
session = client.session(scene)
run = session.rollout(keep_tape=True)
frames = client.session(scene).frames(settings=dict(steps=100_000, dt=1e-9), outputs=["x"])
loop = client.session(scene).drive()
in_child(
    session.rollout, session.info, lambda: pullback.connect(address), lambda: list(frames), loop.step,
    run.close, session.close, client.close,
)
loop.step()
print(run.vjp(dict(x=[[[0, 1]]]), wrt=["restitution"])["restitution"].round(9), len(list(frames)))
"""


def test_a_forked_child_works_or_says_why_not_and_harms_nothing(server):
    command = [sys.executable, "-c", FORKS, server.address, json.dumps(one_bounce.scene())]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.stdout.split() == ["works", *["FORKED"] * 5, *["works"] * 3, "1.5", "100001"], done.stderr
