"""Results as `.npy`, PNG and VTK files, on which the command line and the Python client must agree."""

import base64
import json
import signal
import subprocess
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pullback
import pytest
from file_samples import Clients, holder, noise, png
from numpy.typing import NDArray
from PIL import Image
from support import DT, assert_close, fails, free_particle, muscle_block


def saved(both: Clients, scene: dict[str, Any], *options: str) -> Any:
    done = both.run("eval", scene, *options)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def names(folder: Path, pattern: str = "*") -> list[str]:
    return sorted(path.name for path in folder.glob(pattern))


def vtk_arrays(path: Path) -> dict[str, NDArray[Any]]:
    arrays = {}
    for element in ElementTree.parse(path).iter("DataArray"):
        block = base64.b64decode(element.text or "")
        assert int.from_bytes(block[:8], "little") == len(block) - 8
        values = np.frombuffer(block[8:], element.attrib["type"].lower())
        arrays[element.attrib["Name"]] = values.reshape(-1, int(element.attrib["NumberOfComponents"]))
    return arrays


def assert_same_files(paths: list[Path], folder: Path) -> None:
    assert sorted(path.name for path in paths) == names(folder, "*.[pv][tv]?")
    for path in paths:
        ours, theirs = (
            ElementTree.canonicalize(from_file=file, strip_text=True) for file in (path, folder / path.name)
        )
        assert ours == theirs


def free_particle_as_lists(**keys: Any) -> dict[str, Any]:
    return free_particle(inputs={"x": [[0.5, 0.5]], "v": [1, 0]}, **keys)


def fitting(shape: tuple[int, ...], **optimizer: Any) -> dict[str, Any]:
    """A scene whose `signal` goes to target.npy."""
    scene = holder({"shape": shape, "uniform": {}}, shape)
    scene["objective"][0]["target"] = {"file": "target.npy"}
    return {**scene, "optimizer": {"method": "lbfgs", "variables": ["signal"], **optimizer}}


