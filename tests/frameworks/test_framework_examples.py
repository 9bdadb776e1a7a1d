"""The commands of docs/framework-examples.md do what the page says."""

import importlib
import re
import shlex
import sys

import guides
import jax
import numpy as np
import pullback
import pytest
import timm
import torch
from numpyro.diagnostics import effective_sample_size
from PIL import ExifTags, Image
from skimage.metrics import structural_similarity
from support import ROOT

PAGE = "docs/framework-examples.md"
COMMANDS = [shlex.split(line)[1:] for block in guides.blocks(PAGE, "sh") for line in block.splitlines()]
CAT, TILES, POLICY, POSTERIOR = COMMANDS
SMALL_MODEL = "resnet18.a1_in1k"


@pytest.fixture(autouse=True)
def surroundings(monkeypatch, binary):
    monkeypatch.setenv("PULLBACK_BINARY", binary)
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.chdir(ROOT)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def script(command):
    return importlib.import_module((ROOT / command[0]).stem)


@pytest.fixture
def run(monkeypatch, tmp_path, capsys):
    """Runs a command in this process, which has the frameworks loaded. Later options override the page's."""

    def run(command, *options):
        monkeypatch.setattr(sys, "argv", [*command, "--out", str(tmp_path), *map(str, options)])
        script(command).main()
        return capsys.readouterr().out

    return run


def test_the_page_has_small_pictures():
    assert guides.languages(PAGE) == {"sh"}
    pictures = re.findall(r"\]\((images/.+)\)", (ROOT / PAGE).read_text())
    assert len(pictures) == 3
    assert all((ROOT / "docs" / picture).stat().st_size < 100_000 for picture in pictures)


def goldfish_confidence(path):
    model = timm.create_model(SMALL_MODEL, pretrained=True).eval()
    config = timm.data.resolve_model_data_config(model) | {"crop_pct": 1.0}
    with Image.open(path) as picture, torch.no_grad():
        assert (picture.mode, picture.size) == ("RGB", (224, 224))
        return model(timm.data.create_transform(**config)(picture)[None]).softmax(1)[0, 1]


def test_the_water_fools_a_pretrained_classifier(run, client, tmp_path):
    printed = run(CAT, "--model", SMALL_MODEL, "--iterations", 40)
    assert re.search(r"Still water: \w+ cat, .* Ripples: goldfish", printed)
    assert goldfish_confidence(tmp_path / "photo.png") < 0.01
    assert goldfish_confidence(tmp_path / "seen.png") > 0.9

    photo, seen = pullback.load(tmp_path / "photo.png"), pullback.load(tmp_path / "seen.png")
    assert structural_similarity(photo, seen, data_range=1, channel_axis=2) > 0.7

    # The picture is nothing but the photo under the saved surface, after its waves have run.
    scene = script(CAT).water_over(photo)
    scene["inputs"]["height"] = np.load(tmp_path / "surface.npy")
    first, last = client.evaluate(scene, frames=[0, 64]).outputs["image"]
    assert np.abs(last - seen).max() < 0.51 / 255
    assert np.abs(first - seen).max() > 0.1


def test_water_that_falls_short_is_an_error(run, server, tmp_path):
    with pytest.raises(SystemExit, match="under 95%; try more --iterations"):
        run(TILES, "--server", server.address, "--iterations", 1)
    assert (tmp_path / "adversarial_water.jpg").exists()


GREYS = np.array([[0, 50, 100], [150, 200, 250]], np.uint8)


@pytest.mark.parametrize(
    ("name", "picture", "expected"),
    [
        ("grey.png", Image.fromarray(GREYS), GREYS),
        ("deep.png", Image.fromarray(GREYS.astype(np.uint16) * 257), GREYS),
        ("deep.pgm", Image.fromarray(GREYS.astype(np.int32) * 257), GREYS),
        ("palette.gif", Image.fromarray(GREYS).convert("P"), GREYS),
        ("inks.tiff", Image.fromarray(GREYS).convert("CMYK"), GREYS),
        ("alpha.png", Image.fromarray(np.dstack([0 * GREYS] * 3 + [GREYS])), 255 - GREYS),
    ],
)
def test_a_photo_of_any_kind_becomes_colour(name, picture, expected, tmp_path):
    picture.save(tmp_path / name)
    assert np.array_equal(script(CAT).open_photo(tmp_path / name), np.dstack([expected] * 3))


