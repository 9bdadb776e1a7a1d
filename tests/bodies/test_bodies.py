"""Shapes, meshes and point clouds as particles, against closed forms."""

import time
from typing import Any

import grpc
import numpy as np
import pullback
import pytest
from mesh_samples import CUBE, CUBE_QUADS, torus, triangles
from numpy import pi
from numpy.typing import NDArray
from support import assert_close, fails

# It has no grid, so its particles may lie anywhere.
PARTICLES = """
x: State[N, D]
volume: Input[N] = about(1, above=0)
mass: Input[N] = about(1, above=0)
colour: Input[N] = 5
density: Input[N] = about(optional=True)

def step(k, t):
    x[0] += 0
"""
CUBE_MESH = {"vertices": CUBE, "faces": CUBE_QUADS}
BALL = {"sphere": {"radius": 1}, "spacing": 0.5}
CELL = {"box": {"size": [1, 2]}, "spacing": 1}


def inputs_of(client: pullback.Client, *bodies: dict[str, Any], **keys: Any) -> dict[str, NDArray[Any]]:
    scene = {"simulator": "program", "model": {"source": PARTICLES}, "settings": {"dt": 1, "steps": 1}}
    with client.session({**scene, "bodies": bodies, **keys}) as session:
        return dict(session.inputs())


def moments(inputs: dict[str, NDArray[Any]]) -> tuple[float, NDArray[Any], NDArray[Any]]:
    """The volume, the centre, and the second moments about it for a unit of volume."""
    x = inputs["x"]
    return np.broadcast_to(inputs["volume"], len(x)).sum(), x.mean(0), np.cov(x.T, bias=True)


def capsule_moments(r: float, h: float) -> list[float]:
    rod, ball = pi * r**2 * h, 4 / 3 * pi * r**3
    across = rod * r**2 / 4 + ball * r**2 / 5
    along = rod * h**2 / 12 + ball * (r**2 / 5 + 3 * h * r / 8 + h**2 / 4)
    return [moment / (rod + ball) for moment in (across, along, across)]


@pytest.mark.parametrize(
    ("body", "volume", "second"),
    [
        ({"sphere": {"radius": 0.5}}, pi / 6, [0.05] * 3),
        ({"sphere": {"radius": 1}, "scale": [0.5, -0.4, 0.3]}, 0.08 * pi, [0.05, 0.032, 0.018]),
        ({"box": {"size": [0.6, 0.5, 0.41]}}, 0.123, [0.03, 0.25 / 12, 0.41**2 / 12]),
        ({"cylinder": {"radius": 0.4, "height": 0.6}}, 0.096 * pi, [0.04, 0.03, 0.04]),
        ({"capsule": {"radius": 0.3, "height": 0.5}}, 0.081 * pi, capsule_moments(0.3, 0.5)),
        ({"sphere": {"radius": 1}}, pi, [0.25] * 2),
        ({"box": {"size": [1, 2]}}, 2, [1 / 12, 1 / 3]),
        (
            {"capsule": {"radius": 1, "height": 2}},
            pi + 4,
            np.array([pi / 4 + 4 / 3, 5 * pi / 4 + 4]) / (pi + 4),
        ),
    ],
)
def test_a_shape_has_its_volume_centre_and_inertia(
    client: pullback.Client, body: dict[str, Any], volume: float, second: list[float]
) -> None:
    position = [3, -2, 1][: len(second)]
    inputs = inputs_of(client, {**body, "position": position, "spacing": 0.01})
    found = moments(inputs)
    assert_close(found[0], volume)
    assert_close(found[1], position, 1e-9)
    np.testing.assert_allclose(found[2], np.diag(second), rtol=3e-3, atol=1e-9)
    assert_close(inputs["mass"], inputs["volume"], 0)


