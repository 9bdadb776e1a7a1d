"""Scenes as Tesseracts, through Tesseract's own client, in process and over HTTP."""

import gc
import json
import os
import re
import shlex
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pullback
import pytest
from guides import blocks, languages
from pullback.tesseract import Adapter
from sample_scenes import SAMPLES
from support import (
    DT,
    GRAVITY,
    STEPS,
    assert_close,
    eventually,
    fails,
    fall,
    free_particle,
    position,
    serving,
)
from tesseract_core import Tesseract
from tesseract_core.sdk.api_parse import validate_tesseract_api

PAGE = "docs/tesseract.md"
HEIGHT, RESTITUTION, G = 1.8, 0.5, 10.0
DROP = {"x": np.array([[0.3, HEIGHT]]), "restitution": RESTITUTION}

# The page's ball lands after 0.6 s at a speed of 6, and then rises to e · speed · left − g · left² / 2.
SPEED, LEFT = 6.0, 0.2
RISE = RESTITUTION * SPEED - G * LEFT
BY_HEIGHT = RESTITUTION * LEFT * G / SPEED - RISE / SPEED
BY_RESTITUTION = SPEED * LEFT


@pytest.fixture(scope="module")
def server(binary):
    """Not the shared one, where the sessions that Tesseracts leave would be counted by other tests."""
    with serving(binary) as (process, server):
        yield server
        assert process.poll() is None, "the server died"


@pytest.fixture(scope="module")
def folder(server, tmp_path_factory):
    """The files of the page, with the form for `tesseract build` in a folder of its own."""
    path = tmp_path_factory.mktemp("tesseract")
    short, _, long = blocks(PAGE, "python", server.address)
    (path / "bounce.yaml").write_text(blocks(PAGE, "yaml")[0])
    (path / "tesseract_api.py").write_text(short)
    (path / "long").mkdir()
    (path / "long/tesseract_api.py").write_text(long)
    (path / "long/tesseract_config.yaml").write_text("name: bounce\n")
    return path


@pytest.fixture(scope="module", params=["tesseract_api.py", "long/tesseract_api.py", "http"])
def ball(request, folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("no_proxy", "127.0.0.1")
        # Loading a Tesseract changes both.
        patch.setenv("PYTHONPATH", os.environ.get("PYTHONPATH", ""))
        patch.setattr(sys, "path", list(sys.path))
        if request.param != "http":
            yield Tesseract.from_tesseract_api(request.param)
            return
        program, *words = shlex.split(blocks(PAGE, "sh")[0].replace("--port 8000", "--port 0"))
        command = [Path(sys.executable).with_name(program), *words]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as process:
            try:
                urls = (re.search(r"running on (http://127\.0\.0\.1:\d+)", line) for line in process.stdout)
                yield Tesseract.from_url(next(filter(None, urls))[1], timeout=120)
            finally:
                process.kill()


def in_process(client, scene, **options):
    module = types.ModuleType("tesseract_api")
    vars(module).update(Adapter(client, scene, **options).api())
    return Tesseract.from_tesseract_api(module)


def test_apply_takes_what_is_left_out_from_the_scene(ball):
    outputs = ball.apply(DROP)
    assert_close(outputs["x"], [[[0.3, RESTITUTION * SPEED * LEFT - G * LEFT**2 / 2]]])
    assert outputs["impacts"].dtype == np.int32 and outputs["impacts"].tolist() == [1]
    assert_close(ball.apply({})["x"], [[[0, 0.75]]])


def test_the_vjp(ball):
    gradients = ball.vector_jacobian_product(DROP, list(DROP), ["x"], {"x": np.array([[[2.0, 3.0]]])})
    assert_close(gradients["x"], [[2, 3 * BY_HEIGHT]])
    assert_close(gradients["restitution"], 3 * BY_RESTITUTION)


def test_the_jvp(ball):
    tangents = {"x": np.array([[2.0, 3.0]]), "restitution": 5.0}
    pushed = ball.jacobian_vector_product(DROP, list(DROP), ["x"], tangents)
    assert list(pushed) == ["x"]
    assert_close(pushed["x"], [[[2, 3 * BY_HEIGHT + 5 * BY_RESTITUTION]]])


@pytest.mark.parametrize("names", [["x"], ["restitution"], ["x", "restitution"]])
def test_the_jacobian(ball, names):
    expected = {"x": [[[[[1, 0]], [[0, BY_HEIGHT]]]]], "restitution": [[[0, BY_RESTITUTION]]]}
    (jacobian,) = ball.jacobian(DROP, names, ["x"]).values()
    assert sorted(jacobian) == sorted(names)
    for name in names:
        assert_close(jacobian[name], expected[name])


def test_abstract_eval(ball):
    layouts = ball.abstract_eval({"x": {"shape": [1, 2], "dtype": "float64"}})
    found = {name: (list(layout["shape"]), layout["dtype"]) for name, layout in layouts.items()}
    assert found == {"x": ([1, 1, 2], "float64"), "impacts": ([1], "int32")}


def test_the_schemas_say_what_is_differentiable(ball):
    schemas = ball.openapi_schema["components"]["schemas"]
    inputs, outputs = (schemas[f"Apply{side}Schema"]["differentiable_arrays"] for side in ("Input", "Output"))
    shapes = {name: list(array["shape"]) for name, array in inputs.items()}
    assert shapes == {"x": [1, 2], "restitution": [], "gravity": [2]}
    assert list(outputs) == ["x"]


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [({"x": np.ones((2, 3))}, "shape"), ({"mass": 1.0}, "mass"), ({"restitution": -1.0}, "restitution")],
)
def test_a_bad_call_fails_alone(ball, inputs, cause):
    with pytest.raises(Exception, match=cause):
        ball.apply(inputs)
    assert_close(ball.apply({})["x"], [[[0, 0.75]]])


