"""Fresh draws on each iteration, moving targets, the adjoint's norms and truncation."""

from pathlib import Path
from typing import Any

import grpc
import numpy as np
import pullback
import pytest
from numpy.typing import NDArray
from PIL import Image
from support import DT, STEPS, assert_close, fails, fall, free_particle, muscle_block, position


def noisy_throw(members: int = 8, **optimizer: Any) -> dict[str, Any]:
    """The state stays at `goal`, so the loss is the mean of (aim − goal)²."""
    return {
        "simulator": "hybrid",
        "settings": {"steps": 1, "dt": 1},
        "model": {"state": ["goal"], "flow": {"goal": "0 * aim"}},
        "inputs": {"aim": 0},
        "batch": {"goal": {"shape": [members], "normal": {"mean": 3, "seed": 7}}},
        "objective": "(aim - goal)^2",
        "batch_mean": True,
        "optimizer": {"method": "gradient_descent", "variables": ["aim"], "resample": ["goal"], **optimizer},
    }


def goals_seen(optimize: Any, **optimizer: Any) -> NDArray[Any]:
    """At this rate each update lands on the mean of that iteration's goals."""
    aims: list[float] = []
    optimize(
        optimizer={"learning_rate": 0.5, "iterations": 200, **optimizer},
        on_progress=lambda state: aims.append(float(state.best_inputs["aim"])),
    )
    return np.array(aims[1:])


def test_each_iteration_has_fresh_draws_that_repeat(client: pullback.Client) -> None:
    session = client.session(noisy_throw(members=4))
    goals = goals_seen(session.optimize)
    assert_close(goals[0], session.inputs("goal")["goal"].mean())
    assert len(set(goals.round(9))) == 200
    assert abs(goals.mean() - 3) < 0.15 and abs(goals.std() - 0.5) < 0.1
    assert np.array_equal(goals, goals_seen(lambda **keys: client.optimize(noisy_throw(members=4), **keys)))

    session.update(batch={"goal": {"shape": [4], "normal": {"mean": 3, "seed": 8}}})
    assert not set(goals.round(9)) & set(goals_seen(session.optimize).round(9))
    session.update(batch={"goal": [1, 2]})
    with fails(match="given as a random draw: the scene has none"):
        session.optimize()


def test_the_result_is_the_latest_iteration_and_not_the_luckiest(client: pullback.Client) -> None:
    result = client.optimize(noisy_throw(members=1, learning_rate=0.02, iterations=300))
    assert result.losses.argmin() < 300 and result.best_iteration == 300
    assert result.best_loss == result.losses[-1]
    assert abs(result.best_inputs["aim"] - 3) < 0.5


def test_one_draw_with_no_gradient_does_not_end_the_work(client: pullback.Client) -> None:
    result = client.optimize(noisy_throw(members=1, iterations=30), objective="max(0, goal - aim - 4)^2")
    assert result.losses.min() == 0 and result.losses.max() > 0 and result.stop_reason == "iterations"


@pytest.mark.parametrize(
    ("optimizer", "field", "words"),
    [
        ({"resample": ["gaol"]}, "optimizer.resample[0]", "goal"),
        ({"resample": ["goal", "aim"]}, "optimizer.resample[1]", "random draw: goal"),
        ({"variables": ["aim", "goal"]}, "optimizer.resample[0]", "a variable"),
        ({"method": "lbfgs"}, "optimizer.resample", "L-BFGS"),
        ({"tolerance": 1e-3}, "optimizer.tolerance", "resample"),
    ],
)
def test_bad_resampling_is_refused(
    client: pullback.Client, optimizer: dict[str, Any], field: str, words: str
) -> None:
    with fails(match=words) as caught:
        client.optimize(noisy_throw(**optimizer))
    assert caught.value.field == field


def test_an_input_that_a_box_sets_is_no_draw(client: pullback.Client) -> None:
    scene = muscle_block(objective="x[0][0]", optimizer={"variables": ["policy_b0"], "resample": ["mass"]})
    scene["inputs"]["mass"] = {"shape": [36], "uniform": {"low": 1, "high": 2}}
    scene["boxes"][0]["inputs"]["mass"] = 3
    with fails(match="random draw: policy_w0$"):
        client.optimize(scene)