def test_a_torus_in_millimetres_is_scaled_turned_and_moved(client: pullback.Client) -> None:
    sides, major, minor = 96, 0.3, 0.1
    vertices, faces = torus(1000 * major, 1000 * minor, sides)
    pose = {"scale": 0.001, "rotation": {"axis": [0, 2, 0], "degrees": 90}, "position": [1, 2, 3]}
    body = {"mesh": {"vertices": vertices + 500, "faces": faces}, "centered": True, "spacing": 0.005}
    volume, centre, second = moments(inputs_of(client, body | pose))
    # By Pappus, with polygons for both circles.
    assert_close(volume, (sides * np.sin(2 * pi / sides)) ** 2 * major * minor**2 / 2, 1e-12)
    assert_close(centre, [1, 2, 3], 1e-6)
    wide = major**2 / 2 + 3 * minor**2 / 8
    np.testing.assert_allclose(second, np.diag([minor**2 / 4, wide, wide]), rtol=5e-3, atol=1e-6)


def test_rotations_follow_the_right_hand(client: pullback.Client) -> None:
    cloud = {"points": [[1, 0, 0]], "volume": 1, "scale": [2, 1, 1], "position": [0, 0, 5]}
    turned = inputs_of(client, cloud | {"rotation": {"axis": [1, 1, 1], "degrees": 120}})
    assert_close(turned["x"], [[0, 2, 5]])
    flat = inputs_of(client, {"points": [[1, 0]], "volume": 1, "rotation": {"radians": pi / 2}})
    assert_close(flat["x"], [[0, 1]])


def test_a_cube_gives_the_particles_of_a_box(client: pullback.Client) -> None:
    """Its rays pass through the diagonals of its faces."""
    box = inputs_of(client, boxes=[{"corner": [0, 0, 0], "size": [1, 1, 1], "spacing": 0.25}])
    shape = {"box": {"size": [1, 1, 1]}, "position": [0.5] * 3}
    mixed = triangles(CUBE_QUADS)
    mixed[::3] = mixed[::3, ::-1]
    meshes = [{"mesh": {"vertices": CUBE, "faces": f}} for f in (CUBE_QUADS, CUBE_QUADS[:, ::-1], mixed)]
    for body in [shape, *meshes]:
        for name, values in inputs_of(client, body | {"spacing": 0.25}).items():
            assert_close(values, box[name], 1e-14)


def test_rays_through_vertices_and_edges_count_once(client: pullback.Client) -> None:
    vertices = np.concatenate([np.eye(3), -np.eye(3)])
    faces = [[i, j, k][:: (-1) ** (i + j + k + 1)] for i in (0, 3) for j in (1, 4) for k in (2, 5)]
    inputs = inputs_of(client, {"mesh": {"vertices": vertices, "faces": faces}, "spacing": 2 / 7})
    lattice = np.stack(np.meshgrid(*[np.arange(-3, 4) * 2 / 7] * 3, indexing="ij"), -1).reshape(-1, 3)
    assert_close(inputs["x"], lattice[abs(lattice).sum(1) < 1])
    assert_close(moments(inputs)[0], 4 / 3)


@pytest.mark.parametrize(
    ("other", "order", "volume"),
    [(CUBE / 2 + 0.25, -1, 7 / 8), (CUBE + 1, 1, 2), (CUBE * 1.5 + 0.5, 1, 4.25)],
)
def test_parts_may_be_hollow_touch_or_overlap(
    client: pullback.Client, other: NDArray[Any], order: int, volume: float
) -> None:
    mesh = {
        "vertices": np.vstack([CUBE, other]),
        "faces": np.vstack([CUBE_QUADS, CUBE_QUADS[:, ::order] + 8]),
    }
    inputs = inputs_of(client, {"mesh": mesh, "spacing": 0.125})
    assert len(inputs["x"]) == volume * 8**3
    assert_close(moments(inputs)[0], volume)


def test_a_flat_mesh_is_a_region_of_the_plane(client: pullback.Client) -> None:
    dart = np.array([[0, 0], [2, 1], [4, 0], [2, 3]])
    for vertices in (dart, np.c_[dart, [7] * 4]):
        body = {"mesh": {"vertices": vertices, "faces": [[0, 1, 2, 3]]}, "position": [0, 0], "spacing": 0.01}
        volume, centre, _ = moments(inputs_of(client, body))
        assert_close(volume, 4)
        assert_close(centre, [2, 4 / 3], 2e-3)


