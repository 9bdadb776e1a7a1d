"""Chamfer distances and masses on a grid, against every pair of points and a dense grid in NumPy."""

import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import grpc
import numpy as np
import pullback
import pytest
from guides import blocks
from numpy.typing import NDArray
from support import Server, assert_close, eventually, fails, graze, muscle_block, serving

Array = NDArray[np.float64]

DRIFT = """
x: State[N, D]
v: Input[N, D] = 0
def step(k, t):
    for i in parallel(N):
        x[i] += dt * v[i]
"""
CHAMFER = {"kind": "chamfer", "output": "x"}
GRID = {"kind": "grid_mass", "output": "x", "cell_size": 0.3}
TERMS = [CHAMFER, CHAMFER | {"direction": "to_target"}, CHAMFER | {"direction": "from_target"}, GRID]
each_term = pytest.mark.parametrize("term", TERMS, ids=["both", "to_target", "from_target", "grid"])
each_kind = pytest.mark.parametrize("term", [CHAMFER, GRID], ids=["chamfer", "grid"])


def drift(x: Any, steps: int = 1, **keys: Any) -> dict[str, Any]:
    """Frame t is x + t v."""
    return {
        "simulator": "program",
        "model": {"source": DRIFT},
        "settings": {"steps": steps, "dt": 1, "precision": "float64"},
        "inputs": {"x": x},
        **keys,
    }


def normal(seed: int, *shape: int) -> Array:
    return np.random.default_rng(seed).normal(size=shape)


def nearest(queries: Array, data: Array) -> NDArray[np.intp]:
    return np.array([np.argmin(((data - query) ** 2).sum(1)) for query in queries])


def chamfer(x: Array, y: Array, direction: str = "both") -> tuple[float, Array]:
    loss, gradient = 0.0, np.zeros_like(x)
    if direction != "from_target":
        miss = x - y[nearest(x, y)]
        loss += (miss**2).sum() / len(x)
        gradient += 2 * miss / len(x)
    if direction != "to_target":
        chosen = nearest(y, x)
        miss = x[chosen] - y
        loss += (miss**2).sum() / len(y)
        np.add.at(gradient, chosen, 2 * miss / len(y))
    return loss, gradient


def grid_mass(x: Array, y: Array, cell: float) -> tuple[float, Array]:
    reach = int(max(np.abs(x).max(), np.abs(y).max()) / cell) + 3
    axes = "abc"[: x.shape[1]]
    factors = ",".join(f"p{axis}" for axis in axes)

    def splines(points: Array) -> tuple[Array, Array]:
        """The weights and their slopes, as [axis, point, node]."""
        t = points.T[..., None] / cell - np.arange(-reach, reach + 1)
        inner, outer = np.abs(t) < 0.5, np.maximum(1.5 - np.abs(t), 0)
        return np.where(inner, 0.75 - t**2, outer**2 / 2), np.where(inner, -2 * t, -np.sign(t) * outer) / cell

    def mass(points: Array) -> Array:
        return np.asarray(np.einsum(f"{factors}->{axes}", *splines(points)[0]) / len(points))

    excess, (weights, slopes) = mass(x) - mass(y), splines(x)
    columns = [
        np.einsum(f"{axes},{factors}->p", excess, *weights[:axis], slopes[axis], *weights[axis + 1 :])
        for axis in range(len(axes))
    ]
    return float((excess**2).sum()), 2 * np.stack(columns, 1) / len(x)


def expected(term: dict[str, Any], x: Array, y: Array) -> tuple[float, Array]:
    if term["kind"] == "grid_mass":
        return grid_mass(x, y, term["cell_size"])
    return chamfer(x, y, term.get("direction", "both"))


def test_closed_forms(client: pullback.Client) -> None:
    def loss(x: Any, term: dict[str, Any], target: Any) -> Any:
        return client.evaluate(drift(x), objective=[term | {"target": target}]).loss

    pair = [[0, 0], [4, 0]]
    assert [loss(pair, term, [[0, 3]]) for term in TERMS[:3]] == [26, 17, 9]
    # A point on a node has the weights 1/8, 3/4 and 1/8 along each axis.
    own, shifted, grid = 19 / 32, 3 / 16, GRID | {"cell_size": 0.5}
    assert loss([[0, 0]], grid, [[1e6, -1e6]]) == 2 * own**2
    assert loss([[0, -1, 0]], grid, [[0.5, -1, 0]] * 2) == 2 * (own - shifted) * own**2
    assert [loss(normal(0, 99, 3), term, normal(0, 99, 3)) for term in TERMS] == [0, 0, 0, 0]


