"""Sweeps that Python starts."""

import numpy as np
import pandas as pd
import pullback
import pytest
from support import assert_close, fails
from sweeps import DROP, height


@pytest.mark.parametrize("table", [dict, pd.DataFrame])
def test_each_design_has_its_result_or_its_error(client, table):
    restitution = np.concatenate([-np.ones(1500), np.linspace(0.5, 0.9, 1500)])
    result = client.sweep(DROP, table({"restitution": restitution, "x[0][0]": np.arange(3000)}))
    assert list(result.failures) == list(range(1500)) and result.failures[0].field == "inputs.restitution"
    assert not result.outputs["x"][:1500].any() and np.isnan(result.loss).all()
    assert_close(result.outputs["x"][1500:, 0, 0].T, [np.arange(1500, 3000), height(restitution[1500:])])
    assert_close(result.gradients["restitution"][1500:], np.full(1500, 1.5))


def test_each_design_may_first_be_optimised(client):
    optimizer = {"method": "lbfgs", "variables": ["restitution"]}
    designs = {"restitution": [0.55, 0.9]}
    scene = {**DROP, "optimizer": optimizer}
    assert_close(client.sweep(scene, designs, objective="x[0][1]").loss, height(np.array([0.55, 0.9])))
    result = client.sweep(scene, designs, objective="(x[0][1] - 0.6)^2", optimizer={})
    assert_close(result.best_inputs["restitution"], [0.7, 0.7], 1e-8)


@pytest.mark.parametrize("designs", [{}, [1], {"restitution": 1}, {"restitution": [1], "x[0][0]": [1, 2]}])
def test_designs_must_be_a_table(client, designs):
    with fails(match="^designs is .* all of one length"):
        client.sweep(DROP, designs)


def test_a_files_own_sweep_runs_into_a_folder(cli, server):
    path = cli.folder / cli.write("scene.json", {**DROP, "sweep": {"vary": {"restitution": [0.5, 0.9]}}})
    for name, servers in {"here": [], "pool": [server.address]}.items():
        frame = pullback.sweep(path, cli.folder / name, servers=servers, binary=cli.binary)
        assert_close(frame["outputs.x[0][0][1]"], height(frame.restitution))
        assert len(cli.results(name)) == 2
    table = cli.folder / cli.write("designs.csv", "restitution\n0.6\n")
    with fails(match="holds a different sweep"):
        pullback.sweep(path, cli.folder / "here", designs=table, binary=cli.binary)


def test_a_column_may_not_come_twice(client):
    with fails(match="restitution"):
        client.sweep(DROP, pd.DataFrame([[0.5, 0.6]], columns=["restitution"] * 2))


def test_the_commands_messages_arrive_whole(cli):
    path = cli.folder / cli.write("scene.json", DROP)
    table = cli.folder / cli.write("designs.csv", "restitution,speed\n0.6,1\n")
    with pytest.warns(UserWarning, match="only label the designs: speed$"):
        pullback.sweep(path, cli.folder / "out", designs=table, binary=cli.binary)
    cli.write("broken.py", "def step(:\n")
    path = cli.folder / cli.write("broken.json", {"simulator": "program", "model": {"file": "broken.py"}})
    with fails(match=r"(?s)broken\.py.*\^"):
        pullback.sweep(path, cli.folder / "other", designs=table, binary=cli.binary)
    with fails(match="^scene is .* a file's path"):
        pullback.sweep(DROP, cli.folder / "other", binary=cli.binary)


def test_the_best_inputs_of_a_sweep_with_no_objective_have_no_loss(cli):
    path = cli.folder / cli.write("scene.json", {**DROP, "sweep": {"vary": {"restitution": [0.9, 0.5]}}})
    pullback.sweep(path, cli.folder / "out", binary=cli.binary)
    cli.run("report", "out", "--by", "outputs.x[0][0][1]", "--best-inputs", "best.json")
    assert '"loss"' not in (cli.folder / "best.json").read_text()
    assert_close(pullback.load_inputs(cli.folder / "best.json")["inputs"]["restitution"], 0.5)
