"""Nothing that would change the motion is dropped silently."""

import mujoco
import numpy as np
import pullback
import pytest
from mujoco_reference import simulate


def model_with(rest="", body="", joint="", geom=""):
    return mujoco.MjModel.from_xml_string(f"""
        <mujoco>
          <worldbody>
            <site name="hook" pos="0 0 1"/>
            <body name="arm">
              <joint name="pivot" axis="0 1 0" {joint}/> <geom name="bob" size=".1" pos=".3 0 0" {geom}/>
              <site name="tip" pos=".3 0 0"/> {body}
            </body>
          </worldbody>
          {rest}
        </mujoco>""")


def actuator(text):
    return {"rest": f"<actuator>{text}</actuator>"}


STRING = '<tendon><spatial name="string" {}><site site="hook"/><site site="tip"/></spatial></tendon>'
CABLE = '<tendon><fixed name="cable" {}><joint joint="pivot" coef="1"/></fixed></tendon>'


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"rest": '<option integrator="implicit"/>'}, "option has an integrator"),
        ({"rest": '<option integrator="discrete"/>'}, "option has an integrator"),
        ({"rest": '<option noslip_iterations="3"/>'}, "noslip_iterations"),
        ({"rest": '<option solmix="series"/>'}, "solmix"),
        ({"rest": '<option><flag override="enable"/></option>'}, "flag enables override"),
        ({"rest": '<option><flag sleep="enable"/></option>'}, "flag enables sleep"),
        ({"joint": 'stiffness="1 2 3"'}, "joint 'pivot' has a polynomial stiffness"),
        ({"joint": 'damping="1 2 3"'}, "joint 'pivot' has a polynomial damping"),
        ({"joint": 'stiffness="1" springyield="1"'}, "joint 'pivot' has a springyield"),
        ({"geom": 'fluidshape="ellipsoid"'}, "geom 'bob' has a fluidshape"),
        ({"geom": 'adhesion="1"'}, "geom 'bob' has an adhesion"),
        ({"geom": 'surfacevel="1 0 0 0 0 0"'}, "geom 'bob' has a surfacevel"),
        ({"rest": STRING.format('stiffness="1"')}, "tendon 'string' is spatial"),
        (
            {"rest": STRING.format("") + '<actuator><motor tendon="string"/></actuator>'},
            "'string' is spatial",
        ),
        ({"rest": CABLE.format('armature="1"')}, "tendon 'cable' has an armature"),
        (actuator('<muscle name="m" joint="pivot" lengthrange="0 1"/>'), "actuator 'm' is not affine"),
        (actuator('<adhesion body="arm" ctrlrange="0 1"/>'), "actuator 0 drives no joint"),
        (actuator('<motor site="tip" refsite="hook"/>'), "actuator 0 has a refsite"),
        (actuator('<motor joint="pivot" delay="0.01" nsample="9"/>'), "actuator 0 has a delay"),
        ({"joint": 'type="ball"'} | actuator('<position joint="pivot"/>'), "servos a ball's position"),
        ({"joint": 'type="ball"'} | actuator('<orientation joint="pivot"/>'), "actuator 0 drives no joint"),
        (
            {"body": '<flexcomp name="net" type="grid" count="2 2 1" dim="2"><pin id="0"/></flexcomp>'},
            "flex 'net' is deformable",
        ),
    ],
)
def test_a_feature_that_is_not_supported_is_named(parts, message):
    with pytest.raises(pullback.InvalidArgumentError, match=message):
        pullback.mujoco.scene(model_with(**parts))


def test_looks_and_sensors_are_ignored(client):
    rest = STRING.format("") + '<sensor><accelerometer site="tip"/><tendonpos tendon="string"/></sensor>'
    model = model_with(
        rest, body='<camera/><light/><geom type="ellipsoid" size="1 2 3" mass="0" contype="0"/>'
    )
    scene = pullback.mujoco.scene(model)
    expected = simulate(model, scene["inputs"] | {"actuation": np.zeros((100, 0))})[0].qpos
    np.testing.assert_allclose(client.evaluate(scene).outputs["qpos"][0], expected, rtol=0, atol=1e-12)


def test_a_model_that_cannot_move_and_an_unknown_keyframe_are_errors():
    with pytest.raises(pullback.InvalidArgumentError, match="no joint"):
        pullback.mujoco.scene(mujoco.MjModel.from_xml_string("<mujoco/>"))
    with pytest.raises(pullback.InvalidArgumentError, match=r"keyframe is 'hme'.*'home'"):
        pullback.mujoco.scene(model_with('<keyframe><key name="home"/></keyframe>'), keyframe="hme")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"body_mass": 0, "body_inertia": [0, 0, 0]}, "give each moving body a mass"),
        ({"body_quat": [0, 0, 0, 0]}, "body_quat or body_iquat is 0"),
        ({"dof_damping": -1e6}, "a negative damping outweighs the mass"),
        ({"row_dof": [0, 7]}, "the index 7 is outside"),
    ],
)
def test_a_model_with_no_motion_fails_with_its_reason(client, changes, message):
    scene = pullback.mujoco.scene(model_with(CABLE.format('stiffness="1"')))
    scene["inputs"] |= changes
    with pytest.raises(pullback.Error, match=message):
        client.evaluate(scene)
