"""`pullback.load` reads pictures and arrays with no server."""

import io
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pullback
import pytest
from file_samples import encoded, noise, png
from grpc import StatusCode
from numpy.typing import NDArray
from PIL import Image, ImageFile, ImageOps
from support import assert_close, fails

PHOTO = Image.fromarray(noise(5, 7, 3)).resize((43, 29), Image.Resampling.BICUBIC)
JPEG = encoded(PHOTO, "JPEG")
PROGRESSIVE = encoded(PHOTO, "JPEG", progressive=True)
PNG = encoded(PHOTO, "PNG")

Load = Callable[..., NDArray[Any]]


@pytest.fixture
def load(tmp_path: Path) -> Load:
    """Loads bytes, from a file whose name does not tell their format."""

    def load(data: bytes, **options: Any) -> NDArray[Any]:
        (tmp_path / "sample.dat").write_bytes(data)
        return pullback.load(tmp_path / "sample.dat", **options)

    return load


@pytest.mark.parametrize("interlaced", [False, True])
@pytest.mark.parametrize(
    ("channels", "depth"), [(1, 1), (1, 2), (1, 4), *((c, d) for c in (1, 2, 3, 4) for d in (8, 16))]
)
def test_a_png_is_read_at_full_depth_over_black(
    load: Load, channels: int, depth: int, interlaced: bool
) -> None:
    samples = noise(11, 3, channels, depth=depth)
    values = samples / (2**depth - 1)
    expected = np.squeeze(values if channels % 2 else values[..., :-1] * values[..., -1:])
    data = png(samples, depth, interlaced, gAMA=b"\0\1\0\0")
    assert_close(load(data), expected, 1e-15)


@pytest.mark.parametrize("depth", [1, 2, 4, 8])
def test_a_palette_gives_its_colours_and_opacities(load: Load, depth: int) -> None:
    indices, colors = noise(4, 9, depth=depth), noise(2**depth, 3)
    data = png(indices, depth, PLTE=colors.tobytes(), tRNS=b"\x33")
    assert_close(load(data), colors[indices] / 255 * np.where(indices, 1, 0.2)[..., None])


@pytest.mark.parametrize(("channels", "depth"), [(1, 2), (1, 8), (1, 16), (3, 8), (3, 16)])
def test_a_transparent_colour_is_zero(load: Load, channels: int, depth: int) -> None:
    samples = noise(4, 5, channels, depth=depth) | 1
    data = png(samples, depth, tRNS=samples[0, 0].astype(">u2").tobytes())
    expected = np.squeeze(samples * np.any(samples != samples[0, 0], -1, keepdims=True) / (2**depth - 1))
    assert_close(load(data), expected)


def test_black_on_transparent_is_read_by_its_opacity(load: Load) -> None:
    data = png([[[0, 0], [0, 51], [0, 255]]])
    with fails(match='color="alpha"'):
        load(data)
    assert_close(load(data, color="alpha"), [[0, 0.2, 1]], 0)


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA"])
def test_grey_pixels_are_one_channel_however_they_were_saved(load: Load, mode: str) -> None:
    grey = noise(3, 4)
    data = encoded(Image.fromarray(grey).convert(mode), "PNG")
    assert_close(load(data), grey / 255, 0)
    assert_close(load(data, color="rgb"), np.dstack([grey / 255] * 3), 0)


@pytest.mark.parametrize("color", ["grey", "gray"])
def test_grey_is_the_luma(load: Load, color: str) -> None:
    data = png([255 * np.eye(3, dtype=int)])
    assert_close(load(data, color=color), [[0.299, 0.587, 0.114]], 0)


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize(("mode", "subsampling"), [("L", 0), ("RGB", 0), ("RGB", 1), ("RGB", 2), ("CMYK", 0)])
def test_a_jpeg_looks_as_in_pillow(load: Load, mode: str, subsampling: int, progressive: bool) -> None:
    image = PHOTO.convert(mode)
    if mode == "CMYK":
        image = Image.merge(mode, [*image.split()[:3], Image.new("L", image.size, 60)])
    data = encoded(image, "JPEG", subsampling=subsampling, progressive=progressive)
    expected = np.asarray(Image.open(io.BytesIO(data)).convert("L" if mode == "L" else "RGB")) / 255
    actual = load(data + b"A phone's own data.")
    assert_close(actual, expected, 1 / 255 if mode == "CMYK" else 0)


def test_inks_multiply_without_rounding(load: Load) -> None:
    data = encoded(Image.frombytes("CMYK", (5, 4), noise(4, 5, 4).tobytes()), "JPEG")
    light = 1 - np.asarray(Image.open(io.BytesIO(data))) / 255
    assert_close(load(data), light[..., :3] * light[..., 3:], 1e-15)


