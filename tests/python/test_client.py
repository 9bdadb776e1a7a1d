"""Connecting, describing, and the stateless calls."""

import pickle
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pullback
import pytest
from grpc import StatusCode
from support import (
    DT,
    STEPS,
    Restartable,
    Server,
    assert_close,
    fails,
    fall,
    free_particle,
    muscle_block,
    position,
)


def test_a_refused_connection_names_the_address() -> None:
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        with fails(StatusCode.UNAVAILABLE, f"cannot reach a Pullback server at {address}") as caught:
            pullback.connect(address, timeout=1)
    assert "refused" in str(caught.value)


def test_a_client_may_insist_on_a_device(binary: str) -> None:
    with pullback.local(device="cpu", binary=binary) as owner:
        pullback.connect(owner.address, device="cpu").close()
        with fails(StatusCode.INVALID_ARGUMENT, "this server has no GPU"):
            pullback.connect(owner.address, device="cuda")
        with fails(StatusCode.INVALID_ARGUMENT, "must be auto, cpu or cuda"):
            pullback.connect(owner.address, device="gpu")


def test_connect_waits_for_a_server_that_is_starting(binary: str) -> None:
    server = Restartable(binary)
    server.kill()
    start = threading.Timer(0.2, server.start)
    start.start()
    try:
        with pullback.connect(server.address, timeout=60) as client:
            assert client.info().version
    finally:
        start.join()
        server.kill()


def test_a_proxy_is_not_asked_for_loopback(server: Server, monkeypatch: pytest.MonkeyPatch) -> None:
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        monkeypatch.setenv("grpc_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        monkeypatch.setenv("no_grpc_proxy", "example.invalid")
        with pullback.connect(server.address, timeout=60) as client:
            assert client.info().version


def test_a_silent_server_is_unavailable() -> None:
    with socket.create_server(("127.0.0.1", 0)) as silent, fails(StatusCode.UNAVAILABLE, "no answer in 0.2"):
        pullback.connect(f"127.0.0.1:{silent.getsockname()[1]}", timeout=0.2)


def test_server_info(client: pullback.Client) -> None:
    info = client.info()
    assert info.version
    assert info.devices[0].kind in ("cpu", "cuda")
    assert info.tape_memory > 0 and info.max_values > 0


def test_simulators_are_listed_and_described(client: pullback.Client) -> None:
    mpm = client.describe("mpm")
    assert "def step" in mpm.source
    mpm.ClearField("source")
    assert mpm in client.simulators()
    assert {"steps", "dt", "grid"} <= {setting.name for setting in mpm.settings}
    inputs = {schema.name: schema for schema in mpm.inputs}
    assert inputs["x"].required and inputs["x"].state and inputs["material"].integer


def test_an_unknown_simulator_gets_the_nearest_name(client: pullback.Client) -> None:
    with fails(match="mpm") as caught:
        client.session(free_particle(simulator="mpn"))
    assert (caught.value.reason, caught.value.field) == ("UNKNOWN_NAME", "simulator")


def test_estimate_gives_the_shapes_of_a_rollout(client: pullback.Client) -> None:
    estimate = client.estimate(muscle_block(), frames={"every": 16})
    run = client.session(muscle_block()).rollout(frames={"every": 16})
    assert {name: tuple(layout.shape) for name, layout in estimate.outputs.items()} == {
        name: output.shape for name, output in run.outputs.items()
    }
    assert list(estimate.inputs["v"].shape) == [36, 2]
    assert estimate.rollout_bytes > 0 and estimate.tape_bytes > 0


def test_evaluate_matches_the_closed_form_and_leaves_nothing(client: pullback.Client) -> None:
    before = client.sessions()
    result = client.evaluate(free_particle(), cotangents={"x": [[[1, 2]]]}, wrt=["x", "v", "gravity"])
    assert_close(result.outputs["x"], [[position(STEPS)]])
    assert_close(result.gradients["x"], [[1, 2]])
    assert_close(result.gradients["v"], STEPS * DT * np.array([1, 2]))
    assert_close(result.gradients["gravity"], fall(STEPS) * np.array([1, 2]))
    assert result.loss is None and result.failures == {}
    assert client.sessions() == before


def test_evaluate_takes_its_defaults_from_the_scene(client: pullback.Client) -> None:
    term = {"kind": "squared_distance", "output": "x", "target": [0.5, 0.5], "weight": 3}
    scene = free_particle(outputs=["v"], frames=[0, 7], objective=[term], wrt=["v"])
    result = client.evaluate(scene)
    miss = position(STEPS) - 0.5
    assert {name: output.shape for name, output in result.outputs.items()} == {"v": (2, 1, 2)}
    assert result.loss is not None
    assert_close(result.loss, 3 * miss @ miss)
    assert_close(result.gradients["v"], 6 * miss * STEPS * DT)

    overridden = client.evaluate(scene, frames=[7], cotangents={"v": [[[1, 0]]]}, wrt=["gravity"])
    assert overridden.loss is None
    assert_close(overridden.gradients["gravity"], [7 * DT, 0])


def test_an_error_names_the_field_its_value_and_the_rule(client: pullback.Client) -> None:
    scene = free_particle()
    scene["inputs"] |= {"x": [[0.4, 0.5], [0.6, 0.5]], "mass": [1, -2]}
    with fails(match="mass") as caught:
        client.evaluate(scene)
    error = caught.value
    assert (error.field, float(error.value)) == ("inputs.mass[1]", -2)
    assert error.reason and error.rule
    restored = pickle.loads(pickle.dumps(error))
    assert (str(restored), vars(restored)) == (str(error), vars(error))


def test_threads_share_a_client(client: pullback.Client) -> None:
    def throw(speed: float) -> pullback.Run:
        return client.session(free_particle()).rollout(inputs={"v": [speed, 0]})

    speeds = np.linspace(-1, 1, 16).tolist()
    with ThreadPoolExecutor(4) as pool:
        for speed, run in zip(speeds, pool.map(throw, speeds), strict=True):
            assert_close(run.outputs["x"][0, 0], position(STEPS, [speed, 0]))
