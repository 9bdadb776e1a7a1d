"""No command loses a result or overwrites what it reads."""

import json
import signal
import stat

import numpy as np
import pullback
import pytest
from cli_harness import TIMEOUT, background, free_particle, refusal, run, write_scene
from support import Restartable
from sweeps import DROP

SLOW = {"method": "adam", "learning_rate": 1e-4, "iterations": 6000}


def throw(target=(0.45, 0.59), **optimizer):
    return free_particle(
        objective=[{"kind": "squared_distance", "output": "x", "target": target}],
        optimizer={"method": "adam", "variables": ["v"], **optimizer},
    )


def saved(folder, name="scene.best.json"):
    return json.loads((folder / name).read_text())


def test_a_shorter_run_keeps_a_better_file_of_the_same_problem(tmp_path):
    scene = write_scene(tmp_path, throw())
    assert run("optimize", scene, cwd=tmp_path).returncode == 0
    best = saved(tmp_path)
    second = run("optimize", scene, "--iterations", "3", "--save", "v=v.npy", cwd=tmp_path)
    assert "nothing beat an earlier run" in second.stdout
    assert saved(tmp_path) == best
    assert np.load(tmp_path / "v.npy").tolist() == best["inputs"]["v"]
    assert (
        run(
            "optimize", write_scene(tmp_path, throw((0.3, 0.3))), "--iterations", "3", cwd=tmp_path
        ).returncode
        == 0
    )
    assert saved(tmp_path)["iteration"] == 3


def test_a_shorter_run_on_fresh_draws_keeps_a_better_file_too(tmp_path):
    scene = throw(resample=["gravity"])
    scene["inputs"]["gravity"] = {"shape": [2], "normal": {"std": 0.1}}
    path = write_scene(tmp_path, scene)
    for iterations, kept in ((20, 20), (3, 20), (30, 30)):
        assert run("optimize", path, "--iterations", str(iterations), cwd=tmp_path).returncode == 0
        assert saved(tmp_path)["iteration"] == kept


def await_progress(process):
    assert any(
        line.startswith("iteration") and not line.startswith("iteration 0/") for line in process.stderr
    )


@pytest.mark.parametrize("flags", [[], ["--inputs", "scene.best.json"]])
def test_after_ctrl_c_it_goes_on_as_an_unbroken_run_would(tmp_path, flags):
    scene = write_scene(tmp_path, throw(**SLOW))
    assert run("optimize", scene, "--out", "whole.json", cwd=tmp_path).returncode == 0
    with background("optimize", scene, "--iterations", "6000", cwd=tmp_path) as process:
        await_progress(process)
        process.send_signal(signal.SIGINT)
        assert process.wait(TIMEOUT) == 130
    (snapshot,) = tmp_path.glob("scene.best.*.snapshot")
    assert stat.S_IMODE(snapshot.stat().st_mode) == 0o600
    assert "going on from iteration" in run("optimize", scene, *flags, cwd=tmp_path).stderr
    assert saved(tmp_path) == saved(tmp_path, "whole.json")
    assert not snapshot.exists()


def test_it_outlasts_a_server_that_saved_nothing(binary, tmp_path):
    scene = write_scene(tmp_path, throw(**SLOW))
    assert run("optimize", scene, "--out", "whole.json", cwd=tmp_path).returncode == 0
    server = Restartable(binary)
    try:
        with background("optimize", scene, "--server", server.address, cwd=tmp_path) as process:
            await_progress(process)
            server.restart()
            assert "lost the server" in process.communicate(timeout=TIMEOUT)[1]
            assert process.returncode == 0
        assert saved(tmp_path) == saved(tmp_path, "whole.json")
        with pullback.connect(server.address) as client:
            for optimize in (client.session(scene).optimize, lambda **keys: client.optimize(scene, **keys)):
                once = iter([server.restart])
                result = optimize(on_progress=lambda _, once=once: next(once, lambda: None)())
                assert result.best_loss == saved(tmp_path)["loss"]
    finally:
        server.kill()


def test_nothing_is_saved_over_a_file_that_the_run_reads(tmp_path):
    np.save(tmp_path / "v.npy", [1.0, 0])
    (tmp_path / "link.npy").symlink_to("v.npy")
    scene = throw()
    scene["inputs"]["v"] = {"file": "v.npy"}
    path = write_scene(tmp_path, scene)
    for command in (
        ["eval", "--save", "x=v.npy"],
        ["optimize", "--save", "v=link.npy"],
        ["optimize", "--out", "v.npy"],
    ):
        assert "this run reads that file" in refusal(command[0], path, *command[1:], cwd=tmp_path)
    assert np.load(tmp_path / "v.npy").tolist() == [1, 0]


def optimised_drop(**keys):
    scene = {key: DROP[key] for key in ("simulator", "settings", "inputs")}
    return scene | {"objective": "(x[0][1] - 0.6)^2", "optimizer": {"variables": ["restitution"]}, **keys}


def test_a_report_replaces_only_its_own_files(cli):
    cli.write("designs.csv", '"index",restitution,"device"\n0,0.5,a\n')
    cli.sweep(optimised_drop(sweep={"table": "designs.csv"}))
    for option in ("--csv", "--jsonl", "--best-inputs"):
        for name in ("scene.yaml", "designs.csv"):
            before = (cli.folder / name).read_bytes()
            assert f"cannot write {name}" in cli.refusal("report", "out", option, name)
            assert (cli.folder / name).read_bytes() == before
        for _ in range(2):
            cli.run("report", "out", option, f"own{option}")


def test_a_report_keeps_saved_inputs_with_a_lower_loss(cli):
    cli.sweep(optimised_drop(sweep={"vary": {"restitution": [0.5]}}))
    cli.write("best.json", {"format": "pullback-inputs", "version": 1, "iteration": 9, "loss": 0})
    assert "lower loss" in cli.refusal("report", "out", "--best-inputs", "best.json")


def test_a_stray_inputs_file_is_no_part_of_a_sweep(cli):
    stray = {"format": "pullback-inputs", "version": 1, "inputs": {"gravity": [0, -1]}}
    scene = optimised_drop(sweep={"vary": {"restitution": [0.5]}})
    for out in ("out", "given"):
        cli.write(f"{out}/inputs.json", stray)
    cli.sweep(scene)
    cli.run("report", "out", "--best-inputs", "best.json")
    assert list(saved(cli.folder, "best.json")["inputs"]) == ["restitution"]
    assert "move it away" in cli.refusal("sweep", "scene.yaml", "--inputs", "best.json", "--out", "given")


def test_work_in_which_everything_fails_exits_with_1(cli):
    cli.sweep({**DROP, "sweep": {"vary": {"restitution": [-1, -2]}}}, status=1)
    cli.run("report", "out", status=1)
    for shard in ("0/2", "1/2"):
        cli.sweep({**DROP, "sweep": {"vary": {"restitution": [1, -2]}}}, "--shard", shard, out="half")
    escapes = free_particle(batch={"v": [[900, 0]]}, inputs={"x": [[0.5, 0.5]]})
    cli.run("eval", cli.write("escapes.json", escapes), status=1)
