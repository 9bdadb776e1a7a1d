"""`pullback eval` and `pullback check-gradient`."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from cli_harness import DX_DG, DX_DV, evaluate, free_particle, refusal, run, write_scene
from numpy.testing import assert_allclose
from support import ROOT


def test_the_names_of_a_simulator_and_of_wrt_may_be_in_any_case(tmp_path: Path) -> None:
    assert run("simulators", "MPM").stdout.startswith("mpm: ")
    checked = run("check-gradient", write_scene(tmp_path, free_particle()), "--wrt", "Gravity")
    assert checked.returncode == 0 and checked.stdout.splitlines()[1].startswith("gravity ")


def test_a_failed_member_is_named_with_its_line(tmp_path: Path) -> None:
    path = tmp_path / "scene.json"
    path.write_text(json.dumps(free_particle())[:-1] + ', "batch": {"mass": [1,\n-1]}}')
    assert f"member 1 failed: {path}:2: batch.mass[1] is -1" in run("eval", path).stderr


def test_a_free_particle_and_its_gradients_match_the_closed_form(tmp_path: Path) -> None:
    scene = free_particle(outputs=["x"], cotangents={"x": [[[1, 3]]]}, wrt=["x", "v", "gravity"])
    answer = evaluate(write_scene(tmp_path, scene))
    assert list(answer) == ["outputs", "gradients"]
    assert_allclose(answer["outputs"]["x"], [[[0.5 + DX_DV, 0.5 - 2 * DX_DG]]], rtol=1e-12)
    assert_allclose(answer["gradients"]["x"], [[1, 3]], rtol=1e-10)
    assert_allclose(answer["gradients"]["v"], [DX_DV, 3 * DX_DV], rtol=1e-10)
    assert_allclose(answer["gradients"]["gravity"], [DX_DG, 3 * DX_DG], rtol=1e-10)


def test_numbers_pass_through_with_all_digits(tmp_path: Path) -> None:
    scene = free_particle(frames=[0])
    scene["inputs"]["v"] = [0.1 + 0.2, -1e-300 / 3]
    assert evaluate(write_scene(tmp_path, scene))["outputs"]["v"] == [[scene["inputs"]["v"]]]


def test_an_objective_gives_a_loss(tmp_path: Path) -> None:
    term = {"kind": "squared_distance", "output": "x", "target": [0.5, 0.489], "weight": 3}
    answer = evaluate(write_scene(tmp_path, free_particle(objective=[term], wrt=["v"])))
    assert answer["loss"] == pytest.approx(3 * DX_DV**2)
    assert_allclose(answer["gradients"]["v"], [6 * DX_DV**2, 0], atol=1e-12)


def test_an_objective_may_be_an_expression(tmp_path: Path) -> None:
    scene = free_particle(objective="(x[0][0] - 0.5)^2 + gravity[1]^2", wrt=["v", "gravity"])
    answer = evaluate(write_scene(tmp_path, scene))
    assert answer["loss"] == pytest.approx(DX_DV**2 + 4)
    assert_allclose(answer["gradients"]["v"], [2 * DX_DV**2, 0], atol=1e-12)
    assert_allclose(answer["gradients"]["gravity"], [2 * DX_DV * DX_DG, -4], atol=1e-12)


def test_an_error_in_an_expression_names_the_line_and_the_column(tmp_path: Path) -> None:
    scene = tmp_path / "scene.yaml"
    head = "simulator: mpm\nsettings: {grid: 16, dt: 0.01, steps: 1}\ninputs: {x: [[0.5, 0.5]]}\n"
    scene.write_text(head + "objective:\n  - x[0][0]\n  - 1 + sine(x[0][0])\n")
    message = refusal("eval", scene)
    assert "scene.yaml:6: objective[1].expression, column 5" in message
    assert 'the nearest is "sin"' in message


def test_the_example_starts_at_the_centre_of_its_boxes(tmp_path: Path) -> None:
    scene = tmp_path / "robot.yaml"
    text = (ROOT / "examples/soft_robot.yaml").read_text()
    scene.write_text(text.replace("steps: 1024", "steps: 1") + "frames: [0]\n")
    assert_allclose(evaluate(scene)["outputs"]["centre"], [[0.25, 0.14]], atol=1e-3)


def test_a_failed_member_is_reported_and_the_others_are_kept(tmp_path: Path) -> None:
    scene = free_particle(outputs=["x"], batch={"v": [[1, 0], [500, 0]]})
    del scene["inputs"]["v"]
    result = run("eval", write_scene(tmp_path, scene))
    assert result.returncode == 0
    answer = json.loads(result.stdout)
    good, bad = answer["member_statuses"]
    assert good == {"code": "OK"}
    assert bad["code"] != "OK"
    assert "particle" in bad["message"]
    assert result.stderr == f"pullback: member 1 failed: {bad['message']}\n"
    assert_allclose(answer["outputs"]["x"][0], [[[0.6, 0.489]]], rtol=1e-12)


@pytest.mark.parametrize(
    ("dtype", "version"),
    [
        *(
            (dtype, 1)
            for dtype in ["<f8", ">f8", "<f4", "<f2", ">i8", "<i4", "<i2", "i1", "<u8", ">u4", "u1", "?"]
        ),
        ("<f8", 2),
        ("<f8", 3),
    ],
)
def test_npy_files_are_read_from_beside_the_scene(tmp_path: Path, dtype: str, version: int) -> None:
    v = np.array([[0, 1], [2.5, 3], [4 if "u" in dtype else -4, 0]]).astype(dtype, order="F")
    with (tmp_path / "v.npy").open("wb") as file:
        np.lib.format.write_array(file, v, version=(version, 0))
    scene = free_particle(frames=[0], inputs={"x": [[0.5, 0.5]] * 3, "v": {"file": "v.npy"}})
    assert evaluate(write_scene(tmp_path, scene))["outputs"]["v"] == [v.tolist()]


def test_a_truncated_npy_file_is_refused(tmp_path: Path) -> None:
    np.save(tmp_path / "x.npy", np.full((3, 2), 0.5))
    (tmp_path / "x.npy").write_bytes((tmp_path / "x.npy").read_bytes()[:-8])
    message = refusal("eval", write_scene(tmp_path, free_particle(inputs={"x": {"file": "x.npy"}})))
    assert "inputs.x.file" in message
    assert "promises shape [3, 2]" in message


@pytest.mark.parametrize(
    ("line", "words"),
    [("mass: heavy", ["inputs.mass", "number"]), ("gravty: [0, 1]", ["gravity"]), ("mass: [-1]", ["mass"])],
)
def test_faults_that_the_reader_or_the_server_finds_name_their_line(
    tmp_path: Path, line: str, words: list[str]
) -> None:
    scene = tmp_path / "scene.yaml"
    scene.write_text(
        f"simulator: mpm\nsettings: {{grid: 16, dt: 0.01, steps: 1}}\ninputs:\n  x: [[0.5, 0.5]]\n  {line}\n"
    )
    message = refusal("eval", scene)
    assert message.startswith(f"pullback: {scene}:5: ")
    assert all(word in message for word in words)


def test_unreadable_files_are_named(tmp_path: Path) -> None:
    assert f"cannot read {tmp_path}/none.yaml: No such file" in refusal("eval", tmp_path / "none.yaml")
    assert "Is a directory" in refusal("eval", tmp_path)


def test_a_failed_write_is_a_failure(tmp_path: Path) -> None:
    scene = write_scene(tmp_path, free_particle())
    with open("/dev/full", "w") as full:
        assert "cannot write to standard output: No space" in refusal("eval", scene, stdout=full)
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as broken:
        assert "Broken pipe" in refusal("eval", scene, stdout=broken)
    assert "standard output" in refusal("eval", scene, under=("sh", "-c", '"$@" >&-', "sh"))


def test_saved_inputs_of_a_newer_version_are_refused(tmp_path: Path) -> None:
    saved = tmp_path / "best.json"
    saved.write_text('{"format": "pullback-inputs", "version": 2, "tensors": []}')
    assert "newer Pullback" in refusal("eval", write_scene(tmp_path, free_particle()), "--inputs", saved)


def test_check_gradient_prints_a_row_for_each_input(tmp_path: Path) -> None:
    scene = write_scene(tmp_path, free_particle(outputs=["x"], wrt=["x"]))
    result = run("check-gradient", scene, "--wrt", "v", "gravity", "--seed", "3")
    assert (result.returncode, result.stderr) == (0, "")
    rows = [line.split() for line in result.stdout.splitlines()[1:]]
    assert sorted(row[0] for row in rows) == ["gravity", "v"]
    for _, vjp, jvp, finite_difference, _, _, verdict in rows:
        assert_allclose([float(jvp), float(finite_difference)], float(vjp), rtol=1e-5)
        assert verdict == "agrees"
    assert run("check-gradient", scene, "--wrt", "v,gravity", "--seed", "3").stdout == result.stdout
    assert run("check-gradient", scene, "--wrt", "v,gravity", "--seed", "4").stdout != result.stdout


def test_check_gradient_fails_at_a_kink_and_gives_advice(tmp_path: Path) -> None:
    # At rest on the floor a particle can rise but not sink, so a central difference is half of the slope.
    resting = free_particle(
        inputs={"x": [[0.5, 0.07]]},
        objective=[{"kind": "linear", "output": "x", "weight": [0, 1]}],
        wrt=["v"],
    )
    scene = write_scene(tmp_path, resting)
    result = run("check-gradient", scene)
    assert result.returncode == 1
    assert result.stdout.split()[-2:] == ["5.0e-01", "discontinuity"]
    assert result.stderr.startswith("pullback: finite differences cannot judge the gradient for v, ")
    assert result.stderr.endswith("; move the scene a little and check again\n")
    assert run("check-gradient", scene, "--tolerance", "0.6").returncode == 0
