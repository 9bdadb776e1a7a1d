"""`pullback serve`, `pullback simulators`, and the options that the subcommands share."""

import http.client
import json
import re
import signal
import socket
from pathlib import Path

import pytest
from cli_harness import TIMEOUT, background, evaluate, free_particle, refusal, run, serving, write_scene


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_server_announces_itself_and_stops_cleanly(number: int) -> None:
    with serving("--metrics-listen", "127.0.0.1:0") as (server, _):
        assert server.stdout and server.stderr
        metrics, device = server.stdout.readline(), server.stdout.readline()
        assert metrics.startswith("metrics on 127.0.0.1:")
        assert device.startswith("device: ")
        connection = http.client.HTTPConnection(metrics.split()[-1], timeout=TIMEOUT)
        connection.request("GET", "/metrics")
        assert connection.getresponse().status == 200
        connection.close()
        server.send_signal(number)
        assert server.wait(TIMEOUT) == 0
        assert server.stdout.read() == ""
        lines = server.stderr.readlines()
        lines.remove(device)
        assert [json.loads(line)["event"] for line in lines] == ["started", "stopping", "stopped"]


def test_a_remote_server_gives_the_same_answer(tmp_path: Path) -> None:
    scene = write_scene(tmp_path, free_particle(cotangents={"x": [[[1, 3]]]}, wrt=["v"]))
    local = evaluate(
        scene, "--device", "cpu", "--threads", "1", "--tape-memory", "1MiB", "--device-memory", "1GiB"
    )
    with serving("--device", "cpu") as (_, address):
        assert evaluate(scene, "--server", address) == local
        assert evaluate(scene, "--server", address, "--device", "cpu") == local
        assert "this server has no GPU" in refusal("eval", scene, "--server", address, "--device", "cuda")


def test_a_port_in_use_is_refused() -> None:
    with serving() as (_, address):
        assert address in refusal("serve", "--listen", address)


def test_an_unreachable_server_is_named() -> None:
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        assert f"cannot reach a Pullback server at {address}" in refusal("simulators", "--server", address)


def test_the_memory_limit_reaches_the_server(tmp_path: Path) -> None:
    assert "memory" in refusal("eval", write_scene(tmp_path, free_particle()), "--device-memory", "16")


def test_simulators_are_listed_and_described() -> None:
    assert re.search(r"^mpm +cpu", run("simulators").stdout, re.MULTILINE)
    schema = run("simulators", "mpm").stdout
    for row in [
        r"walls +separating, sticky +separating",
        r"x +\[N\?, D\] +required",
        r"mass +\[N\?\] +1 +> 0",
    ]:
        assert re.search(f"^{row}", schema, re.MULTILINE), schema
    assert "mpm" in refusal("simulators", "mpn")


def test_a_printed_source_runs_as_a_program(tmp_path: Path) -> None:
    (tmp_path / "copy.py").write_text(run("simulators", "electric", "--source").stdout)
    inputs = {"x": [0, 0], "electrode_position": [[1, 0]], "strength": 4, "actuation": 1}
    scene = {"simulator": "program", "model": {"file": "copy.py"}, "settings": {"steps": 1, "dt": 0.5}}
    assert evaluate(write_scene(tmp_path, scene | {"inputs": inputs}))["outputs"]["v"] == [[-2, 0]]
    assert "no program" in refusal("simulators", "hybrid", "--source")


def test_a_copy_of_mpm_takes_boxes(tmp_path: Path) -> None:
    (tmp_path / "copy.py").write_text(run("simulators", "mpm", "--source").stdout)
    box = {"corner": [0.4, 0.4], "size": [0.1, 0.1], "count": [2, 2], "inputs": {"v": [1, 0]}}
    scene = {"settings": {"grid": 16, "steps": 3, "dt": 0.01}, "boxes": [box]}
    built_in = evaluate(write_scene(tmp_path, scene | {"simulator": "mpm"}))
    copy = evaluate(write_scene(tmp_path, scene | {"simulator": "program", "model": {"file": "copy.py"}}))
    assert copy["outputs"] == built_in["outputs"]
    assert copy["outputs"]["x"][0][0] == pytest.approx([0.455, 0.425])


def test_version_and_help() -> None:
    assert re.fullmatch(r"pullback \d+\.\d+\.\d+\n", run("--version").stdout)
    result = run("optimize", "--help")
    assert result.returncode == 0
    assert "--iterations" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        ("", "subcommand"),
        ("evaluate s.yaml", "`evaluate` is not a subcommand"),
        ("eval", "FILE"),
        ("eval s.yaml t.yaml", "t.yaml"),
        ("eval s.yaml --device gpu", "auto, cpu or cuda"),
        ("eval s.yaml --instruction-set sse", "auto, avx512, avx2 or baseline"),
        ("eval s.yaml --threads -1", "--threads"),
        ("eval s.yaml --threads 257", "--threads must be a whole number from 0 to 256"),
        ("eval s.yaml --tape-memory 1MB", "MiB"),
        ("eval s.yaml --server unused --threads 1", "--server"),
        ("eval s.yaml --server unused --tape-memory 1GiB", "--server"),
        ("eval s.yaml --server unused --device-memory 1GiB", "--server"),
        ("optimize s.yaml --iterations 1.5", "whole number"),
        ("check-gradient s.yaml --seed -1", "--seed"),
        ("check-gradient s.yaml --tolerance nan", "between 0 and 1"),
    ],
)
def test_usage_errors_exit_with_2(arguments: str, word: str) -> None:
    assert word in refusal(*arguments.split(), status=2)


@pytest.mark.parametrize("flag", ["--host-memory", "--device-memory"])
def test_a_budget_of_more_than_the_machine_has_is_refused(flag: str) -> None:
    assert "may use only" in refusal(
        "serve", "--listen", "127.0.0.1:0", "--device", "cpu", flag, "1000000GiB"
    )


def test_a_socket_that_is_served_is_not_taken_over(tmp_path: Path) -> None:
    with background("serve", "--listen", "unix:socket", cwd=tmp_path) as first:
        assert first.stdout and first.stdout.readline() == "listening on unix:socket\n"
        assert "is in use" in refusal("serve", "--listen", "unix:socket", cwd=tmp_path)