def test_a_grey_photograph_in_a_colour_jpeg_is_one_channel(load: Load) -> None:
    data = encoded(PHOTO.convert("L").convert("RGB"), "JPEG")
    assert load(data).shape == (29, 43)


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize("orientation", range(1, 10))
def test_exif_turns_a_picture_upright(load: Load, kind: str, orientation: int) -> None:
    exif = Image.Exif()
    exif.endian = "<>"[orientation % 2]
    exif.update({0x010F: "A maker", 0x0112: orientation})
    data = encoded(PHOTO, kind, exif=exif)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data)))) / 255
    assert_close(load(data), expected, 0)


@pytest.mark.parametrize("size", [(6, 10), (3, 5), (1, 1), (4, 7), (13, 3), (2, 25), (12, 20)])
def test_size_averages_over_areas(load: Load, size: tuple[int, int]) -> None:
    samples = noise(6, 10, 4, depth=16)
    fine = (samples[..., :3] / 65535 * samples[..., 3:] / 65535).repeat(size[0], 0).repeat(size[1], 1)
    expected = fine.reshape(size[0], 6, size[1], 10, 3).mean(axis=(1, 3))
    assert_close(load(png(samples, 16), size=size), expected, 1e-14)


def test_range_gives_the_values_of_black_and_white(load: Load) -> None:
    data = png([[0, 51, 255]])
    assert_close(load(data, range=[0.3, -0.7])[0, [0, 2]], [0.3, -0.7], 0)
    assert_close(load(data, range=(10, 20), size=(2, 3)), [[10, 12, 20]] * 2)


def test_a_list_stacks_pictures_and_arrays(tmp_path: Path) -> None:
    colors, sevens = noise(2, 4, 3), np.full((2, 4, 3), 7, np.int16)
    files = {"a.png": png(np.zeros((2, 4))), "b.png": png(colors), "c.npy": npy(sevens), "d.jpg": JPEG}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    paths = [tmp_path / name for name in files]
    assert_close(pullback.load(paths[:3]), [np.zeros((2, 4, 3)), colors / 255, sevens], 0)
    with fails(match=r"files\[1\].*d.jpg has shape \[29, 43, 3\]"):
        pullback.load(paths[1::2])
    assert pullback.load(paths[1::2], size=[2, 3], color="grey").shape == (2, 2, 3)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", ["?", "u1", ">i2", "<u8", "<f2", ">f4", "<f8", "longdouble"])
def test_a_volume_may_have_any_real_dtype(load: Load, dtype: str, order: Any) -> None:
    volume = np.asarray(noise(2, 3, 4) / 4, dtype, order)
    for data in (npy(volume), npz(volume)):
        np.testing.assert_array_equal(load(data), volume, strict=True)


def npy(array: Any) -> bytes:
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def npz(*arrays: Any, save: Any = np.savez, **named: Any) -> bytes:
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


def zipped(name: str, data: bytes) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(name, data)
    return file.getvalue()


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_archive_gives_its_only_array_or_the_named_one(load: Load, save: Any) -> None:
    assert load(npz(speed=[1, 2], save=save)).tolist() == [1, 2]
    data = npz(speed=[1, 2], depth=[[0.5]], save=save)
    assert load(data, array="depth").tolist() == [[0.5]]
    with fails(match="several arrays; `array` must be one of speed, depth"):
        load(data)
    with fails(match="no array `mass`; `array` must be one of speed, depth"):
        load(data, array="mass")


def test_a_list_of_archives_gives_the_named_array_of_each(tmp_path: Path) -> None:
    for index in range(2):
        np.savez(tmp_path / f"{index}.npz", a=[index], b=[9])
    assert pullback.load(sorted(tmp_path.iterdir()), array="a").tolist() == [[0], [1]]


