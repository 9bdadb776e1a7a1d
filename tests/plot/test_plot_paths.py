"""Pictures of paths over terrain, of balls and of states. Most tests read what lands on the axes."""

from pathlib import Path
from typing import Any

import numpy as np
import pullback
import pytest
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from PIL import Image
from support import assert_close, fails, free_particle

BLUE, ORANGE, GREY = "#1f77b4", "#ff7f0e", "#a0aab8"
THROWS = {"x": [0, 1], "v": [[1, 0], [2, 0]], "gravity": [0, -10], "restitution": 0.8}
BUMPS = {"ground_height": 0.1, "bump_height": [0.3, -0.1], "bump_center": [[1], [2]], "bump_width": 0.2}
TABLE = {
    "x": [[0, 1], [1, 1]],
    "v": [[0, -1], [0.5, 0]],
    "radius": [0.1, 0.2],
    "peg_position": [[2, 2]],
    "peg_radius": 0.3,
    "wall_normal": [[0, 2], [-3, -4]],
    "wall_offset": [0.25, -4],
}
SAWTOOTH = {
    "state": ["y", "z"],
    "flow": {"y": "1", "z": "2"},
    "events": [{"when": "y - 0.3", "set": {"y": "0"}}],
}


@pytest.fixture
def axes() -> Axes:
    return Figure().subplots()


def film(client: pullback.Client, simulator: str, inputs: Any, **keys: Any) -> tuple[pullback.Run, Any]:
    scene = {"simulator": simulator, "settings": {"steps": 50, "dt": 0.02}, "inputs": inputs, **keys}
    with client.session(scene) as session:
        return session.rollout(frames="all"), session.inputs()


def drawn(axes: Axes, label: str) -> list[Any]:
    return [artist for artist in axes.get_children() if artist.get_label() == label]


def test_the_drawn_terrain_passes_through_the_impacts(client: pullback.Client, axes: Axes) -> None:
    run, inputs = film(client, "bounce", THROWS | BUMPS)
    pullback.plot.terrain(run, inputs, axes, color=[1, -1])
    (ground,) = drawn(axes, "_terrain")
    impacts = run.outputs["impact_x"][run.outputs["impact_time"] > 0]
    assert len(impacts) >= 2 and impacts[:, 1].max() > 0.2
    assert_close(np.interp(impacts[:, 0], *ground.get_data()), impacts[:, 1], 1e-4)
    paths = drawn(axes, "_path")
    assert_close([path.get_xydata() for path in paths], run.outputs["x"].swapaxes(0, 1))
    assert [to_hex(path.get_color()) for path in paths] == [ORANGE, GREY]


def test_terrain_without_bumps_is_flat(client: pullback.Client, axes: Axes) -> None:
    run, inputs = film(client, "bounce", THROWS)
    for given in (inputs, THROWS):
        pullback.plot.terrain(run, given, axes)
    assert [set(line.get_ydata()) for line in drawn(axes, "_terrain")] == [{0}, {0}]


def test_balls_pegs_and_walls_have_their_places_and_sizes(client: pullback.Client, axes: Axes) -> None:
    pullback.plot.balls(*film(client, "balls", TABLE), axes)

    def circles(label: str) -> list[list[float]]:
        return [[*circle.center, circle.radius] for circle in drawn(axes, label)]

    assert_close(circles("_start"), [[0, 1, 0.1], [1, 1, 0.2]])
    assert_close(circles("_end"), [[0, 0.7, 0.1], [1.5, 1, 0.2]])
    assert_close(circles("_peg"), [[2, 2, 0.3]])
    assert [to_hex(disc.get_facecolor()) for disc in drawn(axes, "_end")] == [BLUE, ORANGE]
    floor, slope = (wall.get_path() for wall in drawn(axes, "_wall"))
    assert list(floor.contains_points([[1, 0.24], [1, 0.26]])) == [True, False]
    assert list(slope.contains_points([[4, 2.01], [4, 1.99], [0, 5.01], [0, 4.99]])) == [True, False] * 2
    assert axes.get_ylim()[0] < 0.25 and axes.get_xlim()[1] > 2.3


