"""Animations and loss plots."""

import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pullback
import pytest
from pictures import BLUE, ORANGE, RAMP_ENDS, find, frames_of
from support import fails

# The first particle moves right and the second moves up.
CROSSING = np.array([[[t, 0], [0.5, 0.2 + t / 2]] for t in np.linspace(0, 1, 5)])


def test_particles_move_the_right_way_in_their_colours(tmp_path: Path) -> None:
    pullback.plot.animation(CROSSING, tmp_path / "a.gif", color=[0, 1])
    frames = frames_of(tmp_path / "a.gif")
    assert len(frames) == 5
    right = find(frames[-1], BLUE) - find(frames[0], BLUE)
    up = find(frames[-1], ORANGE) - find(frames[0], ORANGE)
    assert right[0] == 0 and right[1] > 400
    assert up == pytest.approx([-right[1] / 2, 0], abs=1)


def test_real_colours_span_a_ramp(tmp_path: Path) -> None:
    pullback.plot.animation(CROSSING, tmp_path / "a.gif", color=[-0.5, 7.0])
    low, high = (find(frames_of(tmp_path / "a.gif")[0], color) for color in RAMP_ENDS)
    assert low[1] < high[1]


def test_runs_stand_side_by_side_and_a_short_one_waits(tmp_path: Path) -> None:
    pullback.plot.animation({"short": CROSSING[:2], "long": CROSSING}, tmp_path / "a.gif", color=[0, 1])
    panels = [np.hsplit(frame, 2) for frame in frames_of(tmp_path / "a.gif")]
    assert np.array_equal(find(panels[1][0], BLUE), find(panels[1][1], BLUE))
    assert np.array_equal(panels[1][0], panels[4][0]) and not np.array_equal(panels[1][1], panels[4][1])
    assert not np.array_equal(panels[0][0], panels[0][1]), "the titles differ"


def test_a_run_is_drawn_by_its_positions(session: pullback.Session, tmp_path: Path) -> None:
    pullback.plot.animation(session.rollout(frames={"every": 25}), tmp_path / "a.gif", size=100)
    assert len(frames_of(tmp_path / "a.gif")) == 5
    with fails(match="must include `x`"):
        pullback.plot.animation(session.rollout(outputs=["v"]), tmp_path / "a.gif")


def test_one_still_particle_in_3d(tmp_path: Path) -> None:
    pullback.plot.animation([[[0.5, 0.5, 0.1]]], tmp_path / "a.gif", color=0)
    (frame,) = frames_of(tmp_path / "a.gif")
    assert find(frame, BLUE) == pytest.approx(np.array(frame.shape[:2]) / 2, abs=1)


@pytest.mark.parametrize(
    ("runs", "options", "cause"),
    [
        ({}, {}, "at least one"),
        (CROSSING[0], {}, "frame, particle"),
        (CROSSING * np.nan, {}, "finite"),
        (CROSSING, {"color": [1, 2, 3]}, "color"),
        (CROSSING, {"fps": 0}, "fps"),
        (CROSSING, {"size": 0}, "size"),
    ],
)
def test_a_bad_animation_is_explained(tmp_path: Path, runs: Any, options: dict[str, Any], cause: str) -> None:
    with fails(match=cause):
        pullback.plot.animation(runs, tmp_path / "a.gif", **options)


def test_a_geometric_loss_is_a_straight_line(tmp_path: Path) -> None:
    pullback.plot.loss(10.0 ** -np.arange(9), tmp_path / "loss.png", title="A title")
    rows, columns = np.nonzero((frames_of(tmp_path / "loss.png")[0] == BLUE).all(axis=-1))
    assert np.corrcoef(rows, columns)[0, 1] > 0.999
    with fails(match="losses"):
        pullback.plot.loss([], tmp_path / "loss.png")


def test_only_drawing_needs_the_extra(tmp_path: Path) -> None:
    script = (
        "import sys\n"
        "sys.modules.update(matplotlib=None, PIL=None)\n"
        "import pullback\n"
        "pullback.plot.loss([1], 'loss.png')\n"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stderr.splitlines()[-1].startswith("ImportError: pictures need the client's `plot` extra")


def test_an_animation_must_be_named_as_a_gif_or_a_png(tmp_path: Path) -> None:
    for name in ("a.mp4", "a.gif.jpg", "a"):
        with fails(match=r"path .* must end in \.gif or \.png"):
            pullback.plot.animation(CROSSING, tmp_path / name)
    assert not list(tmp_path.iterdir())
    pullback.plot.animation(CROSSING, str(tmp_path / "a.GIF"))
    assert len(frames_of(tmp_path / "a.GIF")) == 5
