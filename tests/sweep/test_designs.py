"""Grids and samples, and what is done with each design."""

import itertools
import json

import numpy as np
import pytest
from support import assert_close
from sweeps import DROP, height

RANGE = {"low": 0.5, "high": 0.9}


def varied(vary, **keys):
    return {**DROP, "sweep": {"vary": vary, **keys}}


def points(results):
    return np.array([list(result["design"].values()) for result in results])


def test_a_grid_matches_the_closed_form(cli):
    results = cli.sweep(varied({"Restitution": {**RANGE, "count": 5}, "x[0][0]": [3, -1]}))
    assert_close(points(results), list(itertools.product(np.linspace(0.5, 0.9, 5), [3, -1])))
    assert [(result["index"], result["status"]) for result in results] == [(i, "OK") for i in range(10)]
    for result, (restitution, x) in zip(results, points(results), strict=True):
        assert_close(result["outputs"]["x"], [[[x, height(restitution)]]])
        assert_close(result["gradients"]["restitution"], 1.5)
    assert results[0]["version"] in cli.run("--version").stdout
    assert results[0]["device"].startswith(("cpu (", "cuda ("))


def test_a_logarithmic_grid_hits_its_decades(cli):
    results = cli.sweep(varied({"x[0][0]": {"low": 0.01, "high": 100, "count": 5, "log": True}}))
    assert points(results).ravel().tolist() == [0.01, 0.1, 1, 10, 100]


@pytest.mark.parametrize("sampling", ["random", "latin_hypercube", "sobol"])
def test_samples_are_even_and_depend_on_seed_and_index_alone(cli, sampling):
    unit = {"low": 0, "high": 1}
    scene = varied(
        {"x[0][0]": unit, "v[0][0]": unit, "tangential_loss": [0, 0.5]}, sampling=sampling, count=256
    )
    found = points(cli.sweep(scene))
    assert np.abs(found.mean(0) - [0.5, 0.5, 0.25]).max() < 0.06
    assert abs(np.corrcoef(found.T)[0, 1]) < 0.2
    if sampling != "random":
        assert (np.arange(256) == np.sort((found[:, :2] * 256).astype(int), 0).T).all()
    if sampling == "sobol":
        assert len(np.unique((found[:, :2] * 16).astype(int), axis=0)) == 256
    for shard in range(3):
        cli.sweep(scene, "--shard", f"{shard}/3", "--threads", "1", out="shards")
    assert cli.merged("shards") == cli.merged()
    scene["sweep"]["seed"] = 1
    assert not np.isin(points(cli.sweep(scene, out="other"))[:, 0], found).any()


def test_a_design_is_what_eval_gives_with_its_values_written_in(cli):
    scene = {**DROP, "cotangents": {}, "objective": "x[0][1]^2 + restitution[0]", "adjoint_norms": True}
    scene |= {"wrt": ["x", "restitution", "gravity"], "outputs": ["x", "impacts"], "frames": "all"}
    (result,) = cli.sweep({**scene, "sweep": {"vary": {"gravity[*]": [-9], "restitution": [0.6]}}})
    scene["inputs"] = {**DROP["inputs"], "gravity": [-9, -9], "restitution": 0.6}
    alone = json.loads(cli.run("eval", cli.write("alone.json", scene)).stdout)
    keys = "outputs", "gradients", "loss", "adjoint_norms"
    assert {key: result[key] for key in keys} == {key: alone[key] for key in keys}


def test_a_design_fails_or_warns_alone(cli):
    results = cli.sweep(varied({"restitution": [0.5, -1], "x[0][1]": [1.25, 3.2]}))
    assert [result["status"] for result in results] == ["OK", "OK", "INVALID_ARGUMENT", "INVALID_ARGUMENT"]
    assert [result.get("warnings") for result in results] == [None, ["EVENT_AT_END"], None, None]
    assert results[2]["message"].startswith("inputs.restitution is -1, but")
    assert results[2]["outputs"] == results[2]["gradients"] == {}


def test_a_models_input_may_come_from_the_designs_alone(cli):
    scene = {
        "simulator": "hybrid",
        "settings": {"steps": 1, "dt": 1},
        "model": {"state": ["y"], "flow": {"y": "-k * y"}},
        "inputs": {"y": 1},
        "sweep": {"vary": {"k": [1, 2]}},
    }
    assert_close([result["outputs"]["y"][0] for result in cli.sweep(scene)], np.exp([-1, -2]), 1e-7)