@each_term
@pytest.mark.parametrize("dimensions", [2, 3])
@pytest.mark.parametrize(("points", "others"), [(1, 1), (1, 40), (17, 1), (333, 129)])
def test_the_loss_and_gradient_are_numpys(
    client: pullback.Client, term: dict[str, Any], dimensions: int, points: int, others: int
) -> None:
    x, y = normal(1, points, dimensions), normal(2, others, dimensions)
    result = client.evaluate(drift(x), objective=[term | {"target": y}], wrt=["x"])
    loss, gradient = expected(term, x, y)
    assert_close(result.loss, loss)
    assert_close(result.gradients["x"], gradient)


def sphere(points: Array) -> Array:
    return np.asarray(points / np.linalg.norm(points, axis=1, keepdims=True))


def slanted(points: Array) -> Array:
    return np.asarray(points @ np.linalg.qr(normal(0, *[points.shape[1]] * 2))[0])


def flat(points: Array, height: float) -> Array:
    return slanted(np.column_stack([points[:, :-1], np.full(len(points), height)]))


# From two normal clouds.
UNFRIENDLY: dict[str, Callable[[Array, Array], tuple[Array, Array]]] = {
    "far apart": lambda a, b: (a, b + 300),
    "touching": lambda a, b: (a, b + 4),
    "in a shell": lambda a, b: (a / 4, sphere(b)),
    "at a shell's centre": lambda a, b: (a / 1000, sphere(b)),
    "parallel planes": lambda a, b: (flat(a, 0), flat(b, 5)),
    "a line": lambda a, b: (a, b[:, :1] * b[0]),
    "duplicates": lambda a, b: (a, b[np.arange(len(b)) % 7]),
    "clusters": lambda a, b: (a, 3 * b[np.arange(len(b)) % 3] + b / 1e4),
    "outliers": lambda a, b: (a**9, b),
    "tiny": lambda a, b: (a * 1e-60, flat(b, 1) * 1e-60),
    "huge": lambda a, b: (a * 1e90, flat(b, 1) * 1e90),
    "far from 0": lambda a, b: (flat(a, 0) + 1e6, flat(b, 0.1) + 1e6),
}


@pytest.mark.parametrize("dimensions", [2, 3])
@pytest.mark.parametrize("name", UNFRIENDLY)
def test_unfriendly_clouds_have_their_nearest_points(
    client: pullback.Client, name: str, dimensions: int
) -> None:
    x, y = UNFRIENDLY[name](normal(3, 4500, dimensions), normal(4, 3001, dimensions))
    result = client.evaluate(drift(x), objective=[CHAMFER | {"target": y}], wrt=["x"])
    loss, gradient = chamfer(x, y)
    assert_close(np.divide(result.loss or 0, loss), 1.0)
    assert_close(result.gradients["x"] / np.abs(gradient).max(), gradient / np.abs(gradient).max())


@pytest.mark.parametrize("distance", [1e14, 1e15, 1e16])
def test_a_stray_point_costs_the_others_no_digits(client: pullback.Client, distance: float) -> None:
    x = normal(3, 2000, 3)
    y = np.concatenate([normal(4, 2000, 3), distance * normal(5, 9, 3)])
    result = client.evaluate(drift(x), objective=[CHAMFER | {"target": y, "direction": "to_target"}])
    assert_close(result.loss, chamfer(x, y, "to_target")[0])


@each_term
@pytest.mark.parametrize("form", ["one cloud", "by frame", "by member", "a list"])
def test_frames_elements_weights_and_members(
    client: pullback.Client, term: dict[str, Any], form: str
) -> None:
    x, v, frames, elements = normal(5, 30, 2), normal(6, 3, 30, 2) / 4, [3, 1], [7, 2, 2, 29, 11]
    weight, clouds = np.array([[1, 2], [0, -3], [0.5, 4]]), normal(7, 3, 2, 20, 2)
    ragged = [clouds[0, 0], clouds[0, 1, :3]]
    given, targets = {
        "one cloud": ({"target": clouds[0, 0]}, [[clouds[0, 0]] * 2] * 3),
        "by frame": ({"target": clouds[0]}, [list(clouds[0])] * 3),
        "by member": ({"target": clouds}, [list(own) for own in clouds]),
        "a list": ({"targets": ragged}, [ragged] * 3),
    }[form]
    whole = {**term, **given, "frames": frames, "elements": elements, "weight": weight}
    result = client.evaluate(drift(x, 3, batch={"v": v}), objective=[whole], wrt=["v"], batch_mean=True)
    total, by_v = 0.0, np.zeros_like(v)
    for (member, frame), share in np.ndenumerate(weight / 3):
        loss, gradient = expected(term, (x + frames[frame] * v[member])[elements], targets[member][frame])
        total += share * loss
        np.add.at(by_v[member], elements, share * frames[frame] * gradient)
    assert_close(result.loss, total)
    assert_close(result.gradients["v"], by_v)


