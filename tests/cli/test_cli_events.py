"""What the subcommands print for simulators with events."""

import json
import re
from pathlib import Path

import pytest
from cli_harness import evaluate, run, write_scene
from numpy.testing import assert_allclose
from support import graze

# It lands at t = 0.5 with speed 5.
DROP = {
    "simulator": "bounce",
    "settings": {"steps": 1, "dt": 0.8, "max_impacts": 2},
    "inputs": {"x": [[0, 1.25]], "restitution": 0.8, "gravity": [0, -10]},
}


def test_eval_prints_frameless_outputs_integers_and_the_report(tmp_path: Path) -> None:
    scene = {**DROP, "cotangents": {"impact_time": [[1, 0]], "impacts": [3]}, "wrt": ["x"]}
    answer = evaluate(write_scene(tmp_path, scene))
    assert_allclose(answer["outputs"]["impact_time"], [[0.5, 0]], rtol=1e-12)
    assert repr(answer["outputs"]["impacts"]) == "[1]"
    assert_allclose(answer["gradients"]["x"], [[0, 0.2]], rtol=1e-12)
    assert answer["report"] == {"events": 1, "smallest_approach_speed": pytest.approx(5), "warnings": []}


def test_eval_prints_a_warning_in_the_report_and_on_standard_error(tmp_path: Path) -> None:
    result = run("eval", write_scene(tmp_path, graze()))
    assert result.returncode == 0
    (warning,) = json.loads(result.stdout)["report"]["warnings"]
    assert (warning["reason"], warning["member"], warning["count"]) == ("GRAZE", 0, 1)
    assert result.stderr == f"pullback: warning: GRAZE: {warning['message']}\n"


@pytest.mark.parametrize(("rate", "count"), [(0.05, 0), (1, 1)])
def test_optimize_prints_only_the_best_iterations_warnings(tmp_path: Path, rate: float, count: int) -> None:
    # Either step lifts the path clear of the bump, but the long one overshoots.
    scene = graze(
        objective=[{"kind": "squared_distance", "input": "x", "target": [0, 0.4]}],
        optimizer={"variables": ["x"], "iterations": 1, "learning_rate": rate},
    )
    result = run("optimize", write_scene(tmp_path, scene), "--out", tmp_path / "best.json")
    assert result.returncode == 0
    assert result.stderr.count("pullback: warning: GRAZE: ") == count


def test_check_gradient_calls_a_graze_a_discontinuity(tmp_path: Path) -> None:
    result = run("check-gradient", write_scene(tmp_path, graze()), "--wrt", "bump_height")
    assert result.returncode == 1
    assert result.stdout.split()[-1] == "discontinuity"
    warning, advice = result.stderr.splitlines()
    assert warning.startswith("pullback: warning: GRAZE: ")
    assert "cannot judge the gradient for bump_height" in advice


def test_check_gradient_shows_no_difference_where_neither_side_is_valid(tmp_path: Path) -> None:
    # Any random move of so many particles on the ground buries some.
    scene = {**DROP, "inputs": {**DROP["inputs"], "x": [[i, 0] for i in range(40)], "v": [0, 5]}}
    result = run("check-gradient", write_scene(tmp_path, scene), "--wrt", "x,ground_height")
    assert result.returncode == 1
    x, ground_height = (line.split() for line in result.stdout.splitlines()[1:])
    assert (x[3], x[4], x[6]) == ("-", "-", "discontinuity")
    assert ground_height[6] == "agrees"


def test_simulators_shows_frameless_outputs_and_models() -> None:
    bounce = run("simulators", "bounce").stdout
    assert re.search(r"^x +\[N, D\] +each frame", bounce, re.MULTILINE)
    assert re.search(r"^impacts +\[N\] int +at the end", bounce, re.MULTILINE)
    assert "Takes a `model`" in run("simulators", "hybrid").stdout
    assert "Takes a `model`" not in bounce


def test_a_model_keeps_names_that_older_yaml_reads_as_booleans(tmp_path: Path) -> None:
    scene = tmp_path / "scene.yaml"
    scene.write_text(
        "simulator: hybrid\n"
        "settings: {steps: 1, dt: 1}\n"
        "model:\n"
        "  state: [y, n, on]\n"
        "  let: {off: no}\n"
        "  flow: {y: on, n: -g}\n"
        '  events: [{when: t - off, direction: rising, set: {on: 0, n: "max(n, -1)"}}]\n'
        "inputs: {y: 0, n: 0, on: 2, no: 0.25, g: 1e1}\n"
    )
    outputs = evaluate(scene)["outputs"]
    assert_allclose([outputs["y"], outputs["n"], outputs["on"]], [[0.5], [-8.5], [0]], rtol=1e-11)
