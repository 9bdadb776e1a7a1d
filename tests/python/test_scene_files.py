"""Scene files as people save them, on which the command line and the Python client must agree."""

import json
import os
from typing import Any

import numpy as np
import pullback
import pytest
from file_samples import Clients, holder
from scene_samples import END, GRADIENTS, HYBRID, LOSS, REFUSED, SAME, YAML
from support import assert_close, fails, muscle_block


@pytest.mark.parametrize("case", SAME)
def test_a_file_gives_the_result_of_a_clean_one(both: Clients, case: str) -> None:
    result = both.evaluate(both.write(SAME[case], "Scene.YML"))
    assert result.outputs.keys() == {"x", "v"} and result.gradients.keys() == GRADIENTS.keys()
    assert_close(result.outputs["x"][10], [END])
    assert_close(result.loss, LOSS)
    for name, gradient in GRADIENTS.items():
        assert_close(result.gradients[name], gradient)


@pytest.mark.parametrize("case", REFUSED)
def test_a_fault_is_named_with_its_file_and_line(both: Clients, case: str) -> None:
    text, line, cause = REFUSED[case]
    path = both.folder / both.write(text, "scene.yaml")
    done = both.run("eval", path.name)
    assert (done.returncode, done.stdout) == (1, "")
    with pytest.raises(pullback.Error) as caught:
        both.client.evaluate(path)
    for message in (done.stderr.removeprefix("pullback: "), str(caught.value)):
        assert message.startswith(f"{path}:{line}: ") and cause in message


def test_a_models_own_names_match_exactly_first(both: Clients) -> None:
    result = both.evaluate(both.write(HYBRID + "objective: ab + 10 * AB\nwrt: [m, M]"))
    assert_close([result.outputs["ab"], result.outputs["AB"]], [[2], [3]])
    assert_close([result.gradients["m"], result.gradients["M"]], [1, 10])


def test_names_outside_a_models_equations_follow_them(both: Clients) -> None:
    text = """
    Simulator: Hybrid
    Settings: {Steps: 8, DT: 0.1, Solver: TSIT5}
    Model:
      State: [Y, v]
      Let: {pull: -g}
      Flow: {y: v, V: pull}
      Events: [{When: Y, Direction: Falling, Set: {V: -E * v}}]
    Inputs: {y: 1.25, G: 10, e: 0.8}
    Outputs: [{Name: y, Label: Height}]
    Cotangents: {HEIGHT: [1]}
    Wrt: [y, e]
    """
    result = both.evaluate(both.write(text))
    assert_close(result.outputs["Height"], [0.75], 1e-9)
    assert_close([result.gradients["Y"], result.gradients["E"]], [0.28, 1.5], 1e-9)


def test_an_input_that_a_model_does_not_read_keeps_its_name(both: Clients) -> None:
    path = both.folder / both.write(HYBRID.replace("AB: M", "AB: m") + "objective: M * ab")
    assert_close(json.loads(both.run("eval", path.name).stdout)["loss"], 6)
    with pytest.warns(pullback.SimulationWarning, match="no input called M"):
        assert_close(both.client.evaluate(path).loss, 6)


def test_boxes_families_and_optimisers_take_any_case(both: Clients) -> None:
    variables = ["policy_w0", {"input": "policy_b0", "lower": -1}]
    optimizer = {"method": "adam", "iterations": 2, "variables": variables}
    scene = muscle_block(objective=[{"kind": "linear", "output": "x"}], optimizer=optimizer)
    clean = both.client.optimize(scene)
    shouted = json.loads(json.dumps(scene).upper())
    assert both.run("optimize", shouted).returncode == 0
    saved = pullback.load_inputs(both.folder / "scene.best.json")["inputs"]
    for best in (saved, both.client.optimize(shouted).best_inputs):
        assert best.keys() == {"policy_w0", "policy_b0"}
        assert_close(best["policy_w0"], clean.best_inputs["policy_w0"], 0)
    assert shouted["INPUTS"]["POLICY_B0"] == [0.1, -0.2]


def test_a_label_may_be_a_number(both: Clients) -> None:
    result = both.evaluate(both.write(YAML.replace("mean: true", "label: 7")))
    assert result.outputs.keys() == {"x", "7"}


