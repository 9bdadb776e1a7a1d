"""The key `tools`, and tools in springs."""

import numpy as np
import pullback
import pytest
from mesh_samples import CUBE, CUBE_QUADS, obj
from soft_bodies import CELL, DENSITY, lasting, points

BALL = {"sphere": {"radius": 0.01}, "position": [0, 0, 0]}


def test_tools_stand_for_their_inputs(client):
    path = np.array([[0.0, 1, 0], [0, 2, 0]])
    tools = [
        BALL | {"friction": 0.5, "path": path},
        {"box": {"size": [2, 4, 6]}, "position": [1, 2, 3], "rotation": {"axis": [0, 0, 2], "degrees": 90}},
        {"capsule": {"radius": 1, "height": 4}, "position": [0, 0, 0], "velocity": [1, 0, 0]},
        {"plane": {}, "position": [0, 0, 0], "spin": [0, 0, 3]},
    ]
    with client.session(lasting(points([[0, 0, 0]]), steps=2, dt=1e-4) | {"tools": tools}) as session:
        inputs = session.inputs(
            *(
                f"tool_{name}"
                for name in ["shape", "size", "rotation", "friction", "path", "velocity", "spin"]
            )
        )
    assert inputs["tool_shape"].tolist() == [0, 2, 1, 4]
    assert inputs["tool_size"].tolist() == [[0.01, 0, 0], [1, 2, 3], [1, 2, 0], [0, 0, 0]]
    assert inputs["tool_rotation"][1].tolist() == [0, 0, np.pi / 2]
    assert inputs["tool_friction"].tolist() == [0.5, 0, 0, 0]
    assert inputs["tool_path"][:, 0].tolist() == path.tolist() and not inputs["tool_path"][:, 1:].any()
    assert inputs["tool_velocity"][2, 0] == 1 and inputs["tool_spin"][3, 2] == 3


@pytest.mark.parametrize("dimensions", [2, 3])
def test_a_mesh_in_millimetres_acts_at_its_faces(client, tmp_path, monkeypatch, dimensions):
    # Its origin is a corner, and its sides differ.
    faces = CUBE_QUADS if dimensions == 3 else CUBE_QUADS[4:5]
    (tmp_path / "brick.obj").write_bytes(obj(CUBE * [100, 60, 40 * (dimensions - 2)], faces))
    (tmp_path / "tools.yaml").write_text(
        f"tools: [{{mesh: brick.obj, scale: 0.001, position: {[0.1] * dimensions}}}]"
    )
    monkeypatch.chdir("/")
    x = 0.1 + np.array([[0.05, 0.06 - 1e-4, 0.02], [0.1 + 1e-4, 0.03, 0.02]])[:, :dimensions]
    scene = lasting(points(x), steps=0, dt=1e-4) | pullback.load_scene(tmp_path / "tools.yaml")
    force = -DENSITY * (CELL / 2) ** dimensions * 1e-4 / 2e-8 * np.eye(dimensions)[1]
    np.testing.assert_allclose(client.evaluate(scene).outputs["tool_force"][0, 0], force, atol=1e-8)


def test_a_thin_mesh_has_an_inside_or_is_refused(client, tmp_path):
    (tmp_path / "blade.obj").write_bytes(obj((CUBE - 0.5) * [0.1, 0.0015, 0.1], CUBE_QUADS))
    blade = {"mesh": tmp_path / "blade.obj", "position": [0, 0, 0]}
    scene = lasting(points([[0, 0.0007, 0]]), steps=0, dt=1e-4)
    assert client.evaluate(scene | {"tools": [blade]}).outputs["tool_force"][0, 0, 1] < 0
    with pytest.raises(pullback.Error, match="too thin"):
        client.evaluate(scene | {"tools": [blade | {"spacing": 0.002}]})


@pytest.mark.parametrize(
    ("tools", "field"),
    [
        ([{"position": [0, 0, 0]}], "tools[0]"),
        ([BALL | {"sphere": {"radius": 0}}], "tools[0].sphere.radius"),
        ([BALL, BALL | {"position": [0, 0]}], "tools[1].position"),
        ([BALL | {"friction": -1}], "tools[0].friction"),
        ([BALL | {"scale": 2}], "tools[0].scale"),
        ([BALL | {"rotation": {"degrees": 5}}], "tools[0].rotation"),
        ([BALL | {"path": [[0, 0, 1]]}, BALL | {"turn": [[0, 0, 1]] * 2}], "tools[1].turn"),
        ([BALL] * 65, "tools"),
    ],
)
def test_a_bad_tool_names_its_field(client, tools, field):
    with pytest.raises(pullback.Error) as error:
        client.evaluate(lasting(points([[0.2, 0, 0]]), 0.01) | {"tools": tools})
    assert error.value.field == field


def sled(friction):
    """Two nodes on a belt that moves along axis 0."""
    return {
        "simulator": "springs",
        "settings": {"dt": 1e-3, "steps": 300},
        "inputs": {
            "x": [[0, 0], [1, 0]],
            "edges": [[0, 1]],
            "rest_length": 1,
            "stiffness": 100,
            "mass": 2,
            "gravity": [0, -10],
        },
        "tools": [{"plane": {}, "position": [0, 0], "velocity": [1, 0], "friction": friction}],
    }


def test_a_belt_drags_springs_as_coulomb_says(client):
    run = client.evaluate(sled(0.2), cotangents={"v": [[[1, 0], [0, 0]]]}, wrt=["tool_friction"])
    np.testing.assert_allclose(run.outputs["tool_force"][0, 0], [-8, -40])
    assert run.outputs["v"][0, 0, 0] == pytest.approx(0.6)
    assert run.gradients["tool_friction"][0] == pytest.approx(3)
    np.testing.assert_allclose(client.evaluate(sled(1)).outputs["v"][0], [[1, 0]] * 2, atol=1e-12)


def test_tools_need_explicit_steps(client):
    with pytest.raises(pullback.Error, match="symplectic_euler with tools"):
        client.evaluate(lasting(sled(0), integrator="avf"))
