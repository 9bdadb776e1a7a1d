"""Animations of springs, boxes and electrodes. The tests read the GIF's pixels."""

from pathlib import Path
from typing import Any

import numpy as np
import pullback
import pytest
from numpy.typing import NDArray
from pictures import BLUE, ORANGE, find, frames_of
from support import fails

INK, GREY, GROUND = (55, 62, 72), (160, 170, 184), (228, 231, 235)
# A unit of length is 100 pixels, so `at` knows where a point lands.
WINDOW: dict[str, Any] = {"bounds": [[-1, -1], [2, 2]], "size": 300}
ELBOW = np.array([[0.0, 0], [1, 0], [1, 1]])
ARM = {"edges": [[0, 1], [1, 2]], "actuation_gain": [0, 0.1], "pinned": [1, 0, 0]}
ELECTRODES = {"electrode_position": [[-0.5, -0.5], [1.5, 1.5]]}
BOXES = {"x": [[0, 0], [1, 1]], "half_size": [[0.5, 0.1], [0.2, 0.2]], "pinned": [0, 1]}


@pytest.fixture
def gif(tmp_path: Path) -> Path:
    return tmp_path / "a.gif"


def at(frame: NDArray[Any], x: float, y: float) -> tuple[int, ...]:
    return tuple(frame[round(24 + 100 * (2 - y)), round(24 + 100 * (x + 1))])


def film(client: pullback.Client, simulator: str, inputs: Any, **keys: Any) -> tuple[pullback.Run, Any]:
    scene = {"simulator": simulator, "settings": {"steps": 1, "dt": 1}, "inputs": inputs, **keys}
    with client.session(scene) as session:
        return session.rollout(frames="all"), session.inputs()


def test_springs_follow_their_nodes_in_their_colours(gif: Path) -> None:
    pullback.plot.springs([ELBOW, ELBOW + 0.5], ARM, gif, ground=-0.5, **WINDOW)
    first, last = frames_of(gif)
    assert (at(first, 0.3, 0), at(first, 1, 0.3)) == (BLUE, ORANGE)
    assert (at(last, 0.8, 0.5), at(last, 1.5, 0.8)) == (BLUE, ORANGE) and at(last, 0.3, 0) != BLUE
    assert at(first, 0, 0.04) == INK != at(first, 1, 1.04), "the pinned node is larger"
    assert (at(first, 0.3, -0.5), at(first, 0.3, -0.7)) == (INK, GROUND)
    pullback.plot.springs([ELBOW], ARM, gif, color=[-1, 0], **WINDOW)
    assert (at(frames_of(gif)[0], 0.3, 0), at(frames_of(gif)[0], 1, 0.3)) == (GREY, BLUE)


def test_the_nearer_spring_is_in_front_from_either_side(gif: Path) -> None:
    cross = [[[-1, 0, 0.1], [1, 0, 0.1], [0, -1, -0.1], [0, 1, -0.1]]]
    for azimuth, height, nearer in [(0, -0.034, BLUE), (180, 0.034, ORANGE)]:
        inputs = {"edges": [[0, 1], [2, 3]]}
        pullback.plot.springs(cross, inputs, gif, color=[0, 1], azimuth=azimuth, ground=-1, **WINDOW)
        assert at(frames_of(gif)[0], 0, height) == nearer


def test_an_exploded_run_stays_inside_its_panel(gif: Path) -> None:
    pullback.plot.springs([[[0, 0], [1e200, 1e200]]], {"edges": [0, 1]}, gif, **WINDOW)
    (frame,) = frames_of(gif)
    assert at(frame, 1.7, 1.7) == BLUE != at(frame, 2.1, 2.1)


def test_wide_panels_are_stacked_and_a_short_run_waits(gif: Path) -> None:
    slide = [ELBOW + np.array([shift, 0]) for shift in (0, 2, 4)]
    pullback.plot.springs({"short": slide[:2], "long": slide}, ARM, gif, ground=0)
    (_, _), (short, long), (still, moved) = (np.vsplit(frame, 2) for frame in frames_of(gif))
    assert np.array_equal(find(short, ORANGE), find(long, ORANGE)) and np.array_equal(short, still)
    assert find(moved, ORANGE)[1] > find(long, ORANGE)[1] + 100


