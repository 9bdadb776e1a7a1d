"""The folder of results: resuming, reports and Python."""

import json
import shutil
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pullback
import pytest
from support import assert_close
from sweeps import DROP, height, robots

STORED = Path(__file__).with_name("stored-v1")
GRID = {**DROP, "cotangents": {}, "objective": "(x[0][1] - 0.6)^2"}
GRID["sweep"] = {"vary": {"x[0][0]": [0, 1], "restitution": [-1, 0.5, 0.6, 0.7, 0.9]}}


def test_a_second_run_resumes_and_another_sweep_is_refused(cli):
    cli.sweep(GRID)
    before = cli.lines()
    assert "10 of 10 designs are in out already" in cli.run("sweep", "scene.yaml", "--out", "out").stderr
    for change in (
        {"wrt": ["x"]},
        {"settings": {"steps": 1, "dt": 0.7}},
        {"sweep": {"vary": {"restitution": [1]}}},
    ):
        assert "out holds a different sweep" in cli.refusal(
            "sweep", cli.write("other.json", GRID | change), "--out", "out"
        )
    assert cli.lines() == before
    cli.write("foreign/data.jsonl", "{}\n")
    assert "is not of this sweep" in cli.refusal("sweep", "scene.yaml", "--out", "foreign")


def test_a_shard_that_was_copied_from_another_sweep_is_refused(cli):
    cli.sweep(GRID, "--shard", "0/2")
    cli.sweep(GRID | {"wrt": ["x"]}, "--shard", "1/2", out="other")
    shutil.copytree(cli.folder / "other", cli.folder / "out", dirs_exist_ok=True)
    words = "shard-0-of-2.jsonl has results of a different sweep"
    assert words in cli.refusal("report", "out") and words in cli.refusal(
        "sweep", "scene.yaml", "--out", "out"
    )
    with pytest.raises(pullback.Error, match=words):
        pullback.load_sweep(cli.folder / "out")


def test_one_changed_cell_makes_a_different_sweep(cli):
    cli.sweep(DROP, "--designs", cli.write("a.csv", "name,restitution\na,0.5\n"))
    cli.sweep(DROP, "--designs", cli.write("same.csv", "name;Restitution\na;0,50\n"))
    for table in ("name,restitution\nb,0.5\n", "name,restitution\na,0.6\n"):
        assert "different sweep" in cli.refusal(
            "sweep", "scene.yaml", "--designs", cli.write("b.csv", table), "--out", "out"
        )


@pytest.mark.parametrize("cut", [1, 2, 40])
def test_a_torn_or_damaged_line_is_done_again(cli, cut):
    cli.sweep(GRID)
    whole, lines = cli.merged(), cli.lines()
    damaged = lines[3][:50] + bytes(20) + b"\n"
    cli.write("out/shard-0-of-1.jsonl", b"".join([*lines[:3], damaged, *lines[4:8]])[:-cut])
    report = cli.run("report", "out", status=3).stdout
    assert ("Missing: 3, 8 to 9" if cut == 1 else "Missing: 3, 7 to 9") in report
    cli.sweep(GRID)
    assert cli.merged() == whole
    assert (cli.folder / "out/shard-0-of-1.jsonl.damaged").read_bytes() == damaged


def test_another_sharding_goes_on_from_the_first(cli):
    cli.sweep(GRID, out="whole")
    cli.sweep(GRID, "--shard", "1/3")
    assert "Unfinished shards: 0/3, 2/3" in cli.run("report", "out", status=3).stdout
    cli.write("out/shard-1-of-3.jsonl", b"".join(cli.lines())[:-30])
    for shard in ("0/2", "1/2"):
        cli.sweep(GRID, "--shard", shard)
    assert cli.merged() == cli.merged("whole")


def test_a_full_disk_leaves_whole_lines(cli):
    scene = {**DROP, "sweep": {"vary": {"restitution": {"low": 0.5, "high": 1, "count": 5000}}}}
    message = cli.refusal(
        "sweep",
        cli.write("scene.yaml", scene),
        "--out",
        "out",
        "--device",
        "cpu",
        under=["prlimit", "--fsize=100000"],
    )
    assert "cannot write" in message and f"{len(cli.results())} of 5000 designs are in out" in message
    assert [result["index"] for result in cli.sweep(scene)] == list(range(5000))


def test_a_shard_has_one_writer_and_a_signal_stops_it(cli):
    words = "sweep", cli.write("scene.yaml", robots(10**6)), "--out", "out"
    with cli.running(*words) as process:
        cli.await_lines(1, process)
        for flags in ((), ("--shard", "1/2")):
            assert "another sweep is writing" in cli.refusal(*words, *flags)
        process.send_signal(signal.SIGTERM)
        assert process.wait(120) == 143
    assert f"stopped; {len(cli.results())} of 1000000 designs" in (cli.folder / "log").read_text()


