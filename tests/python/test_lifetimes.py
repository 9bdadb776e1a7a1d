"""Tapes and sessions are freed when their owners are closed or collected."""

import gc
import subprocess
import sys
import threading

import pullback
import pytest
from grpc import StatusCode
from harness.relay import Relay
from support import DT, STEPS, Server, assert_close, endless_scene, eventually, fails, free_particle


def session_ids(client: pullback.Client) -> set[str]:
    return {info.id for info in client.sessions()}


def test_closing_a_run_frees_its_tape_and_keeps_its_outputs(session: pullback.Session) -> None:
    with session.rollout(keep_tape=True) as run:
        assert len(session.info().tape_ids) == 1
    assert not session.info().tape_ids
    run.close()
    assert run.outputs["x"].shape == (1, 1, 2)
    with fails(StatusCode.FAILED_PRECONDITION, "closed"):
        run.jvp({"v": [1, 0]})


def test_collected_runs_free_their_tapes(session: pullback.Session) -> None:
    kept = session.rollout(keep_tape=True)
    for _ in range(50):
        session.rollout(keep_tape=True)
    assert eventually(lambda: len(session.info().tape_ids) == 1)
    assert_close(kept.vjp({"x": [[[1, 0]]]}, wrt=["v"])["v"], [STEPS * DT, 0])


def test_runs_collected_in_the_middle_of_calls_do_not_deadlock(session: pullback.Session) -> None:
    thresholds = gc.get_threshold()
    gc.set_threshold(1, 1, 1)
    try:
        for _ in range(30):
            cycle: list[object] = [session.rollout(keep_tape=True)]
            cycle.append(cycle)
        del cycle
    finally:
        gc.set_threshold(*thresholds)
    gc.collect()
    assert eventually(lambda: not session.info().tape_ids)


def test_a_finaliser_makes_no_call_of_its_own(
    session: pullback.Session, monkeypatch: pytest.MonkeyPatch
) -> None:
    run = session.rollout(keep_tape=True)
    callers = []
    monkeypatch.setattr(session._connection, "call", lambda *_: callers.append(threading.current_thread()))
    del run
    assert eventually(lambda: callers)
    assert threading.current_thread() not in callers
    monkeypatch.undo()


def test_a_run_keeps_its_session_alive(client: pullback.Client) -> None:
    session = client.session(free_particle())
    session_id, run = session.id, session.rollout(keep_tape=True)
    del session
    gc.collect()
    assert_close(run.vjp({"x": [[[1, 0]]]}, wrt=["v"])["v"], [STEPS * DT, 0])
    del run
    assert eventually(lambda: session_id not in session_ids(client))


def test_closing_a_session_frees_it(client: pullback.Client) -> None:
    with client.session(free_particle()) as session:
        run = session.rollout(keep_tape=True)
    assert session.id not in session_ids(client)
    with fails(StatusCode.NOT_FOUND):
        session.rollout()
    with fails(StatusCode.NOT_FOUND):
        run.jvp({"v": [1, 0]})
    run.close()
    session.close()


def test_closing_a_client_frees_only_its_own_sessions(
    server: Server, client: pullback.Client, session: pullback.Session
) -> None:
    with pullback.connect(server.address, timeout=60) as other:
        theirs = other.session(free_particle())
    assert session_ids(client) & {session.id, theirs.id} == {session.id}
    with fails(StatusCode.FAILED_PRECONDITION, "closed"):
        theirs.rollout()
    other.close()


def test_a_collected_client_leaves_no_thread(server: Server, client: pullback.Client) -> None:
    before = set(threading.enumerate())
    session = pullback.connect(server.address, timeout=60).session(free_particle())
    session_id = session.id
    del session
    assert eventually(lambda: set(threading.enumerate()) <= before)
    assert session_id not in session_ids(client)


def test_a_script_that_closes_nothing_leaves_nothing(server: Server, client: pullback.Client) -> None:
    script = (
        "import sys, pullback\n"
        "scene = dict(simulator='mpm', settings=dict(grid=16, dt=1e-3, steps=1), inputs=dict(x=[[.5, .5]]))\n"
        "session = pullback.connect(sys.argv[1], timeout=60).session(scene)\n"
        "run = session.rollout(keep_tape=True)\n"
        "print(session.id)\n"
    )
    command = [sys.executable, "-c", script, server.address]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    assert "Traceback" not in done.stderr
    assert done.stdout.strip() not in session_ids(client) | {""}


@pytest.mark.parametrize("outlives_client", [False, True])
def test_a_stream_that_was_left_does_not_keep_a_closed_client_connected(server, outlives_client):
    with Relay(server.address) as link:
        with pullback.connect(link.address, timeout=60) as client:
            frames = client.session(endless_scene()).frames(range(1000), outputs=["x"])
            next(frames)
            if not outlives_client:
                frames.close()
        frames.close()
        assert eventually(lambda: link.is_idle)
