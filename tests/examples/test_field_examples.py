"""Small versions of the scenes of docs/fields-and-bodies.md make progress, and its scripts work."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pullback
import pytest
from example_files import Scene, example, run_script
from numpy.typing import NDArray
from PIL import Image
from support import ROOT, Server, assert_close

FIELDS = ROOT / "examples/fields"


def shrink(scene: Scene, side: int) -> Scene:
    """Resamples a scene's pictures and filled fields."""
    targets = [term["target"] for term in scene["objective"]]
    for tensor in [*scene["inputs"].values(), *scene.get("batch", {}).values(), *targets]:
        if isinstance(tensor, dict) and "shape" in tensor:
            tensor["shape"] = [side if length > 2 else length for length in tensor["shape"]]
        elif isinstance(tensor, dict):
            tensor["size"] = [side, side]
    return scene


def fit(client: pullback.Client, scene: Scene, **optimizer: float) -> dict[str, NDArray[Any]]:
    result = client.optimize(scene, optimizer=optimizer)
    assert result.best_loss < result.losses[0] / 10
    return result.best_inputs


@pytest.mark.parametrize(("name", "steps"), [("water_picture", 64), ("refraction", 64), ("smoke", 50)])
def test_a_field_turns_into_its_picture(client: pullback.Client, name: str, steps: int) -> None:
    scene = shrink(example(name), 64)
    scene["settings"]["steps"] = steps
    fit(client, scene)


def test_the_speed_map_is_recovered(client: pullback.Client) -> None:
    scene = shrink(example("speed_map"), 64)
    scene["settings"]["steps"] = 120
    truth = pullback.load(FIELDS / "speed.png", size=(64, 64), range=(0.9, 1.1))
    record = {"outputs": [{"name": "height", "elements": [1, 62]}], "frames": {"every": 3}}
    observed = client.evaluate(scene | record | {"inputs": {"speed": truth}, "objective": None})
    scene["objective"][0] |= {
        "elements": [1, 62],
        "frames": {"every": 3},
        "target": observed.outputs["height"],
    }
    assert np.linalg.norm(fit(client, scene)["speed"] - truth) < np.linalg.norm(1 - truth) / 2


def test_the_volume_is_a_tube_with_a_hole(client: pullback.Client) -> None:
    scene = shrink(example("tomography"), 32)
    scene["settings"] |= {"resolution": 32, "ray_step": 1 / 32}
    density = fit(client, scene)["density"]
    # The knot crosses the vertical through the centre at a height of 0.37, which is voxel 27.
    assert density[15:17, 27, 15:17].min() > 4 and density[15:17, 15:17].max() < 1 and density.min() == 0


@pytest.mark.parametrize(("name", "materials"), [("quadruped", [2]), ("water_carrier", [0, 1, 2])])
def test_a_robot_learns_to_walk(client: pullback.Client, name: str, materials: list[int]) -> None:
    scene = example(name)
    scene["settings"] |= {"grid": 32, "dt": 4e-3, "steps": 256}
    for box in scene["boxes"]:
        box["count"] = [count // 3 for count in box["count"]]
        box["corner"] = np.add(box["corner"], [0, 3 / 64, 0]).tolist()  # The coarser grid's floor is higher.
    with client.session(scene | {"outputs": ["x"], "frames": [0, 256]}) as session:
        material = session.inputs("material")["material"]
        start, before = session.rollout().outputs["x"]
        best = session.optimize().best_inputs
        _, after = session.rollout(inputs=best).outputs["x"]
    assert np.unique(material).tolist() == materials
    assert abs(np.mean(before - start, axis=0)[0]) < 0.02 and np.mean(after - start, axis=0)[0] > 0.1
    assert np.all(after[np.broadcast_to(material == 0, len(after)), 1] > 0.13), "no liquid is spilt"


def test_the_files_are_current(server: Server, tmp_path: Path) -> None:
    run_script("make_fields.py", server, "--out", tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {path.name for path in FIELDS.iterdir()}
    for committed in FIELDS.iterdir():
        tolerance = 1.1 / 255 if committed.suffix == ".png" else 1e-3
        assert_close(pullback.load(tmp_path / committed.name), pullback.load(committed), tolerance)


def test_the_script_recovers_the_stiffness_and_draws_the_page(server: Server, tmp_path: Path) -> None:
    printed = run_script("draw_fields.py", server, "--out", tmp_path, "--only", "drop", "water_picture")
    fits, truths = np.array(re.findall(r"lame_\w+ (\S+) \(truth (\S+)\)", printed), float).T
    assert len(fits) == 2 and fits == pytest.approx(truths, rel=0.02)
    pictures = re.findall(
        r"\]\(images/(.+)\)", (ROOT / "docs/fields-and-bodies.md").read_text(encoding="utf-8")
    )
    assert all((ROOT / "docs/images" / name).stat().st_size < 400_000 for name in pictures)
    for name in ("drop.gif", "water_picture.gif"):
        with Image.open(tmp_path / name) as image:
            image.seek(25)
        assert name in pictures
