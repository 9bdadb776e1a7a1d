"""docs/getting-started.md runs as it is written, and prints what it says."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from guides import blocks, languages
from support import ROOT, assert_close

PAGE = "docs/getting-started.md"
BUILD, EVALUATE, OPTIMIZE = blocks(PAGE, "sh")


def shell(commands, folder, **options):
    return subprocess.check_output(["bash", "-euc", commands], cwd=folder, text=True, **options)


@pytest.fixture
def reader(binary, tmp_path):
    """Runs commands beside the page's scene, and gives each line's standard output."""
    (scene,) = blocks(PAGE, "yaml")
    (tmp_path / "ball.yaml").write_text(scene)
    path = f"{Path(binary).parent}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "PULLBACK_BINARY": binary}
    return lambda lines: [shell(line, tmp_path, env=environment, timeout=600) for line in lines.splitlines()]


def test_the_page_has_no_blocks_but_those_that_run_here():
    assert languages(PAGE) == {"sh", "yaml", "json", "python"}


def test_the_build_puts_the_program_and_its_python_on_the_path():
    found = shell(BUILD + "command -v pullback python", ROOT).splitlines()[-2:]
    assert found == [str(ROOT / "build/bin/pullback"), str(ROOT / "build/venv/bin/python")]


def test_eval_prints_what_the_page_shows(reader):
    described, evaluated = reader(EVALUATE)
    assert "bump_height" in described
    (shown,) = blocks(PAGE, "json")
    assert json.loads(evaluated, parse_float=lambda text: round(float(text), 9)) == json.loads(shown)


def test_the_gradient_agrees_and_leads_to_the_target(reader, tmp_path):
    checked, _, evaluated = reader(OPTIMIZE)
    assert "agrees" in checked
    assert_close(json.loads((tmp_path / "ball.best.json").read_text())["inputs"]["restitution"], 0.8, 1e-9)
    assert_close(json.loads(evaluated)["outputs"]["x"], [[[0, 0.75]]], 1e-9)


def test_the_snippet_prints_what_its_comments_say(reader, tmp_path):
    (snippet,) = blocks(PAGE, "python")
    (tmp_path / "ball.py").write_text(snippet)
    (printed,) = reader("python ball.py")
    expected = re.findall(r"print\(.*\)  # (\S+)$", snippet, re.MULTILINE)
    assert_close(list(map(float, printed.split())), list(map(float, expected)), 1e-9)
    assert (tmp_path / "ball.png").exists()