@each_kind
def test_a_term_may_read_an_input(client: pullback.Client, term: dict[str, Any]) -> None:
    v, y = normal(8, 2, 9, 3), normal(9, 2, 5, 3)
    on_input = term | {"output": None, "input": "v", "target": y, "weight": [1, 2]}
    result = client.evaluate(drift(np.zeros((9, 3)), batch={"v": v}), objective=[on_input], wrt=["v"])
    first, second = map(expected, [term] * 2, v, y)
    assert_close(result.loss, first[0] + 2 * second[0])
    assert_close(result.gradients["v"], [first[1], 2 * second[1]])


@each_term
def test_gradients_through_a_simulator_pass_the_check(client: pullback.Client, term: dict[str, Any]) -> None:
    targets = [0.4 + normal(seed, 10 * seed, 2) / 10 for seed in (1, 2)]
    term = term | {"targets": targets, "frames": [20, 40]} | ({"cell_size": 0.05} if term is GRID else {})
    check = client.check_gradient(muscle_block(), objective=[term], wrt=["v", "policy_w0", "lame_mu"])
    assert check.passed, check


@each_kind
def test_an_optimiser_finds_a_shift_and_resumes_only_the_same_term(
    client: pullback.Client, term: dict[str, Any]
) -> None:
    x = np.mgrid[:3, :3].reshape(2, -1).T.astype(float)
    targets = [x[::-1] + np.array([0.1, -0.05])]
    optimizer = {"method": "lbfgs", "variables": ["v"]}
    session = client.session(drift(x))
    best = session.optimize(objective=[term | {"targets": targets}], optimizer=optimizer).best_inputs
    assert_close(np.broadcast_to(best["v"], x.shape), np.tile([0.1, -0.05], (9, 1)), 1e-6)
    moved = client.import_session(session.export())
    moved.optimize(objective=[term | {"targets": targets}], optimizer=optimizer, resume=True)
    other = {"cell_size": 0.4} if term is GRID else {"direction": "to_target"}
    for change in ({"targets": [x]}, {"targets": targets, **other}):
        with fails(grpc.StatusCode.FAILED_PRECONDITION, "another objective"):
            moved.optimize(objective=[term | change], optimizer=optimizer, resume=True)


@each_kind
def test_a_sweep_reads_a_file_for_each_frame(cli: Any, term: dict[str, Any]) -> None:
    x, clouds, starts = normal(10, 6, 2), [normal(11, 4, 2), normal(12, 9, 2)], [0.5, 1e200, -1]
    for number, cloud in enumerate(clouds):
        np.save(cli.folder / f"{number}.npy", cloud)
    objective = [term | {"frames": "all", "targets": [{"file": "0.npy"}, {"file": "1.npy"}]}]
    scene = drift(x.tolist(), objective=objective, wrt=["x"], sweep={"vary": {"x[0][0]": starts}})
    first, failed, last = cli.sweep(scene)
    assert "objective[0]: a coordinate" in json.dumps(failed)
    for result, x[0, 0] in ((first, starts[0]), (last, starts[2])):
        parts = [expected(term, x, cloud) for cloud in clouds]
        assert_close(result["loss"], parts[0][0] + parts[1][0])
        assert_close(result["gradients"]["x"], parts[0][1] + parts[1][1])
    np.save(cli.folder / "1.npy", clouds[0])
    cli.refusal("sweep", "scene.yaml", "--out", "out")


def test_the_bytes_are_the_same_for_any_threads_and_the_numbers_without_avx(binary: str) -> None:
    # A lattice has ties. The first term's threads share a frame, and the second's take one each.
    x = np.mgrid[:30, :30, :30].reshape(3, -1).T / 30
    y = np.concatenate([x[::2] + 1 / 60, sphere(normal(13, 9000, 3)) + 5])
    few = {"elements": list(range(300)), "frames": "all", "target": y[::50]}
    objective = [term | keys for term in (CHAMFER, GRID) for keys in ({"target": y}, few)]
    results = []
    for flags in (("--threads", 1), ("--threads", 2), ("--threads", 7), ("--instruction-set", "baseline")):
        with (
            serving(binary, "--device", "cpu", *flags) as (_, server),
            pullback.connect(server.address) as client,
        ):
            results.append(client.evaluate(drift(x, 5), objective=objective, wrt=["x"]))
    assert len({(result.loss, result.gradients["x"].tobytes()) for result in results[:3]}) == 1
    assert_close(results[3].loss, results[0].loss)


POINT = [[0.0, 0.0]]


