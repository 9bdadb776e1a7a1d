"""Outputs with no frame axis, integer outputs, reports and models, through the client."""

import json
import pickle
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pullback
import pytest
from pullback.v1 import tensor_pb2
from support import assert_close, graze

pytestmark = pytest.mark.filterwarnings("error::pullback.SimulationWarning")


def drop(**keys: Any) -> dict[str, Any]:
    """It lands at t = 0.5 with speed 5, is at y = 0.75 at the end, t = 0.8, and would land again at 1.3."""
    return {
        "simulator": "bounce",
        "settings": {"steps": 4, "dt": 0.2, "max_impacts": 3},
        "inputs": {"x": [[0, 1.25]], "v": [0, 0], "restitution": 0.8, "gravity": [0, -10]},
        **keys,
    }


def test_frameless_outputs_stand_beside_the_others(client: pullback.Client) -> None:
    scene = drop(frames=[0, 4])
    run = client.session(scene).rollout()
    assert run.frames.tolist() == [0, 4]
    assert_close(run.outputs["x"], [[[0, 1.25]], [[0, 0.75]]])
    assert_close(run.outputs["impact_time"], [[0.5, 0, 0]])
    assert (run.outputs["impacts"].dtype, run.outputs["impacts"].tolist()) == (np.int32, [1])
    assert all(array.flags.writeable for array in run.outputs.values())

    evaluated, layouts = client.evaluate(scene).outputs, client.estimate(scene).outputs
    assert run.outputs.keys() == evaluated.keys() == set(layouts)
    for name, array in run.outputs.items():
        np.testing.assert_array_equal(evaluated[name], array, strict=True)
        assert tuple(layouts[name].shape) == array.shape
        assert (layouts[name].dtype == tensor_pb2.D_TYPE_INT32) == (array.dtype == np.int32)


def test_a_selection_may_have_only_frameless_outputs(client: pullback.Client) -> None:
    session = client.session(drop())
    outputs = ["impact_time", {"name": "impacts", "mean": True}]
    run = session.rollout(inputs={"x": [[0, 1.25], [0, 20]]}, outputs=outputs, frames="all")
    assert run.frames.size == 0
    assert_close(run.outputs["impact_time"], [[0.5, 0, 0], [0, 0, 0]])
    assert_close(run.outputs["impacts"], 0.5)


def test_a_batch_has_them_by_member_with_zeros_for_a_failed_one(client: pullback.Client) -> None:
    heights = [[[0, 1.25]], [[0, -1]], [[0, 1.8]]]
    run = client.session(drop()).rollout(batch={"x": heights}, frames="all", allow_failures=True)
    assert list(run.failures) == [1]
    assert run.outputs["x"].shape == (3, 5, 1, 2)
    assert_close(run.outputs["impact_time"], [[[0.5, 0, 0]], [[0, 0, 0]], [[0.6, 0, 0]]])
    assert run.outputs["impacts"].tolist() == [[1], [0], [1]]
    assert run.report.events == 2


def test_large_frameless_outputs_come_in_chunks(client: pullback.Client) -> None:
    times = np.linspace(0.4, 0.7, 30_001)  # An odd count of int32 leaves the next tensor unaligned.
    x = np.stack([times, 5 * times**2], axis=1)
    run = client.session(drop()).rollout(inputs={"x": x}, settings={"max_impacts": 10}, frames=[0, 4])
    assert run.outputs["impact_x"].nbytes > 4 * 2**20
    assert_close(run.outputs["x"][0], x, 0)
    assert_close(run.outputs["impact_time"][:, 0], times)
    assert_close(run.outputs["impact_x"][:, 0, 0], times)
    assert run.outputs["impacts"].sum() == run.report.events == times.size


def test_derivatives_pass_through_frameless_outputs_and_are_zero_for_integers(
    client: pullback.Client,
) -> None:
    # The impact's time is sqrt(2 y / g), whose derivative by y is 1 / (g t).
    run = client.session(drop()).rollout(frames="all", keep_tape=True)
    assert_close(run.vjp({"impact_time": [[1, 0, 0]], "impacts": [7]}, wrt=["x"])["x"], [[0, 0.2]])
    assert_close(run.vjp({"impacts": [7], "status": [0.5]}, wrt=["x"])["x"], [[0, 0]], 0)
    tangents = run.jvp({"x": [[0, 1]]})
    assert_close(tangents["impact_time"], [[0.2, 0, 0]])
    assert tangents["impacts"].tolist() == tangents["status"].tolist() == [0]


