"""`pullback optimize`."""

import json
import os
import pty
import re
import signal
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest
from cli_harness import TIMEOUT, background, evaluate, free_particle, refusal, run, serving, write_scene
from numpy.testing import assert_allclose

# The velocity that takes the free particle to the target.
TARGET, ANSWER = [0.45, 0.59], [-0.5, 1.01]
ENDLESS = {"method": "gradient_descent", "learning_rate": 1e-6, "iterations": 1_000_000}


def throw(**optimizer: Any) -> dict[str, Any]:
    return free_particle(
        objective=[{"kind": "squared_distance", "output": "x", "target": TARGET}],
        optimizer={"method": "lbfgs", "variables": ["v"], **optimizer},
    )


def assert_reproduces_its_loss(scene: Path, saved: Path) -> None:
    loss = json.loads(saved.read_text())["loss"]
    assert evaluate(scene, "--inputs", saved)["loss"] == pytest.approx(loss, rel=1e-12, abs=1e-24)


def test_it_finds_the_throw_that_hits_the_target(tmp_path: Path) -> None:
    scene = write_scene(tmp_path, throw())
    folder = tmp_path / "elsewhere"
    folder.mkdir()
    result = run("optimize", scene, cwd=folder)
    assert result.returncode == 0
    assert result.stderr.startswith("device: ")
    assert result.stdout.endswith(" in scene.best.json\n")
    assert os.listdir(folder) == ["scene.best.json"]
    saved = json.loads((folder / "scene.best.json").read_text())
    assert (saved["format"], saved["version"], saved["batch"]) == ("pullback-inputs", 1, {})
    assert_allclose(saved["inputs"]["v"], ANSWER, atol=1e-6)
    assert_reproduces_its_loss(scene, folder / "scene.best.json")


def test_a_log_gets_plain_lines(tmp_path: Path) -> None:
    # At this rate each step halves the miss, which quarters the loss.
    scene = write_scene(tmp_path, throw(method="gradient_descent", learning_rate=25))
    result = run("optimize", scene, "--iterations", "2", "--device", "cpu", cwd=tmp_path)
    lines = [line.split() for line in result.stderr.splitlines()]
    assert [line[:3] for line in lines] == [["iteration", f"{i}/2", "loss"] for i in range(3)]
    start = 0.15**2 + 0.101**2
    assert_allclose([float(line[3]) for line in lines], [start, start / 4, start / 16], rtol=1e-5)


def test_a_terminal_gets_one_redrawn_line(tmp_path: Path) -> None:
    scene = write_scene(tmp_path, throw(method="adam", iterations=5))
    screen, terminal = pty.openpty()
    result = run(
        "optimize",
        scene,
        "--device",
        "cpu",
        cwd=tmp_path,
        stderr=terminal,
        env={**os.environ, "TERM": "xterm"},
    )
    os.close(terminal)
    shown = b""
    with open(screen, "rb", buffering=0) as stream, suppress(OSError):  # A closed terminal ends in EIO.
        while block := stream.read(4096):
            shown += block
    assert result.returncode == 0
    assert re.fullmatch(rb"\r\[-+\] 0/5  loss [^\n]*\r\[#+\] 5/5  loss [^\r\n]*\r\n", shown)


def test_the_file_holds_the_best_iteration_not_the_last(tmp_path: Path) -> None:
    # At this rate each step overshoots by more than it was off.
    scene = write_scene(tmp_path, throw(method="gradient_descent", learning_rate=101, iterations=3))
    assert run("optimize", scene, cwd=tmp_path).returncode == 0
    saved = json.loads((tmp_path / "scene.best.json").read_text())
    assert (saved["iteration"], saved["inputs"]) == (0, {"v": [1, 0]})


def test_going_on_from_saved_inputs_keeps_those_that_are_not_variables(tmp_path: Path) -> None:
    scene, saved = write_scene(tmp_path, throw()), tmp_path / "best.json"
    saved.write_text('{"format": "pullback-inputs", "version": 1, "inputs": {"gravity": [0, 0]}}')
    assert run("optimize", scene, "--inputs", saved, "--out", saved).returncode == 0
    assert_allclose(json.loads(saved.read_text())["inputs"]["v"], [-0.5, 0.9], atol=1e-6)
    assert_reproduces_its_loss(scene, saved)


