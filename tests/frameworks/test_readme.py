"""Runs the README's commands and snippets as they are written."""

import os
import re
import shlex
import subprocess
import sys

import guides
from PIL import Image
from support import ROOT

PAGE = "README.md"
FIRST, LATER = (
    [shlex.split(line, comments=True) for line in block.splitlines()] for block in guides.blocks(PAGE, "sh")
)


def run(command, cwd=ROOT, **options):
    return subprocess.run(command, cwd=cwd, stdout=subprocess.PIPE, text=True, check=True, **options).stdout


def test_the_demo_trains_the_robot_and_the_other_command_runs_this_test():
    assert guides.languages(PAGE) == {"sh", "python"}
    demo, test = FIRST
    film = ROOT / "build/demo/soft_robot.gif"
    film.unlink(missing_ok=True)
    ends = [float(x) for x in re.findall(r"^iteration .* x = (\S+)$", run(demo), re.MULTILINE)]
    assert max(ends) > ends[0] + 0.1
    with Image.open(film) as picture:
        assert picture.n_frames > 10
    assert test == ["scripts/test"] and "\nscripts/test\n" in (ROOT / ".ci/run").read_text()


def test_the_commands_and_snippets_run(binary, tmp_path):
    for folder in ("build", "examples"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    describe, optimize, serve = LATER
    assert "lame_mu" in run(describe)
    assert "saved the inputs" in run(optimize, tmp_path) and (tmp_path / "soft_robot.best.json").exists()
    serve = [word.replace(guides.ADDRESS, "127.0.0.1:0") for word in serve]
    with subprocess.Popen(serve, cwd=ROOT, stdout=subprocess.PIPE, text=True) as server:
        try:
            plain, with_torch = guides.blocks(PAGE, "python", server.stdout.readline().split()[-1])
            assert "'policy_w0': array([[" in run(["build/venv/bin/python", "-c", plain])
        finally:
            server.kill()
    printed = run([sys.executable, "-c", with_torch], env=os.environ | {"PULLBACK_BINARY": binary})
    assert float(re.fullmatch(r"tensor\((.*)\)\n", printed)[1]) != 0
