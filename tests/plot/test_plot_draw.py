"""The one call that draws every simulator, and the pictures that it gives."""

import base64
import io
import re
import subprocess
import sys

import grpc
import numpy as np
import pullback
import pytest
from guides import blocks, languages
from matplotlib.figure import Figure
from pictures import BLUE, ORANGE
from PIL import Image, ImageSequence
from pullback.plot import draw
from sample_scenes import HYBRID, SAMPLES, SMOKE, balls, bounce, scene
from support import ROOT, TOO_FAST, assert_close, fails, free_particle, muscle_block

STILLS = {"balls", "bounce", "hybrid"}
EVERY_SAMPLE = pytest.mark.parametrize(
    ("sample", "batch"),
    [
        pytest.param(sample, batch, id=f"{name}-{index}")
        for name, (samples, batch) in SAMPLES.items()
        for index, sample in enumerate(samples)
    ],
)


def batched(sample, **batch):
    inputs = {name: value for name, value in sample["inputs"].items() if name not in batch}
    return sample | {"inputs": inputs, "batch": batch}


def pixels(image):
    return np.asarray(image.convert("RGB"))


def colored(image):
    """Where it is neither white nor a grey, which titles and axes are."""
    return np.ptp(pixels(image), axis=-1) > 28


def area(picture, color):
    return np.count_nonzero((pixels(picture.frames[-1]) == color).all(axis=-1))


def test_every_simulator_of_the_server_has_samples_here(client):
    simulators = client.simulators()
    assert [simulator.name for simulator in simulators] == sorted(SAMPLES)
    for simulator in simulators:
        if any("D" in tensor.axes for tensor in simulator.inputs if tensor.name == "x"):
            samples, _ = SAMPLES[simulator.name]
            assert [client.estimate(sample).inputs["x"].shape[-1] for sample in samples] == [2, 3]


@EVERY_SAMPLE
def test_a_scene_is_drawn_and_saved(client, tmp_path, sample, batch):
    moving = sample["simulator"] not in STILLS
    options = {"frames": 4, "size": 120} if moving else {}
    picture = draw(sample, tmp_path / "a.gif", client=client, **options)
    picture.save(tmp_path / "a.png")
    with Image.open(tmp_path / "a.gif") as gif, Image.open(tmp_path / "a.png") as png:
        assert (gif.format, png.format) == ("GIF", "PNG")
        assert np.array_equal(pixels(png), pixels(picture.frames[-1]))
        assert colored(png).sum() > 50
        frames = [pixels(frame) for frame in ImageSequence.Iterator(gif)]
    assert len(frames) >= 3 if moving else len(frames) == 1
    assert np.array_equal(frames[0], frames[-1]) != moving