@pytest.mark.parametrize(
    ("keys", "field"),
    [
        ({"target": None}, "target"),
        ({"target": 1}, "target"),
        ({"target": [0, 0]}, "target"),
        ({"target": [[0, 0, 0]]}, "target"),
        ({"target": np.zeros((0, 2))}, "target"),
        ({"target": [POINT] * 2}, "target"),
        ({"target": np.array([[0, np.nan]])}, "target[0][1]"),
        ({"target": [[0, 1e200]]}, "target"),
        ({"targets": [POINT]}, "target"),
        ({"target": None, "targets": []}, "targets"),
        ({"target": None, "targets": [POINT] * 2}, "targets"),
        ({"target": None, "targets": [POINT, [POINT]], "frames": "all"}, "targets[1]"),
        ({"target": None, "targets": [POINT], "kind": "squared_distance"}, "targets"),
        ({"target": None, "target_input": "v"}, "target_input"),
        ({"weight": [1, 1]}, "weight"),
        ({"weight": np.array(np.inf)}, "weight"),
        ({"mean": True}, "mean"),
        ({"direction": "up"}, "direction"),
        ({"cell_size": 1}, "cell_size"),
        (GRID | {"direction": "both"}, "direction"),
        (GRID | {"cell_size": None}, "cell_size"),
        (GRID | {"cell_size": 0}, "cell_size"),
        (GRID | {"cell_size": -1}, "cell_size"),
        (GRID | {"cell_size": 1e-12}, "cell_size"),
        (GRID | {"target": [[0, -1e9]]}, "cell_size"),
    ],
)
def test_a_bad_term_is_refused(client: pullback.Client, keys: dict[str, Any], field: str) -> None:
    with fails() as caught:
        client.evaluate(drift([[1, 2], [3, 4]]), objective=[CHAMFER | {"target": POINT} | keys])
    assert caught.value.field == f"objective[0].{field}"


def test_an_output_must_hold_points(client: pullback.Client) -> None:
    for scene, name in ((graze(), "impacts"), (graze(), "impact_time"), (drift([[1]]), "x")):
        with fails() as caught:
            client.evaluate(scene, objective=[CHAMFER | {"output": name, "target": POINT}])
        assert caught.value.field == "objective[0].output"


def test_a_loss_that_overflows_is_an_error(client: pullback.Client) -> None:
    with fails(grpc.StatusCode.FAILED_PRECONDITION, "not finite"):
        client.evaluate(drift([[1e90, 0]]), objective=[CHAMFER | {"target": POINT, "weight": 1e300}])


def test_memory_and_work_are_counted_before_they_are_taken(binary: str) -> None:
    def drawn(points: int) -> dict[str, Any]:
        return {"shape": [points, 2], "uniform": {}}

    exhausted, fine = (
        grpc.StatusCode.RESOURCE_EXHAUSTED,
        GRID | {"cell_size": 1e-6, "target": drawn(1_000_000)},
    )
    flags = "--host-memory", "400MiB", "--max-work", "1e8"
    with serving(binary, *flags) as (_, server), pullback.connect(server.address) as client:
        assert client.evaluate(drift(POINT), objective=[fine | {"cell_size": 0.01}]).loss
        with fails(exhausted, "bytes of host memory"):
            client.evaluate(drift(POINT), objective=[fine])
        with fails(exhausted, "bytes of host memory"):
            client.sweep(drift(POINT), {"x[0][0]": [1]}, objective=[fine])
        with fails(exhausted, "--max-work"):
            client.evaluate(
                drift(POINT, 200), objective=[CHAMFER | {"target": drawn(1_000_000), "frames": "all"}]
            )


def test_a_cloud_has_a_largest_size(client: pullback.Client) -> None:
    with fails(grpc.StatusCode.RESOURCE_EXHAUSTED, "at most 16777216") as caught:
        client.evaluate(drift(POINT), objective=[CHAMFER | {"target": {"shape": [2**24 + 1, 2], "fill": 0}}])
    assert caught.value.field == "objective[0].target"


def test_a_deadline_ends_a_long_search(server: Server, client: pullback.Client) -> None:
    """All of a shell is about as near to its centre, so this one would take minutes."""

    def ended() -> float:
        return server.calls("Evaluate", "CANCELLED") + server.calls("Evaluate", "DEADLINE_EXCEEDED")

    shell, before = sphere(normal(14, 500_000, 3)), ended()
    scene = drift(sphere(normal(15, 500_000, 3)) * 1e-15, 3)
    with fails(grpc.StatusCode.DEADLINE_EXCEEDED):
        client.evaluate(scene, objective=[CHAMFER | {"target": shell, "frames": "all"}], timeout=2)
    assert eventually(lambda: ended() == before + 1)


def test_the_page_runs(server: Server, tmp_path: Path) -> None:
    (snippet,) = blocks("docs/shape-losses.md", "python", server.address)
    printed = subprocess.check_output([sys.executable, "-c", snippet], cwd=tmp_path, text=True, timeout=600)
    assert_close(np.array(printed.strip("[]\n").split(), float), [1, 0.5], 1e-3)
