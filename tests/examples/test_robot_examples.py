"""The scenes of docs/robots.md do what the page says, and its scripts draw its pictures."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pullback
import pytest
from example_files import Scene, example, run_script
from PIL import Image
from support import ROOT, Server, assert_close


def learn(client: pullback.Client, scene: Scene, length: float, **optimizer: int) -> dict[str, Any]:
    """Checks that training adds the robot's length to its travel, and gives the trained motion."""
    assert scene["optimizer"]["iterations"] <= 200
    with client.session(scene | {"outputs": None, "frames": "all"}) as session:
        before = session.rollout().outputs
        after = session.rollout(inputs=session.optimize(optimizer=optimizer).best_inputs).outputs
    assert after["x"][-1, :, 0].mean() - before["x"][-1, :, 0].mean() > length
    return after


def assert_joints_hold(scene: Scene, motion: dict[str, Any]) -> None:
    inputs = scene["inputs"]
    a, b = (
        (motion["x"] @ [1, 1j])[:, boxes]
        + np.exp(1j * motion["angle"][:, boxes]) * (np.array(anchors) @ [1, 1j])
        for boxes, anchors in zip(
            np.transpose(inputs["links"]), [inputs["anchor_a"], inputs["anchor_b"]], strict=True
        )
    )
    gaps = np.abs(a - b)[:, np.array(inputs["is_joint"]) == 1]
    assert gaps[0].max() < 1e-6 and gaps.max() < 1e-4


@pytest.mark.parametrize(("name", "nodes"), [("arch", 6), ("strider", 15), ("caterpillar", 26)])
def test_a_spring_robot_learns_to_walk(client: pullback.Client, name: str, nodes: int) -> None:
    scene = example(name)
    start, edges = np.array(scene["inputs"]["x"]), np.array(scene["inputs"]["edges"])
    lengths = np.linalg.norm(start[edges[:, 0]] - start[edges[:, 1]], axis=1)
    assert len(start) == nodes and lengths == pytest.approx(scene["inputs"]["rest_length"], abs=1e-4)
    x = learn(client, scene, np.ptp(start[:, 0]))["x"]
    assert x[..., 1].min(axis=1).max() < start[:, 1].max() / 4, "it does not leap"
    offsets = (x - x.mean(axis=1, keepdims=True)) @ [1, 1j]
    assert np.abs(np.angle(offsets @ offsets[0].conj())).max() < np.pi / 4, "nor turn over"


def test_the_crawler_learns_to_crawl(client: pullback.Client) -> None:
    scene = example("crawler")
    motion = learn(client, scene, 0.332, iterations=25)
    assert motion["x"][..., 1].max() < 0.1 and np.abs(motion["angle"]).max() < np.pi / 2
    assert_joints_hold(scene, motion)


def test_the_biped_learns_to_walk_upright_on_alternate_feet(client: pullback.Client) -> None:
    scene = example("biped")
    motion = learn(client, scene, 0.28)
    assert motion["x"][:, 0, 1].min() > 0.2 and np.abs(motion["angle"][:, 0]).max() < 0.5
    lift = motion["x"][:, 3, 1] - motion["x"][:, 6, 1]
    assert np.count_nonzero(np.diff(np.sign(lift[np.abs(lift) > 0.003]))) >= 6
    assert_joints_hold(scene, motion)


def test_the_tuned_triangle_stays_at_its_area(client: pullback.Client) -> None:
    with client.session(example("triangle_area")) as session:
        later = session.rollout(inputs=session.optimize().best_inputs, settings={"steps": 2000})
    a, b, c = later.outputs["x"][0]
    assert np.linalg.det([b - a, c - a]) / 2 == pytest.approx(0.2, abs=1e-5)


def test_the_cloths_arrays_are_current(server: Server, tmp_path: Path) -> None:
    run_script("make_cloth.py", server, "--out", tmp_path)
    for committed in (ROOT / "examples/cloth").iterdir():
        assert_close(np.load(tmp_path / committed.name), np.load(committed), 1e-6)


def assert_pictures_of_the_page(folder: Path, count: int) -> None:
    page = (ROOT / "docs/robots.md").read_text(encoding="utf-8")
    assert len(list(folder.iterdir())) == count
    for path in folder.iterdir():
        assert f"](images/{path.name})" in page
        with Image.open(path) as image:
            image.seek(30 if path.suffix == ".gif" else 0)
            assert np.ptp(np.array(image.convert("RGB")), axis=-1).max() > 100  # It has colour.
    for name in re.findall(r"\]\((images/.+)\)", page):
        assert (ROOT / "docs" / name).stat().st_size < 260_000


def test_the_robots_script_prints_a_row_and_draws_it(server: Server, tmp_path: Path) -> None:
    printed = run_script(
        "train_robots.py", server, "--out", tmp_path, "--robots", "strider", "--seeds", "2", "3"
    )
    row = printed.splitlines()[-1]
    travels = [(float(before), float(after)) for before, after in re.findall(r"(\S+) → (\S+)", row)]
    assert row.startswith("| `strider` | 0.250 |") and len(set(travels)) == 2
    assert all(after - before > 0.25 for before, after in travels)
    assert_pictures_of_the_page(tmp_path, 1)


def test_the_other_examples_reach_their_figures(server: Server, tmp_path: Path) -> None:
    printed = run_script("animate_examples.py", server, "--out", tmp_path)

    def figure(pattern: str) -> float:
        (value,) = re.findall(pattern, printed)
        return float(value)

    def energy(integrator: str) -> float:
        return figure(rf"{integrator}: energy 217.508 at the start and (\S+)") / 217.508

    assert energy("symplectic_euler") > 1e20 and energy("backward_euler") < 0.01
    assert_close([energy("avf"), energy("discrete_gradient")], [1, 1], 1e-10)
    assert figure(r"stiffness (\S+)") == pytest.approx(40, rel=0.01)
    before, after, still = (
        figure(rf"error of (\S+) {when}") for when in ("before", "after", "keeping still")
    )
    assert 10 * after < min(before, still)
    assert_pictures_of_the_page(tmp_path, 5)