@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_npy_keeps_the_tensor_and_takes_it_out_of_the_answer(both: Clients, precision: str) -> None:
    scene = muscle_block(frames=[0, 40], objective="x[0][1]", wrt=["gravity", "lame_mu"])
    scene["settings"]["precision"] = precision
    keys = ["x", "outputs.F", "gradients.gravity", "gradients.lame_mu", "inputs.actuator"]
    answer = saved(both, scene, *(f"--save={key}={key}.npy" for key in keys))
    result = both.client.evaluate(scene)
    expected = [result.outputs["x"], result.outputs["F"], *result.gradients.values()]
    for key, array in zip(keys, [*expected, both.client.session(scene).inputs()["actuator"]], strict=True):
        np.testing.assert_array_equal(np.load(both.folder / f"{key}.npy"), array, strict=True)
        pullback.save(both.folder / "python.npy", array)
        np.testing.assert_array_equal(np.load(both.folder / "python.npy"), array, strict=True)
    assert answer["outputs"]["x"] == {"shape": [2, 36, 2], "paths": ["x.npy"]}
    assert answer["inputs"] == {"actuator": {"shape": [36], "paths": ["inputs.actuator.npy"]}}
    assert_close(answer["outputs"]["v"], result.outputs["v"], 0)


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("shape", [(5, 7), (5, 7, 3)])
def test_a_picture_comes_back_unchanged(both: Clients, shape: tuple[int, ...], bits: Any) -> None:
    name = both.write(png(noise(*shape, depth=bits) // 2, bits))
    field = pullback.load(both.folder / name)
    answer = saved(both, holder({"file": name}, shape), "--save", "inputs.signal=a.PNG", "--bits", str(bits))
    assert answer["inputs"]["signal"] == {"shape": list(shape), "paths": ["a.PNG"], "range": [0, 1]}
    assert pullback.save(both.folder / "b.png", np.asfortranarray(field), bits=bits) == [
        both.folder / "b.png"
    ]
    for name in ("a.PNG", "b.png"):
        assert_close(pullback.load(both.folder / name), field, 0)


@pytest.mark.parametrize(
    ("values", "ends", "levels"),
    [
        ([-1e-9, 0.2, 0.4], None, [0, 51, 102]),
        ([-2, -1, 3], None, [0, 51, 255]),
        ([7, 7, 7], None, [255, 255, 255]),
        ([-7, -7, -7], None, [0, 0, 0]),
        ([-2, -0.6, 3], (-1, 1), [0, 51, 255]),
        ([0, 0.2, 1], (1, 0), [255, 204, 0]),
    ],
)
def test_the_range_gives_black_and_white(
    both: Clients, values: list[float], ends: Any, levels: list[int]
) -> None:
    options = ["--range", f"{ends[0]},{ends[1]}"] if ends else []
    saved(both, holder([values]), *options, "--save", "gradients.signal=a.png")
    pullback.save(both.folder / "b.png", [values], range=ends)
    for name in ("a.png", "b.png"):
        assert np.asarray(Image.open(both.folder / name)).tolist() == [levels]


def test_a_named_range_overrides_the_general_one(both: Clients) -> None:
    saves = ["--save=inputs.signal=a.png", "--save=gradients.signal=b.png"]
    answer = saved(both, holder([[1]]), *saves, "--range=inputs.signal=0,5", "--range=-1,1")
    assert (answer["inputs"]["signal"]["range"], answer["gradients"]["signal"]["range"]) == ([0, 5], [-1, 1])


def test_leading_axes_number_pictures_that_share_a_range(both: Clients) -> None:
    field = np.arange(40.0).reshape(2, 4, 5)
    answer = saved(both, holder(field.tolist(), field.shape), "--save", "gradients.signal=a.png")
    assert answer["gradients"]["signal"] == {"shape": [2, 4, 5], "paths": ["a_*.png"], "range": [0, 39]}
    assert_close(pullback.load(sorted(both.folder.glob("a_*.png")), range=[0, 39]), field, 39 / 510)

    paths = pullback.save(both.folder / "b.png", [[field], [field], [field]])
    assert [path.name for path in paths] == [f"b_000{i}_000{j}.png" for i in range(3) for j in range(2)]
    assert_close(pullback.load(paths[5]), pullback.load(both.folder / "a_0001.png"), 0)


@pytest.mark.parametrize(("frames", "steps"), [({"every": 16}, [0, 16, 32, 40]), ([5, 7], [5, 7])])
def test_particles_are_a_collection_with_times(
    both: Clients, tmp_path_factory: pytest.TempPathFactory, frames: object, steps: list[int]
) -> None:
    others = [{"name": "x", "mean": True, "label": "centre"}, {"name": "v", "elements": [0], "label": "one"}]
    scene = muscle_block(frames=frames, outputs=["x", {"name": "v", "label": "<v>"}, "F", *others])
    scene["settings"]["start_step"] = 10
    scene["batch"] = {"mass": [1, 2]}
    answer = saved(both, scene, "--save", "x=a&b.vtp")["outputs"]
    assert answer["x"]["paths"] == answer["F"]["paths"] == ["a&b.pvd"] and isinstance(answer["one"], list)

    outputs, times = both.client.evaluate(scene).outputs, (10 + np.array(steps)) * DT
    entries = [entry.attrib for entry in ElementTree.parse(both.folder / "a&b.pvd").iter("DataSet")]
    assert_close([float(entry["timestep"]) for entry in entries], np.tile(times, 2))
    assert entries[len(steps) + 1]["part"] == "1" and entries[len(steps) + 1]["file"] == "a&b_0001_0001.vtp"
    arrays = vtk_arrays(both.folder / "a&b_0001_0001.vtp")
    assert arrays.keys() == {"Points", "connectivity", "offsets", "<v>", "F"}
    assert_close(arrays["Points"], np.pad(outputs["x"][1, 1], [(0, 0), (0, 1)]), 0)
    assert_close(arrays["F"], outputs["F"][1, 1].reshape(36, 4), 0)

    path, point_data = (
        tmp_path_factory.mktemp("python") / "a&b.vtp",
        {key: outputs[key] for key in ("<v>", "F")},
    )
    assert_same_files(pullback.save(path, outputs["x"], times=times, point_data=point_data), both.folder)


def test_one_frame_is_one_file(both: Clients) -> None:
    assert saved(both, free_particle_as_lists(), "--save", "x=a.vtp")["outputs"]["v"]["paths"] == ["a.vtp"]
    x = noise(1, 4, 3).astype(np.float32)
    pullback.save(both.folder / "b.vtp", x, point_data={"kind": [0, 1, 1, 2]})
    assert names(both.folder) == ["a.vtp", "b.vtp", "scene.json"]
    arrays = vtk_arrays(both.folder / "b.vtp")
    np.testing.assert_array_equal(arrays["Points"], x[0], strict=True)
    assert arrays["kind"].tolist() == [[0], [1], [1], [2]]


def test_a_field_is_an_image_in_which_x_runs_fastest(
    both: Clients, tmp_path_factory: pytest.TempPathFactory
) -> None:
    field, folder = noise(2, 4, 5) / 2, tmp_path_factory.mktemp("python")
    saved(both, holder(field.tolist(), field.shape), "--save", "inputs.signal=a.vti")
    assert_same_files(pullback.save(folder / "a.vti", field, times=[0, 1], name="inputs.signal"), both.folder)

    pullback.save(folder / "volume.vti", field)
    assert_close(vtk_arrays(folder / "volume.vti")["volume"][:, 0], field.ravel("F"), 0)
    assert 'WholeExtent="0 1 0 3 0 4"' in (folder / "volume.vti").read_text()
    pullback.save(folder / "flow.vti", field[..., :2])
    assert_close(vtk_arrays(folder / "flow.vti")["flow"][1], [*field[1, 0, :2], 0], 0)


@pytest.mark.parametrize(
    ("command", "options", "status", "cause"),
    [
        ("eval", "--save x", 2, "--save must be NAME=PATH"),
        ("eval", "--save x=a.jpg", 2, ".npy, .png, .vtp or .vti"),
        ("eval", "--save x=a.png --range 1,1", 2, "two different numbers"),
        ("eval", "--save x=a.png --range v=0,1", 2, "needs a --save v=PATH.png"),
        ("eval", "--save x=a.png --bits 4", 2, "8 or 16"),
        ("eval", "--save y=a.npy", 1, "cannot save y: the scene gives only C, F, v, x"),
        ("eval", "--save gradients.v=a.npy", 1, "`wrt`"),
        ("eval", "--save inputs.masses=a.npy", 1, "inputs.mass,"),
        ("eval", "--save x=a.png", 1, "its shape is [1, 1, 2], but a PNG takes"),
        ("eval", "--save F=a.vtp", 1, "[N, 2 or 3]"),
        ("eval", "--save inputs.v=a.vti", 1, "two or three axes"),
        ("eval", "--save x=absent/a.npy", 1, "cannot write absent/a.npy"),
        ("eval", "--save x=a.npy --save v=./a.npy", 1, "another --save"),
        ("optimize", "--save x=a.npy", 1, "cannot save x: the scene gives only v"),
        ("optimize", "--save v=a.png", 1, "a PNG takes"),
        ("optimize", "--save v=absent/a.npy", 1, "cannot write absent/a.npy"),
    ],
)
def test_a_bad_save_is_refused_before_the_work(
    both: Clients, command: str, options: str, status: int, cause: str
) -> None:
    scene = free_particle_as_lists(objective="x[0][0]", optimizer={"variables": ["v"]})
    scene["inputs"]["v"] = [900, 0]  # The work would fail with another message.
    done = both.run(command, scene, *options.split())
    assert (done.returncode, done.stdout) == (status, "") and cause in done.stderr
    assert names(both.folder) == ["scene.json"]


def test_a_failed_write_keeps_the_old_file_and_prints_the_tensor(both: Clients) -> None:
    limited = ("env", "--ignore-signal=XFSZ", "prlimit", "--fsize=500")
    both.write(b"old", "x.npy")
    done = both.run("eval", muscle_block(), "--save=x=x.npy", "--save=inputs.v=v.npy", under=limited)
    assert done.returncode == 1 and "cannot write x.npy" in done.stderr
    assert np.shape(json.loads(done.stdout)["outputs"]["x"]) == (1, 36, 2)
    assert (both.folder / "x.npy").read_bytes() == b"old"
    assert names(both.folder) == ["scene.json", "v.npy", "x.npy"]


@pytest.mark.parametrize("shape", [(4, 5), (4, 5, 3)])
def test_optimize_saves_the_best_value(both: Clients, shape: tuple[int, ...]) -> None:
    target = noise(*shape) / 255
    np.save(both.folder / "target.npy", target)
    done = both.run("optimize", fitting(shape), "--save", "signal=a.png", "--save", "inputs.signal=a.npy")
    assert done.stdout.endswith("; saved signal in a.png (range 0,1); saved signal in a.npy\n"), done.stderr
    assert_close(pullback.load(both.folder / "a.png"), target, 0)
    best = pullback.load_inputs(both.folder / "scene.best.json")
    assert_close(np.load(both.folder / "a.npy"), {**best["inputs"], **best["batch"]}["signal"], 0)


def test_an_interrupted_optimisation_saves_the_best_value(both: Clients) -> None:
    np.save(both.folder / "target.npy", np.zeros((4, 5)))
    scene = fitting((4, 5), method="adam", iterations=10**6, learning_rate=1e-7)
    both.write(json.dumps(scene).encode(), "scene.json")
    words = [Path(both.binary).resolve(), "optimize", "scene.json", "--save", "signal=a.npy"]
    with subprocess.Popen(words, cwd=both.folder, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr is not None
        progress = (line for line in process.stderr if "loss" in line)
        assert next(progress) and next(progress)
        process.send_signal(signal.SIGINT)
        assert "saved signal in a.npy" in process.stderr.read() and process.wait() == 130
    best = pullback.load_inputs(both.folder / "scene.best.json")
    assert_close(np.load(both.folder / "a.npy"), best["inputs"]["signal"], 0)


def test_large_saved_inputs_come_back_exactly(both: Clients) -> None:
    np.save(both.folder / "target.npy", noise(400, 500) / 255)
    scene = fitting((400, 500), iterations=2)
    assert both.run("optimize", scene, "--save=signal=best.npy").returncode == 0
    saved(
        both,
        scene,
        "--inputs=scene.best.json",
        "--save=inputs.signal=back.npy",
        "--save=gradients.signal=g.npy",
    )
    assert (both.folder / "back.npy").read_bytes() == (both.folder / "best.npy").read_bytes()


@pytest.mark.parametrize(
    ("name", "array", "options", "cause"),
    [
        ("a.jpg", np.ones((4, 4)), {}, "must end in .npy, .png"),
        ("absent/a.npy", 1, {}, "cannot write .*absent/a.npy"),
        ("a.npy", 1, {"range": (0, 1)}, "range .* left out"),
        ("a.png", [1, 2], {}, r"shape \[2\]"),
        ("a.png", np.ones((4, 4, 2)), {}, "no vectors of 2"),
        ("a.png", np.ones((0, 4)), {}, "empty"),
        ("a.png", [[np.nan]], {}, "finite"),
        ("a.png", [[1]], {"range": (1, 1)}, "different"),
        ("a.png", [[1]], {"bits": 4}, "8 or 16"),
        ("a.vtp", np.ones((4, 4)), {}, "N, 2 or 3"),
        ("a.vtp", np.ones((2, 4, 3)), {"times": [0]}, "each of 2 frames"),
        ("a.vtp", np.ones((2, 4, 3)), {"point_data": {"v": np.ones((2, 5))}}, "point_data.v"),
        ("a.vti", np.ones((4, 4, 4, 4)), {}, "`times`"),
    ],
)
def test_save_names_a_bad_argument(
    tmp_path: Path, name: str, array: Any, options: dict[str, Any], cause: str
) -> None:
    with fails(match=cause):
        pullback.save(tmp_path / name, array, **options)
    assert not names(tmp_path)


def test_save_writes_through_a_link_and_keeps_permissions(tmp_path: Path) -> None:
    (tmp_path / "real.npy").touch(0o600)
    (tmp_path / "link.npy").symlink_to("real.npy")
    pullback.save(tmp_path / "link.npy", [1, 2])
    assert np.load(tmp_path / "real.npy").tolist() == [1, 2]
    assert (tmp_path / "real.npy").stat().st_mode & 0o777 == 0o600


def test_a_short_axis_of_cells_is_no_vector(both: Clients, tmp_path: Path) -> None:
    density = np.arange(12.0).reshape(2, 2, 3)
    cameras = {"camera_angle": [0, 1], "camera_distance": 2, "field_of_view": 0.2}
    scene = {
        "simulator": "volume",
        "settings": {"resolution": 3, "ray_step": 0.1},
        "inputs": {"density": density.tolist(), **cameras},
    }
    saved(both, scene, "--save", f"image={tmp_path}/view.png", "--save", f"inputs.density={tmp_path}/d.vti")
    assert [pullback.load(tmp_path / name).shape for name in names(tmp_path, "view*")] == [(3, 3), (3, 3)]
    assert vtk_arrays(tmp_path / "d.vti")["inputs.density"].tolist() == density.T.reshape(-1, 1).tolist()
    with pytest.raises(pullback.Error, match="vectors of 2 or 4"):
        pullback.save(tmp_path / "rgba.png", np.zeros((5, 6, 4)))


def test_a_picture_spans_the_widest_range(tmp_path: Path) -> None:
    pullback.save(tmp_path / "wide.png", [[-1e308, 0, 1e308]])
    assert (pullback.load(tmp_path / "wide.png") * 255).round().tolist() == [[0, 128, 255]]