def test_a_distant_wall_stays_out_of_view(client: pullback.Client, axes: Axes) -> None:
    pullback.plot.balls(*film(client, "balls", TABLE | {"wall_offset": [-100, -4]}), axes)
    assert -1 < axes.get_ylim()[0] < 0


def test_states_and_events_share_the_clock(client: pullback.Client, axes: Axes) -> None:
    settings = {"steps": 50, "dt": 0.02, "start_step": 100}
    run, _ = film(client, "hybrid", {"y": 0, "z": 0}, model=SAWTOOTH, settings=settings)
    pullback.plot.states(run, ["y", "z"], axes, dt=0.02, start_step=100)
    times, z = drawn(axes, "z")[0].get_data()
    assert_close(z, 2 * (times - 2))
    assert_close([line.get_xdata()[0] for line in drawn(axes, "_event")], [2.3, 2.6, 2.9])
    assert axes.get_legend_handles_labels()[1] == ["y", "z"]


def test_each_picture_can_go_to_a_file(client: pullback.Client, tmp_path: Path) -> None:
    pullback.plot.terrain(*film(client, "bounce", THROWS | BUMPS), tmp_path / "a.png")
    pullback.plot.balls(*film(client, "balls", {"x": [[0, 0]], "radius": 1}), str(tmp_path / "b.png"))
    run, _ = film(client, "hybrid", {"y": 0, "z": 0}, model=SAWTOOTH)
    pullback.plot.states(run, ["y"], tmp_path / "c.png", dt=0.02)
    for name in "abc":
        with Image.open(tmp_path / f"{name}.png") as image:
            assert (np.array(image.convert("RGB")) == (31, 119, 180)).all(axis=-1).any()


@pytest.mark.parametrize(
    ("inputs", "color", "cause"),
    [
        ({}, None, "radius"),
        (TABLE | {"radius": [1, 2, 3]}, None, "radius .* must be 1 or 2"),
        ({"radius": 1, "peg_position": [[0, 0]]}, None, "must include `peg_radius`"),
        (TABLE | {"peg_position": [[0, 0, 0]]}, None, "peg_position"),
        (TABLE | {"wall_offset": [1, 2, 3]}, None, "must be equal"),
        (TABLE | {"wall_normal": [[0, 0], [0, 1]]}, None, "zero vector"),
        (TABLE, [0.5, 1.5], "color"),
        (TABLE, [0, 1, 2], "color"),
    ],
)
def test_bad_inputs_are_named(
    client: pullback.Client, axes: Axes, inputs: Any, color: Any, cause: str
) -> None:
    run, _ = film(client, "balls", TABLE)
    with fails(match=cause):
        pullback.plot.balls(run, inputs, axes, color=color)


def test_a_run_that_cannot_be_drawn_leaves_no_file(client: pullback.Client, tmp_path: Path) -> None:
    path = tmp_path / "a.png"
    with fails(match="must suit a run in 3D"):
        pullback.plot.balls(*film(client, "balls", {"x": [[0, 0, 0]], "radius": 1}), Figure().subplots())
    with fails(match=r"\[frame, particle, 2 or 3\]"):
        pullback.plot.terrain(*film(client, "bounce", THROWS, batch={"drag": [0, 1]}), path)
    with fails(match="must include `x`"):
        pullback.plot.terrain(*film(client, "bounce", THROWS, outputs=["v"]), path)
    with fails(match=r"must be \[frame\]"):
        pullback.plot.states(client.session(free_particle()).rollout(), ["x"], path, dt=1)
    run, _ = film(client, "hybrid", {"y": 0, "z": 0}, model=SAWTOOTH)
    for names, dt, cause in [(["w"], 1, "must include `w`"), ([], 1, "names"), (["y"], 0, "dt")]:
        with fails(match=cause):
            pullback.plot.states(run, names, path, dt=dt)
    assert not path.exists()
