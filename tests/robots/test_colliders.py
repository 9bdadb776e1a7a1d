"""Each collider against MuJoCo's, and the error for shapes that have none."""

import mujoco
import numpy as np
import pullback.mujoco
import pytest
from mujoco_reference import MODELS, converged, direction_for, hold_to_mujoco, simulate, stirred

MARGIN = 0.004
GEM = " ".join(map(str, np.random.default_rng(0).normal(size=90) * 0.04))
DRUM = " ".join(
    f"{0.09 * np.cos(turn)} {0.07 * np.sin(turn)} {z}"
    for turn in np.arange(9) * 0.7 + np.arange(9) % 2 * 0.1
    for z in (-0.04, 0.04)
)
ASSETS = f"""<asset>
  <mesh name="gem" vertex="{GEM}"/>
  <mesh name="drum" vertex="{DRUM}"/>
  <mesh name="brick" builtin="supersphere" params="8 0.1 0.1" scale=".1 .07 .05"/>
  <hfield name="hills" nrow="2" ncol="2" size=".2 .3 .4 .6" elevation="0 1 1 1"/>
</asset>"""
SHAPES = {
    "plane": 'type="plane" size="0 0 1"',
    "hills": 'type="hfield" hfield="hills"',
    "sphere": 'size=".05"',
    "capsule": 'type="capsule" size=".04 .1"',
    "ellipsoid": 'type="ellipsoid" size=".1 .07 .05"',
    "cylinder": 'type="cylinder" size=".11 .05"',
    "rod": 'type="cylinder" size=".04 .12"',
    "table": 'type="box" size=".4 .3 .05"',
    "box": 'type="box" size=".1 .07 .05"',
    "gem": 'type="mesh" mesh="gem"',
    "drum": 'type="mesh" mesh="drum"',
    "brick": 'type="mesh" mesh="brick"',
}


def pair_model(pair, flags=""):
    fixed, free = (SHAPES[name] for name in pair.split("-"))
    return mujoco.MjModel.from_xml_string(f"""<mujoco>
      <option ccd_tolerance="1e-14" ccd_iterations="500"><flag {flags}/></option>
      {ASSETS}
      <worldbody><geom {fixed} margin="{MARGIN}"/><body><freejoint/><geom {free}/></body></worldbody>
    </mujoco>""")


def lowered(model, pose, gap):
    """The pose, brought down from above until the geoms have about this gap."""
    data = mujoco.MjData(model)
    data.qpos = pose
    data.qpos[2] = 0.5
    for _ in range(100):
        mujoco.mj_kinematics(model, data)
        excess = mujoco.mj_geomDistance(model, data, 0, 1, 1, None) - max(gap, 1e-4)
        if excess < 1e-7:
            data.qpos[2] += min(gap, 0)
            return data.qpos.copy()
        data.qpos[2] -= excess
    raise AssertionError("the geoms miss each other")


def random_poses(count, spread):
    random = np.random.default_rng(0)
    turns = random.normal(size=(count, 4))
    return np.c_[random.uniform(-spread, spread, (count, 3)), turns / np.linalg.norm(turns, axis=1)[:, None]]


def resting_poses(model):
    """Upright and on each side, squarely and off centre."""
    turns = ([1, 0, 0, 0], [0.5, 0.5, 0.5, 0.5], [0.5, -0.5, -0.5, -0.5], [0, 1, 0, 0])
    places = ([0, 0, 0], [0.03, 0, 0], [-0.02, 0.035, 0])
    return [lowered(model, [*place, *turn], -0.001) for turn in turns for place in places]


def rollout(client, scene, **batch):
    with client.session(scene) as session:
        batch = {name: np.array(values) for name, values in batch.items()}
        return session.rollout(batch=batch, outputs=["qpos", "qvel"], allow_failures=True)


def compare_one_step(client, model, poses, tolerance):
    """A step from a slide and a spin depends on each contact's gap, point, normal and tangent."""
    reference = converged(model)
    data, expected, touching = mujoco.MjData(reference), [], 0
    scene = pullback.mujoco.scene(model, steps=1)
    scene["inputs"]["qvel"] = np.array([0.1, -0.2, -0.1, 0.5, 0.3, -0.4])
    for pose in poses:
        data.qpos, data.qvel = pose, scene["inputs"]["qvel"]
        mujoco.mj_step(reference, data)
        expected.append(data.qvel.copy())
        touching += data.ncon > 0
    assert touching > len(poses) / 4
    found = rollout(client, scene, qpos=poses).outputs["qvel"][:, 0]
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("pair", ["box-sphere", "box-capsule", "box-box", "plane-gem", "plane-brick"])
def test_a_step_from_any_pose_is_mujocos(client, pair):
    model = pair_model(pair)
    resting = resting_poses(model) if pair != "plane-brick" else []
    compare_one_step(client, model, [*random_poses(1000, 0.14), *resting], 1e-8)


