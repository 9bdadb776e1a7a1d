"""Pictures and `.npy` files as tensors, on which the command line and the Python client must agree."""

import io
import json
from pathlib import Path
from typing import Any

import numpy as np
import pullback
import pytest
from file_samples import Clients, encoded, holder, noise, png
from PIL import Image, ImageOps
from support import assert_close, fails, free_particle

PHOTO = Image.fromarray(noise(5, 7, 3)).resize((43, 29), Image.Resampling.BICUBIC)
JPEG = encoded(PHOTO, "JPEG")
PROGRESSIVE = encoded(PHOTO, "JPEG", progressive=True)
PNG = encoded(PHOTO, "PNG")


@pytest.mark.parametrize("interlaced", [False, True])
@pytest.mark.parametrize(
    ("channels", "depth"), [(1, 1), (1, 2), (1, 4), *((c, d) for c in (1, 2, 3, 4) for d in (8, 16))]
)
def test_a_png_is_read_at_full_depth_over_black(
    both: Clients, channels: int, depth: int, interlaced: bool
) -> None:
    samples = noise(11, 3, channels, depth=depth)
    values = samples / (2**depth - 1)
    expected = np.squeeze(values if channels % 2 else values[..., :-1] * values[..., -1:])
    name = both.write(png(samples, depth, interlaced, gAMA=b"\0\1\0\0"))
    assert_close(both.read(file=name), expected, 1e-15)


@pytest.mark.parametrize("depth", [1, 2, 4, 8])
def test_a_palette_gives_its_colours_and_opacities(both: Clients, depth: int) -> None:
    indices, colors = noise(4, 9, depth=depth), noise(2**depth, 3)
    name = both.write(png(indices, depth, PLTE=colors.tobytes(), tRNS=b"\x33"))
    assert_close(both.read(file=name), colors[indices] / 255 * np.where(indices, 1, 0.2)[..., None])


@pytest.mark.parametrize(("channels", "depth"), [(1, 2), (1, 8), (1, 16), (3, 8), (3, 16)])
def test_a_transparent_colour_is_zero(both: Clients, channels: int, depth: int) -> None:
    samples = noise(4, 5, channels, depth=depth) | 1
    name = both.write(png(samples, depth, tRNS=samples[0, 0].astype(">u2").tobytes()))
    expected = np.squeeze(samples * np.any(samples != samples[0, 0], -1, keepdims=True) / (2**depth - 1))
    assert_close(both.read(file=name), expected)


def test_black_on_transparent_is_read_by_its_opacity(both: Clients) -> None:
    name = both.write(png([[[0, 0], [0, 51], [0, 255]]]))
    for message in both.refusals(holder({"file": name})):
        assert "color: alpha" in message
    assert_close(both.read(file=name, color="alpha"), [[0, 0.2, 1]], 0)


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA"])
def test_grey_pixels_are_one_channel_however_they_were_saved(both: Clients, mode: str) -> None:
    grey = noise(3, 4)
    name = both.write(encoded(Image.fromarray(grey).convert(mode), "PNG"), "misnamed.jpg")
    assert_close(both.read(file=name), grey / 255, 0)
    assert_close(both.read(file=name, color="rgb"), np.dstack([grey / 255] * 3), 0)


@pytest.mark.parametrize("color", ["grey", "gray"])
def test_grey_is_the_luma(both: Clients, color: str) -> None:
    name = both.write(png([255 * np.eye(3, dtype=int)]))
    assert_close(both.read(file=name, color=color), [[0.299, 0.587, 0.114]], 0)


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize(("mode", "subsampling"), [("L", 0), ("RGB", 0), ("RGB", 1), ("RGB", 2), ("CMYK", 0)])
def test_a_jpeg_looks_as_in_pillow(both: Clients, mode: str, subsampling: int, progressive: bool) -> None:
    image = PHOTO.convert(mode)
    if mode == "CMYK":
        image = Image.merge(mode, [*image.split()[:3], Image.new("L", image.size, 60)])
    data = encoded(image, "JPEG", subsampling=subsampling, progressive=progressive)
    expected = np.asarray(Image.open(io.BytesIO(data)).convert("L" if mode == "L" else "RGB")) / 255
    actual = both.read(file=both.write(data + b"A phone's own data."))
    assert_close(actual, expected, 1 / 255 if mode == "CMYK" else 0)