@pytest.mark.parametrize("batch", [{}, {"tangential_loss": [0, 0.1]}])
def test_each_design_is_optimised_and_the_best_can_be_used(cli, batch):
    scene = {**varied({"x[0][1]": [1.25, 1.5], "restitution": [0.5, 0.9]}), "cotangents": {}, "batch": batch}
    scene["objective"] = "(x[0][1] - 0.6)^2 + inputs.x[0][1]"
    scene["optimizer"] = {"method": "lbfgs", "variables": ["restitution"], "tolerance": 1e-7}
    results = cli.sweep(scene)
    assert_close([result["best_inputs"]["restitution"] for result in results[:2]], [0.7, 0.7], 1e-7)
    assert results[0]["stop_reason"] == "converged"
    cli.run("report", "out", "--best-inputs", "best.json")
    assert json.loads(cli.run("eval", "scene.yaml", "--inputs", "best.json").stdout)["loss"] == min(
        result["loss"] for result in results
    )
    scene["sweep"]["optimize"] = False
    assert "best_inputs" not in cli.sweep(scene, out="plain")[0]


@pytest.mark.parametrize(
    ("sweep", "words"),
    [
        ({}, "it has no designs"),
        ({"vary": {"restitutoin": [1]}}, "scene.yaml:1: sweep.vary.restitutoin: must name an input"),
        ({"vary": {"dt": [1]}}, "sweep.vary.dt: is a setting"),
        ({"vary": {"restitution": RANGE}}, "count"),
        ({"vary": {"restitution": 1}}, "a list of values, or a range"),
        ({"vary": {"restitution": [1]}, "count": 5}, "sweep.count: needs a `sampling`"),
        ({"vary": {"restitution": {"low": 1, "high": 0, "count": 2}}}, "at least `low`"),
        ({"vary": {"gravity": [1]}}, "a column is gravity, but that input has shape [2], so takes 1 index"),
        ({"vary": {"x[1][0]": [1]}}, "outside the input's shape, [1, 2]"),
        ({"vary": {"x[0]": [1]}}, "takes 2 indices"),
        ({"vary": {"x[0][1]": [1], "x[*][*]": [2]}}, "another column sets that number too"),
        ({"vary": {"bump_height[*]": [1]}}, "has no such elements"),
        ({"vary": {"x[0][*]": {**RANGE, "count": 10**9}}}, "the grid has more than"),
        ({"table": "absent.csv"}, "cannot read absent.csv"),
    ],
)
def test_a_fault_is_named_before_anything_is_written(cli, sweep, words):
    assert words in cli.refusal("sweep", cli.write("scene.yaml", {**DROP, "sweep": sweep}), "--out", "out")
    assert not (cli.folder / "out").exists()


def test_what_would_spoil_every_design_is_refused(cli):
    scene = {**varied({"restitution[0]": [0.5]}), "cotangents": {}, "objective": "x[0][1]"}
    scene["optimizer"] = {"variables": ["restitution"]}
    assert "give it as [1] there too" in cli.refusal("sweep", cli.write("a.json", scene), "--out", "out")
    springs = {
        "simulator": "springs",
        "settings": {"steps": 1, "dt": 0.1},
        "sweep": {"vary": {"stiffness": [1]}},
    }
    springs["inputs"] = {"x": [[0, 0], [1, 0]], "edges": [[0, 5]], "rest_length": 1}
    assert "inputs.edges[0]" in cli.refusal("job", cli.write("b.json", springs), "--shards", "1")


def test_the_best_inputs_keep_those_that_the_sweep_was_given(cli):
    scene = {**varied({"restitution": [0.5]}), "cotangents": {}, "objective": "(x[0][1] - 0.6)^2"}
    scene["optimizer"] = {"variables": ["restitution"], "iterations": 2}
    given = {
        "format": "pullback-inputs",
        "version": 1,
        "iteration": 0,
        "loss": 0,
        "inputs": {"gravity": [0, -12]},
        "batch": {},
    }
    (result,) = cli.sweep(scene, "--inputs", cli.write("given.json", given))
    assert "starting restitution" in cli.run("report", "out", "--best-inputs", "best.json").stdout
    assert json.loads(cli.run("eval", "scene.yaml", "--inputs", "best.json").stdout)["loss"] == result["loss"]
