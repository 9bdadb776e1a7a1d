"""The JSON Schema of scene files, which `pullback schema` prints."""

import json
import subprocess
from pathlib import Path
from typing import Any

import pullback
import pytest
from jsonschema import Draft7Validator
from support import ROOT

TEXT = (ROOT / "docs/scene.schema.json").read_text(encoding="utf-8")
SCHEMA = json.loads(TEXT)
VALIDATOR = Draft7Validator(SCHEMA)
CASES = {path.stem: json.loads(path.read_text()) for path in sorted((ROOT / "tests/cases").glob("*.json"))}
MPM = {"simulator": "mpm", "settings": {"grid": 16, "dt": 0.01, "steps": 1}}
HYBRID = {"simulator": "hybrid", "settings": {"dt": 0.01, "steps": 1}, "model": {"state": ["y"]}}

PROGRAM = {"simulator": "program", "settings": {"dt": 0.01, "steps": 1, "mine": 3}, "model": {"file": "a.py"}}


def faults(scene: Any) -> list[str]:
    return [error.json_path for error in VALIDATOR.iter_errors(scene)]


def test_the_committed_schema_is_current(binary: str) -> None:
    printed = subprocess.run([binary, "schema"], capture_output=True, check=True, timeout=120).stdout
    assert printed.decode() == TEXT, "run `build/bin/pullback schema > docs/scene.schema.json`"
    Draft7Validator.check_schema(SCHEMA)


@pytest.mark.parametrize("path", sorted((ROOT / "examples").rglob("*.yaml")), ids=lambda path: path.stem)
def test_an_example_is_valid(path: Path) -> None:
    assert faults(pullback.load_scene(path)) == []


@pytest.mark.parametrize("case", [name for name, case in CASES.items() if "error" not in case["expect"]])
def test_a_reference_case_is_valid(case: str) -> None:
    assert faults(CASES[case]["request"]) == []


@pytest.mark.parametrize(
    "scene",
    [
        {**MPM, "$schema": "scene.schema.json", "batch": None, "objective": "x[0][0]"},
        {**MPM, "inputs": {"policy_w12": 0}, "wrt": ["policy_w0", "policy_b3"]},
        {**MPM, "outputs": [{"name": "x", "label": "mine"}], "cotangents": {"mine": 1}},
        {**HYBRID, "inputs": {"mine": 1}, "outputs": ["y"], "wrt": ["mine"]},
        {**PROGRAM, "inputs": {"u": 1}, "outputs": ["u"], "wrt": ["u"]},
    ],
)
def test_a_users_own_names_are_valid(scene: dict[str, Any]) -> None:
    assert faults(scene) == []


@pytest.mark.parametrize(
    ("scene", "place"),
    [
        (CASES["mpm2d-error-misspelt"]["request"], "$.inputs"),
        ({**MPM, "simulator": "mmp"}, "$.simulator"),
        ({**MPM, "input": {}}, "$"),
        ({**MPM, "settings": {**MPM["settings"], "gird": 1}}, "$.settings"),
        ({**MPM, "settings": {"grid": 16, "dt": 0.01}}, "$.settings"),
        ({**MPM, "settings": {**MPM["settings"], "dt": 0}}, "$.settings.dt"),
        ({**MPM, "settings": {**MPM["settings"], "steps": 1.5}}, "$.settings.steps"),
        ({**MPM, "settings": {**MPM["settings"], "precision": "double"}}, "$.settings.precision"),
        ({**MPM, "inputs": {"mass": -1}}, "$.inputs.mass"),
        ({**MPM, "inputs": {"x": [["1"]]}}, "$.inputs.x[0][0]"),
        ({**MPM, "inputs": {"x": {"shape": [1], "normal": {"sd": 1}}}}, "$.inputs.x.normal"),
        ({**MPM, "inputs": {"policy_w": 0}}, "$.inputs"),
        ({**MPM, "batch": {"restitution": [1]}}, "$.batch"),
        (
            {**MPM, "boxes": [{"corner": [], "size": [], "count": [1], "inputs": {"mas": 1}}]},
            "$.boxes[0].inputs",
        ),
        ({**MPM, "outputs": ["x", "vv"]}, "$.outputs[1]"),
        ({**MPM, "outputs": [{"name": "vv"}]}, "$.outputs[0].name"),
        ({**MPM, "cotangents": {"vv": 1}}, "$.cotangents"),
        ({**MPM, "wrt": ["gravty"]}, "$.wrt[0]"),
        ({**MPM, "objective": [{"kind": "linear", "output": "vv"}]}, "$.objective[0].output"),
        ({**MPM, "optimizer": {"variables": [{"input": "vv"}]}}, "$.optimizer.variables[0].input"),
        ({**MPM, "model": HYBRID["model"]}, "$.model"),
        ({**PROGRAM, "model": {"file": "a.py", "source": ""}}, "$.model"),
        ({**HYBRID, "model": {"state": ["y"], "flows": {}}}, "$.model"),
    ],
)
def test_a_mistake_is_marked_where_it_is(scene: dict[str, Any], place: str) -> None:
    assert faults(scene) == [place]


def test_each_setting_and_input_has_its_help_unit_and_default(client: pullback.Client) -> None:
    for simulator in client.simulators():
        for group in ("settings", "inputs"):
            properties = SCHEMA["definitions"][f"{simulator.name}.{group}"]["properties"]
            for item in getattr(simulator, group):
                description = properties[item.name.replace("#", "0")]["description"]
                assert description.startswith(item.help) and item.unit in description
                assert "Default: " in description or description.endswith(" Required.")
    assert SCHEMA["definitions"]["mpm.settings"]["properties"]["precision"]["default"] == "float64"
    assert SCHEMA["definitions"]["mpm.inputs"]["properties"]["mass"]["default"] == 1


@pytest.mark.parametrize(
    ("definition", "keys"),
    [
        (None, {"?": 1}),
        ("tensor", {"inputs": {"x": {"?": 1}}}),
        *((draw, {"inputs": {"x": {"shape": [], draw: {"?": 1}}}}) for draw in ("normal", "uniform", "path")),
        ("box", {"boxes": [{"?": 1}]}),
        ("output", {"outputs": [{"?": 1}]}),
        ("term", {"objective": [{"?": 1}]}),
        ("optimizer", {"optimizer": {"?": 1}}),
        ("variable", {"optimizer": {"variables": [{"?": 1}]}}),
    ],
)
def test_it_has_the_keys_that_the_contract_has(
    client: pullback.Client, definition: str | None, keys: Any
) -> None:
    """The Python client takes its keys from the contract, and lists them when it refuses another."""
    with pytest.raises(pullback.Error) as caught:
        client.estimate({**MPM, **keys})
    known = caught.value.rule.removeprefix("must be one of ").split(", ")
    assert (SCHEMA["definitions"][definition] if definition else SCHEMA)["properties"].keys() == set(known)