def test_a_grey_photograph_in_a_colour_jpeg_is_one_channel(both: Clients) -> None:
    name = both.write(encoded(PHOTO.convert("L").convert("RGB"), "JPEG"))
    assert both.read(file=name).shape == (29, 43)


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize("orientation", range(1, 10))
def test_exif_turns_a_picture_upright(both: Clients, kind: str, orientation: int) -> None:
    exif = Image.Exif()
    exif.endian = "<>"[orientation % 2]
    exif.update({0x010F: "A maker", 0x0112: orientation})
    data = encoded(PHOTO, kind, exif=exif)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data)))) / 255
    assert_close(both.read(file=both.write(data)), expected, 0)


@pytest.mark.parametrize("size", [(6, 10), (3, 5), (1, 1), (4, 7), (13, 3), (2, 25), (12, 20)])
def test_size_averages_over_areas(both: Clients, size: tuple[int, int]) -> None:
    samples = noise(6, 10, 4, depth=16)
    fine = (samples[..., :3] / 65535 * samples[..., 3:] / 65535).repeat(size[0], 0).repeat(size[1], 1)
    expected = fine.reshape(size[0], 6, size[1], 10, 3).mean(axis=(1, 3))
    assert_close(both.read(file=both.write(png(samples, 16)), size=size), expected, 1e-14)


def test_range_gives_the_values_of_black_and_white(both: Clients) -> None:
    name = both.write(png([[0, 51, 255]]))
    assert_close(both.read(file=name, range=[0.3, -0.7])[0, [0, 2]], [0.3, -0.7], 0)
    assert_close(pullback.load(both.folder / name, range=(10, 20), size=(2, 3)), [[10, 12, 20]] * 2)


def test_files_stack_pictures_and_arrays(both: Clients) -> None:
    colors = noise(2, 4, 3)
    np.save(both.folder / "c.npy", np.full((2, 4, 3), 7, np.int16))
    names = [both.write(png(np.zeros((2, 4))), "a.png"), both.write(png(colors), "b.png"), "c.npy"]
    expected = [np.zeros((2, 4, 3)), colors / 255, np.full((2, 4, 3), 7)]
    assert_close(pullback.load([both.folder / name for name in names]), expected, 0)
    at_rest = {
        "simulator": "bounce",
        "settings": {"dt": 0.1, "steps": 1},
        "inputs": {"x": [[0, 1, 2]] * 4},
        "batch": {"restitution": [1, 1, 1]},
        "objective": [
            {"kind": "squared_distance", "output": "x", "frames": "all", "target": {"files": names}}
        ],
    }
    loss = np.sum((np.array(expected) - [0, 1, 2]) ** 2)
    assert_close(json.loads(both.run("eval", at_rest).stdout)["loss"], loss)

    names = ["b.png", both.write(JPEG, "d.jpg")]
    for message in both.refusals(holder({"files": names})):
        assert "inputs.signal.files[1]" in message and "d.jpg has shape [29, 43, 3]" in message
    assert both.read(files=names, size=[2, 3], color="grey").shape == (2, 2, 3)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", ["?", "u1", ">i2", "<u8", "<f2", ">f4", "<f8", "longdouble"])
def test_a_volume_may_have_any_real_dtype(both: Clients, dtype: str, order: Any) -> None:
    volume = np.asarray(noise(2, 3, 4) / 4, dtype, order)
    np.save(both.folder / "volume.npy", volume)
    assert_close(both.read(file="volume.npy"), volume.astype(float), 0)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_archive_gives_its_only_array_or_a_named_one(both: Clients, save: Any) -> None:
    save(both.folder / "one.npz", noise(3, 4))
    save(both.folder / "two.npz", a=[[1]], größe=[[2]])
    assert_close(both.read(file="one.npz"), noise(3, 4), 0)
    assert_close(both.read(file="two.npz", array="größe"), [[2]], 0)
    data = bytearray((both.folder / "one.npz").read_bytes())
    data[data.index(b"PK\1\2") - 5] ^= 1
    for tensor, cause in [
        ({"file": "two.npz"}, "`array` must name one of its arrays: a, größe"),
        ({"file": "two.npz", "array": "b"}, "`array` must name one of its arrays"),
        ({"file": both.write(bytes(data), "changed.npz")}, "damaged .npz"),
        ({"file": both.write(PNG), "array": "a"}, "`array` is for .npz archives"),
    ]:
        for message in both.refusals(holder(tensor)):
            assert cause in message