UNREADABLE = "not a readable PNG, JPEG, .npy or .npz file"
BAD_FILES = {
    "npy-complex": (npy([[1j]]), "must be a real, an integer or bool"),
    "npy-text": (npy([["1"]]), "must be a real, an integer or bool"),
    "npy-appended": (npy([[1]]) + npy([[2]]), "its header promises shape [1, 1]"),
    "npy-bad-header": (npy([[1]]).replace(b"(1, 1)", b"(1, 1("), "does not describe a plain array"),
    "npy-cut": (npy([1, 2])[:-1], "(2,)"),
    "npz-cut": (npz([1])[:-30], "damaged or unsupported archive"),
    "npz-empty": (npz(), "no arrays"),
    "npz-of-text": (zipped("a.txt", b"1"), "no arrays"),
    "npz-of-objects": (npz(np.array([None])), "Object arrays"),
    "npz-shape-changed": (npz(np.ones(9000)).replace(b"(9000,)", b"(1000,)"), "more bytes follow"),
    "empty": (b"", UNREADABLE),
    "text": (b"1,2,3\n", UNREADABLE),
    "gif": (encoded(PHOTO, "GIF"), UNREADABLE),
    "tiff": (encoded(PHOTO, "TIFF"), UNREADABLE),
    "bmp": (encoded(PHOTO, "BMP"), UNREADABLE),
    "webp": (b"RIFF\x10\0\0\0WEBPVP8 ", UNREADABLE),
    "heic": (b"\0\0\0\x18ftypheic", UNREADABLE),
    "png-cut-in-header": (PNG[:20], "damaged picture"),
    "png-cut-in-pixels": (PNG[:500], "damaged picture"),
    "png-cut-at-end": (PNG[:-12], "damaged picture"),
    "png-changed": (PNG[:500] + b"oops" + PNG[504:], "damaged picture"),
    "png-as-text": (PNG.replace(b"\r\n", b"\n"), UNREADABLE),
    "png-few-rows": (png(noise(4, 4), height=5), "damaged picture"),
    "png-huge": (png(noise(1, 4), height=2**30), "at most 67108864 pixels"),
    "jpeg-cut-in-header": (JPEG[:100], "damaged picture"),
    "jpeg-cut-in-pixels": (JPEG[:-100], "damaged picture"),
    "jpeg-cut-and-closed": (JPEG[:-100] + JPEG[-2:], "damaged picture"),
    "jpeg-progressive-cut": (PROGRESSIVE[:-100], "damaged picture"),
    "jpeg-huge": (JPEG.replace(b"\x08\0\x1d\0\x2b", b"\x08\xea\x60\xea\x60"), "at most 67108864 pixels"),
}


@pytest.mark.parametrize("lenient_pillow", [False, True])
@pytest.mark.parametrize("case", BAD_FILES)
def test_a_bad_file_is_named(
    load: Load, monkeypatch: pytest.MonkeyPatch, case: str, lenient_pillow: bool
) -> None:
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", lenient_pillow)  # Training scripts often set it.
    data, cause = BAD_FILES[case]
    with fails(match="sample.dat") as caught:
        load(data)
    assert cause in str(caught.value) and caught.value.reason == "BAD_FILE"


@pytest.mark.parametrize(
    "data",
    [
        png(noise(3, 4, 3, depth=16), 16),
        png(noise(3, 4, depth=2), 2, PLTE=noise(4, 3).tobytes(), tRNS=b"\x33"),
        npz(noise(3, 4)),
        npz(noise(3, 4), save=np.savez_compressed),
    ],
    ids=["png", "palette", "npz", "compressed"],
)
def test_no_changed_byte_or_cut_gives_other_numbers(load: Load, data: bytes) -> None:
    expected, refusals = load(data), 0
    for at in range(len(data)):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :]):
            try:
                assert_close(load(damaged), expected, 0)
            except pullback.Error:
                refusals += 1
    assert refusals > len(data)


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
@pytest.mark.parametrize("exif", [b"Exif\0\0broken", b"Exif\0\0II*\0", b"Exif\0\0II*\0\xff\0\0\0"])
def test_broken_exif_leaves_a_picture_as_it_is(load: Load, exif: bytes) -> None:
    assert_close(load(encoded(PHOTO, "JPEG", exif=exif)), load(JPEG), 0)


@pytest.mark.parametrize(
    ("data", "options", "named"),
    [
        (PNG, {"color": "cmyk"}, "color is"),
        *((PNG, {"size": size}, "size is") for size in (4, [0, 4], [2.5, 4], [1, 2, 3], [2**40, 2**40])),
        *((PNG, {"range": ends}, "range is") for ends in ([0, 1, 2], [0, float("inf")])),
        (PNG, {"array": "a"}, "not an .npz archive"),
        (npy([[1]]), {"size": [2, 2]}, "are for pictures"),
        (npz([[1]]), {"range": [0, 2]}, "are for pictures"),
    ],
    ids=lambda value: "file" if isinstance(value, bytes) else None,
)
def test_a_bad_option_is_named(load: Load, data: bytes, options: dict[str, Any], named: str) -> None:
    with fails(match=named):
        load(data, **options)


def test_a_path_is_sought_in_any_case_and_must_exist(tmp_path: Path) -> None:
    np.save(tmp_path / "Speed.npy", [1])
    assert pullback.load(tmp_path / "speed.NPY").tolist() == [1]
    with fails(StatusCode.NOT_FOUND, "absent.png"):
        pullback.load(tmp_path / "absent.png")
    with fails(match="files is .* one or more paths"):
        pullback.load([])
