"""Optimisation and gradient checks on the server."""

import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pullback
import pytest
from support import (
    DT,
    STEPS,
    VELOCITY,
    Server,
    assert_close,
    eventually,
    fails,
    free_particle,
    muscle_block,
    position,
)

TARGET = [0.6, 0.5]
HIT_TARGET = [{"kind": "squared_distance", "output": "x", "target": TARGET}]
BEST_THROW = (TARGET - position(STEPS, [0, 0])) / (STEPS * DT)


def test_lbfgs_finds_the_throw_that_hits(client: pullback.Client) -> None:
    scene = free_particle(objective=HIT_TARGET, optimizer={"method": "lbfgs", "variables": ["v"]})
    result = client.optimize(scene, optimizer={"tolerance": 1e-10})
    assert_close(result.best_inputs["v"], BEST_THROW, 1e-7)
    assert result.stop_reason == "converged" and result.gradient_norm <= 1e-10
    assert_close(result.losses[0], np.sum((position(STEPS) - TARGET) ** 2))


MISS = "(x[0][0] - 0.6)^2 + (x[0][1] - 0.5)^2"


@pytest.mark.parametrize(
    "objective",
    [MISS, MISS.split(" + "), [{"expression": MISS}], [{"kind": "expression", "expression": MISS}]],
)
def test_an_expression_finds_the_same_throw(client: pullback.Client, objective: Any) -> None:
    optimizer = {"method": "lbfgs", "variables": ["v"], "tolerance": 1e-10}
    result = client.optimize(free_particle(objective=objective), optimizer=optimizer)
    assert_close(result.best_inputs["v"], BEST_THROW, 1e-7)
    assert_close(result.losses[0], np.sum((position(STEPS) - TARGET) ** 2))


@pytest.mark.parametrize(
    ("term", "key"),
    [
        ({"kind": "expression"}, "expression"),
        ({"kind": "linear", "output": "x", "expression": MISS}, "expression"),
        ({"expression": 3}, "expression"),
        ({"expression": "x[0][0] \N{MINUS SIGN} 1"}, "expression"),
        ({"expression": MISS, "target": 1}, "target"),
        ({"expression": MISS, "elements": [0]}, "elements"),
        ({"expression": MISS, "mean": True}, "mean"),
        ({"expression": MISS, "input": "v"}, "input"),
        ({"output": "x"}, "kind"),
    ],
)
def test_a_faulty_term_names_its_key(client: pullback.Client, term: dict[str, Any], key: str) -> None:
    with fails() as caught:
        client.evaluate(free_particle(), objective=[term])
    assert caught.value.field == f"objective[0].{key}"


def test_progress_is_reported_and_the_best_is_kept(session: pullback.Session) -> None:
    # At this rate each step overshoots to twice the distance, so the start stays the best.
    optimizer = {"method": "gradient_descent", "variables": ["v"], "learning_rate": 1.5 / (STEPS * DT) ** 2}
    states: list[pullback.Optimization] = []
    result = session.optimize(
        objective=[{**HIT_TARGET[0], "target": position(STEPS) + 0.001}],
        optimizer={**optimizer, "iterations": 4},
        on_progress=states.append,
    )
    assert [state.iteration for state in states] == [0, 1, 2, 3, 4]
    assert [state.stop_reason for state in states] == ["", "", "", "", "iterations"]
    assert all(state.losses.tolist() == result.losses[: state.iteration + 1].tolist() for state in states)
    assert_close(result.losses, 2e-6 * 4.0 ** np.arange(5))
    assert (result.best_iteration, result.best_loss, result.loss) == (0, result.losses[0], result.losses[4])
    assert_close(result.best_inputs["v"], VELOCITY, 0)