def test_a_resumed_rollout_keeps_the_integer_state(client: pullback.Client) -> None:
    session = client.session(drop())
    session.rollout()
    second = session.rollout(resume=True)
    whole = session.rollout(settings={"steps": 8})
    assert second.outputs["impacts"].tolist() == whole.outputs["impacts"].tolist() == [2]
    assert_close(second.outputs["x"], whole.outputs["x"])


def test_schemas_mark_frameless_outputs_and_models(client: pullback.Client) -> None:
    bounce = client.describe("bounce")
    marks = {output.name: (output.frameless, output.integer, output.state) for output in bounce.outputs}
    assert marks["x"] == (False, False, True)
    assert marks["impact_time"] == (True, False, False)
    assert marks["impacts"] == (True, True, True)
    assert client.describe("hybrid").takes_model and not bounce.takes_model


def test_a_report_counts_the_events(client: pullback.Client) -> None:
    for report in (
        client.evaluate(drop()).report,
        client.session(drop()).rollout().report,
        client.check_gradient(drop(), wrt=["x"]).report,
    ):
        assert (report.events, report.warnings) == (1, [])
        assert report.smallest_approach_speed == pytest.approx(5, rel=1e-12)
    report = client.evaluate(drop(settings={"steps": 1, "dt": 0.1})).report
    assert (report.events, report.smallest_approach_speed) == (0, None)


def test_each_call_issues_its_warnings_once_at_the_callers_line(client: pullback.Client) -> None:
    session = client.session(graze(objective=[{"kind": "linear", "output": "x"}], wrt=["x"]))
    still = {"variables": ["restitution"], "iterations": 3}
    for call in (
        lambda: client.evaluate(graze()),
        lambda: client.check_gradient(graze(), wrt=["x"]),
        lambda: client.optimize(graze(), objective=[{"kind": "linear", "output": "x"}], optimizer=still),
        lambda: session.rollout(),
        lambda: session.check_gradient(),
        lambda: session.optimize(optimizer=still),
    ):
        with pytest.warns(pullback.SimulationWarning, match="^GRAZE: ") as caught:
            result = call()
        assert [entry.message for entry in caught] == getattr(result, "best_report", result.report).warnings
        assert {entry.filename for entry in caught} == {__file__}


def test_a_warning_names_its_member_and_can_be_an_exception(client: pullback.Client) -> None:
    heights = [[[0, 1]], [[0, 0.3 - 1e-12]], [[0, 0.3 - 2e-12]]]
    with pytest.raises(pullback.SimulationWarning, match=r"\(and 1 more\)$") as caught:
        client.session(graze()).rollout(batch={"x": heights})
    warning = pickle.loads(pickle.dumps(caught.value))
    assert (warning.reason, warning.member, warning.count) == ("GRAZE", 1, 2)


@pytest.mark.parametrize(("rate", "best", "reasons"), [(0.05, 1, []), (1, 0, ["GRAZE"])])
def test_an_optimisation_warns_only_of_its_best_iteration(
    client: pullback.Client, rate: float, best: int, reasons: list[str]
) -> None:
    # Either step lifts the path clear of the bump, but the long one overshoots.
    objective = [{"kind": "squared_distance", "input": "x", "target": [0, 0.4]}]
    optimizer = {"variables": ["x"], "iterations": 1, "learning_rate": rate}
    states: list[pullback.Optimization] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = client.optimize(graze(), objective=objective, optimizer=optimizer, on_progress=states.append)
    assert [state.report.events for state in states] == [1, 0]
    assert result.best_iteration == best
    assert [warning.reason for warning in result.best_report.warnings] == reasons
    assert [entry.message for entry in caught] == result.best_report.warnings


MODEL = """\
simulator: hybrid
settings: {steps: 1, dt: 1}
model:
  state: [y, n, on]
  let: {off: no}
  flow: {y: on, n: -g}
  events:
    - {when: t - off, direction: rising, set: {on: 0, n: "max(n, -1)"}}
inputs: {y: 0, n: 0, on: 2, no: 0.25, g: 1e1}
"""


def test_a_model_arrives_intact_from_yaml_and_json(client: pullback.Client, tmp_path: Path) -> None:
    (tmp_path / "scene.yaml").write_text(MODEL)
    (tmp_path / "scene.json").write_text(json.dumps(pullback.load_scene(tmp_path / "scene.yaml")))
    for name in ("scene.yaml", "scene.json"):
        outputs = client.evaluate(tmp_path / name).outputs
        assert_close([outputs["y"], outputs["n"], outputs["on"]], [[0.5], [-8.5], [0]])