@pytest.mark.parametrize("case", SAME)
def test_load_scene_gives_a_dict_that_stands_for_the_file(both: Clients, case: str) -> None:
    scene = pullback.load_scene(both.folder / both.write(SAME[case]))
    assert {"simulator", "inputs"} <= {key.lower() for key in scene}
    assert_close(both.client.evaluate(scene).loss, LOSS)


def test_a_session_gives_a_line_only_for_the_files_own_values(both: Clients) -> None:
    text = YAML.replace("all", "[11]") + "optimizer:\n  variables: [v]\n  learning_rate: -1\n"
    session = both.client.session(both.folder / both.write(text, "scene.yaml"))
    with fails(match=r"scene\.yaml:13: frames"):
        session.rollout()
    with fails(match=r"scene\.yaml:20: optimizer\.learning_rate is -1"):
        session.optimize()
    with fails(match="^frames"):
        session.rollout(frames=[12])
    with fails(match=r"^inputs\.gravity"):
        session.rollout(frames=[1], inputs={"gravity": 1})
    with fails(match=r"^optimizer\.learning_rate is -2"):
        session.optimize(optimizer={"learning_rate": -2})


def test_a_failed_member_is_named_with_its_line(both: Clients) -> None:
    path = both.folder / both.write(YAML.split("objective")[0] + "batch:\n  mass:\n  - 1\n  - -1")
    with fails(match=r"sample:17: member 1 failed.*batch\.mass\[1\] is -1"):
        both.client.evaluate(path)


@pytest.mark.parametrize("name", ["Data/Field.NPY", "data/field.npy", r".\DATA\field.Npy"])
def test_a_file_is_found_as_on_windows(both: Clients, name: str) -> None:
    (both.folder / "Data").mkdir()
    with open(both.folder / "Data/Field.NPY", "wb") as file:
        np.save(file, [[1, 2]])
    assert_close(both.read(file=name), [[1, 2]], 0)


def test_files_that_differ_only_in_case_need_their_exact_names(both: Clients) -> None:
    np.save(both.folder / "ab.npy", [[1]])
    np.save(both.folder / "AB.npy", [[2]])
    assert_close(both.read(file="AB.npy"), [[2]], 0)
    for message in both.refusals(holder({"file": "Ab.npy"})):
        assert "`Ab.npy` could be `AB.npy` or `ab.npy`" in message


def test_a_scene_has_at_most_256_mib(both: Clients) -> None:
    path = both.folder / both.write(YAML)
    os.truncate(path, (256 << 20) + 1)
    assert "larger than 256 MiB" in both.run("eval", path.name).stderr
    with fails(match="larger than 256 MiB"):
        pullback.load_scene(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_saved_inputs_may_be_edited(both: Clients, encoding: str) -> None:
    text = '{"Format": "pullback-inputs", "Version": 1, // 5" [a]\r\n"Inputs": {"v": [0, 1e0,],}}'
    name = both.write(text.encode(encoding), "best.json")
    assert pullback.load_inputs(both.folder / name)["inputs"]["v"].tolist() == [0, 1]
    done = both.run("eval", both.write(SAME["yaml-upper-case"]), "--inputs", name)
    assert_close(json.loads(done.stdout)["outputs"]["x"][10], [[0.5, 0.589]])


@pytest.mark.parametrize(
    ("keys", "cause"),
    [({"input": {}}, '"input" is no known key'), ({"batch": {"v": [1]}}, "is in `inputs` too")],
)
def test_a_fault_in_saved_inputs_has_its_line(both: Clients, keys: dict[str, Any], cause: str) -> None:
    text = '{"format": "pullback-inputs", "version": 1, "inputs": {"v": 1},\n' + json.dumps(keys)[1:]
    name = both.write(text, "best.json")
    with fails() as caught:
        pullback.load_inputs(both.folder / name)
    message = both.run("eval", both.write(YAML), "--inputs", name).stderr
    assert "best.json:2: " in message and cause in message
    assert "best.json: " in str(caught.value) and cause in str(caught.value)
