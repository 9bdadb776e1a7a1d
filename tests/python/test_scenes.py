"""Scene files, saved inputs, and mistakes in them."""

import copy
import json
import pickle
import re
from pathlib import Path
from typing import Any

import numpy as np
import pullback
import pytest
import yaml
from grpc import StatusCode
from scene_samples import REFUSED
from support import STEPS, assert_close, fails, free_particle, position

YAML = """\
# A comment.
simulator: mpm
settings: {grid: 32, dt: 1e-3, steps: 1e2}
inputs:
  x: [[.4, 0.6]]
  v: [+1, 5E-1]
  gravity: [0.5, -10]
"""
JSON = json.dumps(free_particle(), default=np.ndarray.tolist, indent="\t")


def write(path: Path, text: str) -> Path:
    path.write_bytes(text.encode())
    return path


@pytest.mark.parametrize(("name", "text"), [("scene.yaml", YAML), ("scene.json", JSON)])
@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_a_file_gives_what_the_dict_does(
    client: pullback.Client, tmp_path: Path, name: str, text: str, mark: str, newline: str
) -> None:
    path = write(tmp_path / name, mark + text.replace("\n", newline))
    assert_close(client.session(str(path)).rollout().outputs["x"], [[position(STEPS)]])


def test_yaml_words_are_not_booleans(tmp_path: Path) -> None:
    path = write(tmp_path / "scene.yaml", "model: {on: no, y: true, a: '1e-3', c: 1:30, d: -.inf}")
    expected = {"on": "no", "y": True, "a": "1e-3", "c": "1:30", "d": -np.inf}
    assert pullback.load_scene(path) == {"model": expected}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("simulator: mpm\ninputs:\n  v: 1\n  v: 2\n", r"inputs\.v: is given twice"),
        ('{"inputs": {"v": 1, "v": 2}}', "v: is given twice"),
        ("simulator: mpm\ninputs: {v: [1, 2}\n", "not valid JSON or YAML"),
        ("simulator: !!python/name:print", "tags"),
        ("inputs: &loop [*loop]", "alias"),
        ("\0", "character"),
        ("inputs: {v: [0, -010]}", r"inputs\.v\[1\]: must be a number .* not `-010`"),
        ("inputs: {v: 01.5}", "not `01.5`"),
        ('{"frames": [010]}', "not `010`"),
        ("inputs: {x: [[0.5, true]]}", r"inputs\.x\[0\]\[1\]: must be a number"),
        ('{"batch": {"mean": false}}', r"batch\.mean: must be a number"),
        ("objective: [{expression: a, weight: true}]", r"objective\[0\]\.weight: must be a number"),
        ("frames:", "frames: must be a list .* not empty"),
        ('{"outputs": null}', "outputs: must be a list, not empty"),
        ("settings: {steps: }", r"settings\.steps: has no value"),
        ("outputs: [{name: x, elements: }]", r"outputs\[0\]\.elements: must be a list, not empty"),
        ("inputs: {<<: {v: 1, v: 2}}", "v: is given twice"),
        ("inputs: {<<: 3}", "must be a map"),
        ("model: {events: [{set: {v: 0, v: 1}}]}", "v: is given twice"),
        ("model: {flow: {v: clamp(a, b, c)}}", r"model\.flow: has an expression with a comma"),
        ("", "empty"),
        ("[1, 2]", "must be a map"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(
    client: pullback.Client, tmp_path: Path, text: str, cause: str
) -> None:
    if text.startswith("{"):
        text = text.replace("{", '{"simulator": "mpm", ', 1)
    elif ":" in text and "simulator" not in text:
        text = "simulator: mpm\n" + text
    with fails(match=rf"scene\.yaml:\d: .*{cause}"):
        client.session(write(tmp_path / "scene.yaml", text))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("inputs:\n  v: 1\n  v: 2\n", "`v` is given twice"),
        ('{"inputs": {"v": 1, "v": 2}}', "`v` is given twice"),
        ("simulator: mpm\ninputs: {v: [1, 2}\n", "line 2"),
        ("simulator: !!python/name:print", "tag"),
        ("inputs: &loop [*loop]", "alias"),
        (REFUSED["aliases"][0], "aliases expand"),
        ("[1, 2]", "must be a map"),
    ],
)
def test_load_scene_refuses_what_is_no_dict(tmp_path: Path, text: str, cause: str) -> None:
    with fails(match=rf"scene\.yaml: .*{cause}"):
        pullback.load_scene(write(tmp_path / "scene.yaml", text))


