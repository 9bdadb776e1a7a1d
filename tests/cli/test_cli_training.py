"""The training aids in a scene file, which both clients must read alike."""

import json
from pathlib import Path

import numpy as np
import pullback
from cli_harness import evaluate, refusal, run, serving

SCENE = """
simulator: mpm
settings: {grid: 16, dt: 0.01, steps: 10}
inputs:
  gravity: [0, -1]
batch:
  x: {shape: [4, 1, 2], normal: {mean: {file: pose.npy}, std: [0.01, 0.02], seed: 1}}
  v: {shape: [4, 2], uniform: {low: [0, -0.1], high: [0.1, 0], seed: 2}}
  signal:
    shape: [4, 10, 4]
    path: {low: 0.4, high: [0.6, 0.7], start: [0.5, 0.5], waypoints: 2, velocity_dt: 0.01, seed: 3}
objective:
  - {kind: squared_distance, output: x, target_input: signal}
  - {kind: squared_distance, output: v, target_input: signal, target_column: 2, weight: 0.01}
batch_mean: true
wrt: [gravity, signal]
adjoint_norms: true
truncate: 4
optimizer: {variables: [gravity], iterations: 6, resample: [x, v, signal]}
"""


def write(folder: Path, text: str = SCENE) -> Path:
    np.save(folder / "pose.npy", [[0.5, 0.5]])
    (folder / "scene.yaml").write_text(text)
    return folder / "scene.yaml"


def test_both_clients_get_the_same_numbers(tmp_path: Path) -> None:
    scene, out = write(tmp_path), tmp_path / "best.json"
    with serving("--device", "cpu") as (_, address), pullback.connect(address, timeout=60) as client:
        printed, evaluation = evaluate(scene, "--server", address), client.evaluate(scene)
        assert run("optimize", scene, "--server", address, "--out", out).returncode == 0
        optimization = client.optimize(scene)
    assert printed["loss"] == evaluation.loss == optimization.losses[0]
    assert printed["gradients"] == {name: array.tolist() for name, array in evaluation.gradients.items()}
    assert np.shape(printed["adjoint_norms"]) == (4, 11)
    assert np.array_equal(printed["adjoint_norms"], evaluation.adjoint_norms)
    saved = json.loads(out.read_text())
    assert (saved["iteration"], saved["loss"], saved["batch"]) == (6, optimization.losses[6], {})
    assert saved["inputs"] == {"gravity": optimization.best_inputs["gravity"].tolist()}


def test_faults_have_their_lines(tmp_path: Path) -> None:
    for old, new, words in [
        ("resample: [x,", "resample: [gravity,", "scene.yaml:19: optimizer.resample[0] is gravity"),
        ("waypoints: 2", "waypoints: 11", "scene.yaml:11: batch.signal.path.waypoints is 11"),
        ("waypoints: 2", "waypoint: 2", 'the nearest is "waypoints"'),
        ("    path:", "    normal: {}\n    path:", "needs either `normal` or `path`, not both"),
    ]:
        assert words in refusal("optimize", write(tmp_path, SCENE.replace(old, new)), cwd=tmp_path)
