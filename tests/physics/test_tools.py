"""Tools against closed forms."""

import numpy as np
import pullback
import pytest
from soft_bodies import CELL, DENSITY, block, lasting, points

SPHERE, CAPSULE, BOX, CYLINDER, PLANE, MESH = range(6)
G = 9.81


def rotation_of(turn):
    angle = np.linalg.norm(turn)
    skew = np.cross(np.eye(3), np.array(turn) / angle)
    return np.eye(3) + np.sin(angle) * skew + (1 - np.cos(angle)) * skew @ skew


def floor(size, **inputs):
    """A block whose lowest particles touch a plane."""
    up = np.eye(len(size))[1]
    corner = -np.array(size) / 2 * (1 - up) - CELL / 4 * up
    return block(size, corner, tool_shape=PLANE, tool_size=0 * up, **inputs)


@pytest.mark.parametrize(
    ("shape", "surface", "normal"),
    [
        (SPHERE, [0.06, 0.08, 0], [0.6, 0.8, 0]),
        (CAPSULE, [0, 0.03, 0.1], [0, 0, 1]),
        (CAPSULE, [0.06, -0.13, 0], [0.6, -0.8, 0]),
        (BOX, [0.02, 0.01, -0.07], [0, 0, -1]),
        (CYLINDER, [0.06, 0.02, 0.08], [0.6, 0, 0.8]),
        (CYLINDER, [0.06, 0.05, 0], [0, 1, 0]),
        (PLANE, [0.1, 0, 0.1], [0, 1, 0]),
        (MESH, [0.08, -0.06, 0.05], [0.6, 0.8, 0]),
    ],
)
def test_a_tool_acts_at_its_surface(client, shape, surface, normal):
    centre, turn, dt, depth = np.array([0.01, 0.02, 0.03]), [0.3, -0.8, 0.5], 1e-4, 1e-4
    axes, mass = rotation_of(turn), DENSITY * (CELL / 2) ** 3
    slope = (np.moveaxis(np.mgrid[-3:4, -3:4, -3:4], 0, -1) @ [0.6, 0.8, 0])[None]
    # Just inside and just outside.
    x = centre + (surface + np.outer([-depth, 1e-9], normal)) @ axes.T
    tool = {"tool_shape": shape, "tool_size": [0.1, 0.05, 0.07], "tool_distance": slope}
    scene = points(x, tool_position=centre, tool_rotation=turn, **tool)
    outputs = client.evaluate(lasting(scene, steps=0, dt=dt)).outputs
    force = -mass * depth / (2 * dt**2) * axes @ normal
    np.testing.assert_allclose(outputs["tool_force"][0, 0], force, atol=1e-9)
    np.testing.assert_allclose(outputs["tool_torque"][0, 0], np.cross(x[0] - centre, force), atol=1e-9)


@pytest.mark.parametrize("size", [[0.06, 0.04], [0.04, 0.03, 0.04]])
def test_a_tool_bears_the_weight_of_a_resting_body(client, size):
    scene = floor(size, gravity=-G * np.eye(len(size))[1], viscosity=50)
    weights = np.eye(len(size))[1].reshape(1, 1, -1)
    run = client.evaluate(lasting(scene, 0.15), cotangents={"tool_force": weights}, wrt=["density"])
    assert run.outputs["tool_force"][0, 0, 1] == pytest.approx(-DENSITY * np.prod(size) * G, rel=1e-4)
    assert run.gradients["density"] == pytest.approx(-np.prod(size) * G, rel=1e-3)
    assert run.outputs["x"][0, :, 1].min() == pytest.approx(0, abs=CELL / 200)


def on_incline(client, friction, angle=0.4):
    gravity = G * np.array([np.sin(angle), -np.cos(angle)])
    scene = floor([0.08, 0.02], gravity=gravity, tool_friction=friction, viscosity=20)
    request = {
        "outputs": [{"name": "v", "mean": True}],
        "cotangents": {"v": [[1, 0]]},
        "wrt": ["tool_friction"],
    }
    return client.evaluate(lasting(scene, 0.3), **request), gravity


def test_a_block_slides_down_an_incline_as_coulomb_says(client):
    run, (along, across) = on_incline(client, 0.2)
    assert run.outputs["v"][0, 0] == pytest.approx((along + 0.2 * across) * 0.3, rel=0.005)
    assert run.gradients["tool_friction"] == pytest.approx(across * 0.3, rel=0.005)


def test_a_block_that_friction_holds_does_not_creep(client):
    assert abs(on_incline(client, 0.6)[0].outputs["v"][0, 0]) < 1e-6


def test_a_tool_that_retracts_lifts_nothing(client):
    scene = block([0.06, 0.04], [-0.03, -0.3], material=3, yield_stress=1000, gravity=[0, -G])
    tool = {"tool_shape": BOX, "tool_size": [0.1, 0.02], "tool_position": [0, -0.24], "tool_friction": 1}
    scene["inputs"] |= tool | {"tool_path": [[[0, -0.015]], [[0, 0.03]]]}
    outputs = client.evaluate(lasting(scene, 0.4, steps=2400), frames=[1200, 2400]).outputs
    pressed, freed = outputs["x"][:, :, 1].max(1)
    assert pressed == pytest.approx(-0.275, abs=1e-4)
    assert 0 < freed - pressed < 0.001  # It springs back by its elastic strain.
    assert outputs["tool_force"][0, 0, 1] > 0 and not outputs["tool_force"][1].any()


