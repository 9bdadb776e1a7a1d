"""Random draws round a pose, and random paths."""

from typing import Any

import numpy as np
import pullback
import pytest
from numpy.typing import NDArray
from support import assert_close, fails, free_particle


def draw(client: pullback.Client, shape: list[int], **kind: Any) -> NDArray[Any]:
    """The server's draw of a shape [member, steps, S]."""
    scene = free_particle(batch={"signal": {"shape": shape, **kind}})
    scene["settings"]["steps"] = shape[1] if len(shape) > 1 else 1
    with client.session(scene) as session:
        return session.inputs("signal")["signal"]


def test_parameters_repeat_along_leading_axes(client: pullback.Client) -> None:
    shape, pose, spread = [5, 3, 2], np.arange(6.0).reshape(3, 2), np.array([0.5, 0])
    normal = draw(client, shape, normal={"seed": 4})
    assert_close(draw(client, shape, normal={"mean": pose, "std": spread, "seed": 4}), pose + spread * normal)
    unit = draw(client, shape, uniform={"seed": 4})
    assert_close(draw(client, shape, uniform={"low": pose, "high": 9, "seed": 4}), pose + (9 - pose) * unit)


def test_a_parameter_may_be_larger_than_a_message(client: pullback.Client) -> None:
    pose = np.random.default_rng(0).normal(size=(100, 2000))
    assert_close(draw(client, [2, 100, 2000], normal={"mean": pose, "std": 0}), [pose, pose])


def test_a_path_eases_from_its_start_through_its_waypoints(client: pullback.Client) -> None:
    start, low, high = np.array([0.5, 2.5]), [0.2, 2], [0.8, 3]
    path = {"low": low, "high": high, "start": start, "waypoints": 3, "seed": 1}
    paths = draw(client, [50, 30, 2], path=path)
    assert np.all((paths >= low) & (paths <= high))
    points = np.concatenate([np.tile(start, (50, 1, 1)), paths[:, 9::10]], axis=1)
    s = np.arange(1, 11)[:, None] / 10
    legs = points[:, :-1, None] + np.diff(points, axis=1)[:, :, None] * (3 * s**2 - 2 * s**3)
    assert_close(paths, legs.reshape(50, 30, 2))
    waypoints = points[:, 1:].reshape(-1, 2)
    np.testing.assert_allclose(waypoints.std(axis=0), np.subtract(high, low) / 12**0.5, rtol=0.15)

    moving = draw(client, [50, 30, 4], path={**path, "velocity_dt": 0.25})
    assert_close(moving[..., :2], paths)
    assert_close(start + 0.25 * np.cumsum(moving[..., 2:], axis=1), paths)


def test_a_path_needs_no_keys_and_may_be_empty(client: pullback.Client) -> None:
    paths = draw(client, [20, 400, 1], path=None)
    assert np.ptp(paths[:, 0]) > 0.5 and np.abs(np.diff(paths, axis=1)).max() <= 1.5 * 4 / 400
    assert draw(client, [2, 2, 1], path={}).shape == (2, 2, 1)
    assert draw(client, [2, 0, 1], path={}).shape == (2, 0, 1)


@pytest.mark.parametrize(
    ("shape", "kind", "field"),
    [
        ([2, 4, 2], {"normal": {"mean": [1, 2, 3]}}, "normal.mean"),
        ([2, 4, 2], {"normal": {"mean": []}}, "normal.mean"),
        ([2, 4, 2], {"normal": {"std": [1, -1]}}, "normal.std[1]"),
        ([2, 4, 2], {"normal": {"mean": {"shape": [2], "normal": {}}}}, "normal.mean"),
        ([2, 4, 2], {"uniform": {"low": [0, np.nan]}}, "uniform.low[1]"),
        ([2, 4, 2], {"uniform": {"low": [0, 2]}}, "uniform.high"),
        ([2], {"path": {}}, "shape"),
        ([2, 4, 3], {"path": {"velocity_dt": 1}}, "shape"),
        ([2, 4, 2], {"path": {"velocity_dt": 0}}, "path.velocity_dt"),
        ([2, 4, 2], {"path": {"waypoints": 5}}, "path.waypoints"),
        ([2, 4, 2], {"path": {"waypoints": 0}}, "path.waypoints"),
        ([2, 4, 2], {"path": {"start": [1, 2, 3]}}, "path.start"),
        ([2, 4, 2], {"path": {"high": [1, -1]}}, "path.high[1]"),
    ],
)
def test_a_bad_draw_names_its_field(
    client: pullback.Client, shape: list[int], kind: dict[str, Any], field: str
) -> None:
    with fails() as caught:
        draw(client, shape, **kind)
    assert caught.value.field == f"batch.signal.{field}"


def test_a_file_given_as_a_path_is_pointed_to_the_key_file(client: pullback.Client) -> None:
    with fails(match="give a file's name as `file`"):
        client.evaluate({"simulator": "electric", "inputs": {"x": {"path": "x.npy"}}})
