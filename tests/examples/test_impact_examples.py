"""The scenes of docs/examples.md reach their targets, and docs/contact-models.md is up to date."""

import math
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pullback
import pytest
from example_files import Scene, example, run_script
from PIL import Image
from support import ROOT, Server, assert_close

pytestmark = pytest.mark.filterwarnings("ignore::pullback.SimulationWarning")

Optimized = Callable[[str], Scene]
CENTERS = np.linspace(0.4, 5.4, 24)


@pytest.fixture
def optimized(binary: str, tmp_path: Path) -> Optimized:
    """Runs `pullback optimize` on an example, and gives its scene with the best inputs."""

    def run(name: str) -> Scene:
        command = [binary, "optimize", str(ROOT / f"examples/{name}.yaml")]
        subprocess.run(command, cwd=tmp_path, check=True, timeout=600)
        scene = example(name)
        scene["inputs"] |= pullback.load_inputs(tmp_path / f"{name}.best.json")["inputs"]
        return scene

    return run


def throw(client: pullback.Client, heights: Any, v: Any, restitution: Any) -> Any:
    """Where particles end on a separator. The problem is stated here again, apart from the scene files."""
    assert np.shape(heights) == (24,) and np.min(heights) >= 0 and np.max(heights) <= 0.4
    inputs = {"x": [0, 1], "v": v, "restitution": restitution, "tangential_loss": 0.1, "gravity": [0, -9.81]}
    inputs |= {"bump_height": heights, "bump_center": CENTERS[:, None], "bump_width": 0.18}
    settings = {"steps": 1, "dt": 2.2, "max_impacts": 8}
    scene = {"simulator": "bounce", "settings": settings, "inputs": inputs}
    return client.evaluate(scene, outputs=["x"]).outputs["x"][0]


def separator_loss(client: pullback.Client, heights: Any) -> float:
    x = np.array([2.8, 4.4])
    y = np.exp(-((x[:, None] - CENTERS) ** 2) / (2 * 0.18**2)) @ heights
    return float(np.sum((throw(client, heights, [2, 0.4], [0.5, 0.8]) - np.stack([x, y], axis=1)) ** 2))


def missorted(client: pullback.Client, heights: Any, count: int, seed: int) -> int:
    """The scene trains on seed 1, and its settings were chosen on seed 2."""
    random = np.random.default_rng(seed)
    lively = np.arange(count) % 2 == 1
    v = random.normal([2, 0.4], 0.05, (count, 2))
    x = throw(client, heights, v, random.normal(np.where(lively, 0.8, 0.5), 0.03))[:, 0]
    return int(np.sum((x > 3.6) != lively))


def test_the_separator_lands_both_particles(client: pullback.Client, optimized: Optimized) -> None:
    start, best = example("separator"), optimized("separator")
    assert start["inputs"]["bump_height"] == [0.05] * 24
    assert separator_loss(client, best["inputs"]["bump_height"]) < 2.25e-7
    uneven = start | {"inputs": start["inputs"] | {"bump_height": np.linspace(0.02, 0.2, 24)}}
    for scene in (start, uneven, best):
        assert_close(client.evaluate(scene).loss, separator_loss(client, scene["inputs"]["bump_height"]))


def test_the_robust_separator_sorts_fresh_particles(client: pullback.Client, optimized: Optimized) -> None:
    start = example("robust_separator")["inputs"]["bump_height"]
    best = optimized("robust_separator")["inputs"]["bump_height"]
    assert missorted(client, start, 1000, seed=1000) > 0
    assert missorted(client, best, 1000, seed=1000) == 0
    before, after = (missorted(client, heights, 100_000, seed=100_000) for heights in (start, best))
    print(f"Of 100,000 fresh particles, {before} go astray before and {after} after.")
    assert after <= 10 < before


def test_the_robust_separators_samples_have_the_stated_scatter() -> None:
    for name, mean, deviation in [("v", [2, 0.4], 0.05), ("restitution", [0.5, 0.8], 0.03)]:
        scores = (np.load(ROOT / f"examples/robust_separator_{name}.npy") - mean) / deviation
        bound = 4 / math.sqrt(len(scores))
        assert np.abs(scores.mean(axis=0)).max() < bound and np.abs(scores.std(axis=0) - 1).max() < bound


def test_the_shot_takes_the_last_ball_to_the_target(client: pullback.Client, optimized: Optimized) -> None:
    start, best = example("billiards"), optimized("billiards")
    before, after = (math.dist(client.evaluate(s).outputs["x"][0, 10], [1.9, 0.9]) for s in (start, best))
    assert before > 0.3 and after < 1e-8
    assert_close(best["inputs"]["x"][1:], start["inputs"]["x"][1:])
    assert best["inputs"]["x"][0, 0] == 0.4 and not best["inputs"]["v"][1:].any()


