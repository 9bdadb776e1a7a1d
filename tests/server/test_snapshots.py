"""Export and import, and optimisations that go on."""

import contextlib
import hashlib
import subprocess
from pathlib import Path

import grpc
import numpy as np
import pullback
import pytest
import stored
from harness.relay import Relay
from sample_scenes import SAMPLES
from support import STEPS, assert_close, eventually, fails, free_particle, muscle_block, position

# Written by the first release with this format. Never replace it: add one for each new version.
VERSION_1 = Path(__file__).with_name("snapshot-v1.bin")


def test_a_snapshot_of_format_version_1_opens_whole(client):
    assert VERSION_1.read_bytes()[:16] == b"PULLBACK\1\0\0\0\0\0\0\0"
    session = client.import_session(VERSION_1, stored.SCENE)
    info = session.info()
    assert (info.current_step, info.state_version, info.members, info.optimizer_iteration) == (
        STEPS,
        2,
        2,
        10,
    )
    assert_close(session.inputs("mass")["mass"], client.session(stored.SCENE).inputs("mass")["mass"])
    resumed = session.optimize(resume=True)
    assert np.isnan(resumed.losses).tolist() == [True] * 10 + [False] * 21
    stored.assert_same_optimum(resumed, client.optimize(stored.SCENE), 1e-9)
    assert_close(session.rollout(resume=True).outputs["x"], [[[position(2 * STEPS)]]] * 2)


@pytest.mark.parametrize("name", SAMPLES)
def test_an_imported_session_goes_on_in_the_same_bytes(client, name):
    scene = SAMPLES[name][0][-1]
    session = client.session(scene)
    session.rollout()
    snapshot = session.export()
    twin = client.import_session(snapshot, scene)
    assert twin.id != session.id
    assert twin.export() == snapshot
    for resume in (True, False):
        np.testing.assert_equal(twin.rollout(resume=resume).outputs, session.rollout(resume=resume).outputs)


def test_a_snapshot_of_any_size_moves(client, tmp_path):
    height = np.random.default_rng(0).standard_normal((1024, 1024))
    settings = {"steps": 1, "dt": 0.5, "dx": 1}
    session = client.session(
        {"simulator": "wave", "settings": settings, "inputs": {"height": height, "speed": 1}}
    )
    session.export(tmp_path / "water")
    assert np.array_equal(client.import_session(tmp_path / "water").inputs("height")["height"], height)


def test_damage_and_a_newer_version_are_told_apart(client):
    whole = VERSION_1.read_bytes()
    flipped = [whole[:i] + bytes([whole[i] ^ 4]) + whole[i + 1 :] for i in range(0, len(whole), 7)]
    for damaged in (b"", whole[:5], whole[:30], whole[:-1], whole + b"\n", *flipped):
        with fails() as caught:
            client.import_session(damaged)
        assert caught.value.reason == "DAMAGED_SNAPSHOT"
    newer = whole[:8] + b"\2" + whole[9:-32]
    with fails(grpc.StatusCode.FAILED_PRECONDITION, "format version 2"):
        client.import_session(newer + hashlib.sha256(newer).digest())
    assert client.sessions() == []


@pytest.mark.parametrize("method", ["adam", "lbfgs", "gradient_descent"])
def test_an_optimisation_in_two_parts_is_the_same_as_in_one(client, method):
    optimizer = {"method": method, "variables": ["v", "policy_w0"], "iterations": 8}
    scene = muscle_block(objective="(x[0][0] - 0.5)^2 + x[20][1]^2", optimizer=optimizer)
    whole, session = client.optimize(scene), client.session(scene)
    session.optimize(optimizer={"iterations": 3})
    with fails(grpc.StatusCode.FAILED_PRECONDITION, "another objective"):
        session.optimize(objective="x[0][1]", resume=True)
    stored.assert_same_optimum(client.import_session(session.export(), scene).optimize(resume=True), whole)
    session.update(inputs={"v": [0, 0]})
    assert not session.info().HasField("optimizer_iteration")


def test_an_optimisation_goes_on_through_a_lost_connection(server, client):
    scene = {**stored.SCENE, "optimizer": {**stored.SCENE["optimizer"], "iterations": 3000}}
    cuts = [2, 5]

    def cut(state):
        if cuts and state.iteration >= cuts[0]:
            cuts.pop(0)
            link.cut()

    calls = server.calls("Optimize", "CANCELLED")
    with contextlib.closing(Relay(server.address)) as link, pullback.connect(link.address) as far:
        result = far.session(scene).optimize(on_progress=cut)
    assert eventually(lambda: server.calls("Optimize", "CANCELLED") > calls)
    stored.assert_same_optimum(result, client.optimize(scene))


def test_a_kept_session_outlives_its_client(server, client):
    with pullback.connect(server.address) as first:
        kept = stored.make(first).id
        first.session(free_particle())
    assert [session.id for session in client.sessions()] == [kept]
    with client.attach(kept, stored.SCENE) as session:
        stored.assert_same_optimum(session.optimize(resume=True), client.optimize(stored.SCENE))
    assert client.sessions() == []


def test_the_command_line_lists_exports_imports_and_deletes(binary, server, client, tmp_path):
    def sessions(*words):
        command = [binary, "sessions", "--server", server.address, *words]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)

    made = sessions("--import", VERSION_1).stdout.strip()
    assert sessions().stdout.splitlines()[1].split() == [
        made,
        "mpm",
        client.sessions()[0].device,
        "100",
        "2",
        "0",
        "10",
    ]
    assert sessions("--export", made).stdout == f"{made}.snapshot\n"
    assert (tmp_path / f"{made}.snapshot").read_bytes() == client.attach(made).export()
    gone = sessions("--delete", "missing", made)
    assert gone.returncode == 1 and "missing" in gone.stderr
    assert sessions().stdout == "no sessions\n"


def test_an_exported_snapshot_is_private(server, session, cli):
    for name in ("python.snapshot", "cli.snapshot"):
        (cli.folder / name).touch(0o644)
    session.export(cli.folder / "python.snapshot")
    cli.run("sessions", "--server", server.address, "--export", session.id, "--out", "cli.snapshot")
    assert [path.stat().st_mode & 0o777 for path in cli.folder.glob("*.snapshot")] == [0o600, 0o600]


def test_a_snapshot_opens_with_an_input_that_a_new_scene_may_not_give(client):
    """A box with a ground_height of 0.25 and no ground, after ten steps of 0.1 at a speed of 1."""
    session = client.import_session(Path(__file__).with_name("snapshot-v1-inert.bin"))
    assert session.inputs("ground_height")["ground_height"] == 0.25
    assert session.rollout(resume=True).outputs["x"][-1, 0, 0] == pytest.approx(2)