def test_the_batch_mean_counts_a_shared_term_once(client: pullback.Client) -> None:
    scene = free_particle(batch={"v": [[1, 0], [0, 1], [1, 1], [0, 0]]}, wrt=["v", "gravity"])
    del scene["inputs"]["v"]
    by_member = [{"kind": "squared_distance", "output": "x"}, {"kind": "linear", "input": "v"}, "x[0][1]^3"]
    shared = [{"kind": "squared_distance", "input": "gravity"}, "gravity[0]"]
    summed, once = (client.evaluate(scene, objective=terms) for terms in (by_member, shared))
    mean = client.evaluate(scene, objective=by_member + shared, batch_mean=True)
    assert_close(mean.loss, summed.loss / 4 + once.loss)
    for name, gradient in mean.gradients.items():
        assert_close(gradient, summed.gradients[name] / 4 + once.gradients[name])


FOLLOW = {"kind": "squared_distance", "output": "x", "mean": True, "target_input": "signal"}


@pytest.mark.parametrize(
    ("frames", "steps"), [(None, range(1, STEPS + 1)), ({"every": 40}, [40, 80, 100]), ([7, 1], [7, 1])]
)
def test_frame_t_plus_1_is_compared_with_row_t(client: pullback.Client, frames: Any, steps: Any) -> None:
    signal = np.random.default_rng(0).uniform(size=(3, STEPS, 4))
    term = {**FOLLOW, "target_column": 1, "frames": frames, "weight": [1, 2]}
    result = client.evaluate(free_particle(batch={"signal": signal}), objective=[term], wrt=["signal", "v"])
    rows = np.array(steps) - 1
    miss = np.array([position(step) for step in steps]) - signal[:, rows, 1:3]
    by_signal = np.zeros_like(signal)
    by_signal[:, rows, 1:3] = -2 * miss * [1, 2]
    assert_close(result.loss, np.sum(miss**2 * [1, 2]))
    assert_close(result.gradients["signal"], by_signal)
    assert_close(result.gradients["v"], np.sum(2 * miss * [1, 2] * DT * (rows[:, None] + 1), axis=(0, 1)))


@pytest.mark.parametrize("shape", [[2], [40, 2]])
def test_a_goal_that_the_policy_reads_too_has_both_gradients(
    client: pullback.Client, shape: list[int]
) -> None:
    scene = muscle_block(objective=[FOLLOW], batch={"friction": [0.1, 0.2]}, wrt=["signal", "policy_w0"])
    scene["inputs"] |= {"signal": {"shape": shape, "uniform": {}}, "muscle_strength": 20}
    scene["inputs"]["policy_w0"]["shape"] = [2, 4]
    check = client.check_gradient(scene)
    assert check.passed, check


@pytest.mark.parametrize(
    ("keys", "field"),
    [
        ({"target_input": "gravity"}, "target_input"),
        ({"target_input": "sginal"}, "target_input"),
        ({"target_column": 2}, "target_input"),
        ({"target_column": -1}, "target_column"),
        ({"target_column": 1, "target_input": None}, "target_column"),
        ({"target": 1}, "target"),
        ({"kind": "linear"}, "target_input"),
        ({"output": None, "input": "x"}, "target_input"),
        ({"frames": [0, 1]}, "frames"),
    ],
)
def test_a_bad_moving_target_is_refused(client: pullback.Client, keys: dict[str, Any], field: str) -> None:
    with fails() as caught:
        client.evaluate(free_particle(batch={"signal": [[0, 0, 0]]}), objective=[FOLLOW | keys])
    assert caught.value.field == f"objective[0].{field}"


def test_the_norms_of_a_free_particle(session: pullback.Session) -> None:
    run = session.rollout(outputs=["x"], frames=[60], keep_tape=True)
    assert run.vjp({"x": [[[3, 4]]]}, wrt=["gravity"]).adjoint_norms is None
    norms = run.vjp({"x": [[[3, 4]]]}, wrt=["gravity"], adjoint_norms=True).adjoint_norms
    assert_close(norms, np.append(5 * np.hypot(1, DT * np.arange(60, -1, -1)), np.zeros(40)), 1e-9)


