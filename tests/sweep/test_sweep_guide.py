"""The page on sweeps and its examples run as they are written."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pullback
from guides import blocks
from support import ROOT


def test_the_first_commands(binary, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    options = {"cwd": tmp_path, "env": os.environ | {"PATH": f"{Path(binary).parent}:{os.environ['PATH']}"}}
    subprocess.run(["bash", "-euc", blocks("docs/sweeps.md", "sh")[0]], check=True, timeout=600, **options)
    subprocess.run(
        [sys.executable, "-c", *blocks("docs/sweeps.md", "python")], check=True, timeout=600, **options
    )
    assert pullback.load_sweep(tmp_path / "throws").loss.min() < 0.01
    assert (tmp_path / "throws.png").exists() and (tmp_path / "throws.csv").exists()


def test_the_best_start_sorts_fresh_particles_better_than_the_worst(cli):
    # Most starts end too close together to rank. This shard has the best and the worst.
    cli.run("sweep", ROOT / "examples/separator_starts.yaml", "--out", "starts", "--shard", "7/8")
    command = [sys.executable, ROOT / "examples/draw_sweeps.py", "--starts", "starts", "--out", "."]
    printed = subprocess.check_output(
        command, cwd=cli.folder, env=os.environ | {"PULLBACK_BINARY": cli.binary}, text=True, timeout=600
    )
    _, best, least, _, most = map(int, re.findall(r"\d+", printed))
    assert best == least < min(most, 800)


def test_every_flag_is_in_the_docs(cli):
    pages = "".join((ROOT / f"docs/{name}.md").read_text() for name in ("sweeps", "kubernetes", "cli"))
    for command in ("sweep", "report", "job"):
        flags = set(re.findall(r"--[a-z-]+", cli.run(command, "--help").stdout))
        assert flags - set(re.findall(r"--[a-z-]+", pages)) == {"--help"}
