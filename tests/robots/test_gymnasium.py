"""Gymnasium's models, unchanged, against MuJoCo."""

import mujoco
import pytest
from mujoco_reference import GYMNASIUM, hold_to_mujoco, stirred

ON_THE_GROUND = ["ant", "half_cheetah", "hopper", "humanoid", "humanoidstandup", "walker2d", "walker2d_v5"]
OTHERS = ["inverted_double_pendulum", "inverted_pendulum", "point", "reacher", "swimmer"]
WRT = ["qpos", "qvel", "actuation", "body_mass", "dof_damping", "geom_friction"]


def test_the_lists_have_all_but_the_pushers():
    assert {path.stem for path in GYMNASIUM.glob("*.xml")} == {*ON_THE_GROUND, *OTHERS, "pusher", "pusher_v5"}


@pytest.mark.parametrize("name", ON_THE_GROUND + OTHERS)
def test_motion_and_gradients_are_mujocos(client, name):
    model = mujoco.MjModel.from_xml_path(str(GYMNASIUM / f"{name}.xml"))
    if name == "point":
        # No environment uses it. Its ball is tangent to the floor, so in MuJoCo rounding decides the contact.
        model.geom("pointbody").pos[2] -= 1e-6
    contacts = hold_to_mujoco(client, model, stirred(model), WRT)
    assert contacts > 10 or name in OTHERS