def test_the_variables_of_a_batch_are_saved_as_a_batch(tmp_path: Path) -> None:
    batch = throw() | {"batch": {"v": [[0, 0], [1, 1]]}}
    del batch["inputs"]["v"]
    scene, saved = write_scene(tmp_path, batch), tmp_path / "best.json"
    assert run("optimize", scene, "--out", saved).returncode == 0
    assert_allclose(json.loads(saved.read_text())["batch"]["v"], [ANSWER, ANSWER], atol=1e-6)
    assert_reproduces_its_loss(scene, saved)


def test_saved_inputs_replace_what_boxes_say(tmp_path: Path) -> None:
    box = {"corner": [0.4, 0.4], "size": [0.2, 0.2], "count": [1, 1], "inputs": {"v": [1, 0], "mass": 2}}
    boxed = throw(variables=["x", "v"]) | {"boxes": [box], "inputs": {}}
    scene, saved = write_scene(tmp_path, boxed), tmp_path / "best.json"
    assert run("optimize", scene, "--out", saved).returncode == 0
    assert_allclose(evaluate(scene, "--inputs", saved)["outputs"]["x"], [[TARGET]], atol=1e-6)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_keeps_the_best_so_far(tmp_path: Path, number: int) -> None:
    scene = write_scene(tmp_path, throw(**ENDLESS))
    with background("optimize", scene, "--device", "cpu", cwd=tmp_path) as process:
        assert process.stderr
        assert process.stderr.readline().startswith("iteration 0/")
        process.send_signal(number)
        assert process.wait(TIMEOUT) == 128 + number
        assert "interrupted; saved" in process.stderr.read()
    assert {path.name for path in tmp_path.iterdir() if path.suffix != ".snapshot"} == {
        "scene.best.json",
        "scene.json",
    }
    assert_reproduces_its_loss(scene, tmp_path / "scene.best.json")


def test_losing_the_server_keeps_the_best_so_far(tmp_path: Path) -> None:
    scene = write_scene(tmp_path, throw(**ENDLESS))
    with (
        serving() as (server, address),
        background("optimize", scene, "--server", address, "--reconnect", "200ms", cwd=tmp_path) as process,
    ):
        assert process.stderr
        assert process.stderr.readline().startswith("iteration 0/")
        server.kill()
        assert process.wait(TIMEOUT) == 1
        assert re.search(f"lost the server at {address}.*; saved", process.stderr.read())
    assert_reproduces_its_loss(scene, tmp_path / "scene.best.json")


def test_a_run_that_never_beats_its_start_keeps_an_earlier_result(tmp_path: Path) -> None:
    assert run("optimize", write_scene(tmp_path, throw()), cwd=tmp_path).returncode == 0
    earlier = (tmp_path / "scene.best.json").read_text()
    scene = write_scene(tmp_path, throw(method="gradient_descent", learning_rate=1e5))
    assert "is as it was" in run("optimize", scene, cwd=tmp_path).stderr
    assert (tmp_path / "scene.best.json").read_text() == earlier


def test_a_simulation_that_fails_midway_keeps_the_best_so_far(tmp_path: Path) -> None:
    scene = write_scene(tmp_path, throw(method="gradient_descent", learning_rate=1e5))
    result = run("optimize", scene, cwd=tmp_path)
    assert result.returncode == 1
    assert "particle" in result.stderr.splitlines()[-1]
    assert json.loads((tmp_path / "scene.best.json").read_text())["inputs"] == {"v": [1, 0]}


def test_a_refused_scene_leaves_an_earlier_result_alone(tmp_path: Path) -> None:
    saved = tmp_path / "scene.best.json"
    saved.write_text("earlier")
    assert "velocity" in refusal(
        "optimize", write_scene(tmp_path, throw(variables=["velocity"])), cwd=tmp_path
    )
    assert "`optimizer`" in refusal("optimize", write_scene(tmp_path, free_particle()), cwd=tmp_path)
    assert saved.read_text() == "earlier"


def test_a_bad_out_path_is_found_before_the_work(tmp_path: Path) -> None:
    scene = write_scene(tmp_path, throw())
    (tmp_path / "link.json").symlink_to(scene)
    assert "No such file" in refusal("optimize", scene, "--out", tmp_path / "missing/best.json")
    assert "not a regular file" in refusal("optimize", scene, "--out", tmp_path)
    assert "it is the scene file" in refusal("optimize", scene, "--out", "./scene.json", cwd=tmp_path)
    assert "it is the scene file" in refusal("optimize", scene, "--out", tmp_path / "link.json")
    assert json.loads(scene.read_text()) == throw()
