"""With default settings, studies give the right answer or an error."""

import numpy as np
import pullback
import pytest
from pullback.v1 import service_pb2
from support import assert_close, fails, free_particle
from sweeps import DROP


def fit(start, truth, scale="linear", loss_unit=1.0):
    """A spring's deflection under a load, which is 1 at the true stiffness."""
    return {
        "simulator": "hybrid",
        "settings": {"steps": 1, "dt": 1},
        "model": {"state": ["y"], "flow": {"y": f"{truth} / k"}},
        "inputs": {"k": start},
        "objective": f"{loss_unit} * (y - 1)^2",
        "optimizer": {"variables": [{"input": "k", "scale": scale}]},
    }


@pytest.mark.parametrize("method", ["adam", "gradient_descent", "lbfgs"])
@pytest.mark.parametrize(("start", "loss_unit"), [(3e4, 1), (3e-7, 1), (3e4, 1e-14), (3, 1e12)])
def test_default_steps_follow_the_variables_size(client, method, start, loss_unit):
    result = client.optimize(fit(start, 1.5 * start, loss_unit=loss_unit), optimizer={"method": method})
    assert result.best_inputs["k"] == pytest.approx(
        1.5 * start, rel=0.06 if method == "gradient_descent" else 0.01
    )


def test_a_log_scale_moves_by_factors_within_its_bounds(client, cli):
    scene = fit(3e4, 1e3, "log")
    assert client.optimize(scene).best_inputs["k"] == pytest.approx(1e3, rel=0.05)
    one_step = client.optimize(scene, optimizer={"iterations": 1, "learning_rate": np.log(2)})
    assert one_step.best_inputs["k"] == pytest.approx(1.5e4)
    scene["optimizer"]["variables"][0]["lower"] = 7e3
    cli.run("optimize", cli.write("fit.json", scene))
    assert pullback.load_inputs(cli.folder / "fit.best.json")["inputs"]["k"] == pytest.approx(7e3, rel=1e-14)
    with fails(match=r"variables\[0\].scale"):
        client.optimize(fit(-1, 1, "log"))


@pytest.mark.parametrize("offset", ["", "+ 3"])
def test_lbfgs_has_converged_at_the_limit_of_rounding(client, offset):
    objective = f"(x[0][0] - 0.613)^2 + 7 * (x[0][1] - 0.571)^2 {offset}"
    result = client.optimize(
        free_particle(objective=objective), optimizer={"method": "lbfgs", "variables": ["v"]}
    )
    assert result.stop_reason == "converged"


def test_a_frictionless_particle_is_aimed_by_its_true_motion(client):
    scene = {
        "simulator": "bounce",
        "settings": {"steps": 1, "dt": 5},
        "inputs": {"x": [[0, 1]], "v": [2, 0], "gravity": [0, -10], "restitution": 0.3},
        "objective": "(x[0][0] - 5)^2",
        "optimizer": {"method": "lbfgs", "variables": ["v"]},
    }
    assert_close(client.optimize(scene).best_inputs["v"][0], 1, 1e-7)


@pytest.mark.parametrize("scale", [1e-9, 1.0])
def test_the_gradient_check_judges_at_the_problems_scale(client, scale):
    scene = {
        "simulator": "hybrid",
        "settings": {"steps": 1, "dt": 50},
        "model": {"state": ["q"], "flow": {"q": "a * cos(w * t)"}},
        "inputs": {"a": scale, "w": 1},
        "objective": "q",
    }
    for comparison in client.check_gradient(scene, wrt=["a", "w"]).comparisons:
        assert comparison.verdict == "agrees"
        assert comparison.vjp == pytest.approx(comparison.finite_difference, rel=1e-5, abs=0)
    # A step in the loss has no derivative to find, however small it is.
    assert not client.check_gradient(scene, objective="q + a * (w >= 1) / 1000", wrt=["w"]).passed


def test_an_objective_may_not_read_an_event_that_never_happened(client, cli):
    scene = {key: DROP[key] for key in ("simulator", "settings", "inputs")}
    second = {"kind": "linear", "output": "impact_time"}
    for objective in ("impact_time[0][1]", [second]):
        with pytest.raises(pullback.SimulationError, match="never happened"):
            client.evaluate(scene, objective=objective)
    first_alone = [{**second, "weight": [1] + [0] * 15}]
    assert_close(client.evaluate(scene, objective=first_alone).loss, 0.5)
    assert client.evaluate(scene, objective="if(impacts[0] > 1, impact_time[0][1], 9)").loss == 9
    sweep = {"objective": "impact_time[0][0]", "sweep": {"vary": {"x[0][1]": [1.25, 99]}}}
    assert [result["status"] for result in cli.sweep(scene | sweep)] == ["OK", "FAILED_PRECONDITION"]


def test_boxes_give_particles_their_cells_volume_unless_the_scene_has_a_say(client):
    boxes = [{"corner": [0.4, 0.4], "size": [0.2, 0.1], "count": count} for count in ([1, 1], [2, 1])]
    scene = free_particle(boxes=boxes, inputs={})
    for values in client.session(scene).inputs("mass", "volume").values():
        assert_close(values, [0.02, 0.01, 0.01])
    assert_close(client.session(scene | {"inputs": {"mass": 2}}).inputs("volume")["volume"], [1, 1, 1])


def test_all_that_a_session_lists_can_be_sent_back(client):
    scene = {
        "simulator": "rigid",
        "settings": {"steps": 1, "dt": 1},
        "inputs": {"x": [[0, 0]], "half_size": [1, 1]},
    }
    session = client.session(scene)
    assert "ground_height" not in session.update(inputs=session.inputs()).inputs


def test_plain_numbers_fill_a_large_reply(stub):
    height = {"shape": [300, 300], "normal": {"std": 1}}
    scene = {
        "simulator": "wave",
        "settings": {"steps": 1, "dt": 1, "dx": 1},
        "inputs": {"height": height, "speed": {"values": [0.5]}},
    }
    request = service_pb2.EvaluateRequest(
        scene=scene, objective=[{"expression": "height[9][9]"}], wrt=["speed"], plain_numbers=True
    )
    (response,) = stub.Evaluate(iter([request]))
    assert len(response.outputs["height"].values) == 90_000
    assert len(response.gradients["speed"].values) == 1