def test_a_missing_file_is_not_found(tmp_path: Path) -> None:
    with fails(StatusCode.NOT_FOUND, r"absent\.yaml"):
        pullback.load_scene(tmp_path / "absent.yaml")


def test_npy_files_lie_beside_the_scene(client: pullback.Client, tmp_path: Path) -> None:
    x = np.asfortranarray([[0.25, 0.5], [0.75, 0.625]], ">f4")
    np.save(tmp_path / "points.npy", x)
    path = write(tmp_path / "scene.yaml", YAML.replace("[[.4, 0.6]]", "{file: points.npy}"))
    assert_close(client.session(path).inputs("x")["x"], x, 0)
    assert_close(client.session(pullback.load_scene(path)).inputs("x")["x"], x, 0)

    np.save(tmp_path / "points.npy", np.array([{}]))
    with fails(match=r"inputs\.x\.file: .*points\.npy"):
        client.session(path)


def scene_with_a_file(folder: Path, name: str, value: list[list[float]]) -> dict[str, Any]:
    folder.mkdir(exist_ok=True)
    with open(folder / name, "wb") as file:
        np.save(file, value)
    return pullback.load_scene(write(folder / "scene.yaml", YAML.replace("[[.4, 0.6]]", f"{{File: {name}}}")))


@pytest.mark.parametrize("name", ["points.npy", "mpm"])
@pytest.mark.parametrize("copied", [dict, copy.deepcopy, lambda scene: pickle.loads(pickle.dumps(scene))])
def test_a_copy_of_a_loaded_scene_finds_its_files(client, tmp_path, monkeypatch, name, copied):
    monkeypatch.chdir(tmp_path)
    scene = copied(scene_with_a_file(Path("own"), name, [[0.25, 0.5]]))
    scene_with_a_file(tmp_path / "other", name, [[0.75, 0.5]])
    monkeypatch.chdir("other")
    assert_close(client.session(scene).inputs("x")["x"], [[0.25, 0.5]], 0)
    assert_close(pullback.load(scene["inputs"]["x"]["File"]), [[0.25, 0.5]], 0)

    (tmp_path / "own" / name).unlink()
    with fails(StatusCode.NOT_FOUND, rf"inputs\.x\.file: .*own/{name}"):
        client.session(scene)


def test_parts_of_scenes_keep_their_own_files_of_one_name(client, tmp_path, monkeypatch):
    scene = scene_with_a_file(tmp_path / "a", "data.npy", [[0.25, 0.5]])
    other = scene_with_a_file(tmp_path / "b", "data.npy", [[0.75, 0.5]])["inputs"]["x"]
    monkeypatch.chdir(tmp_path)
    np.save("data.npy", [0, -1])
    scene["inputs"] |= {"v": other, "gravity": {"file": "data.npy"}}
    with client.session(scene) as session:
        found = {name: value.tolist() for name, value in session.inputs("x", "v", "gravity").items()}
        assert found == {"x": [[0.25, 0.5]], "v": [[0.75, 0.5]], "gravity": [0, -1]}
        session.update(inputs={"x": other})
        assert_close(session.inputs("x")["x"], [[0.75, 0.5]], 0)


@pytest.mark.parametrize("dump", [json.dumps, yaml.dump, yaml.safe_dump])
def test_a_loaded_scene_can_be_written_out(tmp_path, dump):
    scene = scene_with_a_file(tmp_path, "points.npy", [[0.25, 0.5]])
    assert pullback.load_scene(write(tmp_path / "again", dump(scene))) == scene


def test_the_server_refuses_a_loaded_key_in_two_cases(client, tmp_path):
    with fails(match="inputs: is given twice"):
        client.evaluate(pullback.load_scene(write(tmp_path / "scene.yaml", YAML + "Inputs: {}")))


def test_a_filled_tensor_has_its_shape_and_one_value(session: pullback.Session) -> None:
    session.update(inputs={"C": {"shape": [2, 2], "fill": 0.1}})
    assert session.inputs("C")["C"].tolist() == [[0.1, 0.1], [0.1, 0.1]]
    with pytest.raises(pullback.Error, match=r"inputs\.C\.fill"):
        session.update(inputs={"C": {"shape": [2, 2], "fill": [1, 2]}})


def test_uniform_draws_keep_to_their_range(session: pullback.Session) -> None:
    session.update(inputs={"C": {"shape": [2, 2], "uniform": {"low": 5, "high": 6, "seed": 2}}})
    drawn = session.inputs("C")["C"]
    assert np.unique(drawn).size == 4 and drawn.min() >= 5 and drawn.max() <= 6