@EVERY_SAMPLE
def test_each_member_of_a_batch_has_a_panel(client, sample, batch):
    options = {"frames": 30} if sample["simulator"] in STILLS else {"frames": 2, "size": 120}
    with client.session(batched(sample, **batch)) as session:
        both = draw(session, **options).frames[-1]
    (width, height), shown = both.size, colored(both)
    side_by_side = np.array_split(shown[:, : width // 2 * 2], 2, axis=1)
    stacked = np.array_split(shown[: height // 2 * 2], 2, axis=0)
    assert any(
        first.sum() > 20 and second.sum() > 20 and not np.array_equal(first, second)
        for first, second in (side_by_side, stacked)
    )


def test_a_list_as_long_as_the_batch_may_be_shared_or_not(client):
    """Two radii are of two members in the first scene, and of two balls in the second."""
    inputs = {"x": [[0, 0], [1, 0]]}
    by_member = scene("balls", {"steps": 1, "dt": 1}, inputs, batch={"radius": [0.1, 0.3]})
    by_ball = by_member | {"inputs": inputs | {"radius": [0.1, 0.3]}, "batch": {"mass": [1, 2]}}
    for sample, ratio in [(by_member, 1), (by_ball, 9)]:
        picture = draw(sample, client=client, members=[1])
        assert area(picture, ORANGE) / area(picture, BLUE) == pytest.approx(ratio, rel=0.1)


def test_a_batched_input_that_changes_no_motion_is_still_each_members_own(client):
    sample = scene(
        "balls", {"steps": 1, "dt": 1}, {"x": [[0, 0], [1, 0]]}, batch={"radius": [0.1, 0.3], "mass": [1, 2]}
    )
    picture = draw(sample, client=client, members=[1])
    assert area(picture, ORANGE) / area(picture, BLUE) == pytest.approx(1, rel=0.1)


def test_long_steps_are_cut_up_with_their_forces_and_clock(client):
    """The same pushes, written in two long steps and in 400 short ones."""
    force = np.array([[[1.0, 0.5]], [[-3.0, 1.0]]])
    inputs = {"x": [[0, 0]], "radius": 0.05}
    long = scene("balls", {"steps": 2, "dt": 1, "start_step": 1}, inputs | {"force": force})
    short = scene("balls", {"steps": 400, "dt": 0.005}, inputs | {"force": np.repeat(force, 200, axis=0)})
    for change in (lambda sample: sample, lambda sample: batched(sample, force=[sample["inputs"]["force"]])):
        first, second = (pixels(draw(change(sample), client=client).frames[0]) for sample in (long, short))
        assert np.array_equal(first, second)

    late = [{"steps": 1, "dt": 2, "start_step": 1}, {"steps": 400, "dt": 0.005, "start_step": 400}]
    first, second = (pixels(draw(HYBRID | {"settings": one}, client=client).frames[0]) for one in late)
    assert np.array_equal(first, second)


def test_a_session_is_left_at_its_start_and_a_scene_leaves_none(client):
    before = {session.id for session in client.sessions()}
    draw(HYBRID, client=client)
    assert {session.id for session in client.sessions()} <= before
    with client.session(HYBRID | {"settings": {"steps": 1, "dt": 0.8}}) as session:
        draw(session)
        assert_close(session.rollout(resume=True).outputs["y"], [0.75], 1e-8)


def test_the_first_eight_members_stand_in_two_rows(client):
    session = client.session(batched(SMOKE, velocity=[[0, speed] for speed in np.linspace(0, 1, 11)]))
    width, height = draw(session, members=[10], size=32, frames=1).frames[0].size
    assert draw(session, size=32, frames=1).frames[0].size == (4 * width, 2 * height)


def test_only_a_shown_member_may_not_fail(client):
    session = client.session(batched(free_particle(), v=[[1, 0], TOO_FAST]))
    assert area(draw(session, members=[0], frames=2), BLUE) > 0
    with fails(grpc.StatusCode.FAILED_PRECONDITION, "grid"):
        draw(session)


def test_muscles_have_colours_unless_the_caller_gives_some(client):
    session = client.session(muscle_block())
    usual, plain = draw(session, frames=1), draw(session, frames=1, color=0)
    assert area(usual, ORANGE) > 0 == area(usual, BLUE)
    assert area(plain, BLUE) > 0 == area(plain, ORANGE)


def test_the_states_of_a_model_can_be_named(client):
    session = client.session(HYBRID | {"outputs": ["event_time"]})
    with fails(match="names"):
        draw(session)
    assert draw(session, names="y").frames[0].height < draw(session, names=["y", "v"]).frames[0].height


def test_paths_in_3d_have_axis_1_up(client):
    for function, sample in [(pullback.plot.terrain, bounce(3)), (pullback.plot.balls, balls(3))]:
        session = client.session(sample)
        run = session.rollout(settings={"steps": 10, "dt": 0.1}, frames="all")
        axes = Figure().add_subplot(projection="3d")
        assert function(run, session.inputs(), axes) is None
        paths = [line.get_data_3d() for line in axes.lines if line.get_label() == "_path"]
        assert_close(paths, run.outputs["x"].transpose(1, 2, 0)[:, [0, 2, 1]])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"path": "a.mp4"}, "path"),
        ({"subject": 7}, "subject"),
        ({"frames": 0}, "frames"),
        ({"frames": "all"}, "frames"),
        ({"members": [0], "subject": SMOKE}, "no batch"),
        ({"members": [2]}, "from 0 to 1"),
        ({"members": []}, "members"),
        ({"members": 1}, "members"),
        ({"size": 1}, "size"),
    ],
)
def test_a_bad_argument_is_named(client, arguments, cause):
    with fails(match=cause):
        draw(**{"subject": batched(SMOKE, velocity=[[0, 1], [1, 0]]), "client": client} | arguments)


def test_a_run_of_no_steps_is_drawn(client):
    for sample in (HYBRID, SMOKE, balls(3), bounce(3)):
        picture = draw(sample | {"settings": sample["settings"] | {"steps": 0}}, client=client)
        assert len(picture.frames) == 1


def test_a_png_is_of_any_one_frame(client, tmp_path):
    picture = draw(SMOKE, client=client, frames=2)
    picture.save(tmp_path / "a.png", frame=0)
    with Image.open(tmp_path / "a.png") as png:
        assert np.array_equal(pixels(png), pixels(picture.frames[0]))
    with fails(match="frame is 3, but must be an integer from -3 to 2"):
        picture.save(tmp_path / "b.png", frame=3)
    assert not (tmp_path / "b.png").exists()


def test_a_notebook_shows_stills_and_plays_animations(client):
    formatter = pytest.importorskip("IPython.core.formatters").DisplayFormatter()

    def opened(text):
        return Image.open(io.BytesIO(base64.b64decode(text)))

    film = draw(SMOKE, client=client, frames=5)
    shown, _ = formatter.format(film)
    assert shown["text/plain"] == "<pullback.plot.Picture 304 by 304, 6 frames>"
    assert (
        opened(re.fullmatch(r'<img src="data:image/gif;base64,(\S+)" .*>', shown["text/html"])[1]).n_frames
        == 6
    )
    assert np.array_equal(pixels(opened(shown["image/png"])), pixels(film.frames[-1]))

    for still in (draw(HYBRID, client=client), pullback.plot.loss([3, 2, 1])):
        shown, _ = formatter.format(still)
        assert sorted(shown) == ["image/png", "text/plain"]
        assert np.array_equal(pixels(opened(shown["image/png"])), pixels(still.frames[0]))


def test_the_pages_snippets_run(server, binary, tmp_path, monkeypatch):
    monkeypatch.setenv("PULLBACK_BINARY", binary)
    assert languages("docs/pictures.md") == {"python"}
    script = "\n".join(blocks("docs/pictures.md", "python", server.address))
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, timeout=600)
    for name, kind in re.findall(r'"(\w+\.(gif|png))"', script):
        with Image.open(tmp_path / name) as image:
            assert image.format == kind.upper()
