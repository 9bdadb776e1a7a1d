"""Robots through batches, policies, drives, Jacobians, scene files and the viewer."""

import contextlib
import json
import subprocess
import sys
import types

import mujoco
import mujoco.viewer
import numpy as np
import pullback
import pytest
from mujoco_reference import GYMNASIUM, MODELS, converged, simulate, stirred

HOPPER = str(GYMNASIUM / "hopper.xml")


def hopper(integrator=0):
    model = mujoco.MjModel.from_xml_path(HOPPER)
    model.opt.integrator = integrator
    return model


@pytest.mark.parametrize("integrator", [0, 1])
def test_each_member_has_its_own_parameters_and_the_bytes_that_it_has_alone(client, integrator):
    model = hopper(integrator)
    scene = stirred(model, steps=120)
    random = np.random.default_rng(0)
    own = ("body_mass", "geom_friction", "dof_damping", "actuation")
    batch = {n: scene["inputs"][n] * random.uniform(0.5, 1.5, (9, *scene["inputs"][n].shape)) for n in own}
    shared = {name: value for name, value in scene["inputs"].items() if name not in own}
    ask = {"outputs": ["qpos"], "wrt": list(own)}
    together = client.evaluate(
        {**scene, "inputs": shared, "batch": batch}, cotangents={"qpos": np.ones((9, 1, model.nq))}, **ask
    )
    for member in (0, 4, 8):
        changes = {name: values[member] for name, values in batch.items()}
        expected = simulate(model, scene["inputs"], changes)[0].qpos
        np.testing.assert_allclose(together.outputs["qpos"][member, 0], expected, rtol=0, atol=1e-9)
        alone = client.evaluate(
            {**scene, "inputs": shared | changes}, cotangents={"qpos": np.ones((1, model.nq))}, **ask
        )
        for name in own:
            np.testing.assert_array_equal(together.gradients[name][member], alone.gradients[name])


def test_a_member_that_blows_up_fails_alone(client):
    model = hopper()
    scene = stirred(model)
    expected = simulate(model, scene["inputs"])[0].qpos
    stiffness = np.array([scene["inputs"].pop("jnt_stiffness")] * 4)
    stiffness[2] = 1e12
    result = client.evaluate({**scene, "batch": {"jnt_stiffness": stiffness}}, allow_failures=True)
    assert list(result.failures) == [2]
    assert "smaller dt" in str(result.failures[2])
    np.testing.assert_allclose(result.outputs["qpos"][[0, 1, 3], 0], [expected] * 3, rtol=0, atol=1e-9)


def test_the_structure_is_shared_by_a_batch(client):
    scene = pullback.mujoco.scene(HOPPER)
    scene["batch"] = {"jnt_limited": [scene["inputs"].pop("jnt_limited")] * 2}
    with pytest.raises(pullback.InvalidArgumentError, match=r"batch.jnt_limited .* all members share it"):
        client.evaluate(scene)


def test_a_policy_moves_mujoco_as_it_moves_us(client):
    model, random = hopper(), np.random.default_rng(0)
    scene = pullback.mujoco.scene(model, steps=150)
    weights, bias, gain = random.normal(0, 0.3, (3, 12)), random.normal(0, 0.3, 3), np.arange(6.0)
    scene["settings"] |= {"sensors": True, "sensor_scale": 0.5}
    scene["inputs"] |= {"policy_w0": weights, "policy_b0": bias, "qpos_gain": gain, "qvel_gain": 0.1}
    model = converged(model)
    data = mujoco.MjData(model)
    for _ in range(150):
        data.ctrl = np.tanh(weights @ (0.5 * np.r_[gain * data.qpos, 0.1 * data.qvel]) + bias)
        mujoco.mj_step(model, data)
    outputs = client.evaluate(scene).outputs
    np.testing.assert_allclose(outputs["qpos"][0], data.qpos, rtol=0, atol=1e-9)
    np.testing.assert_allclose(outputs["last_actuation"][0], data.ctrl, rtol=0, atol=1e-9)