def test_a_photo_is_turned_upright_and_cropped_to_its_centre(run, server, tmp_path):
    upright = np.zeros((448, 224), np.uint8)
    upright[112:224], upright[224:336] = 100, 200
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(upright)).save(tmp_path / "phone.jpg", exif=exif, quality=100)
    with pytest.raises(SystemExit, match="under 95%"):
        run(TILES, "--server", server.address, "--iterations", 1, "--photo", tmp_path / "phone.jpg")
    assert np.allclose(pullback.load(tmp_path / "photo.png"), upright[112:336] / 255, atol=1.5 / 255)


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.mkdir(), "Is a directory"),
        (lambda path: path.write_text("a cat"), "cannot identify image"),
        (lambda path: path.write_bytes(script(CAT).SAMPLE.read_bytes()[:50_000]), "truncated"),
        (lambda path: Image.new("F", (2, 2)).save(path, "TIFF"), "floating-point"),
    ],
)
def test_a_bad_photo_is_named(write, cause, run, tmp_path):
    write(tmp_path / "cat")
    with pytest.raises(SystemExit, match=f"--photo .*cat: .*{cause}"):
        run(CAT, "--photo", tmp_path / "cat")


def test_an_unknown_model_is_named(run, server):
    with pytest.raises(SystemExit, match=r"--model vgg61: .*Unknown model"):
        run(CAT, "--server", server.address, "--model", "vgg61")


def test_the_policy_learns_to_travel(run, server, tmp_path):
    printed = run(POLICY, "--server", server.address, "--episodes", 4)
    before, after = map(float, re.search(r"travels (\S+) before training and (\S+) after", printed).groups())
    width = 0.104
    assert abs(before) < width / 2 and after > 2 * width
    assert (tmp_path / "torch_policy.gif").exists() and (tmp_path / "policy.pt").exists()


def test_the_gradient_runs_round_the_closed_loop(client):
    example = script(POLICY)
    session = client.session(example.load_body())
    torch.manual_seed(0)
    policy = example.Policy(nodes=6, springs=9).double()
    aloft = torch.tensor(session.inputs("x")["x"])[None] + 0.1  # Clear of the ground's kinks.

    def end(v):
        return example.walk(session, policy, {"x": aloft, "v": v}, decisions=3)["x"][-1]

    v = torch.zeros_like(aloft, requires_grad=True)
    assert torch.autograd.gradcheck(end, v, fast_mode=True, atol=1e-8, rtol=1e-5)


def exact_heights(restitution):
    """[restitution, time] for a drop from 1. Each bounce is a parabola, which is negative outside it."""
    gravity, times, e = 9.8, 0.1 * np.arange(17), np.reshape(restitution, (-1, 1))
    heights = np.maximum(0, 1 - gravity * times**2 / 2)
    impact, speed = np.sqrt(2 / gravity), np.sqrt(2 * gravity)
    for _ in range(16):
        speed = e * speed
        heights = np.maximum(heights, speed * (times - impact) - gravity * (times - impact) ** 2 / 2)
        impact = impact + 2 * speed / gravity
    return heights


def exact_posterior(observed):
    grid = np.linspace(0, 1, 20_001)
    weights = np.exp(-0.5 * np.sum(((exact_heights(grid) - observed) / 0.05) ** 2, axis=1))
    mean = np.average(grid, weights=weights)
    return mean, np.sqrt(np.average((grid - mean) ** 2, weights=weights))


def test_the_posterior_matches_quadrature(run, tmp_path):
    assert "divergences: 0" in run(POSTERIOR)
    samples = np.load(tmp_path / "samples.npy").astype(float)
    mean, deviation = exact_posterior(np.load(tmp_path / "observed.npy"))
    assert abs(mean - 0.7) < 3 * deviation < 0.05

    # Each moment is within four of its Monte Carlo standard errors.
    scores = (samples - mean) / deviation
    for values, expected, variance in [(scores, 0, 1), (scores**2, 1, 2)]:
        count = effective_sample_size(values[None])
        assert count > 80
        assert abs(values.mean() - expected) < 4 * np.sqrt(variance / count)


def test_the_gradient_that_nuts_follows_matches_the_closed_form(client):
    """A wrong one would only slow the chain down, and leave its moments right."""
    example = script(POSTERIOR)
    session = client.session(example.SCENE)
    slopes = jax.jit(jax.jacrev(lambda restitution: example.heights(session, restitution)))(0.7)
    low, high = exact_heights([0.7 - 1e-6, 0.7 + 1e-6])
    assert np.allclose(slopes, (high - low) / 2e-6, atol=1e-5)