def test_the_report_ranks_and_counts(cli):
    cli.sweep(GRID)
    shutil.copy(cli.folder / "out/shard-0-of-1.jsonl", cli.folder / "out/copy.jsonl")
    report = cli.run("report", "out", "--best", "3").stdout
    assert report.startswith("10 designs of bounce: 8 OK, 2 failed, 0 missing\n")
    assert "INVALID_ARGUMENT: 2, first design 0: inputs.restitution is -1" in report
    assert "Lines that repeat a design, and are left out: 10" in report
    assert [line.split()[0] for line in report.splitlines()[-4:]] == ["index", "3", "8", "2"]
    highest = cli.run("report", "out", "--best", "1", "--by", "outputs.x[0][0][1]", "--highest").stdout
    assert highest.splitlines()[-1].split() == ["4", "0.9", "0", "0.9"]
    assert 'the nearest is "loss"' in cli.refusal("report", "out", "--by", "los")
    assert "the sweep's own" in cli.refusal("report", "out", "--jsonl", "out/all.jsonl")


def test_the_best_design_of_a_plain_sweep_gives_its_loss_again(cli):
    scene = {**GRID, "inputs": {**GRID["inputs"], "x": [[0, 1.25], [3, 2]], "v": [0, 0]}}
    scene["sweep"] = {"vary": {"x[1][0]": [5], "v[1]": [0, -1], "restitution": [0.5, 0.7, 0.9]}}
    best = min(cli.sweep(scene), key=lambda result: result["loss"])
    cli.run("report", "out", "--best-inputs", "best.json")
    saved = pullback.load_inputs(cli.folder / "best.json")["inputs"]
    assert saved["x"].tolist() == [[0, 1.25], [5, 2]] and saved["v"].tolist() == [0, best["design"]["v[1]"]]
    assert json.loads(cli.run("eval", "scene.yaml", "--inputs", "best.json").stdout)["loss"] == best["loss"]

    (cli.folder / "out/sweep.inputs.json").unlink()
    assert "run the sweep's command again" in cli.refusal("report", "out", "--best-inputs", "best.json")
    cli.sweep(scene)
    cli.run("report", "out", "--best-inputs", "best.json")


def test_the_dataframe_is_the_table(cli):
    cli.sweep(GRID)
    cli.run("report", "out", "--csv", "results.csv")
    frame = pullback.load_sweep(cli.folder / "out")
    table = pd.read_csv(cli.folder / "results.csv", index_col="index")
    pd.testing.assert_frame_equal(frame, table)
    good = frame[frame.status == "OK"]
    assert_close(good["outputs.x[0][0][1]"], height(good.restitution))
    assert pullback.load_sweep(cli.folder / "out", flat=False)["outputs.x"][1].shape == (1, 1, 2)


def test_python_warns_of_missing_designs_and_refuses_other_folders(cli):
    cli.sweep(GRID, "--shard", "1/2")
    cli.write("out/shard-1-of-2.jsonl", b"".join(cli.lines())[:-9])
    with pytest.warns(UserWarning, match="6 of the 10 designs"):
        assert list(pullback.load_sweep(cli.folder / "out").index) == [1, 3, 5, 7]
    with pytest.raises(pullback.Error, match=r"sweep\.json"):
        pullback.load_sweep(cli.folder)
    cli.write("out/sweep.json", {"format": "pullback-sweep", "version": 2, "other": 1})
    with pytest.raises(pullback.Error, match="later release"):
        pullback.load_sweep(cli.folder / "out")
    assert "later release" in cli.refusal("report", "out")


@pytest.mark.parametrize("axes", [{}, {"x": "restitution"}, {"x": "index", "y": "restitution"}])
def test_the_landscapes_star_is_on_the_best_design(cli, axes):
    cli.sweep(GRID)
    frame = pullback.load_sweep(cli.folder / "out")

    def star(**options):
        pullback.plot.landscape(frame, cli.folder / "plot.png", **axes, **options)
        pixels = pullback.load(cli.folder / "plot.png", color="rgb")
        is_star = np.abs(pixels - np.array([220, 20, 60]) / 255).max(-1) < 0.02
        return np.argwhere(is_star[: len(pixels) * 9 // 10]).mean(0)

    assert star(value="restitution", highest=True)[0] < star(value="restitution")[0] - 20
    with pytest.raises(pullback.Error, match='the nearest is "loss"'):
        star(value="los")


@pytest.mark.parametrize("name", ["sobol", "latin_hypercube", "random", "table", "model", "inert"])
def test_a_folder_of_version_1_opens_and_resumes(cli, name):
    shutil.copytree(STORED / name, cli.folder / "out")
    stored = cli.results()
    assert len(pullback.load_sweep(cli.folder / "out")) == len(stored) == 3
    cli.write("out/shard-0-of-1.jsonl", cli.lines()[0])
    cli.run("sweep", STORED / f"{name}.yaml", "--out", "out")
    for result, old in zip(cli.results(), stored, strict=True):
        assert result["design"] == old["design"]
        assert_close(result["loss"], old["loss"], 1e-7)
    assert json.loads((cli.folder / "out/sweep.json").read_text())["version"] == 1
