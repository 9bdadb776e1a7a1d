"""Pictures of robots: each shape's outline, the floor, and the camera."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from pullback.plot import draw, robot
from pullback.plot._geoms import hull_planes
from sample_scenes import ARTICULATED
from support import fails

PLANE, SPHERE, CAPSULE, ELLIPSOID, CYLINDER, BOX, MESH = 0, 2, 3, 4, 5, 6, 7
TREE = {"body_parentid": [0, 0], "body_link": [0, 6]}
SIDE = {"azimuth": 0, "elevation": 0}
WEDGE = [[x, y, z] for x, z in [(-1, -2), (1, -2), (-1, 2)] for y in (-1, 1)]
HULL = {"collider_geomid": [0], "hull_vertadr": [0], "hull_vertnum": [6], "mesh_vert": WEDGE}


def run_of(*places, quat=(1, 0, 0, 0)):
    """One body, which is at these places in turn."""
    xpos = np.array([[[0, 0, 0], place] for place in places], float)
    return SimpleNamespace(outputs={"xpos": xpos, "xquat": np.array([[[1, 0, 0, 0], quat]] * len(places))})


def geoms(*rows, **more):
    kinds, bodies, sizes = zip(*rows, strict=True)
    return TREE | {"geom_type": kinds, "geom_bodyid": bodies, "geom_size": sizes} | more


def rgb(picture, frame=-1):
    return np.asarray(picture.frames[frame].convert("RGB")).astype(int)


def blue(picture, frame=-1):
    return rgb(picture, frame) @ [-1, 0, 1] > 40


def outline(mask):
    """Its width over its height, and the share of that rectangle which it fills."""
    height, width = np.ptp(np.argwhere(mask), axis=0) + 1
    return width / height, mask.sum() / (width * height)


@pytest.mark.parametrize(
    ("kind", "size", "more", "side", "top"),
    [
        (SPHERE, [1, 0, 0], {}, (1, np.pi / 4), (1, np.pi / 4)),
        (CAPSULE, [1, 1, 0], {}, (0.5, (4 + np.pi) / 8), (1, np.pi / 4)),
        (ELLIPSOID, [1, 3, 2], {}, (0.5, np.pi / 4), (1 / 3, np.pi / 4)),
        (CYLINDER, [1, 2, 0], {}, (0.5, 1), (1, np.pi / 4)),
        (BOX, [1, 3, 2], {}, (0.5, 1), (1 / 3, 1)),
        (MESH, [1, 1, 2], HULL, (0.5, 0.5), (1, 1)),
        (MESH, [1, 3, 2], {}, (0.5, 1), (1 / 3, 1)),
    ],
)
def test_each_shape_has_its_outline(kind, size, more, side, top):
    inputs = geoms((kind, 1, size), **more)
    for elevation, expected in [(0, side), (90, top)]:
        picture = robot(run_of([0, 0, 0]), inputs, azimuth=0, elevation=elevation)
        assert outline(blue(picture)) == pytest.approx(expected, rel=0.02)


def test_a_geom_is_placed_in_its_body_with_z_up():
    """The body turns x to z, which puts the small ball above the large one."""
    inputs = geoms((SPHERE, 1, [1, 0, 0]), (SPHERE, 1, [0.3, 0, 0]), geom_pos=[[0, 0, 0], [2, 0, 0]])
    mask = blue(robot(run_of([0, 0, 0], quat=[1, 0, -1, 0]), inputs, **SIDE))
    upper, lower = np.array_split(mask, 2)
    assert outline(mask)[0] == pytest.approx(2 / 3.3, rel=0.02) and lower.sum() > 3 * upper.sum()


def test_a_mesh_for_looks_does_not_hide_its_bodys_other_geoms():
    inputs = geoms((SPHERE, 1, [1, 0, 0]), (MESH, 1, [2, 2, 2]))
    assert outline(blue(robot(run_of([0, 0, 0]), inputs, **SIDE)))[1] == pytest.approx(np.pi / 4, rel=0.02)


def test_a_robot_with_no_geoms_is_drawn_as_sticks(client):
    inputs = {name: value for name, value in ARTICULATED["inputs"].items() if not name.startswith("geom")}
    picture = draw(ARTICULATED | {"inputs": inputs}, client=client, frames=2, **SIDE)
    assert outline(blue(picture, 0))[0] > 5 and outline(blue(picture))[0] < 1


def test_the_floor_hides_what_is_under_it_and_takes_a_shadow():
    inputs = geoms((PLANE, 0, [0, 0, 1]), (SPHERE, 1, [1, 0, 0]))
    picture = robot(run_of([0, 0, 2], [0, 0, 0], [0, 0, -1.1]), inputs, follow=False)
    whole, sunk, gone = (blue(picture, frame) for frame in range(3))
    assert sunk.sum() / whole.sum() == pytest.approx((1 + np.sin(np.radians(20))) / 2, rel=0.02)
    assert not gone.any()
    shadow = (rgb(picture, 0) != rgb(picture, 2)).any(axis=-1) & ~whole
    assert shadow.sum() / whole.sum() == pytest.approx(np.sin(np.radians(20)), rel=0.04)


@pytest.mark.parametrize(
    ("end", "follow", "stays"),
    [
        ([30.3, 7, 1], None, True),
        ([2, 0, 1], None, False),
        ([2.3, 0, 1], True, True),
        ([9, 0, 1], False, False),
    ],
)
def test_the_camera_follows_a_robot_that_goes_far(end, follow, stays):
    inputs = geoms((PLANE, 0, [0, 0, 1]), (SPHERE, 1, [1, 0, 0]))
    picture = robot(run_of([0, 0, 1], end), inputs, follow=follow)
    assert ((blue(picture, 0) != blue(picture, 1)).sum() < 20) == stays
    assert (rgb(picture, 0) != rgb(picture, 1)).any(axis=-1).mean() > 0.05, "the floor or the robot moves"


def test_a_target_is_red_and_in_view():
    picture = robot(run_of([0, 0, 0]), geoms((SPHERE, 1, [1, 0, 0])), target=[1.5, 0, 0], **SIDE)
    red = np.argwhere(rgb(picture) @ [1, 0, -1] > 40)
    assert len(red) > 50 and red[:, 1].min() > np.argwhere(blue(picture))[:, 1].max()


def test_a_long_run_gets_more_frames(client):
    long = ARTICULATED | {"settings": {"steps": 400, "dt": 0.01}}
    assert len(draw(long, client=client, size=32).frames) == 101


def test_a_hull_holds_its_points_and_touches_them():
    random = np.random.default_rng(0)
    grid = np.array(list(itertools.product([-1.0, 0, 1], repeat=3)))
    for points in (random.normal(size=(200, 3)), random.permutation(grid)):
        planes = hull_planes(points)
        np.testing.assert_allclose((points @ planes[:, :3].T).max(axis=0), planes[:, 3], atol=1e-9)
        beyond = 1.01 * points[(points @ random.normal(size=(3, 50))).argmax(axis=0)]
        assert ((beyond @ planes[:, :3].T - planes[:, 3]).max(axis=1) > 0).all()
    assert hull_planes(grid * [1, 1, 0]) is None


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"geom_bodyid": [2]}, {}, "inputs.geom_bodyid"),
        (HULL | {"geom_type": [MESH], "hull_vertnum": [9]}, {}, "inputs.mesh_vert"),
        ({"body_parentid": [0, 0, 1]}, {}, "inputs.body_parentid"),
        ({"body_link": [0, 0]}, {}, "a body that moves"),
        ({}, {"target": [1, 2]}, "target"),
        ({}, {"color": [0, 1, 2]}, "color"),
        ({}, {"elevation": np.nan}, "elevation"),
    ],
)
def test_a_fault_is_named(changes, options, message):
    with fails(match=message):
        robot(run_of([0, 0, 0]), geoms((SPHERE, 1, [1, 0, 0])) | changes, **options)


def test_an_array_is_no_run():
    with fails(match="xpos and xquat"):
        robot(np.zeros((2, 2, 3)), geoms((SPHERE, 1, [1, 0, 0])))