def squeeze(client, size, cell):
    """The load on plasticine that two smooth planes have made 5% shorter."""
    up = np.eye(len(size))[1]
    ends = np.outer([-0.5, 0.5], (size[1] - cell / 2) * up)
    flip = [[0], [np.pi]] if len(size) == 2 else [[0, 0, 0], [np.pi, 0, 0]]
    planes = {"tool_shape": [PLANE] * 2, "tool_size": 0 * up, "tool_position": ends, "tool_rotation": flip}
    scene = block(size, cell=cell, material=3, yield_stress=1000, tool_path=-0.05 * ends[None], **planes)
    return client.evaluate(lasting(scene, 0.15)).outputs["tool_force"][0, 1, 1]


@pytest.mark.parametrize("size", [[0.04, 0.04], [0.02, 0.04, 0.02]])
def test_plasticine_yields_at_the_load_of_von_mises(client, size):
    load = np.sqrt(len(size) / (len(size) - 1)) * 1000 * np.prod(size) / (0.95 * size[1])
    coarse, fine = (squeeze(client, size, cell) for cell in (0.005, 0.0025))
    # The error is of first order, since the planes press half a spacing inside the body.
    assert fine == pytest.approx(load, rel=0.03)
    assert 2 * fine - coarse == pytest.approx(load, rel=0.01)


def test_a_duration_allows_for_a_tools_spin(client):
    scene = block([0.02, 0.02], [0.04, 0.02], cell=0.005, youngs_modulus=1e3)
    scene["inputs"] |= {"tool_shape": BOX, "tool_size": [0.08, 0.002], "tool_spin": [30]}
    mean = [{"name": "v", "mean": True}]
    picked, fine = (
        client.evaluate(lasting(scene, 0.04, **step), outputs=mean) for step in ({}, {"dt": 1e-5})
    )
    np.testing.assert_allclose(picked.outputs["v"], fine.outputs["v"], rtol=0.1)


def far_tool(**inputs):
    return points([[0.25, 0.25, 0.25]], tool_shape=SPHERE, tool_size=[0.01, 0, 0], **inputs)


def test_a_tool_follows_its_path_and_then_stops(client):
    path, turn = np.array([[[0.1, 0, 0]], [[0.1, 0.2, 0]], [[0, 0, 0.3]]]), np.array([1.0, 2, -3])
    scene = far_tool(
        tool_path=path, tool_turn=np.outer([0.2, 0.3, 1], turn)[:, None], tool_rotation=[0, 0, 1]
    )
    scene = lasting(scene, steps=20, dt=1e-4, path_duration=1.6e-3)
    outputs = client.evaluate(scene, frames={"every": 1}).outputs
    expected = [np.interp(np.arange(21), np.linspace(0, 16, 4), [0, *each]) for each in path[:, 0].T]
    np.testing.assert_allclose(outputs["tool_position"][:, 0].T, expected, atol=1e-14)
    np.testing.assert_allclose(
        rotation_of(outputs["tool_rotation"][-1, 0]), rotation_of(turn) @ rotation_of([0, 0, 1]), atol=1e-13
    )


def test_a_policy_or_the_client_sets_a_tools_velocity(client):
    policy = {"tool_actuator": [-1, 0, -1], "tool_gain": 2, "policy_w0": [[0] * 7 + [5, 0]]}
    scene = lasting(far_tool(tool_position=[0, 0.1, 0], **policy), steps=2, dt=1e-4, sensors=True)
    with client.session(scene) as session, session.drive(outputs=["tool_position"]) as drive:
        position = drive.step(tool_velocity=[[3, 0, 0]])["tool_position"]
    np.testing.assert_allclose(position, [[3e-4, 0.1 + 2e-4 * np.tanh(0.5), 0]])


@pytest.mark.parametrize(
    ("settings", "inputs", "words"),
    [
        ({}, {"tool_position": [0.25, 0.25, 0.25]}, r"starts inside tools\[0\]"),
        ({}, {"tool_position": [0.235, 0.25, 0.25], "tool_last_velocity": [100, 0, 0]}, "too fast"),
        ({}, {"tool_shape": MESH}, "tool_distance does not hold"),
        ({}, {"tool_spin": 1}, "inputs.tool_spin"),
        ({}, {"tool_path": np.zeros((9, 1, 3))}, "one point for each step"),
        ({"start_step": 2}, {"tool_path": np.zeros((2, 1, 3))}, "needs path_duration"),
    ],
)
def test_a_bad_tool_is_an_error(client, settings, inputs, words):
    scene = lasting(far_tool(), steps=2, dt=1e-4, **settings)
    scene["inputs"] |= inputs
    with pytest.raises(pullback.Error, match=words):
        client.evaluate(scene)