def growth(rate: Any, steps: int) -> dict[str, Any]:
    return {
        "simulator": "hybrid",
        "settings": {"steps": steps, "dt": 1, "tolerance": 1e-12},
        "model": {"state": ["y"], "flow": {"y": "a * y"}},
        "inputs": {"y": 1e-300} | ({} if np.ndim(rate) else {"a": rate}),
        "batch": {"a": rate} if np.ndim(rate) else {},
        "objective": "y",
        "wrt": ["y"],
        "adjoint_norms": True,
    }


def test_norms_hold_where_their_squares_would_overflow_or_vanish(client: pullback.Client) -> None:
    rates = np.array([0.01, -0.01])
    for weight in (1e200, 1e-200):
        result = client.evaluate(growth(rates, 50), objective=[{"expression": "y", "weight": weight}])
        np.testing.assert_allclose(
            result.adjoint_norms, weight * np.exp(np.outer(rates, np.arange(50, -1, -1))), rtol=1e-8
        )


def test_an_overflow_shows_where_the_adjoint_grew(client: pullback.Client) -> None:
    scene = growth(0.05, 1000) | {"objective": [{"expression": "y", "weight": 1e300}]}
    scene["inputs"]["y"] = 0
    words = r"not finite.*norm was 1e\+300 at frame 1000, .*e\+30[78] at frame 6\d\d; `truncate`"
    with fails(grpc.StatusCode.FAILED_PRECONDITION, words) as caught:
        client.evaluate(scene)
    assert caught.value.reason == "NOT_FINITE"
    norms = client.evaluate(scene, truncate=100).adjoint_norms
    np.testing.assert_allclose(norms[901:], 1e300 * np.exp(0.05 * np.arange(99, -1, -1)), rtol=1e-6)
    assert not norms[:901].any()


def test_a_member_that_overflows_keeps_its_later_norms(client: pullback.Client) -> None:
    scene = growth([0.05, 0], 1000) | {"outputs": ["y"], "by_member": True}
    result = client.evaluate(scene, cotangents={"y": [[1e300], [1]]}, allow_failures=True)
    assert list(result.failures) == [0] and "norm was" in str(result.failures[0])
    norms = result.adjoint_norms
    assert np.isfinite(norms).all() and norms[0, 700:].all() and not norms[0, :600].any()
    assert_close(norms[1], np.ones(1001))


@pytest.mark.parametrize(
    ("window", "reached"), [(0, 100), (100, 100), (500, 100), (50, 50), (30, 10), (1, 1)]
)
def test_a_truncated_gradient_reaches_the_last_window(
    client: pullback.Client, window: int, reached: int
) -> None:
    result = client.evaluate(free_particle(), objective="x[0][0]", wrt=["gravity", "v"], truncate=window)
    assert_close(result.gradients["gravity"], [fall(reached), 0])
    assert_close(result.gradients["v"], [STEPS * DT if reached == STEPS else 0, 0])


def test_the_optimiser_follows_the_truncated_gradient(client: pullback.Client) -> None:
    scene = free_particle(objective="x[0][0]", optimizer={"variables": ["gravity"], "iterations": 0})
    assert_close(client.session(scene | {"truncate": 20}).optimize().gradient_norm, fall(20))
    with fails(match="truncate is 20, but L-BFGS"):
        client.optimize(scene, truncate=20, optimizer={"method": "lbfgs"})
    with fails(match="truncate is -1"):
        client.optimize(scene, truncate=-1)
    with fails(match="wrt is required with `adjoint_norms`"):
        client.evaluate(scene, adjoint_norms=True)


@pytest.mark.parametrize("norms", [[1e308, 1e100, 1, 0], [[1, 2], [3, 4]], [0, 0]])
def test_norms_are_plotted(norms: Any, tmp_path: Path) -> None:
    pullback.plot.adjoint_norms(norms, tmp_path / "norms.png")
    with Image.open(tmp_path / "norms.png") as image:
        has_line = (np.array(image.convert("RGB")) == (31, 119, 180)).all(axis=-1).any()
    assert has_line == np.any(norms)
