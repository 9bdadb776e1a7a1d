"""Each scene in examples/programs reaches its result, and editors' tools accept its program."""

import re
import subprocess
import sys

import numpy as np
import pullback
import pullback.language
import pytest
from example_files import example, run_script
from support import ROOT, assert_close

PROGRAMS = ROOT / "examples/programs"


@pytest.fixture
def open_example(client):
    return lambda name: client.session(example(f"programs/{name}"))


def test_gray_scott_grows_the_picture(open_example):
    session = open_example("gray_scott")
    cat = pullback.load(ROOT / "examples/fields/cat.png", size=(96, 96)) > 0.5
    v = session.rollout(inputs=session.optimize().best_inputs).outputs["v"][0]
    assert np.mean((v > 0.175) == cat) > 0.98


def test_the_beams_moduli_are_recovered(open_example):
    best = open_example("beam").optimize().best_inputs
    assert [best[name] for name in ("c1", "c2", "bulk")] == pytest.approx([60, 25, 400], rel=1e-4)


def test_the_solid_keeps_its_energy_only_under_avf(open_example):
    session = open_example("avf_solid")
    kept = session.rollout().outputs["energy"]
    lost = session.rollout(settings={"integrator": "backward_euler"}).outputs["energy"]
    assert np.abs(kept / kept[0] - 1).max() < 1e-10 and lost[-1] < lost[0] / 10


def test_the_network_learns_the_stress(open_example):
    session = open_example("neural_material")
    strain = session.inputs("probes")["probes"] - 1
    truth = 8 * np.tanh(8 * strain) + 90 * strain**3
    fit = session.rollout(inputs=session.optimize().best_inputs).outputs["curve"][0]
    assert np.abs(fit - truth).max() < 0.03 * truth.max()


def test_the_cloths_corners_hang_at_their_height(open_example):
    session = open_example("cloth")
    x = session.rollout(inputs=session.optimize().best_inputs).outputs["x"][0]
    assert_close(x[[0, 14, 210, 224], 1], [-0.25] * 4, 1e-4)


def test_the_speed_of_sound_is_recovered(open_example):
    truth = np.load(PROGRAMS / "data/wave_speed.npy")
    found = open_example("wave_inversion").optimize().best_inputs["speed"]
    assert np.linalg.norm(found - truth) < np.linalg.norm(1 - truth) / 5


def test_the_plates_edges_absorb(open_example):
    session = open_example("wave_inversion")
    late = {"settings": {"steps": 300}, "outputs": ["rate"]}
    left, echoing = (session.rollout(inputs=x, **late).outputs["rate"] for x in ({}, {"absorption": 0}))
    assert np.sum(left**2) < np.sum(echoing**2) / 100


@pytest.mark.parametrize("name", sorted(path.stem for path in PROGRAMS.glob("*.py")))
def test_the_gradients_match_finite_differences(client, name):
    scene = example(f"programs/{name}") | {"objective": None, "outputs": None, "frames": None}
    scene["settings"]["steps"] = 5
    check = client.check_gradient(scene)
    assert check.passed, check


def test_the_scripts_make_the_data_and_a_picture(server, tmp_path):
    run_script("make_programs.py", server, "--out", tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {path.name for path in PROGRAMS.glob("data/*")}
    for path in tmp_path.iterdir():
        assert_close(np.load(path), np.load(PROGRAMS / "data" / path.name), 1e-5)
    assert "c1 60.0" in run_script("draw_programs.py", server, "--out", tmp_path, "--only", "beam")
    assert (tmp_path / "program_beam.gif").exists()


def test_ruffs_default_rules_accept_them():
    """scripts/lint applies the project's own."""
    pytest.importorskip("ruff")
    subprocess.run([sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache", PROGRAMS], check=True)


def test_the_module_for_editors_has_each_of_the_compilers_functions():
    text = "".join((ROOT / f"core/language/{name}.cc").read_text() for name in ("prelude", "builtins"))
    names = set(re.findall(r'^(?:def | +\{")([a-z]\w*)[("]', text, re.MULTILINE))
    table = (ROOT / "docs/expressions.md").read_text().split("## Functions")[1].split("##")[0]
    names |= set(re.findall(r"[|,] `(\w+)[`(]", table))
    pythons_own = {"all", "any", "float", "int", "len", "range"}
    assert names - set(vars(pullback.language)) == pythons_own
