"""The state folder and shutdown."""

import json
import os
import resource
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pullback
import pytest
import stored
from support import STEPS, assert_close, endless_scene, eventually, fails, free_particle, position, serving
from team import TOKENS, events, is_serving

WATER = {
    "simulator": "wave",
    "settings": {"steps": 1, "dt": 0.5, "dx": 1},
    "inputs": {"height": {"shape": [1500, 1500], "normal": {"std": 1, "seed": 1}}, "speed": 1},
}


def saving(binary, folder, *flags, interval="20ms", **options):
    return serving(
        binary,
        "--state-dir",
        folder / "state",
        "--save-interval",
        interval,
        *flags,
        log=folder / "log",
        **options,
    )


def stop(process):
    process.terminate()
    return process.wait(120)


def files(folder, pattern="*.snapshot"):
    return sorted((folder / "state").glob(pattern))


def test_sessions_return_under_their_ids_and_to_their_owners(binary, keys, tmp_path):
    flags = "--token-file", keys / "tokens"
    with saving(binary, tmp_path, *flags, interval="0") as (process, server):
        with pullback.connect(server.address, token=TOKENS["ada"]) as ada:
            session = stored.make(ada)
            session_id, snapshot = session.id, session.export()
            ada.session(free_particle())
        assert stop(process) == 0
    assert [(file.name, file.stat().st_mode & 0o777) for file in files(tmp_path)] == [
        (f"{session_id}.snapshot", 0o600)
    ]
    with (
        saving(binary, tmp_path, *flags) as (_, server),
        pullback.connect(server.address, token=TOKENS["ada"]) as ada,
        pullback.connect(server.address, token=TOKENS["bob"]) as bob,
    ):
        assert bob.sessions() == []
        second = subprocess.run(
            [binary, "serve", "--listen=127.0.0.1:0", "--state-dir", tmp_path / "state"],
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert "another server is using it" in second.stderr
        with ada.attach(session_id) as session:
            assert session.export() == snapshot
            assert_close(session.rollout(resume=True).outputs["x"], [[[position(2 * STEPS)]]] * 2)
        assert eventually(lambda: not files(tmp_path))


def test_a_kill_during_a_save_loses_no_session_that_was_saved(binary, tmp_path):
    with saving(binary, tmp_path) as (process, server), pullback.connect(server.address) as client:
        small, large = stored.make(client), client.session(WATER, keep=True)
        assert eventually(lambda: len(files(tmp_path)) == 2)

        def caught_in_a_save():
            large.update(inputs={"speed": 1 / (1 + large.info().state_version)})
            for _ in range(2000):
                if files(tmp_path, f"{large.id}*.partial"):
                    break
            process.send_signal(signal.SIGSTOP)
            caught = files(tmp_path, f"{large.id}*.partial")
            process.send_signal(signal.SIGKILL if caught else signal.SIGCONT)
            return caught

        height, snapshot = large.inputs("height")["height"], small.export()
        assert eventually(caught_in_a_save)
        process.wait(60)
    with saving(binary, tmp_path) as (_, server), pullback.connect(server.address) as client:
        assert client.attach(small.id).export() == snapshot
        large = client.attach(large.id)
        assert np.array_equal(large.inputs("height")["height"], height)
        assert large.inputs("speed")["speed"] == 1 / large.info().state_version
        assert files(tmp_path, "*") == files(tmp_path)


@pytest.mark.parametrize("fault", ["No space left", "File too large"])
def test_a_full_disk_loses_no_session_that_was_saved(binary, tmp_path, fault):
    with saving(binary, tmp_path, interval="0") as (process, server):
        with pullback.connect(server.address) as client:
            session_id = client.session(WATER, keep=True).id
        assert stop(process) == 0
    (file,) = files(tmp_path)
    saved = file.read_bytes()
    with saving(binary, tmp_path, interval="0") as (process, server):
        if fault == "No space left":
            file.with_suffix(".snapshot.partial").symlink_to("/dev/full")
        else:
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
        with pullback.connect(server.address) as client:
            client.attach(session_id).update(inputs={"speed": 0.5})
            small = client.session(free_particle(), keep=True).id
        assert stop(process) == 1
    assert fault in events(tmp_path / "log", "save_failed")[0]["message"]
    assert file.read_bytes() == saved
    with saving(binary, tmp_path) as (_, server), pullback.connect(server.address) as client:
        assert {session.id for session in client.sessions()} == {session_id, small}


def test_a_disk_that_hangs_does_not_keep_a_token_from_being_revoked(binary, tmp_path):
    tokens = tmp_path / "tokens"
    tokens.write_text(f"ada {TOKENS['ada']}\n")
    with (
        saving(binary, tmp_path, "--token-file", tokens) as (_, server),
        pullback.connect(server.address, token=TOKENS["ada"]) as client,
    ):
        session = client.session(WATER, keep=True)
        assert eventually(lambda: files(tmp_path))
        partial = files(tmp_path)[0].with_suffix(".snapshot.partial")
        os.mkfifo(partial)
        session.update(inputs={"speed": 0.5})
        # This opens once the server has begun to write, and takes nothing from it.
        with open(partial, "rb"):
            # The second change is seen only by chores that have gone round again since.
            for reloads, user in enumerate(["ada", "bob"]):
                tokens.write_text(f"{user} {TOKENS[user]}\n# {'changed ' * (reloads + 1)}\n")
                assert eventually(
                    lambda seen=reloads: len(events(tmp_path / "log", "tokens_reloaded")) > seen
                )
            with fails(grpc.StatusCode.UNAUTHENTICATED):
                client.info()


def test_a_damaged_snapshot_is_set_aside_and_reported(binary, tmp_path):
    with saving(binary, tmp_path) as (process, server):
        with pullback.connect(server.address) as client:
            for _ in range(2):
                client.session(free_particle(), keep=True)
        assert stop(process) == 0
    damaged, sound = files(tmp_path)
    remains = damaged.read_bytes()[:-9]
    damaged.write_bytes(remains)
    with saving(binary, tmp_path) as (_, server), pullback.connect(server.address) as client:
        assert [session.id for session in client.sessions()] == [sound.stem]
        assert server.gauge("pullback_snapshots_unread") == 1
    aside = tmp_path / "state/damaged" / damaged.name
    assert aside.read_bytes() == remains
    assert events(tmp_path / "log", "snapshot_damaged")[0]["file"] == str(aside)


def test_a_client_is_told_when_a_crash_has_undone_its_update(binary, tmp_path):
    with saving(binary, tmp_path) as (process, server):
        client = pullback.connect(server.address)
        session = client.session(free_particle())
        assert stop(process) == 0
    with saving(binary, tmp_path, interval="0", listen=server.address):
        assert eventually(lambda: reaches(client))
        session.update(inputs={"v": [0, 0]})
    with saving(binary, tmp_path, listen=server.address), client:
        assert eventually(lambda: reaches(client))
        with fails(grpc.StatusCode.NOT_FOUND, "was at state version 2, but .* version 1"):
            session.rollout()
        assert_close(client.attach(session.id).rollout().outputs["x"], [[position(STEPS)]])


def reaches(client):
    try:
        return client.info()
    except pullback.UnavailableError:
        return None


def test_sigterm_fails_the_health_check_drains_and_saves(binary, tmp_path):
    with (
        saving(binary, tmp_path, "--grace", "10m", interval="0") as (process, server),
        pullback.connect(server.address) as client,
        grpc.insecure_channel(server.address) as channel,
    ):
        session = client.session(free_particle(), keep=True)
        with session.drive() as loop:
            assert is_serving(channel)
            process.terminate()
            assert eventually(lambda: not is_serving(channel))
            assert eventually(lambda: not reaches(client))
            assert_close(loop.step()["x"], [position(1)])
        assert process.wait(120) == 0
    with saving(binary, tmp_path) as (_, server), pullback.connect(server.address) as client:
        assert client.attach(session.id).info().current_step == 1


def test_calls_that_outlast_the_grace_are_told_why_they_end(binary, tmp_path):
    with (
        saving(binary, tmp_path, "--grace", "100ms") as (process, server),
        pullback.connect(server.address) as client,
        ThreadPoolExecutor() as pool,
    ):
        rollout = pool.submit(client.session(endless_scene()).rollout)
        idle = client.session(free_particle()).drive()
        assert eventually(lambda: server.gauge("pullback_steps_total") > 0)
        assert stop(process) == 0
        assert rollout.exception().reason == "SHUTTING_DOWN"
        with pytest.raises(pullback.UnavailableError):
            idle.step()
    assert len(files(tmp_path)) == 2


def test_optimize_on_the_command_line_goes_on_after_a_restart(binary, tmp_path):
    scene = tmp_path / "scene.json"
    scene.write_text(json.dumps(stored.SCENE, default=list))
    command = [binary, "optimize", scene, "--iterations", "4000", "--out"]
    subprocess.run([*command, tmp_path / "whole.json"], check=True, capture_output=True, timeout=600)
    with saving(binary, tmp_path, "--grace", "0") as (process, server):
        optimize = subprocess.Popen(
            [*command, tmp_path / "broken.json", "--server", server.address],
            stderr=subprocess.PIPE,
            text=True,
        )
        assert optimize.stderr.readline().startswith("iteration 0/")
        assert stop(process) == 0
    with saving(binary, tmp_path, listen=server.address), optimize:
        assert "lost the server" in optimize.communicate(timeout=600)[1]
    assert optimize.returncode == 0
    assert (tmp_path / "broken.json").read_text() == (tmp_path / "whole.json").read_text()


def test_the_file_of_an_expired_session_is_kept(binary, tmp_path):
    with (
        saving(binary, tmp_path, "--session-idle", "2s", interval="0") as (_, server),
        pullback.connect(server.address) as client,
    ):
        session = stored.make(client)
        snapshot = session.export()
        assert eventually(lambda: server.gauge("pullback_expired_total") == 1)
        assert not files(tmp_path)
        assert client.import_session(tmp_path / f"state/expired/{session.id}.snapshot").export() == snapshot


def test_a_server_with_less_memory_starts_and_leaves_the_files_that_it_cannot_take(binary, tmp_path):
    with saving(binary, tmp_path) as (process, server):
        with pullback.connect(server.address) as client:
            small, _ = (client.session(scene, keep=True).id for scene in (free_particle(), WATER))
        assert stop(process) == 0
    with saving(binary, tmp_path, "--host-memory", "8MiB") as (process, server):
        with pullback.connect(server.address) as client:
            assert [session.id for session in client.sessions()] == [small]
        assert stop(process) == 0
    assert "--host-memory" in events(tmp_path / "log", "snapshot_skipped")[0]["message"]
    assert len(files(tmp_path)) == 2


def test_an_optimisation_that_a_crash_has_undone_does_not_take_an_earlier_one_for_its_own(
    binary, client, tmp_path
):
    optimizer = {"iterations": 3000, "learning_rate": 1e-5}
    with saving(binary, tmp_path) as (process, server):
        patient = pullback.connect(server.address)
        session = patient.session(stored.SCENE)
        session.optimize(optimizer={"iterations": 3000})
        assert stop(process) == 0
    with ThreadPoolExecutor() as pool, patient:
        with saving(binary, tmp_path, interval="0", listen=server.address) as (process, _):
            killed = threading.Event()
            second = pool.submit(
                session.optimize, optimizer=optimizer, on_progress=lambda _: (process.kill(), killed.set())
            )
            assert killed.wait(60)
        with saving(binary, tmp_path, listen=server.address):
            assert second.result().loss == client.optimize(stored.SCENE, optimizer=optimizer).loss


def test_a_closed_terminal_saves_the_sessions(binary, tmp_path):
    with saving(binary, tmp_path, interval="0", under=["env", "--default-signal=HUP"]) as (process, server):
        with pullback.connect(server.address) as client:
            client.session(free_particle(), keep=True)
        process.send_signal(signal.SIGHUP)
        assert process.wait(120) == 0
    assert len(files(tmp_path)) == 1
