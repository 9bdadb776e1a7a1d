"""`pullback.local()`: finding the program, starting it, and never leaving it behind."""

import gc
import os
import select
import signal
import subprocess
import sys
import textwrap
import threading
from contextlib import contextmanager
from pathlib import Path

import grpc
import pullback
import pytest
from support import STEPS, assert_close, eventually, fails, free_particle, position

NOT_STARTED = grpc.StatusCode.FAILED_PRECONDITION


def write_program(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


class Watched:
    """A program that runs the real one, and tells which process that is."""

    def __init__(self, folder, command):
        self.record = folder / "pid"
        self.path = write_program(folder / "a program", f'echo $$ >"{self.record}"; exec {command}')

    @property
    def pid(self):
        return int(self.record.read_text())

    def running(self):
        try:
            return Path(f"/proc/{self.pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
        except (FileNotFoundError, ProcessLookupError):
            return False


@pytest.fixture
def watched(binary, tmp_path, monkeypatch):
    program = Watched(tmp_path, f'"{binary}" "$@"')
    monkeypatch.setenv("PULLBACK_BINARY", str(program.path))
    return program


@contextmanager
def python(code):
    """A Python in a process group of its own, as a shell or a notebook starts one."""
    command = [sys.executable, "-u", "-W", "error::ResourceWarning", "-c", textwrap.dedent(code)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, start_new_session=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def next_line(process):
    assert select.select([process.stdout], [], [], 120)[0]
    return process.stdout.readline().strip()


def assert_simulates(client):
    assert_close(client.evaluate(free_particle()).outputs["x"], [[position(STEPS)]])


def test_it_serves_with_its_options_until_it_is_closed(watched):
    with pullback.local(
        device="cpu", threads=3, instruction_set="baseline", tape_memory="2MiB", device_memory=1 << 26
    ) as client:
        assert_simulates(client)
        with pullback.connect(client.address, timeout=60) as other:
            info = other.info()
        assert (info.tape_memory, info.devices[0].memory_limit) == (2 << 20, 1 << 26)
        assert info.devices[0].description == "baseline, 3 threads"
        assert watched.running()
    assert not watched.running()
    client.close()


def test_only_its_user_can_reach_it(cli):
    with pullback.local() as client:
        socket = Path(client.address.removeprefix("unix:"))
        assert socket.is_socket() and socket.parent.stat().st_mode & 0o777 == 0o700
        session = client.session(free_particle())
        assert session.id in cli.run("sessions", "--server", client.address).stdout
    assert not socket.parent.exists()


def test_each_client_has_a_server_of_its_own(binary):
    with pullback.local(binary=binary) as first:
        with pullback.local(binary=binary) as second, second.session(free_particle()):
            assert first.sessions() == []
        assert_simulates(first)


def test_the_server_lasts_as_long_as_a_session_needs_it(watched):
    session = pullback.local().session(free_particle())
    gc.collect()
    assert_close(session.rollout().outputs["x"], [[position(STEPS)]])
    del session
    assert eventually(lambda: gc.collect() >= 0 and not watched.running())


def test_the_server_outlives_the_thread_that_started_it(watched):
    clients = []
    thread = threading.Thread(target=lambda: clients.append(pullback.local()))
    thread.start()
    thread.join()
    assert eventually(lambda: not Path(f"/proc/self/task/{thread.native_id}").exists())
    with clients[0] as client:
        assert_simulates(client)


def test_closing_ends_a_server_that_does_not_respond(watched, monkeypatch):
    monkeypatch.setattr("pullback._api.local._STOP_SECONDS", 0.1)
    with pullback.local():
        os.kill(watched.pid, signal.SIGSTOP)
    assert eventually(lambda: not watched.running())


def test_a_server_that_has_died_is_an_error_and_can_be_closed(watched):
    with pullback.local() as client:
        os.kill(watched.pid, signal.SIGKILL)
        assert eventually(lambda: not watched.running())
        with fails(grpc.StatusCode.UNAVAILABLE):
            client.info()


def test_collection_and_exit_stop_servers_quietly(watched):
    code = """
        import pullback
        settings = {"grid": 16, "dt": 0.01, "steps": 1}
        scene = {"simulator": "mpm", "settings": settings, "inputs": {"x": [[0.5, 0.5]]}}
        for _ in range(8):
            session = pullback.local().session(scene)
    """
    with python(code) as process:
        assert process.communicate(timeout=120) == ("", "")
        assert process.returncode == 0
    assert not watched.running()


def test_a_killed_parent_leaves_no_server_even_if_its_thread_has_ended_and_its_fork_lives(watched):
    code = """
        import concurrent.futures, os, pullback
        with concurrent.futures.ThreadPoolExecutor() as threads:
            client = threads.submit(pullback.local).result()
        if os.fork() == 0:
            print("forked")
            print(input())
            os._exit(0)
        os.wait()
    """
    with python(code) as process:
        assert next_line(process) == "forked"
        assert watched.running()
        process.kill()
        assert eventually(lambda: not watched.running())
        assert process.communicate("the fork lives\n", timeout=120)[0] == "the fork lives\n"


def test_an_interrupt_of_the_process_group_spares_the_server(watched):
    code = """
        import os, signal, time, pullback
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with pullback.local(tape_memory=12345678) as client:
            try:
                os.killpg(0, signal.SIGINT)
                time.sleep(120)
            except KeyboardInterrupt:
                print(client.info().tape_memory)
                input()
    """
    with python(code) as process:
        assert next_line(process) == "12345678"
        assert os.getsid(watched.pid) != os.getsid(process.pid)
        process.communicate("\n", timeout=120)


def test_a_forked_child_that_closes_the_client_and_exits_spares_the_server(watched):
    code = """
        import os, sys, pullback
        client = pullback.local(tape_memory=12345678)
        for leave in (client.close, lambda: None):
            if os.fork() == 0:
                leave()
                sys.exit()
            assert os.wait()[1] == 0
        print(client.info().tape_memory)
    """
    with python(code) as process:
        output, messages = process.communicate(timeout=120)
    assert output == "12345678\n", messages
    assert "Warning: unclosed" not in messages and "still running" not in messages


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": "tpu"}, "status 2: .*--device must be auto, cpu or cuda, not `tpu`"),
        ({"threads": -1}, "--threads must be a whole number"),
        ({"tape_memory": "much"}, "--tape-memory must be a number of bytes"),
    ],
)
def test_a_failure_to_start_has_the_servers_own_message(binary, options, message):
    with fails(NOT_STARTED, message):
        pullback.local(binary=binary, **options)


@pytest.mark.parametrize(
    ("command", "timeout", "message"),
    [
        ("sleep 600", 2, "did not listen within 2 seconds"),
        ("sh -c 'echo hello; exec sleep 600'", 60, "is no Pullback server, for it printed 'hello'"),
    ],
)
def test_another_program_is_refused_and_ended(tmp_path, command, timeout, message):
    program = Watched(tmp_path, command)
    with fails(NOT_STARTED, message):
        pullback.local(binary=program.path, timeout=timeout)
    assert not program.running()


def test_a_bad_path_or_timeout_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PULLBACK_BINARY", str(tmp_path))
    for options, field in (
        ({}, "PULLBACK_BINARY"),
        ({"binary": __file__}, "binary"),
        ({"timeout": 0}, "timeout"),
    ):
        with fails(match=f"{field} is ") as caught:
            pullback.local(**options)
        assert caught.value.field == field


def test_programs_are_looked_for_in_order(tmp_path, monkeypatch):
    package = tmp_path / "clients/python/pullback"
    places = ["given", "variable", package / "bin/pullback", "build/bin/pullback", "path/pullback"]
    programs = [write_program(tmp_path / place, f"echo place {i} >&2") for i, place in enumerate(places)]
    monkeypatch.setattr("pullback._api.local._PACKAGE", package)
    monkeypatch.setenv("PATH", str(tmp_path / "path"))
    monkeypatch.setenv("PULLBACK_BINARY", str(programs[1]))
    monkeypatch.chdir(tmp_path)
    with fails(NOT_STARTED, "place 0"):
        pullback.local(binary=Path("given"))
    for i in range(1, 5):
        with fails(NOT_STARTED, f"place {i}"):
            pullback.local()
        monkeypatch.setenv("PULLBACK_BINARY", "")
        programs[i].unlink()
    with fails(NOT_STARTED, "no `pullback` program at .*build/bin/pullback or on PATH; install"):
        pullback.local()