@pytest.mark.parametrize("pair", ["plane-capsule", "plane-cylinder", "capsule-capsule"])
def test_a_step_from_rest_is_mujocos(client, pair):
    model = pair_model(pair)
    poses = resting_poses(model)
    if pair == "capsule-capsule":
        poses += [[0.07, 0.03, along, 1, 0, 0, 0] for along in (0, 0.05, -0.15)]
    compare_one_step(client, model, poses, 1e-8)


# MuJoCo's own search leaves about 1e-5 in the normal of a curved surface.
@pytest.mark.parametrize(
    ("pair", "flags", "tolerance"),
    [
        ("gem-sphere", "", 1e-8),
        ("ellipsoid-sphere", "", 1e-4),
        ("cylinder-capsule", "", 1e-4),
        ("cylinder-capsule", 'multiccd="disable"', 1e-4),
        ("ellipsoid-cylinder", "", 1e-4),
        ("box-rod", "", 1e-4),
        ("cylinder-rod", 'multiccd="disable"', 1e-4),
    ],
)
def test_a_step_is_what_mujocos_search_converges_to(client, pair, flags, tolerance):
    model = pair_model(pair, flags)
    poses = [lowered(model, pose, -0.003) for pose in random_poses(200, 0.05)]
    if pair == "cylinder-capsule":
        poses += list(random_poses(300, 0.14))
    compare_one_step(client, model, poses, tolerance)


def leaning_poses(model, count, turns):
    """Turned about the vertical, and within a few degrees of lying flat."""
    random, poses = np.random.default_rng(0), []
    for n in range(count):
        quat = np.zeros(4)
        yaw = np.array([1, 0, 0, random.normal()]) + 0.02 * random.normal(size=4)
        mujoco.mju_mulQuat(quat, yaw / np.linalg.norm(yaw), np.array(turns[n % len(turns)], float))
        poses.append(lowered(model, [*random.uniform(-0.04, 0.04, 3), *quat], -0.001))
    return poses


UPRIGHT, ON_ITS_SIDE = [1, 0, 0, 0], [0.5, 0.5, 0.5, 0.5]


# MuJoCo's faces have normals from before their vertices were rounded to float32.
@pytest.mark.parametrize("pair", ["drum-capsule", "drum-drum"])
def test_hulls_lie_on_geoms_as_in_mujoco(client, pair):
    model = pair_model(pair)
    poses = [*leaning_poses(model, 100, [UPRIGHT, ON_ITS_SIDE]), *random_poses(300, 0.12)]
    compare_one_step(client, model, poses, 1e-5)


@pytest.mark.parametrize("pair", ["table-cylinder", "cylinder-rod"])
def test_a_wheel_has_mujocos_contacts_from_an_aligned_start(client, pair):
    model = pair_model(pair)
    aligned = [lowered(model, [x, y, 0, *ON_ITS_SIDE], -0.001) for x in (0, 0.03) for y in (0, 0.02)]
    compare_one_step(client, model, [*aligned, *leaning_poses(model, 50, [ON_ITS_SIDE])], 1e-8)


def test_a_puck_rests_level_at_mujocos_height(client):
    """Rounding decides which four of a cap's 16 corners MuJoCo takes, so its own puck trembles."""
    model = pair_model("table-cylinder")
    scene = pullback.mujoco.scene(model, steps=300)
    scene["inputs"]["qpos"] = np.array([0, 0, 0.1, *UPRIGHT])
    scene["inputs"]["actuation"] = np.zeros((300, 0))
    height = simulate(model, scene["inputs"])[0].qpos[2]
    del scene["inputs"]["actuation"]
    found = client.evaluate(scene, outputs=["qpos"]).outputs["qpos"][0]
    assert found[2] == pytest.approx(height, abs=1e-5)
    np.testing.assert_allclose(np.delete(found, 2), [0, 0, *UPRIGHT], rtol=0, atol=1e-9)


@pytest.mark.parametrize("name", ["boxes", "meshes"])
def test_motion_and_gradients_are_mujocos(client, name):
    model = mujoco.MjModel.from_xml_path(str(MODELS / f"{name}.xml"))
    acting = ["qpos", "qvel", "body_mass", "geom_size", "geom_pos", "geom_quat", "geom_friction"]
    assert hold_to_mujoco(client, model, stirred(model), [], acting) > 200