def test_a_failure_midway_keeps_the_best_so_far(session: pullback.Session) -> None:
    # The first update throws the particle out of the grid.
    objective = [{**HIT_TARGET[0], "target": position(STEPS) + 0.001}]
    optimizer = {"method": "gradient_descent", "variables": ["v"], "learning_rate": 1e9}
    with pytest.raises(pullback.Error, match="the grid") as caught:
        session.optimize(objective=objective, optimizer=optimizer)
    so_far = caught.value.optimization
    assert so_far is not None and so_far.stop_reason == ""
    assert_close(so_far.losses, [2e-6])
    assert_close(so_far.best_inputs["v"], VELOCITY, 0)

    with pytest.raises(pullback.Error) as caught:
        session.optimize(objective=objective, optimizer={"variables": ["absent"]})
    assert caught.value.optimization is None


def test_bounds_hold_for_each_member_and_the_session_is_unchanged(session: pullback.Session) -> None:
    before = session.update(batch={"v": [[0, 0], [1, 1]]})
    variables = [{"input": "v", "upper": [1.5, 10]}]
    result = session.optimize(objective=HIT_TARGET, optimizer={"method": "lbfgs", "variables": variables})
    assert result.best_inputs == {}
    assert_close(result.best_batch["v"], [[1.5, BEST_THROW[1]]] * 2, 1e-5)
    # A last iteration that found nothing lower leaves nothing to keep.
    before.optimizer_iteration = result.best_iteration
    assert session.info() == before


def test_an_exception_in_the_callback_cancels_the_call(server: Server, session: pullback.Session) -> None:
    def stop(state: pullback.Optimization) -> None:
        raise KeyboardInterrupt

    cancelled = server.calls("Optimize", "CANCELLED")
    optimizer = {"variables": ["v"], "iterations": 1_000_000, "learning_rate": 1e-9}
    with pytest.raises(KeyboardInterrupt):
        session.optimize(objective=HIT_TARGET, optimizer=optimizer, on_progress=stop)
    assert eventually(lambda: server.calls("Optimize", "CANCELLED") == cancelled + 1)


def test_python_reads_what_the_command_saves(
    binary: str, server: Server, client: pullback.Client, tmp_path: Path
) -> None:
    scene, best = tmp_path / "scene.yaml", tmp_path / "best.json"
    scene.write_text(
        "simulator: mpm\n"
        "settings: {grid: 32, dt: 1e-3, steps: 20}\n"
        "inputs: {x: [[0.5, 0.5]], v: {shape: [2], normal: {seed: 4}}}\n"
        "objective: [{kind: linear, output: x, weight: [1, -1], frames: {every: 10}}]\n"
        "optimizer: {iterations: 3, variables: [v]}\n"
    )
    command = [binary, "optimize", str(scene), "--out", str(best), "--server", server.address]
    subprocess.run(command, check=True, timeout=120)
    assert_close(pullback.load_inputs(best)["inputs"]["v"], client.optimize(scene).best_inputs["v"])


def test_check_gradient_passes_on_a_body(client: pullback.Client) -> None:
    report = client.check_gradient(muscle_block(wrt=["policy_w0", "lame_mu"]), outputs=["x"], seed=1)
    assert report.passed
    assert {comparison.input for comparison in report.comparisons} == {"policy_w0", "lame_mu"}
    for comparison in report.comparisons:
        assert comparison.vjp != 0
        assert comparison.finite_difference == pytest.approx(comparison.vjp, rel=1e-5)


def test_check_gradient_on_a_session_obeys_its_tolerance(client: pullback.Client) -> None:
    session = client.session(muscle_block(objective=HIT_TARGET))
    assert session.check_gradient(wrt=["policy_b0"]).passed
    assert not session.check_gradient(wrt=["policy_b0"], tolerance=1e-30).passed


def test_check_gradient_names_a_discontinuity_and_gives_advice(client: pullback.Client) -> None:
    # At rest on the floor a particle can rise but not sink.
    resting = free_particle(inputs={"x": [[0.5, 0.035]]}, objective=[{"kind": "linear", "output": "x"}])
    check = client.check_gradient(resting, wrt=["v", "x"])
    assert not check.passed
    assert [row.verdict for row in check.comparisons] == ["discontinuity", "agrees"]
    assert "cannot judge the gradient for v, because" in check.advice
    assert str(check).startswith("v: discontinuity") and str(check).endswith(check.advice)
    assert (check.report.events, check.report.warnings) == (None, [])