def test_the_pegs_route_each_ball_to_its_bin(client: pullback.Client, optimized: Optimized) -> None:
    start, best = example("peg_board"), optimized("peg_board")
    for scene, bins in [(start, [0, 1, 2]), (best, [0, 2, 1])]:
        outputs = client.evaluate(scene).outputs
        assert outputs["status"] == 0
        assert list(outputs["x"][0, :, 0] // 0.4) == bins
        assert_close(outputs["x"][0, :, 1], [0.025] * 3)
    assert client.evaluate(best).loss < 1e-12
    assert_close(best["inputs"]["peg_position"][7:], start["inputs"]["peg_position"][7:])


def test_calibration_is_as_good_as_the_noise_allows(client: pullback.Client, optimized: Optimized) -> None:
    best = optimized("calibration")
    truth, noise = {"restitution": 0.75, "tangential_loss": 0.15}, 0.01
    with client.session(best) as session, session.rollout(keep_tape=True) as run:
        residuals = run.outputs["impact_x"] - best["objective"][0]["target"]
        slopes = np.array([run.jvp({name: 1})["impact_x"].ravel() for name in truth])
    assert 0.5 * noise < np.sqrt(np.mean(residuals**2)) < 1.5 * noise
    standard_errors = noise * np.sqrt(np.diag(np.linalg.inv(slopes @ slopes.T)))
    print(f"The standard errors are {standard_errors}.")
    for name, error in zip(truth, standard_errors, strict=True):
        assert abs(best["inputs"][name] - truth[name]) < min(3 * error, 0.01)


def test_the_thermostats_thresholds_match_the_closed_form(optimized: Optimized) -> None:
    # The room tends to 41 degrees or to 5, so a mean of 20 takes 12.5 minutes of heating in 30.
    heating, cooling = math.exp(-12.5 / 60), math.exp(-17.5 / 60)
    high = 5 + 36 * (1 - heating) / (1 - heating * cooling)
    low = 5 + (high - 5) * cooling
    best = optimized("thermostat")["inputs"]
    assert_close([best["low"], best["high"]], [low, high], 1e-7)


def test_the_push_reaches_the_analytic_optimum(client: pullback.Client, optimized: Optimized) -> None:
    with client.session(example("pushed_ball")) as session:
        assert (session.inputs("force")["force"][:, 0] == 3).all()
    best = optimized("pushed_ball")
    force, result = best["inputs"]["force"], client.evaluate(best)
    assert force.shape == (480, 2, 2) and not force[:, 1].any()
    loss = np.sum(result.outputs["x"][0, 1] ** 2) + 0.1 * np.sum(force**2) / 480
    assert_close(result.loss, loss)
    assert loss == pytest.approx(1.396542, rel=1e-3)


def test_the_script_draws_each_picture_of_the_page(server: Server, tmp_path: Path) -> None:
    run_script("draw_examples.py", server, "--out", tmp_path)
    page = (ROOT / "docs/examples.md").read_text(encoding="utf-8")
    pictures = list(tmp_path.iterdir())
    assert len(pictures) == page.count("](images/")
    for path in pictures:
        assert f"](images/{path.name})" in page and (ROOT / "docs/images" / path.name).exists()
        assert path.stat().st_size < 100_000
        with Image.open(path) as image:
            assert np.ptp(np.array(image.convert("RGB")), axis=-1).max() > 100  # It has colour.


def test_the_table_of_contact_models_is_current_and_shows_what_the_page_says(
    server: Server, tmp_path: Path
) -> None:
    committed = ROOT / "docs/contact-models.md"
    copy = Path(shutil.copy(committed, tmp_path))
    lines = committed.read_text(encoding="utf-8").splitlines(keepends=True)
    copy.write_text("".join(line for line in lines if not line.startswith("|")), encoding="utf-8")
    run_script("contact_models.py", server, "--docs", tmp_path)
    assert copy.read_bytes() == committed.read_bytes(), "run examples/contact_models.py"
    assert (tmp_path / "images/contact_models.png").stat().st_size < 100_000

    values, errors, shot = {}, {}, ""
    for line in [line for line in lines if line.startswith("|")][2:]:
        name, model, truth, *cells = (cell.strip() for cell in line.split("|")[1:-1])
        shot = name or shot
        values[shot, model] = np.array(cells, dtype=float)
        errors[shot, model] = np.abs(values[shot, model] - float(truth))
    shrinking, fixed = "relaxed, κ = dt³", "relaxed, κ = 1e-6"

    assert not any(errors[shot, "exact"].any() for shot in ("Head-on", "Oblique", "Miss"))
    assert (values["Head-on", "toi"] == -1).all() and (values["Head-on", "grid"] == 1).all()
    assert (values["Oblique", "exact"] > 0).all()
    assert (values["Oblique", "toi"] < 0).all() and (values["Oblique", "grid"] < 0).all()
    assert errors["Head-on", "soft"][-1] < errors["Head-on", "soft"][0] / 10
    assert (values["Oblique", "soft"] > 0).all() and (np.diff(errors["Oblique", "soft"]) < 0).all()
    assert errors["Head-on", shrinking][-1] == 0 and (values["Oblique", shrinking][1:] < 0).all()
    assert errors["Head-on", fixed][-1] > 1
    assert not any(values["Miss", model].any() for model in ("toi", "grid", "soft"))
    assert values["Miss", shrinking][-1] == 0
    assert (values["Miss", fixed] < 0).all() and (np.diff(values["Miss", fixed]) < 0).all()
