"""Animations of fields and of bodies in 3D. The tests read the GIF's pixels."""

from pathlib import Path
from typing import Any

import numpy as np
import pullback
import pytest
from numpy.typing import NDArray
from pictures import RAMP_ENDS, find, frames_of
from support import fails

BLACK, WHITE, FLOOR, SHADOW = (0, 0, 0), (255, 255, 255), (228, 231, 235), (160, 170, 184)
CUBE = np.argwhere(np.ones((24, 24, 24))) / 23


@pytest.fixture
def gif(tmp_path: Path) -> Path:
    return tmp_path / "a.gif"


def cells(frame: NDArray[Any]) -> list[list[tuple[int, ...]]]:
    """The colours of a panel whose cells are 10 pixels wide."""
    return [[tuple(pixel) for pixel in row] for row in frame[29:-24:10, 29:-24:10].tolist()]


def blue(frame: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray(frame[..., 2] > frame[..., 0].astype(int) + 50)


def orange(frame: NDArray[Any]) -> NDArray[np.bool_]:
    return blue(frame[..., ::-1])


def test_a_field_has_row_0_on_top_and_one_range_for_all_frames(gif: Path) -> None:
    low, high = RAMP_ENDS
    pullback.plot.field([[[7, -1, -1], [-1, -1, -1]], [[-1, -1, -1], [-1, -1, 3]]], gif, size=30)
    first, last = map(cells, frames_of(gif))
    assert first == [[high, low, low], [low, low, low]]
    assert last[0] == [low, low, low] and last[1][2] not in RAMP_ENDS


def test_a_range_clips_and_may_be_reversed(gif: Path) -> None:
    for ends, expected in [((0, 1), [BLACK, WHITE]), ((1, 0), [WHITE, BLACK])]:
        pullback.plot.field([[[-1e200, 5]]], gif, range=ends, colormap="gray", size=20)
        assert cells(frames_of(gif)[0]) == [expected]


def test_a_constant_field_has_one_colour(gif: Path) -> None:
    pullback.plot.field(np.full((1, 1, 2), 1e20), gif, size=20)
    assert cells(frames_of(gif)[0]) == [[RAMP_ENDS[0]] * 2]


def test_a_picture_keeps_its_colours(gif: Path) -> None:
    pullback.plot.field([[[[1, 0, 0], [0, 0.2, 2]]], [[[0, 1, 0], [1, 0, 0]]]], gif, size=20)
    first, last = map(cells, frames_of(gif))
    assert (first, last) == ([[(255, 0, 0), (0, 51, 255)]], [[(0, 255, 0), (255, 0, 0)]])


def test_fields_stand_side_by_side_and_a_short_one_waits(gif: Path) -> None:
    pullback.plot.field({"a": [[[1]]], "b": [[[1]], [[0]]]}, gif, size=20)
    left, right = np.hsplit(frames_of(gif)[1], 2)
    assert (cells(right)[0][0], cells(left)[0][0]) == RAMP_ENDS


def test_a_run_gives_its_named_or_its_only_output(client: pullback.Client, gif: Path) -> None:
    inputs = {"density": [[1, 0, 0]] * 3, "velocity": [0, 1]}
    scene = {"simulator": "smoke", "settings": {"steps": 2, "dt": 1}, "inputs": inputs, "frames": "all"}
    with client.session(scene) as session:
        both, one = session.rollout(), session.rollout(outputs=["density"])
    with fails(match="must name one of .*density"):
        pullback.plot.field(both, gif)
    for run, output in [(both, "density"), (one, None)]:
        pullback.plot.field(run, gif, output=output, size=30)
        assert [cells(frame)[0].index(RAMP_ENDS[1]) for frame in frames_of(gif)] == [0, 1, 2]


@pytest.mark.parametrize(
    ("runs", "options", "message"),
    [
        (np.zeros((4, 4)), {}, r"must be \[frame, row, column\]"),
        (np.zeros((1, 4, 4, 2)), {}, r"must be \[frame, row, column\]"),
        ([[[np.nan]]], {}, "must be finite"),
        ({"a": [[[0]]], "b": [[[0, 1]]]}, {}, "must be equal"),
        ([[[0]]], {"range": (1, 1)}, "two different numbers"),
        ([[[0]]], {"levels": 253}, "from 2 to 252"),
        ([[[0]]], {"colormap": "water"}, "colour maps"),
    ],
)
def test_a_bad_field_is_refused(gif: Path, runs: Any, options: dict[str, Any], message: str) -> None:
    with fails(match=message):
        pullback.plot.field(runs, gif, **options)
    assert not gif.exists()


def test_a_body_is_solid_and_brightest_on_top(gif: Path) -> None:
    pullback.plot.bodies([CUBE], gif, size=120)
    (frame,) = frames_of(gif)
    column = frame[:, frame.shape[1] // 2 + 30]
    rows = np.flatnonzero(blue(column))
    assert len(rows) == np.ptp(rows) + 1 > 80
    assert column[rows[0] + 8].sum() > column[rows[-1] - 30].sum()


def test_the_nearer_body_is_in_front_from_either_side(gif: Path) -> None:
    pair, color = [np.vstack([np.add(CUBE, [0, 0, 1.1]), CUBE])], np.repeat([0, 1], len(CUBE))
    for azimuth, nearer, farther in [(0, blue, orange), (180, orange, blue)]:
        pullback.plot.bodies(pair, gif, color=color, azimuth=azimuth, size=120)
        (frame,) = frames_of(gif)
        assert nearer(frame).sum() > 2 * farther(frame).sum() > 0


def test_a_shadow_stays_on_the_floor_as_a_body_rises(gif: Path) -> None:
    pullback.plot.bodies([np.add(CUBE, [0, 1, 0]), np.add(CUBE, [0, 2, 0])], gif, ground=0, size=200)
    first, last = frames_of(gif)
    assert np.argwhere(blue(last))[:, 0].mean() < np.argwhere(blue(first))[:, 0].mean() - 40
    assert find(first, SHADOW) == pytest.approx(find(last, SHADOW))
    assert find(first, SHADOW) == pytest.approx(find(first, FLOOR), abs=5)


def test_the_last_colour_of_a_ramp_fits_in_the_palette(gif: Path) -> None:
    pullback.plot.bodies([[[0, 0, 0], [1, 0, 0]]], gif, color=[0.0, 1.0])
    assert orange(frames_of(gif)[0]).any()


def test_bodies_in_the_plane_are_refused(gif: Path) -> None:
    with fails(match=r"must be \[frame, particle, 3\]"):
        pullback.plot.bodies([CUBE[:, :2]], gif)