@pytest.mark.parametrize(
    ("keys", "field", "nearest"),
    [
        ({"setings": {}}, "scene", "settings"),
        ({"boxes": [{"corner": [0, 0], "sise": [1, 1]}]}, "boxes[0]", "size"),
        ({"inputs": {"x": {"shape": [1, 2], "normal": {"sd": 1}}}}, "inputs.x.normal", "std"),
        ({"inputs": {"x": {"ffile": "x.npy"}}}, "inputs.x", "file"),
        ({"outputs": ["v", {"name": "x", "lable": "y"}]}, "outputs[1]", "label"),
        ({"frames": {"evry": 2}}, "frames", "every"),
        ({"objective": [{"kind": "linear", "wieght": 1}]}, "objective[0]", "weight"),
        ({"optimizer": {"variables": [{"input": "v", "low": 0}]}}, "optimizer.variables[0]", "lower"),
        ({"inputs": {"x": [[0.5, 0.5]], "gravty": [0, 0]}}, "inputs", "gravity"),
    ],
)
def test_an_unknown_name_gets_the_nearest(
    client: pullback.Client, keys: dict[str, Any], field: str, nearest: str
) -> None:
    with fails(match=f'the nearest is "{nearest}"') as caught:
        client.session(free_particle(**keys))
    assert (caught.value.reason, caught.value.field) == ("UNKNOWN_NAME", field)


def test_a_wrong_choice_lists_the_choices(client: pullback.Client) -> None:
    with fails(match="optimizer.method: must be one of adam, gradient_descent, lbfgs") as caught:
        client.session(free_particle(optimizer={"method": "L-BFGS"}))
    assert (caught.value.reason, caught.value.field, caught.value.value) == (
        "UNKNOWN_NAME",
        "optimizer.method",
        "L-BFGS",
    )


def test_all_outputs_can_be_asked_for_by_name(client: pullback.Client) -> None:
    states = [f"s{i}" for i in range(200)]
    scene = {"simulator": "hybrid", "settings": {"steps": 1, "dt": 1}}
    scene["model"] = {"state": states, "flow": dict.fromkeys(states, 1)}
    names = list(client.evaluate(scene).outputs)
    assert len(names) >= 200 and list(client.evaluate(scene, outputs=names).outputs) == names


@pytest.mark.parametrize(
    ("keys", "field"),
    [
        ({"simulator": None}, "simulator"),
        ({"simulator": 3}, "simulator"),
        ({"settings": [1]}, "settings"),
        ({"settings": {"dt": 1j}}, "settings.dt"),
        ({"inputs": {1: 2}}, "inputs"),
        ({"inputs": {"x": {"shape": [1, 2]}}}, "inputs.x"),
        ({"boxes": {"corner": [0, 0]}}, "boxes"),
        ({"boxes": [{"corner": [0, 0], "size": [1, 1], "spacing": "fine"}]}, "boxes[0].spacing"),
        ({"frames": 5}, "frames"),
        ({"frames": "last"}, "frames"),
        ({"frames": [1.5]}, "frames[0]"),
        ({"frames": [float("nan")]}, "frames[0]"),
        ({"frames": [0, 2**70]}, "frames[1]"),
        ({"frames": {"every": 0}}, "frames.every"),
        ({"by_member": "yes"}, "by_member"),
    ],
)
def test_a_value_of_the_wrong_form_is_named(
    client: pullback.Client, keys: dict[str, Any], field: str
) -> None:
    with fails(match=re.escape(field)) as caught:
        client.session(free_particle(**keys))
    assert caught.value.field == field


def test_saved_inputs_apply_to_a_rollout(session: pullback.Session, tmp_path: Path) -> None:
    saved = {
        "format": "pullback-inputs",
        "version": 1,
        "inputs": {"mass": 2},
        "batch": {"v": [[0, 1], [1, 0]]},
    }
    loaded = pullback.load_inputs(write(tmp_path / "best.json", json.dumps(saved)))
    assert loaded["inputs"]["mass"] == 2
    run = session.rollout(**loaded)
    assert_close(run.outputs["x"][:, 0, 0], [position(STEPS, [0, 1]), position(STEPS, [1, 0])])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (JSON, "format"),
        ('{"format": "pullback-inputs", "version": 1, "inputs": {"v": [1, true]}}', "true or false"),
        ('{"format": "pullback-inputs", "version": 2}', "version"),
        ('{"format": "pullback-inputs", "version": 1, "inputs": {}, "Inputs": {}}', "given twice"),
        ('{"format": "pullback-inputs", "version": 1, "inputs": [1]}', "inputs"),
        ('{"format": "pullback-inputs", "version": 1, "inputs": {"v": [1, [2]]}}', r"inputs\.v"),
    ],
)
def test_other_files_are_not_saved_inputs(tmp_path: Path, text: str, cause: str) -> None:
    with fails(match=cause):
        pullback.load_inputs(write(tmp_path / "best.json", text))


