"""A mesh as the cloth of `springs`: its springs, its hinges, and forces on its nodes."""

import json
from typing import Any

import numpy as np
import pullback
import pytest
from file_samples import Clients
from mesh_samples import CUBE, CUBE_QUADS, binary_stl, grid_quads, triangles
from numpy.typing import NDArray
from support import assert_close, fails

INTEGRATORS = ["symplectic_euler", "backward_euler", "avf", "discrete_gradient"]


def sheet(side: int) -> dict[str, NDArray[Any]]:
    """A rhombus of equilateral triangles with edges of 1."""
    j, i = np.meshgrid(*[np.arange(side)] * 2)
    vertices = np.stack([j - i / 2, 0 * i, i * np.sqrt(3) / 2], -1).reshape(-1, 3)
    return {"vertices": vertices, "faces": triangles(grid_quads(side, side))}


def cloth(
    mesh: object, integrator: str = "symplectic_euler", steps: int = 1, dt: float = 0.01, **inputs: Any
) -> dict[str, Any]:
    return {
        "simulator": "springs",
        "settings": {"dt": dt, "steps": steps, "integrator": integrator, "precision": "float64"},
        "bodies": [{"mesh": mesh}],
        "inputs": {"stiffness": 0, **inputs},
    }


def energy(client: pullback.Client, scene: dict[str, Any]) -> float:
    return float(client.evaluate({**scene, "outputs": ["energy"], "frames": [0]}).outputs["energy"][0])


def test_an_stl_file_is_welded_and_rests_in_its_own_shape(both: Clients) -> None:
    name = both.write(binary_stl(1000 * CUBE, triangles(CUBE_QUADS)))
    scene = cloth(name, steps=20, stiffness=50, bending_stiffness=1) | {"frames": [0, 20]}
    scene["bodies"][0] |= {"scale": 0.001, "rotation": {"axis": [1, 2, 3], "degrees": 40}}
    result = both.evaluate(both.write(json.dumps(scene), "scene.json"))
    assert_close(result.outputs["x"][1], result.outputs["x"][0])
    assert_close(result.outputs["energy"], [0, 0])
    with both.client.session(both.folder / "scene.json") as session:
        inputs = session.inputs()
    assert (inputs["x"].shape, inputs["hinges"].shape) == ((8, 3), (18, 4))
    assert_close(np.sort(inputs["rest_length"]), [1] * 12 + [np.sqrt(2)] * 6)
    assert_close(inputs["mass"].sum(), 6)


def test_each_cloth_has_its_own_nodes_springs_and_hinges(client: pullback.Client) -> None:
    scene = cloth(sheet(2), stiffness=3)
    scene["bodies"][0]["mass"] = 1
    scene["bodies"] += [
        {"points": [[0, 9, 0]], "mass": 1},
        {"mesh": sheet(2), "mass": 6, "inputs": {"stiffness": 7, "bending_stiffness": 2, "pinned": 1}},
    ]
    with client.session(scene) as session:
        inputs = session.inputs()
    assert_close(inputs["edges"][5:], inputs["edges"][:5] + 5)
    assert_close(inputs["hinges"], [[0, 3, 1, 2], [5, 8, 6, 7]])
    assert_close(inputs["stiffness"], [3] * 5 + [7] * 5)
    assert_close(inputs["bending_stiffness"], [0, 2])
    assert_close(inputs["pinned"], [0] * 5 + [1] * 4)
    assert_close(inputs["mass"][4:], [1, 2, 1, 1, 2])


@pytest.mark.parametrize("turn", [0, 0.4, np.pi / 2])
def test_a_rolled_sheet_stores_the_energy_of_a_plate(client: pullback.Client, turn: float) -> None:
    def share(side: int) -> float:
        mesh, radius, rigidity = sheet(side), 200, 3
        u = mesh["vertices"] @ [np.cos(turn), 0, np.sin(turn)]
        w = mesh["vertices"] @ [-np.sin(turn), 0, np.cos(turn)]
        rolled = np.stack([radius * np.sin(u / radius), radius * np.cos(u / radius), w], -1)
        area = (side - 1) ** 2 * np.sqrt(3) / 2
        return energy(client, cloth(mesh, bending_stiffness=rigidity, x=rolled)) / (
            rigidity / 2 * area / radius**2
        )

    # The rim has no hinges, which takes a share in proportion to the spacing.
    assert_close(2 * share(21) - share(11), 1, 1e-4)


def test_a_hinge_swings_at_its_frequency(client: pullback.Client) -> None:
    mesh, steps = sheet(2), 400
    # The free corner, of mass 1, has the weight 1 / (height sqrt(area)).
    omega = np.sqrt(5 / (np.sqrt(3) / 2) ** 3)
    inputs = {"mass": 1, "pinned": [1, 0, 1, 1], "v": [0, 1e-3, 0], "bending_stiffness": 5}
    scene = cloth(mesh, "avf", steps, np.pi / 2 / omega / steps, **inputs)
    assert_close(client.evaluate(scene).outputs["x"][0, 1, 1] * omega * 1e3, 1, 1e-5)