def npy(array: Any) -> bytes:
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


BAD_FILES = {
    "npy-complex": (npy([[1j]]), "must be a real, an integer or bool"),
    "npy-text": (npy([["1"]]), "must be a real, an integer or bool"),
    "npy-appended": (npy([[1]]) + npy([[2]]), "its header promises shape [1, 1]"),
    "npy-bad-header": (npy([[1]]).replace(b"(1, 1)", b"(1, 1("), "does not describe a plain array"),
    "npz": (b"PK\3\4", "damaged .npz archive"),
    "empty": (b"", "it is empty"),
    "text": (b"1,2,3\n", "not a PNG, a JPEG, or a .npy or .npz file"),
    "gif": (encoded(PHOTO, "GIF"), "not a PNG"),
    "png-cut-in-header": (PNG[:20], "damaged PNG: it ends early"),
    "png-cut-in-pixels": (PNG[:500], "damaged PNG: it ends early"),
    "png-cut-at-end": (PNG[:-12], "damaged PNG: it ends early"),
    "png-changed": (PNG[:500] + b"oops" + PNG[504:], "damaged PNG"),
    "png-as-text": (PNG.replace(b"\r\n", b"\n"), "damaged PNG"),
    "png-few-rows": (png(noise(4, 4), height=5), "damaged PNG"),
    "png-huge": (png(noise(1, 4), height=2**30), "1073741824 by 4 pixels, but must have at most"),
    "jpeg-cut-in-header": (JPEG[:100], "damaged or unsupported JPEG"),
    "jpeg-cut-in-pixels": (JPEG[:-100], "damaged or unsupported JPEG"),
    "jpeg-cut-and-closed": (JPEG[:-100] + JPEG[-2:], "damaged or unsupported JPEG"),
    "jpeg-progressive-cut": (PROGRESSIVE[:-100], "damaged or unsupported JPEG"),
    "jpeg-huge": (JPEG.replace(b"\x08\0\x1d\0\x2b", b"\x08\xea\x60\xea\x60"), "60000 by 60000 pixels"),
}


@pytest.mark.parametrize("case", BAD_FILES)
def test_a_bad_file_is_named_with_its_field(both: Clients, case: str) -> None:
    data, cause = BAD_FILES[case]
    for message in both.refusals(holder({"file": both.write(data, "bad.png")})):
        assert "inputs.signal" in message and "bad.png" in message and cause in message


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"color": "cmyk"}, "inputs.signal.color"),
        ({"size": 4}, "inputs.signal.size"),
        ({"size": [0, 4]}, "inputs.signal.size"),
        ({"size": [2.5, 4]}, "inputs.signal.size"),
        ({"size": [2**40, 2**40]}, "inputs.signal.size"),
        ({"range": [0, 1, 2]}, "inputs.signal.range"),
        ({"range": [0, float("inf")]}, "inputs.signal.range"),
        ({"shape": [2, 2]}, "`size`"),
        ({"files": ["a.png"]}, "not both"),
        ({"file": ["a.png"]}, "`files`"),
        ({"file": "a.npy", "size": [2, 2]}, "are for pictures"),
    ],
)
def test_a_bad_option_is_named(both: Clients, keys: dict[str, Any], named: str) -> None:
    np.save(both.folder / "a.npy", np.ones((2, 2)))
    for message in both.refusals(holder({"file": both.write(PNG, "a.png"), **keys})):
        assert named in message


def test_a_picture_of_the_wrong_shape_points_to_the_options(both: Clients) -> None:
    picture, inputs = {"file": both.write(PNG)}, {"x": [[0.5, 0.5]]}
    term = {"kind": "squared_distance", "output": "x", "target": picture}
    for keys in [
        {"inputs": {"x": picture}},
        {"inputs": inputs, "objective": [term]},
        {"inputs": inputs, "cotangents": {"x": picture}, "wrt": ["x"]},
    ]:
        for message in both.refusals(free_particle(**keys)):
            assert "[29, 43, 3]" in message and "`color: grey`" in message and "`size: [H, W]`" in message
    for message in both.refusals(free_particle(inputs={"x": [0.5]})):
        assert "color" not in message


def test_load_names_a_bad_argument(tmp_path: Path) -> None:
    with fails(match="files is .* one or more paths"):
        pullback.load([])
    with fails(match="size is"):
        pullback.load(tmp_path / "a.png", size=[1, 2, 3])