def test_a_point_cloud_takes_its_volume_from_the_user(client: pullback.Client) -> None:
    assert_close(inputs_of(client, {"points": CUBE, "spacing": 0.5})["volume"], 0.125)
    assert_close(inputs_of(client, {"points": CUBE, "volume": 4, "mass": 16})["mass"], [2] * 8)
    assert_close(inputs_of(client, {"points": CUBE}, inputs={"volume": 3})["mass"], 3)
    with fails(match=r"bodies\[0\].spacing is required, or else `volume`"):
        inputs_of(client, {"points": CUBE})


def test_a_bodys_inputs_come_before_the_scenes_and_those_before_its_shapes(client: pullback.Client) -> None:
    own = CELL | {"inputs": {"colour": [1, 2], "mass": 9}}
    box = {"corner": [0, 0], "size": [3, 1], "count": [1, 1], "inputs": {"mass": 3}}
    inputs = inputs_of(client, own, CELL | {"volume": 8, "mass": 8}, boxes=[box])
    assert_close(inputs["colour"], [5, 1, 2, 5, 5])
    assert_close(inputs["volume"], [3, 1, 1, 4, 4])
    assert_close(inputs["mass"], [3, 9, 9, 4, 4])
    inputs = inputs_of(client, own, CELL | {"volume": 8}, inputs={"volume": 2, "mass": 7})
    assert_close(inputs["volume"], [2, 2, 4, 4])
    assert_close(inputs["mass"], [9, 9, 7, 7])
    assert_close(inputs_of(client, CELL | {"scale": 0.5}, inputs={"mass": 7})["volume"], 0.5)


def test_an_optional_input_is_given_for_all_bodies_or_none(client: pullback.Client) -> None:
    dense = CELL | {"inputs": {"density": 3}}
    assert "density" not in inputs_of(client, CELL)
    assert_close(inputs_of(client, dense, CELL, inputs={"density": 2})["density"], [3, 3, 2, 2])
    assert_close(inputs_of(client, dense | {"volume": 8})["mass"], [1, 1])
    with fails(match=r"bodies\[1\].inputs.density is required, since bodies\[0\] gives it"):
        inputs_of(client, dense, CELL)


@pytest.mark.parametrize("volume", [-1, [1, 2, 3]])
def test_a_bad_volume_is_not_blamed_on_the_mass(client: pullback.Client, volume: object) -> None:
    with fails(match="^inputs.volume"):
        inputs_of(client, CELL, inputs={"volume": volume})


def test_bodies_must_have_the_dimensions_of_x(client: pullback.Client) -> None:
    with fails(match=r"bodies\[0\] is in 3D, but must be in 2D"):
        client.evaluate({"simulator": "rigid", "settings": {"dt": 1, "steps": 1}, "bodies": [BALL, BALL]})


def mesh(vertices: Any = CUBE, faces: Any = CUBE_QUADS) -> dict[str, Any]:
    return {"mesh": {"vertices": vertices, "faces": faces}, "spacing": 0.25}