def test_no_tape_stays(ball, client):
    ball.vector_jacobian_product(DROP, ["restitution"], ["x"], {"x": np.ones((1, 1, 2))})
    ball.jacobian_vector_product(DROP, ["restitution"], ["x"], {"restitution": 1.0})
    ball.jacobian(DROP, ["restitution"], ["x"])
    assert eventually(lambda: not any(session.tape_ids for session in client.sessions()))


def test_a_batch_of_a_stepped_scene_has_exact_derivatives(client):
    scene = free_particle(batch={"v": [[1, 0], [0, 1]]}, outputs=["x"], truncate=10, by_member=True)
    del scene["inputs"]["v"]
    particles = in_process(client, scene)
    throws = {"v": np.array([[0.5, 0.2], [-0.3, 0.1]])}
    assert_close(particles.apply(throws)["x"], [[[position(STEPS, v)]] for v in throws["v"]])

    (jacobian,) = particles.jacobian(throws, ["v", "gravity"], ["x"]).values()
    assert_close(jacobian["v"], STEPS * DT * np.eye(4).reshape(2, 1, 1, 2, 2, 2))
    assert_close(jacobian["gravity"], np.broadcast_to(fall(STEPS) * np.eye(2), (2, 1, 1, 2, 2)))
    gradients = particles.vector_jacobian_product({}, ["gravity"], ["x"], {"x": np.ones((2, 1, 1, 2))})
    assert_close(gradients["gravity"], np.full_like(GRAVITY, 2 * fall(STEPS)))


def test_chosen_inputs_labels_and_float32(client):
    scene = free_particle(outputs=["v", {"name": "x", "mean": True, "label": "centre"}])
    scene["settings"]["precision"] = "float32"
    particle = in_process(client, scene, inputs=["v", "material"])
    centre = particle.apply({"v": np.array([0.5, 0.25]), "material": np.array([2])})["centre"]
    assert centre.dtype == np.float32
    assert_close(centre, [position(STEPS, [0.5, 0.25])], 1e-5)
    assert_close(particle.jacobian({}, ["v"], ["centre"])["centre"]["v"], [STEPS * DT * np.eye(2)], 1e-5)
    with pytest.raises(Exception, match="gravity"):
        particle.apply({"gravity": GRAVITY})


def test_a_file_in_any_letter_case(client, tmp_path):
    scene = free_particle(outputs=["v", {"name": "x", "elements": [0], "label": "first"}])
    (tmp_path / "scene.json").write_text(json.dumps(scene, default=np.ndarray.tolist).upper())
    jacobian = in_process(client, tmp_path / "scene.json").jacobian({}, ["gravity"], ["FIRST"])
    assert_close(jacobian["FIRST"]["gravity"], [[fall(STEPS) * np.eye(2)]])


def test_a_private_server_stays_for_the_tesseract(binary):
    particle = in_process(pullback.local(binary=binary), free_particle())
    gc.collect()
    assert_close(particle.apply({})["x"], [[position(STEPS)]])


def test_a_models_own_names(client):
    model = {"state": ["y"], "flow": {"y": "-rate * y"}}
    scene = {"simulator": "hybrid", "settings": {"steps": 1, "dt": 2}, "model": model, "outputs": ["y"]}
    decay = in_process(client, scene | {"inputs": {"y": 3, "rate": 0.5}})
    assert_close(decay.jacobian({}, ["rate"], ["y"])["y"]["rate"], [-6 / np.e], 1e-7)


def test_every_simulator_can_be_served(client):
    for samples, _ in SAMPLES.values():
        outputs = in_process(client, samples[0]).apply({})
        expected = client.evaluate(samples[0]).outputs
        assert outputs.keys() == expected.keys()
        assert all(np.array_equal(outputs[name], expected[name]) for name in expected)


def test_a_name_that_cannot_be_a_field_is_refused(client):
    for label in ("a.b", "_x", "json"):
        with fails(match=f'outputs has the name "{label}"'):
            Adapter(client, free_particle(outputs=[{"name": "x", "label": label}]))
    with fails(match="gravity"):
        Adapter(client, free_particle(), inputs=["gravty"])


def test_the_pages_client_runs_and_its_long_form_can_be_built(folder):
    assert languages(PAGE) == {"python", "sh", "yaml"}
    subprocess.run([sys.executable, "-c", blocks(PAGE, "python")[1]], cwd=folder, check=True, timeout=600)
    validate_tesseract_api(folder / "long")
