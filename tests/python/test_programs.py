"""A program has all that a built-in simulator has, in the Python client and on the command line."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import grpc
import numpy as np
import pullback
import pytest
from growth import SOURCE, growth
from guides import blocks
from support import ROOT, assert_close, fails, serving

IN_A_FILE = growth(model={"file": "growth.py"}, objective="total", wrt=["M"])


def test_both_clients_read_the_file_beside_the_scene_and_keep_its_names(both):
    (both.folder / "deep").mkdir()
    both.write("\ufeff" + SOURCE.replace("\n", "\r\n"), "deep/growth.py")
    scene = IN_A_FILE | {"Simulator": "Program", "model": {"File": "growth.py"}, "wrt": ["M", "m"]}
    del scene["simulator"]
    scene["settings"] = scene["settings"] | {"Twice": 2}
    result = both.evaluate(both.write(json.dumps(scene), "deep/scene.json"))
    assert (result.loss, result.gradients["M"], result.gradients["m"]) == (48, 72, 48)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"file": "latin.py"}, r"scene.json:1: model.file: .*latin.py: it is not text in UTF-8"),
        ({"file": "latin.py", "source": ""}, r"either `file` or `source`, not both"),
        ({"file": ["latin.py"]}, r"model.file.* must be a"),
    ],
)
def test_a_bad_file_is_named(both, model, message):
    both.write(SOURCE.encode("latin-1"), "latin.py")
    for refusal in both.refusals(growth(model=model)):
        assert re.search(message, refusal), refusal


def test_a_missing_file_is_named(both):
    assert re.search(r"model.file: .*growth.py: No such file", both.run("eval", IN_A_FILE).stderr)
    with fails(grpc.StatusCode.NOT_FOUND, r"model.file: .*growth.py: there is no such file"):
        both.client.evaluate(both.folder / "scene.json")


def test_a_text_that_utf8_cannot_hold_is_named(client):
    with fails(match="model.source .* UTF-8"):
        client.evaluate(growth(model={"source": "# \udcb0"}))


def test_an_error_has_the_source_line_and_a_caret(cli, client):
    cli.write("growth.py", SOURCE.replace("* M +", "* Mass +"))
    cli.write("scene.json", IN_A_FILE)
    with fails() as caught:
        client.evaluate(cli.folder / "scene.json")
    commands = [("check", "growth.py"), ("check", "scene.json"), ("eval", "scene.json")]
    for message in [str(caught.value), *(cli.run(*words, status=1).stderr for words in commands)]:
        first, line, caret = message.splitlines()
        assert "growth.py, line 12, column 23: " in first
        assert line[caret.index("^") :].startswith("Mass")


def test_check_and_describe_give_the_programs_own_names(cli, client):
    printed = cli.run("check", cli.write("growth.py", SOURCE)).stdout
    assert printed.startswith("program: Growth at a rate, in °C.")
    assert {"Twice", "u", "M", "m", "total"} <= set(re.findall(r"^\w+", printed, re.MULTILINE))
    assert cli.run("check", cli.write("scene.json", IN_A_FILE)).stdout == printed
    assert "inputs.u" in cli.refusal("check", cli.write("scene.json", IN_A_FILE | {"inputs": {"u": [[1]]}}))
    described = client.describe("program", {"file": cli.folder / "growth.py"})
    assert [each.name for each in described.inputs] == ["u", "M", "m", "actuation"]


def test_a_program_that_needs_its_scenes_sizes_is_checked_saved_and_swept(cli):
    model = {"source": "u: State\nw: Input[S]\ndef step(k, t):\n    u += w[:] @ vec(1, 2, 3)\n"}
    scene = growth(model=model, inputs={"u": 0, "w": [1, 1, 1]}, objective="u", sweep={"vary": {"u": [0, 1]}})
    assert [result["loss"] for result in cli.sweep(scene)] == [18, 19]
    assert re.search(r"^w +\[S\?\]", cli.run("check", "scene.yaml").stdout, re.MULTILINE)
    cli.run("eval", "scene.yaml", "--save", "u=u.npy")
    assert np.load(cli.folder / "u.npy") == 18


def test_a_session_goes_on_from_its_snapshot(client):
    session = client.session(growth())
    session.rollout()
    assert client.import_session(session.export()).rollout(resume=True).outputs["total"] == [3 * 2**6]


def test_a_client_drives_it(client):
    with client.session(growth()).drive(outputs=["total"], wrt=["M"]) as loop:
        totals = [loop.step(actuation=[push])["total"] for push in (1, 0, 0)]
        by_push = [loop.back(cotangents)["actuation"][0] for cotangents in ({"total": 1}, None, None)]
        assert (totals, by_push, loop.gradients()["M"]) == ([8, 16, 32], [2, 4, 8], 44)


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_its_jacobians(client, mode):
    blocks = client.jacobian(growth(), wrt=["u", "M"], outputs=["u"], mode=mode)["u"]
    assert_close(blocks["u"][0], 8 * np.eye(2), 0)
    assert_close(blocks["M"][0], [12, 24], 0)


def test_a_sweep_varies_an_input_that_the_scene_leaves_out(cli):
    cli.write("growth.py", SOURCE)
    scene = IN_A_FILE | {"sweep": {"vary": {"m": [1, 2, 3]}}}
    assert [result["loss"] for result in cli.sweep(scene)] == [24, 48, 72]
    assert "growth.py" in cli.run("job", "scene.yaml", "--shards", 1).stdout
    cli.write("growth.py", SOURCE.replace("total +=", "total -="))
    assert "a different sweep" in cli.refusal("sweep", "scene.yaml", "--out", "out")


def test_no_run_overwrites_its_program(cli):
    cli.write("growth.py", SOURCE)
    cli.write("scene.json", IN_A_FILE | {"optimizer": {"variables": ["M"]}})
    assert "this run reads that file" in cli.refusal("optimize", "scene.json", "--out", "growth.py")


def test_a_server_may_refuse_programs(binary):
    with serving(binary, "--no-programs") as (_, server), pullback.connect(server.address) as client:
        for call in (
            client.evaluate,
            client.session,
            lambda scene: client.describe("program", scene["model"]),
        ):
            with fails(grpc.StatusCode.INVALID_ARGUMENT, "--no-programs"):
                call(growth())


def test_the_cache_is_private_and_its_faults_only_cost_time(cli):
    cache = cli.folder / "cache"
    cli.write("scene.json", growth(objective="total", wrt=["M"]))

    def files_after_a_run(folder=cache):
        printed = cli.run("eval", "scene.json", "--program-cache", folder).stdout
        assert json.loads(printed)["gradients"] == {"M": 36}
        # A file that is compiled again is replaced, and so has another inode.
        return {path: (path.stat().st_ino, path.read_bytes()) for path in cache.glob("llvmcache-*")}

    first = files_after_a_run()
    assert first and cache.stat().st_mode & 0o077 == 0
    assert files_after_a_run() == first

    for path, (_, code) in first.items():
        path.write_bytes(code[: len(code) // 2])
    assert all(code == first[path][1] for path, (_, code) in files_after_a_run().items())

    files_after_a_run(cli.folder / "scene.json/cache")  # Not even root can make this folder.
    for path in first:
        path.unlink()
    cache.chmod(0o777)
    assert files_after_a_run() == {}


def test_compiling_leaves_the_signals_to_the_server(binary, tmp_path):
    with serving(binary, "--program-cache", tmp_path) as (process, server):
        status = Path(f"/proc/{process.pid}/status")
        caught = re.findall("SigCgt.*", status.read_text())
        with pullback.connect(server.address) as client:
            client.evaluate(growth())
        assert list(tmp_path.glob("llvmcache-*"))
        assert re.findall("SigCgt.*", status.read_text()) == caught


SHAPES = """\
x: State[N, D]
height: State[H, W]
wind: State[H, W, 2] = 1
line: State[N] = 0
clock: State = 0
F: State[H, W, 2, 2] = 0
def step(k, t):
    clock += 1
    height[0, k] = wind[0, k, 0] = line[k] = x[0, 0] = 5 + k