def test_a_sessions_inputs_serve_with_no_springs_or_links(client: pullback.Client, gif: Path) -> None:
    nothing = {"edges": np.zeros((0, 2), int), "rest_length": 1, "stiffness": 1}
    pullback.plot.springs(*film(client, "springs", {"x": [[0, 0]], **nothing}), gif, **WINDOW)
    assert at(frames_of(gif)[0], 0.01, 0) == INK
    pullback.plot.rigid(*film(client, "rigid", {"x": [0, 0], "half_size": [0.5, 0.5]}), gif, **WINDOW)
    assert at(frames_of(gif)[0], 0.4, 0.4) == BLUE


def test_boxes_turn_anticlockwise_with_their_anchors(client: pullback.Client, gif: Path) -> None:
    run, _ = film(client, "rigid", BOXES | {"omega": [np.pi / 4, 0]})
    links = {"links": [[0, 1], [0, 1]], "is_joint": [1, 0], "anchor_a": [[-0.3, 0], [0.7, 0]]}
    pullback.plot.rigid(run, BOXES | links, gif, **WINDOW)
    first, last = frames_of(gif)
    assert (at(first, 0.4, 0.05), at(first, 1.1, 1.1)) == (BLUE, GREY)
    assert at(first, -0.3, 0) == (255, 255, 255), "a joint is a ring"
    assert at(first, 0.6, 0) == INK, "an anchor outside its box has a lever"
    assert at(last, 0.3, 0.3) == BLUE != at(last, 0.3, -0.3)
    assert at(last, 0.7, 0.7) == INK, "the spring starts at the turned anchor"


def test_the_charge_leaves_a_trail_and_its_target_moves(client: pullback.Client, gif: Path) -> None:
    run, inputs = film(client, "electric", ELECTRODES | {"x": [0, 0], "v": [1, 0], "strength": 1})
    pullback.plot.electric(run, inputs, gif, target=[[0, 1], [1, 1]], **WINDOW)
    first, last = frames_of(gif)
    assert at(first, -0.5, -0.5) == at(last, 1.5, 1.5) == GREY
    assert at(first, 0, 0) == at(last, 1, 0) == at(last, 0.3, 0) == BLUE != at(first, 0.3, 0)
    assert at(first, 0, 1.07) == at(last, 1, 1.07) == ORANGE != at(last, 0, 1.07)


@pytest.mark.parametrize(
    ("runs", "inputs", "options", "cause"),
    [
        (ELBOW, ARM, {}, "frame, node"),
        ({"a": [ELBOW], "b": [ELBOW[:2]]}, ARM, {}, "must be equal"),
        ([ELBOW], {}, {}, "must include `edges`"),
        ([ELBOW], {"edges": [[0, 3]]}, {}, "inputs.edges .* indices"),
        ([ELBOW], {"edges": [[0, 1, 2]]}, {}, "inputs.edges"),
        ([ELBOW], ARM | {"pinned": [0, 1]}, {}, "inputs.pinned"),
        ([ELBOW], ARM, {"color": [0, 1, 2]}, r"color .* \[spring\]"),
        ([ELBOW], ARM, {"ground": [0, 1]}, "ground"),
        ([ELBOW], ARM, {"azimuth": np.nan}, "azimuth"),
        ([ELBOW], ARM, {"bounds": [[1, 0], [0, 1]]}, "bounds"),
        ([ELBOW], ARM, {"fps": 0}, "fps"),
    ],
)
def test_bad_springs_are_explained(gif: Path, runs: Any, inputs: Any, options: Any, cause: str) -> None:
    with fails(match=cause):
        pullback.plot.springs(runs, inputs, gif, **options)
    assert not gif.exists()


def test_bad_boxes_and_charges_are_explained(client: pullback.Client, gif: Path) -> None:
    with fails(match="must include `angle`"):
        pullback.plot.rigid(*film(client, "rigid", BOXES, outputs=["x"]), gif)
    with fails(match=r"\[frame, box, 2\]"):
        pullback.plot.rigid(*film(client, "rigid", BOXES, batch={"damping": [0, 1]}), gif)
    with fails(match="must include `half_size`"):
        pullback.plot.rigid(film(client, "rigid", BOXES)[0], {}, gif)
    with fails(match="must include `electrode_position`"):
        pullback.plot.electric(ELBOW, {}, gif)
    with fails(match=r"\[frame, 2 or 3\]"):
        pullback.plot.electric([ELBOW], ELECTRODES, gif)
    with fails(match="target .* must be 3"):
        pullback.plot.electric(ELBOW, ELECTRODES, gif, target=ELBOW[:2])
    assert not gif.exists()
