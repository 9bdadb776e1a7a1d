"""Small models with each feature, against MuJoCo."""

import mujoco
import numpy as np
import pytest
from mujoco_reference import MODELS, hold_to_mujoco, simulate, stirred

BODIES = "qpos qvel gravity body_mass body_inertia body_ipos"
GEOMS = "geom_size geom_pos geom_quat geom_friction geom_solref geom_solimp body_invweight0"
# The inputs that each model's motion depends on.
ACTING = {
    "joints": "body_pos body_quat body_iquat body_gravcomp qpos0 qpos_spring jnt_pos jnt_axis "
    "jnt_stiffness jnt_range jnt_margin jnt_solref jnt_solimp dof_armature dof_damping dof_frictionloss "
    "dof_solref dof_solimp dof_invweight0",
    "tendons": "actuation wrap_prm tendon_stiffness tendon_lengthspring tendon_damping tendon_frictionloss "
    "tendon_solref_fri tendon_solimp_fri tendon_range tendon_margin tendon_solref_lim tendon_solimp_lim "
    "tendon_length0 tendon_invweight0 eq_data eq_solref eq_solimp actuator_damping",
    "loops": "site_pos site_quat eq_solref eq_solimp body_invweight0",
    "actuators": "act actuation actuator_gear actuator_dynprm actuator_gainprm actuator_biasprm "
    "actuator_ctrlrange actuator_actrange actuator_forcerange actuator_damping actuator_armature "
    "jnt_actfrcrange site_pos site_quat",
    "fluid": "density viscosity wind",
    "friction": f"{GEOMS} impratio geom_margin pair_friction pair_margin pair_solref pair_solimp",
    "floor": GEOMS,
    "heap": GEOMS,
}
INTEGRATORS = {"euler": 0, "rk4": 1, "implicitfast": 3}


def load(name, integrator="euler", **options):
    model = mujoco.MjModel.from_xml_path(str(MODELS / f"{name}.xml"))
    model.opt.integrator = INTEGRATORS[integrator]
    for option, value in options.items():
        setattr(model.opt, option, value)
    return model


def hold(client, model, name, more=""):
    hold_to_mujoco(client, model, stirred(model), ["body_iquat"], f"{BODIES} {ACTING[name]} {more}".split())


@pytest.mark.parametrize("integrator", INTEGRATORS)
@pytest.mark.parametrize("name", ACTING)
def test_motion_and_gradients_are_mujocos(client, name, integrator):
    hold(client, load(name, integrator), name)


@pytest.mark.parametrize("name", ["friction", "floor"])
def test_elliptic_cones(client, name):
    hold(client, load(name, cone=1), name, "pair_solreffriction" if name == "friction" else "")


@pytest.mark.parametrize("fricmix", [1, 2])
def test_other_rules_mix_friction(client, fricmix):
    hold(client, load("friction", fricmix=fricmix), "friction")


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("joints", "LIMIT SPRING EULERDAMP"),
        ("joints", "GRAVITY DAMPER FRICTIONLOSS"),
        ("tendons", "CONSTRAINT ACTUATION"),
        ("tendons", "EQUALITY DAMPER"),
        ("actuators", "CLAMPCTRL"),
        ("fluid", "SPRING DAMPER"),
        ("friction", "REFSAFE"),
        ("heap", "FILTERPARENT"),
        ("floor", "CONTACT"),
    ],
)
def test_a_disabled_flag_holds(client, name, flags):
    model = load(
        name, disableflags=sum(int(getattr(mujoco.mjtDisableBit, f"mjDSBL_{f}")) for f in flags.split())
    )
    scene = stirred(model)
    found = client.evaluate(scene, outputs=["qpos"]).outputs["qpos"][0]
    np.testing.assert_allclose(found, simulate(model, scene["inputs"])[0].qpos, rtol=0, atol=1e-6)
    assert not np.allclose(found, simulate(load(name), scene["inputs"])[0].qpos, rtol=0, atol=1e-5)


@pytest.mark.parametrize(("name", "cone"), [("friction", 0), ("friction", 1), ("heap", 0), ("joints", 0)])
def test_outputs_are_of_the_frames_own_state(client, name, cone):
    model = load(name, cone=cone)
    scene = stirred(model, steps=40)
    data = simulate(model, scene["inputs"])[0]
    outputs = {key: frames[0] for key, frames in client.evaluate(scene).outputs.items()}
    for key in ("xpos", "xquat", "site_xpos", "subtree_com"):
        np.testing.assert_allclose(outputs[key], getattr(data, key), rtol=0, atol=1e-9, err_msg=key)
    torque, force = data.cfrc_ext[1:, :3], data.cfrc_ext[1:, 3:]
    torque = torque + np.cross(data.subtree_com[model.body_rootid[1:]] - data.xipos[1:], force)
    assert (np.abs(force).max() > 1) == (name != "joints")
    np.testing.assert_allclose(outputs["contact_force"][1:], force, rtol=0, atol=1e-6)
    np.testing.assert_allclose(outputs["contact_torque"][1:], torque, rtol=0, atol=1e-6)