def hold_to_own_differences(client, scene, changes):
    weights = np.random.default_rng(0).normal(size=(1, len(scene["inputs"]["qpos"])))
    result = client.evaluate(scene, outputs=["qpos"], cotangents={"qpos": weights}, wrt=list(changes))

    def loss(name, value):
        moved = {**scene, "inputs": {**scene["inputs"], name: value}}
        return np.vdot(weights, client.evaluate(moved, outputs=["qpos"]).outputs["qpos"])

    for name, change in changes.items():
        value = scene["inputs"][name]
        expected = (loss(name, value + 1e-7 * change) - loss(name, value - 1e-7 * change)) / 2e-7
        assert abs(expected) > 1e-3, name
        assert np.vdot(result.gradients[name], change) == pytest.approx(expected, rel=1e-4), name


@pytest.mark.parametrize("name", ["curved", "convex"])
def test_searched_shapes_move_as_in_mujoco_and_have_that_motions_gradient(client, name):
    """What MuJoCo's search leaves would swamp its differences."""
    model = mujoco.MjModel.from_xml_path(str(MODELS / f"{name}.xml"))
    scene, random = stirred(model), np.random.default_rng(0)
    data, _, contacts = simulate(model, scene["inputs"])
    assert contacts > 200
    found = client.evaluate(scene, outputs=["qpos"]).outputs["qpos"][0]
    np.testing.assert_allclose(found, data.qpos, rtol=0, atol=1e-6)
    names = ("qpos", "qvel", "geom_size", "geom_pos", "geom_quat")
    hold_to_own_differences(client, scene, {n: direction_for(n, scene["inputs"][n], random) for n in names})


@pytest.mark.parametrize("name", ["meshes", "convex"])
def test_the_gradient_by_vertices_is_that_of_the_motion(client, name):
    """MuJoCo keeps them in float32, which is too coarse for differences."""
    scene = stirred(mujoco.MjModel.from_xml_path(str(MODELS / f"{name}.xml")))
    # A shear keeps the faces flat. Bending one is a kink.
    shear = np.random.default_rng(0).normal(size=(3, 3))
    hold_to_own_differences(client, scene, {"mesh_vert": scene["inputs"]["mesh_vert"] @ shear})


def failures_of(client, model, poses):
    return rollout(client, pullback.mujoco.scene(model, steps=1), qpos=poses).failures


@pytest.mark.parametrize("pair", ["gem-brick", "box-cylinder", "ellipsoid-capsule"])
def test_shapes_with_no_collider_fail_only_within_their_margin(client, pair):
    gaps, model = (MARGIN + 1e-5, MARGIN - 1e-5, -0.03), pair_model(pair)
    poses = [lowered(model, p, gap) for gap in gaps for p in random_poses(50, 0.04)]
    failures = failures_of(client, pair_model(pair, 'nativeccd="disable"'), poses)
    assert sorted(failures) == list(range(50, 150))
    assert "collision_geoms[0]" in str(failures[50])
    assert "exclude the pair" in str(failures[50])


def test_a_height_field_fails_within_its_box(client):
    places = [(0, 0, 0.46), (0, 0, -0.66), (0.26, 0, 0), (0.19, 0.29, 0.45), (-0.19, 0.29, -0.65)]
    failures = failures_of(client, pair_model("hills-sphere"), [[*place, 1, 0, 0, 0] for place in places])
    assert sorted(failures) == [3, 4]


def test_mujocos_older_search_is_not_taken_for_its_native_one(client):
    model = pair_model("ellipsoid-sphere", 'nativeccd="disable"')
    assert list(failures_of(client, model, [[0, 0, 0.11, 1, 0, 0, 0], [0, 0, 0.09, 1, 0, 0, 0]])) == [1]


def test_an_overlap_too_deep_for_the_search_is_an_error_and_no_wrong_contact(client):
    model, poses = pair_model("ellipsoid-ellipsoid"), random_poses(200, 0.002)
    run = rollout(client, pullback.mujoco.scene(model, steps=1), qpos=poses)
    assert run.failures and all("so deep in another" in str(error) for error in run.failures.values())
    for member in set(range(len(poses))) - set(run.failures):
        data = mujoco.MjData(model)
        data.qpos = poses[member]
        mujoco.mj_step(model, data)
        np.testing.assert_allclose(run.outputs["qvel"][member, 0], data.qvel, rtol=0, atol=1e-4)