def test_merges_yield_to_own_keys_and_to_earlier_merges(tmp_path: Path) -> None:
    text = "model: {a: &a {p: 1, q: 1}, b: &b {<<: *a, q: 2}, c: {r: 3, <<: [*b, {q: 4, r: 4, s: 4}]}}"
    model = pullback.load_scene(write(tmp_path / "scene.yaml", text))["model"]
    assert (model["b"], model["c"]) == ({"p": 1, "q": 2}, {"p": 1, "q": 2, "r": 3, "s": 4})


def test_a_mapping_may_be_bare_and_a_switch_boolean(client: pullback.Client, tmp_path: Path) -> None:
    text = YAML + "  C: {shape: [2, 2], normal: }\nbatch:\nby_member: false\noutputs: [{name: x, mean: true}]"
    assert client.session(write(tmp_path / "scene.yaml", text)).rollout().outputs["x"].shape == (1, 2)


@pytest.mark.parametrize(
    ("keys", "field"),
    [
        ({"outputs": []}, "outputs"),
        ({"frames": []}, "frames"),
        ({"outputs": [{"name": "x", "elements": []}]}, "outputs[0].elements"),
        ({"objective": [{"kind": "linear", "output": "x", "elements": []}]}, "objective[0].elements"),
        ({"objective": [{"kind": "linear", "output": "x", "frames": []}]}, "objective[0].frames"),
        ({"optimizer": {"variables": []}}, "optimizer.variables"),
        ({"optimizer": {"variables": [{"input": "v", "elements": []}]}}, "optimizer.variables[0].elements"),
        ({"boxes": [{"corner": [0, 0], "size": [1, 1], "count": []}], "inputs": {}}, "boxes[0].count"),
    ],
)
def test_an_empty_list_is_refused(
    client: pullback.Client, tmp_path: Path, keys: dict[str, Any], field: str
) -> None:
    scene = free_particle(**keys)
    for form in (scene, write(tmp_path / "scene.json", json.dumps(scene, default=np.ndarray.tolist))):
        with fails(match="must not be an empty list") as caught:
            client.session(form)
        assert caught.value.field == field


@pytest.mark.parametrize("empty", [[], (), range(0), iter([]), np.flatnonzero([0])])
def test_an_empty_argument_is_refused(session: pullback.Session, empty: Any) -> None:
    with fails(match="^frames: .* empty list"):
        session.rollout(frames=empty)
    with fails(match="^outputs: .* empty list"):
        session.rollout(outputs=empty)
    with fails(match=r"^outputs\[0\]\.elements: .* empty list"):
        session.rollout(outputs=[{"name": "x", "elements": empty}])
    with fails(match="^wrt .* empty list"):
        session.check_gradient(wrt=empty)


@pytest.mark.parametrize(
    "make",
    [
        lambda mask: {"objective": [{"kind": "linear", "output": "x", "elements": mask}]},
        lambda mask: {"outputs": [{"name": "x", "elements": mask}]},
        lambda mask: {"frames": mask},
    ],
)
def test_a_mask_is_not_taken_for_indices(client, make):
    with fails(match="(elements|frames): must .* booleans"):
        client.evaluate(free_particle(), **make(np.array([False])))


def test_a_mask_may_be_a_weight(client):
    term = {"kind": "linear", "output": "x", "weight": np.array([False, True])}
    assert_close(client.evaluate(free_particle(), objective=[term]).loss, position(STEPS)[1])


@pytest.mark.parametrize(
    "more",
    [
        "objective:",
        "wrt:",
        "outputs:",
        "frames:",
        "objective: [{kind: squared_distance, output: x, target: }]",
        "batch: {mass: {shape: [2], uniform: {seed: }}}",
    ],
)
def test_a_key_left_empty_is_refused_through_a_dict_too(client, tmp_path, more):
    path = write(tmp_path / "scene.yaml", YAML + more)
    for scene in (path, pullback.load_scene(path)):
        with fails(match=re.findall(r"\w+", more)[-1]):
            client.evaluate(scene)


def test_a_dict_may_hold_any_sweep(client):
    scene = {**free_particle(), "sweep": {"vary": {"mass": np.linspace(1, 2, 300)}}}
    assert_close(client.evaluate(scene).outputs["x"], [[position(STEPS)]])
