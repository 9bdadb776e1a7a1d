"""The scenes of docs/soft-examples.md reach their figures, and its scripts work."""

import re

import numpy as np
import pytest
from example_files import example, run_script
from PIL import Image
from support import ROOT


def test_the_script_recovers_the_gelatin_and_draws_it(server, tmp_path):
    printed = run_script("draw_soft.py", server, "--out", tmp_path, "--only", "gelatin")
    fits, truths = np.array(re.findall(r" (\S+) \(truth (\S+)\)", printed), float).T
    assert len(fits) == 2 and fits == pytest.approx(truths, rel=0.02)
    with Image.open(tmp_path / "gelatin.gif") as image:
        image.seek(20)


def test_the_fingers_learn_to_pinch(client):
    scene = example("soft/plasticine")
    assert client.optimize(scene).best_loss < client.evaluate(scene).loss / 10


def test_a_heap_gives_its_friction_angle(client):
    best = client.optimize(example("soft/sand"), optimizer={"iterations": 15}).best_inputs
    assert np.degrees(best["friction_angle"]) == pytest.approx(35, abs=1)


def test_the_napkin_learns_its_toss(client):
    scene = example("soft/napkin")
    assert client.optimize(scene, optimizer={"iterations": 15}).best_loss < client.evaluate(scene).loss / 10


def test_the_data_are_the_scripts(server, tmp_path):
    run_script("make_soft.py", server, "--out", tmp_path)
    for made in tmp_path.iterdir():
        kept = ROOT / "examples/soft" / made.name
        if made.suffix == ".npy":
            np.testing.assert_allclose(np.load(made), np.load(kept), atol=1e-3)
        else:
            assert made.read_text() == kept.read_text()
    assert len(list(tmp_path.iterdir())) == 5
