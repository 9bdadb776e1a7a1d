"""Models at which a solver or a short cut of MuJoCo's is easy to get wrong."""

import mujoco
import numpy as np
import pullback
import pytest
from mujoco_reference import MODELS, converged, simulate

FLOOR = '<geom type="plane" size="0 0 1"/>'
MOTOR = '<actuator><motor joint="a"/></actuator>'
IMPLICIT = '<option integrator="implicitfast" density="500" viscosity="1"/>'
SLIDES = '<joint name="a" type="slide" axis="1 0 0"/><joint name="b" type="slide" axis="0 1 0"/>'
PLANK = '<geom type="box" size=".5 .1 .01"/>'
SEESAW = f'{FLOOR}<body pos="0 0 .1"><joint name="a" axis="0 1 0"/>{PLANK}</body>'


def model_of(world, rest=""):
    return mujoco.MjModel.from_xml_string(f"<mujoco><worldbody>{world}</worldbody>{rest}</mujoco>")


def ends(client, model, steps, qvel=0.0):
    """The last qpos here and in MuJoCo, under controls of 1."""
    scene = pullback.mujoco.scene(model, steps=steps)
    scene["inputs"] |= {"actuation": np.ones((steps, model.nu)), "qvel": qvel * np.ones(model.nv)}
    return client.evaluate(scene, outputs=["qpos"]).outputs["qpos"][0], simulate(model, scene["inputs"])[
        0
    ].qpos


@pytest.mark.parametrize(
    ("world", "rest"),
    [
        (SEESAW, MOTOR),
        (SEESAW, MOTOR + '<option cone="elliptic"/>'),
        (f'{FLOOR}<body pos="0 0 .1"><joint name="a" axis="0 1 0"/><geom size=".11"/></body>', MOTOR),
        (
            '<geom size=".05" pos=".3 .2 0"/>'
            '<body><joint name="a"/><geom type="capsule" fromto="-.5 0 0 .5 0 0" size=".02"/></body>',
            MOTOR,
        ),
    ],
)
def test_a_body_that_turns_about_its_centre_of_mass_has_rigid_contacts(client, world, rest):
    model = model_of(world, rest)
    assert model.body_invweight0[1, 0] < 1e-14
    np.testing.assert_allclose(*ends(client, model, 500), rtol=0, atol=1e-6)


def test_a_heavy_body_does_not_hide_a_light_ones_forces(client):
    light = '<body pos="0 0 .02"><freejoint/><geom type="box" size=".01 .02 .01" mass="1e-7"/></body>'
    heavy = '<body pos="100 0 10"><freejoint/><geom size="10" mass="1e12"/></body>'
    cone = '<option cone="elliptic"/>'
    both, alone = (
        ends(client, model_of(FLOOR + world, cone), 100, qvel=1) for world in (light + heavy, light)
    )
    np.testing.assert_allclose(both[0][:7], alone[1], rtol=0, atol=1e-6)


@pytest.mark.parametrize("shape", ['type="box" size=".1 .2 .1"', 'type="cylinder" size=".1 .1"'])
def test_throws_with_no_friction_all_land(client, shape):
    geom = f'<geom {shape} priority="1" friction="0 0 0"/>'
    model = model_of(f'{FLOOR}<body pos="0 0 .2" euler="10 20 0"><freejoint/>{geom}</body>')
    throws = np.random.default_rng(1).normal(size=(64, 6))
    with client.session(pullback.mujoco.scene(model, steps=500)) as session:
        qvel = session.rollout(batch={"qvel": throws}, outputs=["qvel"]).outputs["qvel"][:, 0]
    # MuJoCo's least friction is 1e-5.
    np.testing.assert_allclose(qvel[:, :2], throws[:, :2], rtol=0, atol=2e-4)


@pytest.mark.parametrize(
    ("world", "rest"),
    [
        (
            f"<body>{SLIDES}{PLANK}</body>",
            '<tendon><fixed name="t" damping="3"><joint joint="a" coef="2"/><joint joint="b" coef="1"/>'
            '</fixed></tendon><actuator><position tendon="t" kp="100" kv="10"/></actuator>',
        ),
        (f"<body>{SLIDES}<joint/>{PLANK}</body>", ""),
        (
            f'<body><joint name="a" type="ball"/>{PLANK}</body>',
            '<actuator><velocity joint="a" gear="1 2 0" kv=".5"/></actuator>',
        ),
        (
            f'<body><freejoint/>{PLANK}<site name="s" pos=".1 .1 0"/></body>',
            '<actuator><velocity site="s" gear="0 0 1 0 0 .1" kv="3"/></actuator>',
        ),
    ],
)
def test_implicit_damping_of_a_simple_body_is_mujocos(client, world, rest):
    model = model_of(world, IMPLICIT + rest)
    assert model.dof_simplenum.all()
    np.testing.assert_allclose(*ends(client, model, 100, qvel=2), rtol=0, atol=1e-9)


def test_a_keyframe_places_mocap_bodies_and_sets_the_controls(client):
    model = model_of(
        f'{FLOOR}<body name="hand" mocap="true"/>'
        '<body name="load" pos="0 0 .09"><freejoint name="a"/><geom size=".1"/></body>',
        '<equality><weld body1="hand" body2="load" solref="0.2 1"/></equality>'
        '<actuator><motor joint="a" gear="0 0 -100 0 0 0"/></actuator>'
        '<keyframe><key mpos=".2 0 0" mquat="0.8 0 0 0.6" ctrl="2"/></keyframe>',
    )
    outputs = client.evaluate(pullback.mujoco.scene(model, keyframe=0), frames=[0, 100]).outputs
    model = converged(model)
    data = mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, data, 0)
    mujoco.mj_forward(model, data)
    mujoco.mj_rnePostConstraint(model, data)
    np.testing.assert_allclose(outputs["contact_force"][0, 2, 2], data.efc_force[6:].sum(), rtol=1e-9)
    mujoco.mj_step(model, data, 100)
    np.testing.assert_allclose(outputs["qpos"][1], data.qpos, rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("mesh_vert", lambda value: 1.5 * value, "mesh_vert reaches past the geom_size"),
        ("geom_type", lambda value: np.where(value == 2, 6, value), "geom_type has changed"),
        ("jnt_limited", np.ones_like, "jnt_limited is 1 for the free joint"),
        ("jnt_axis", np.zeros_like, "jnt_axis is 0 for joint 1"),
        ("qpos", np.zeros_like, "qpos has 0 for the quaternion of joint 0"),
        ("qvel", lambda value: value[1:], r"inputs.qvel is of shape"),
    ],
)
def test_an_edit_that_breaks_the_model_is_named(client, name, change, message):
    scene = pullback.mujoco.scene(mujoco.MjSpec.from_file(str(MODELS / "sample.xml")))
    scene["inputs"][name] = change(scene["inputs"][name])
    with pytest.raises(pullback.Error, match=message):
        client.evaluate(scene, outputs=["qpos"])