@pytest.mark.parametrize(
    ("body", "field", "words"),
    [
        ({"spacing": 1}, "", "needs either `mesh` or"),
        (BALL | CELL, "", "not both"),
        (CELL, "", "must be in 3D"),
        ({"sphere": {"radius": 1}}, ".spacing", "is required"),
        ({"mesh": CUBE_MESH}, ".spacing", "is required"),
        (BALL | {"spacing": 0}, ".spacing", "more than 0"),
        (BALL | {"scale": 0.001}, ".spacing", "measures 0.002 by 0.002 by 0.002"),
        (BALL | {"sphere": {"radius": -1}}, ".sphere.radius", "more than 0"),
        (BALL | {"scale": 0}, ".scale", "more than 0"),
        (BALL | {"scale": [1, 2]}, ".scale", "3 axes"),
        (BALL | {"position": [1, 2, 3, 4]}, ".position", "3 axes"),
        (BALL | {"position": [1, 2, np.inf]}, ".position[2]", "1e30"),
        (BALL | {"rotation": 90}, ".rotation", "degrees: 90"),
        (BALL | {"rotation": {"degrees": 90}}, ".rotation.axis", "required in 3D"),
        (BALL | {"rotation": {"axis": [0, 0, 0], "degrees": 9}}, ".rotation.axis", "direction"),
        (BALL | {"volume": 0}, ".volume", "more than 0"),
        (BALL | {"mass": 1, "inputs": {"mass": 1}}, ".mass", "too"),
        (BALL | {"inputs": {"color": 1}}, ".inputs", "colour"),
        (BALL | {"inputs": {"colour": [1, 2]}}, ".inputs.colour", "shape"),
        ({"cylinder": {"radius": 1, "height": 1}, "position": [0, 0], "spacing": 1}, ".cylinder", "3D"),
        ({"box": {"size": [1, 1, 1, 1]}, "spacing": 1}, ".box.size", "2 or 3"),
        ({"points": [1, 2, 3], "spacing": 1}, ".points", r"\[V, 3\]"),
        ({"points": CUBE, "spacing": 1, "volume": 1}, ".spacing", "in place of"),
        (mesh(faces=CUBE_QUADS[1:]), ".mesh", r"not closed \(4 edges"),
        (mesh(faces=[[0, 1, 2], [2, 1, 0]]), ".mesh", "no inside"),
        (mesh(faces=[[0, 1, 1]]), ".mesh", "no inside"),
        (mesh(faces=CUBE_QUADS + 1), ".mesh.faces[1][2]", "from 0 to 7"),
        (mesh(faces=CUBE_QUADS / 2), ".mesh.faces[0][1]", "a vertex"),
        (mesh(faces=np.zeros((0, 3))), ".mesh.faces", "at least one row"),
        (mesh(CUBE * np.nan), ".mesh.vertices[0][0]", "1e30"),
        (mesh() | {"position": [0, 0]}, ".position", "same z"),
        (mesh(*torus(3, 0.1, 8)) | {"spacing": 9}, ".spacing", "fall inside"),
    ],
)
def test_a_bad_body_is_named(client: pullback.Client, body: dict[str, Any], field: str, words: str) -> None:
    with fails(match=words) as caught:
        inputs_of(client, BALL, body)
    assert caught.value.field == "bodies[1]" + field


@pytest.mark.parametrize(
    "body",
    [
        BALL | {"spacing": 1e-3},
        BALL | {"spacing": 1e-30},
        mesh() | {"scale": 1000},
        mesh() | {"scale": [1e6, 1e6, 1e-20]},
        {"box": {"size": [1e6, 1e6, 1e-20]}, "spacing": 1},
    ],
)
def test_too_much_work_is_refused_at_once(client: pullback.Client, body: dict[str, Any]) -> None:
    start = time.monotonic()
    with fails(grpc.StatusCode.RESOURCE_EXHAUSTED, r"bodies\[0\].*spacing"):
        inputs_of(client, body)
    assert time.monotonic() - start < 5


def test_a_ball_falls_in_mpm_with_a_gradient(client: pullback.Client) -> None:
    ball = {"sphere": {"radius": 0.1}, "position": [0.5] * 3, "spacing": 0.025, "inputs": {"LAME_MU": 10}}
    scene = {
        "simulator": "mpm",
        "settings": {"grid": 16, "dt": 0.001, "steps": 10},
        "inputs": {"gravity": [0, -10, 0]},
        "bodies": [ball],
        "objective": [{"kind": "linear", "output": "x", "mean": True, "weight": [0, 1, 0]}],
        "wrt": ["gravity"],
    }
    result = client.evaluate(scene)
    assert_close(result.loss, 0.5 - 55e-5, 1e-6)
    assert_close(result.gradients["gravity"], [0, 55e-6, 0], 1e-9)