def test_the_discrete_gradient_keeps_the_energy_of_a_shell(client: pullback.Client) -> None:
    shell = {"vertices": CUBE, "faces": CUBE_QUADS}
    v = np.random.default_rng(0).normal(0, 0.3, (8, 3))
    scene = cloth(shell, "discrete_gradient", 200, 0.05, stiffness=20, bending_stiffness=4, v=v)
    result = client.evaluate({**scene, "frames": {"every": 50}})
    assert_close(result.outputs["energy"], [result.outputs["energy"][0]] * 5, 1e-8)


def test_stiff_bending_needs_a_short_or_an_implicit_step(client: pullback.Client) -> None:
    pinned = np.arange(100) < 20
    inputs = {"stiffness": 1e4, "bending_stiffness": 1e6, "gravity": [0, -1, 0], "pinned": pinned * 1}
    with fails(match="settings.dt .* bending_stiffness"):
        client.evaluate(cloth(sheet(10), steps=100, **inputs))
    ends = []
    for solver in ("direct", "iterative"):
        scene = cloth(sheet(10), "backward_euler", 5, 1.0, **inputs)
        scene["settings"] |= {"linear_solver": solver, "max_iterations": 8}
        ends.append(client.evaluate(scene).outputs["x"])
    assert_close(ends[0], ends[1], 1e-8)
    assert -0.01 < ends[0][0, :, 1].min() < -1e-4


@pytest.mark.parametrize("integrator", INTEGRATORS)
def test_forces_add_their_impulse(client: pullback.Client, integrator: str) -> None:
    force = np.random.default_rng(1).normal(0.5, 1, (40, 9, 3))
    scene = cloth(sheet(3), integrator, 40, stiffness=30, bending_stiffness=1, mass=2, force=force)
    objective = [{"kind": "linear", "output": "v", "weight": [2, 0, 0]}]
    result = client.evaluate(scene | {"objective": objective, "wrt": ["force"], "outputs": ["v"]})
    assert_close(2 * result.outputs["v"][0].sum(0), 0.01 * force.sum((0, 1)), 1e-9)
    assert_close(result.gradients["force"], np.broadcast_to([0.01, 0, 0], force.shape), 1e-9)


@pytest.mark.parametrize("integrator", INTEGRATORS)
@pytest.mark.parametrize("mesh", [sheet(3), {"vertices": CUBE, "faces": CUBE_QUADS}], ids=["flat", "curved"])
def test_gradients_match_differences(client: pullback.Client, integrator: str, mesh: dict[str, Any]) -> None:
    push = np.random.default_rng(2).normal(size=mesh["vertices"].shape)
    scene = cloth(mesh, integrator, 10, 0.02, stiffness=30, bending_stiffness=0.5, force=push)
    scene["objective"] = [{"kind": "linear", "output": "x", "weight": push}, "energy"]
    scene["wrt"] = ["bending_stiffness", "hinge_weights", "force", "x"]
    assert client.check_gradient(scene).passed


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ({"hinges": [[0, 1, 2, 4]]}, r"inputs.hinges\[0\]\[3\] is 4"),
        ({"hinges": [[0, 1, 2, 1]]}, "four different nodes"),
        ({"bending_stiffness": -1}, "inputs.bending_stiffness"),
        ({"force": np.zeros((2, 4, 3))}, "inputs.force"),
    ],
)
def test_bad_inputs_are_named(client: pullback.Client, inputs: dict[str, Any], words: str) -> None:
    with fails(match=words):
        client.evaluate(cloth(sheet(2), **inputs))


def test_a_mesh_in_the_plane_has_springs_but_no_hinges(client: pullback.Client) -> None:
    square = {"vertices": [[0, 0], [1, 0], [1, 1], [0, 1]], "faces": [[0, 1, 2, 3]]}
    assert_close(energy(client, cloth(square, stiffness=2, x=2 * np.array(square["vertices"]))), 6)
    with fails(match="hinges"):
        client.evaluate(cloth(square, bending_stiffness=1))
    with fails(match=r"bodies\[0\].mesh .* some area"):
        client.evaluate(cloth({"vertices": [[0, 0], [1, 0], [2, 0]], "faces": [[0, 1, 2]]}))


@pytest.mark.parametrize("integrator", ["symplectic_euler", "avf"])
def test_a_client_may_set_the_force_step_by_step(client: pullback.Client, integrator: str) -> None:
    force = np.random.default_rng(3).normal(size=(5, 9, 3))
    scene = cloth(sheet(3), integrator, 5, stiffness=30, bending_stiffness=1, force=[0, 0, 0])
    with client.session(scene) as session, session.drive(outputs=["x"], wrt=["mass"]) as loop:
        for row in force:
            loop.step(force=row)
        x, last = loop.frame["x"], loop.back({"x": force[0]})["force"]
    scene["inputs"]["force"] = force
    whole = client.evaluate(scene | {"cotangents": {"x": force[:1]}, "wrt": ["force"]})
    assert_close(x, whole.outputs["x"][0])
    assert_close(last, whole.gradients["force"][-1])