def test_a_drive_takes_the_steps_of_a_rollout(client):
    scene = stirred(hopper(), steps=60)
    whole = client.evaluate(
        scene, outputs=["xpos"], cotangents={"xpos": np.ones((1, 5, 3))}, wrt=["actuation"]
    )
    controls = scene["inputs"].pop("actuation")
    with client.session(scene) as session, session.drive(outputs=["xpos"], wrt=["body_mass"]) as drive:
        for control in controls:
            drive.step(actuation=control)
        np.testing.assert_array_equal(drive.frame["xpos"], whole.outputs["xpos"][0])
        by_controls = [drive.back({"xpos": np.ones((5, 3))})["actuation"]]
        by_controls += [drive.back()["actuation"] for _ in controls[1:]]
    np.testing.assert_allclose(by_controls[::-1], whole.gradients["actuation"], rtol=1e-12)


@pytest.mark.parametrize("path", [GYMNASIUM / "ant.xml", MODELS / "actuators.xml", MODELS / "joints.xml"])
def test_each_steps_jacobians_are_mujocos(client, path):
    model = mujoco.MjModel.from_xml_path(str(path))
    model.opt.integrator = 0
    found = pullback.mujoco.linearize(client, stirred(model, steps=40))
    model, size = converged(model), 2 * model.nv + model.na
    assert found.A.shape == (40, size, size) and found.B.shape == (40, size, model.nu)
    for k in range(0, 40, 3):
        data = mujoco.MjData(model)
        data.qpos, data.qvel, data.act, data.ctrl = found.qpos[k], found.qvel[k], found.act[k], found.ctrl[k]
        by_state, by_control = np.zeros((size, size)), np.zeros((size, model.nu))
        mujoco.mjd_transitionFD(
            model, data, 1e-7, True, by_state, by_control if model.nu else None, None, None
        )
        np.testing.assert_allclose(found.A[k], by_state, rtol=1e-4, atol=1e-5)
        np.testing.assert_allclose(found.B[k], by_control, rtol=1e-4, atol=1e-5)


def convert(*arguments):
    command = [sys.executable, "-m", "pullback.mujoco", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("name", ["robot.yaml", "robot.json"])
def test_the_command_line_runs_a_written_scene(binary, tmp_path, name):
    path = MODELS / "sample.xml"
    assert convert(path, "--out", tmp_path / name, "--steps", 20, "--keyframe", 0).returncode == 0
    printed = subprocess.check_output([binary, "eval", tmp_path / name], text=True)
    model = mujoco.MjModel.from_xml_path(str(path))
    inputs = pullback.mujoco.scene(model, keyframe=0)["inputs"]
    expected = simulate(model, inputs | {"actuation": np.zeros((20, model.nu))})[0].qpos
    np.testing.assert_allclose(json.loads(printed)["outputs"]["qpos"][0], expected, rtol=0, atol=1e-9)


def test_a_failed_conversion_keeps_the_old_file(tmp_path):
    (tmp_path / "robot.yaml").write_text("old")
    (tmp_path / "bad.xml").write_text("<mujoco><worldbody><geom colour='red'/></worldbody></mujoco>")
    result = convert(tmp_path / "bad.xml", "--out", tmp_path / "robot.yaml")
    assert result.returncode == 1 and "colour" in result.stderr and "Traceback" not in result.stderr
    assert (tmp_path / "robot.yaml").read_text() == "old"


def test_the_viewer_is_shown_the_frames(monkeypatch):
    shown = []

    @contextlib.contextmanager
    def window(model, data):
        yield types.SimpleNamespace(
            is_running=lambda: len(set(shown)) < 2,
            lock=contextlib.nullcontext,
            sync=lambda: shown.append(float(data.xpos[1, 0])),
        )

    monkeypatch.setattr(mujoco.viewer, "launch_passive", window)
    pullback.mujoco.play(HOPPER, [[1, 1.25, 0, 0, 0, 0], [2, 1.25, 0, 0, 0, 0]], interval=0.05)
    assert set(shown) == {1, 2}
    with pytest.raises(pullback.InvalidArgumentError, match=r"\[frames, 6\]"):
        pullback.mujoco.play(HOPPER, np.zeros((3, 2, 6)))