"""


@pytest.mark.parametrize("dimensions", [2, 3])
def test_a_picture_suits_the_outputs_shape(client, dimensions):
    inputs = {"x": np.eye(4, dimensions), "height": np.zeros((4, 5))}
    session = client.session(growth(model={"source": SHAPES}, inputs=inputs))
    run = session.rollout(frames="all").outputs
    particles = pullback.plot.animation if dimensions == 2 else pullback.plot.bodies
    expected = {
        None: particles(run["x"]),
        "height": pullback.plot.field(run["height"]),
        "wind": pullback.plot.field(np.linalg.norm(run["wind"], axis=-1)),
        "line": pullback.plot.field(run["line"][None]),
    }
    for output, picture in expected.items():
        assert pullback.plot.draw(session, output=output).frames == picture.frames
    assert len(pullback.plot.draw(session, output="clock").frames) == 1
    with fails(match="the shape of the output F"):
        pullback.plot.draw(session, output="F")


def test_the_tutorial_runs(cli, monkeypatch):
    page = "docs/programs.md"
    program, script = blocks(page, "python")
    cli.write("heat.py", program)
    cli.write("heat.yaml", *blocks(page, "yaml"))
    for line in "".join(blocks(page, "sh")).splitlines():
        cli.run(*shlex.split(line, comments=True)[1:])
    assert json.loads(cli.run("eval", "heat.yaml", "--inputs", "heat.best.json").stdout)["loss"] < 1e-16

    monkeypatch.setenv("PULLBACK_BINARY", cli.binary)
    subprocess.run([sys.executable, "-c", script], cwd=cli.folder, check=True, timeout=120)
    assert (cli.folder / "heat.png").exists()

    cli.write("heat.py", program.replace("= conductivity", "= conductivty"))
    assert cli.run("check", "heat.py", status=1).stderr in (ROOT / page).read_text()


def test_the_manuals_own_method_takes_cube_roots(cli):
    cli.write("root.py", *blocks("docs/routines.md", "python"))
    cli.write(
        "root.yaml",
        "{simulator: program, model: {file: root.py}, settings: {steps: 1, dt: 1}, "
        "inputs: {y: [8, 27, 1.0e+15]}, outputs: [y], objective: 'y[0] + y[1] + y[2]', wrt: [y]}",
    )
    result = json.loads(cli.run("eval", "root.yaml").stdout)
    np.testing.assert_allclose(result["outputs"]["y"], [[2, 3, 1e5]], rtol=1e-14)
    np.testing.assert_allclose(result["gradients"]["y"], [1 / 12, 1 / 27, 1 / 3e10], rtol=1e-14)
