"""Tools, materials and walls. The tests read pixels."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from pictures import BLUE
from pullback.plot import animation, bodies, draw, springs
from soft_bodies import block, lasting
from support import ROOT, fails

SPHERE, CAPSULE, BOX, CYLINDER, PLANE, MESH = range(6)
RED, INK, FLOOR, SHADOW = (255, 0, 0), (55, 62, 72), (228, 231, 235), (160, 170, 184)
PLASTICS = {"yield_stress": 500, "friction_angle": 0.5, "critical_compression": 0.025}
# Far enough apart to frame a tool of unit size, and to measure the scale by.
SQUARE = np.array(list(itertools.product([-2.0, 2.0], repeat=2)))
CUBE = np.array(list(itertools.product([-2.0, 2.0], repeat=3)))
ELEVATION = np.radians(20)


def run_of(x, centres, rotations):
    """One tool about still points, with a frame for each pose."""
    outputs = {"tool_position": np.array(centres)[:, None], "tool_rotation": np.array(rotations)[:, None]}
    return SimpleNamespace(outputs=outputs | {"x": np.array([x] * len(centres))})


def ball(dimensions, centre=0, radius=8):
    """Distances in cells, on a grid whose sides differ."""
    counts = np.array([29, 34, 31][-dimensions:])
    places = np.moveaxis(np.indices(counts), 0, -1) - (counts - 1) / 2
    return (np.linalg.norm(places - centre, axis=-1) - radius).reshape(1, -1, *counts[-2:])


def pixels(picture, frame=-1):
    return np.asarray(picture.frames[frame].convert("RGB")).astype(int)


def where(image, color):
    return (image == color).all(axis=-1)


def reddish(image):
    return image[..., 0] > image[..., 2] + 30


def steel(image):
    """The bluish greys, but for those of the backdrop."""
    tint = image[..., 2] - image[..., 0]
    return (tint >= 19) & (tint <= 25) & ~where(image, SHADOW)


def measured(image):
    """The tool's pixels with its outline, and a pixel's area, in the units of SQUARE or CUBE."""
    marks = np.argwhere(reddish(image))
    middle = (marks.min(axis=0) + marks.max(axis=0)) / 2
    columns = marks[:, 1]
    length = 4 / (columns[columns > middle[1]].mean() - columns[columns < middle[1]].mean())
    outlined = steel(image) | where(image, INK)
    outlined[-25:] = False  # The axis.
    return (np.argwhere(outlined) - middle)[:, ::-1] * [length, -length], length**2


@pytest.mark.parametrize(
    ("shape", "size", "area", "half"),
    [
        (SPHERE, [1, 0.3], np.pi, [1, 1]),
        (CAPSULE, [0.5, 1], np.pi / 4 + 2, [0.5, 1.5]),
        (BOX, [1.2, 0.5], 2.4, [1.2, 0.5]),
        (CYLINDER, [0.5, 1], 2, [0.5, 1]),
        (MESH, [0.1, 0], 0.64 * np.pi, [0.8, 0.8]),
    ],
)
def test_a_tool_in_2d_has_its_shape_and_pose(shape, size, area, half):
    run = run_of(SQUARE, [[0, 0], [0.3, -0.2]], [[0], [0.5]])
    tools = {"tool_shape": shape, "tool_size": size, "tool_distance": ball(2)}
    points, pixel = measured(pixels(animation(run, color="red", tools=tools)))
    own = (points - [0.3, -0.2]) @ [[np.cos(0.5), -np.sin(0.5)], [np.sin(0.5), np.cos(0.5)]]
    assert len(points) * pixel == pytest.approx(area, rel=0.02)
    assert np.array([-own.min(axis=0), own.max(axis=0)]) == pytest.approx(np.array([half, half]), abs=0.02)


def test_a_plane_in_2d_fills_the_side_below_its_axis_1():
    run = run_of(SQUARE, [[0, -2.5]], [[0.1]])
    points, _ = measured(pixels(animation(run, color="red", tools={"tool_shape": PLANE, "tool_size": 0})))
    heights = (points - [0, -2.5]) @ [-np.sin(0.1), np.cos(0.1)]
    assert heights.max() == pytest.approx(0, abs=0.03) and np.ptp(points[:, 0]) > 4


@pytest.mark.parametrize(
    ("shape", "size", "area"),
    [
        (SPHERE, [1, 0.3, 0.2], np.pi),
        (CAPSULE, [0.5, 1, 0], np.pi / 4 + 2 * np.cos(0.9)),
        (BOX, [1, 0.7, 0.4], 4 * (0.7 * np.cos(0.9) + 0.4 * np.sin(0.9))),
        (CYLINDER, [0.5, 1, 0], np.pi / 4 * np.sin(0.9) + 2 * np.cos(0.9)),
        (MESH, [0.1, 0, 0], 0.64 * np.pi),
    ],
)
def test_a_tool_in_3d_has_the_area_of_its_projection(shape, size, area):
    """Its top leans to the camera, so that it is seen from 0.9 radians above."""
    run = run_of(CUBE, [[0, 0, 0], [0.3, 0, 0]], [[0, 0, 0], [0.9 - ELEVATION, 0, 0]])
    tools = {"tool_shape": shape, "tool_size": size, "tool_distance": ball(3)}
    points, pixel = measured(pixels(bodies(run, color="red", tools=tools, azimuth=0)))
    assert len(points) * pixel == pytest.approx(area, rel=0.03)
    assert points.mean(axis=0) == pytest.approx([0.3, 0], abs=0.02)


@pytest.mark.parametrize(("function", "x"), [(animation, SQUARE), (bodies, CUBE)])
def test_a_mesh_has_the_axes_of_its_grid_and_turns_about_the_middle(function, x):
    dimensions = x.shape[1]
    turns = [[0], [np.pi / 2]] if dimensions == 2 else [[0, 0, 0], [0, 0, np.pi / 2]]
    distances = ball(dimensions, 6 * np.eye(dimensions)[0], 4)
    tools = {"tool_shape": MESH, "tool_size": [0.1] * dimensions, "tool_distance": distances}
    view, up = ({}, 1) if dimensions == 2 else ({"azimuth": 0}, np.cos(ELEVATION))
    picture = function(run_of(x, [0 * x[0]] * 2, turns), color="red", tools=tools, **view)
    assert measured(pixels(picture, 0))[0].mean(axis=0) == pytest.approx([0.6, 0], abs=0.02)
    assert measured(pixels(picture, 1))[0].mean(axis=0) == pytest.approx([0, 0.6 * up], abs=0.02)


@pytest.mark.parametrize(("function", "x"), [(animation, SQUARE), (bodies, CUBE)])
def test_the_turning_of_a_ball_shows(function, x):
    turns = [[0], [0.6]] if x.shape[1] == 2 else [[0, 0, 0], [0, 0.6, 0]]
    picture = function(run_of(x, [0 * x[0]] * 2, turns), tools={"tool_shape": SPHERE, "tool_size": 1})
    before, after = pixels(picture, 0), pixels(picture, 1)
    assert np.array_equal(steel(before), steel(after))
    assert (before != after).any(axis=-1).sum() > 0.2 * steel(after).sum()


@pytest.mark.parametrize("color", ["red", np.linspace(0, 1, 400)], ids=["named", "ramp"])
@pytest.mark.parametrize("shape", [BOX, PLANE])
def test_a_body_hides_a_tool_behind_it_and_shows_through_one_in_front(shape, color):
    sheet = np.insert(np.argwhere(np.ones((20, 20))) / 19 - 0.5, 2, 0, axis=1)
    run = run_of(sheet, [[0, 0, -0.15], [0, 0, 0.15]], [[np.pi / 2, 0, 0]] * 2)
    tools = {"tool_shape": shape, "tool_size": [0.7, 0.02, 0.7]}
    picture = bodies(run, color=color, tools=tools, azimuth=0, radius=0.04)
    behind, in_front = (pixels(picture, frame)[200:260, 200:260] for frame in (0, 1))
    vividness = [np.ptp(image, axis=-1).mean() for image in (behind, in_front)]
    assert 0.3 * vividness[0] < vividness[1] < 0.85 * vividness[0]


def test_the_nearer_of_two_tools_hides_the_other():
    def picture(order):
        outputs = {"tool_position": np.array([[[0, 0, 1], [0, 0, -1]]])[:, order], "x": CUBE[None]}
        run = SimpleNamespace(outputs=outputs | {"tool_rotation": np.zeros((1, 2, 3))})
        return pixels(bodies(run, tools={"tool_shape": np.array([SPHERE, BOX])[order], "tool_size": 0.8}))

    assert np.array_equal(picture([0, 1]), picture([1, 0]))


def test_the_floor_has_a_tools_shadow_and_hides_what_is_below_it():
    run = run_of(CUBE, [[0, 1, 0], [0, -2, 0], [0, -3.1, 0]], np.zeros((3, 3)))
    picture = bodies(run, color="red", tools={"tool_shape": SPHERE, "tool_size": 1}, ground=-2)
    above, sunk, buried = (pixels(picture, frame) for frame in range(3))
    shadow = where(above, SHADOW).sum() - where(buried, SHADOW).sum()
    assert shadow / steel(above).sum() == pytest.approx(np.sin(ELEVATION), rel=0.1)
    assert steel(sunk).sum() / steel(above).sum() == pytest.approx((1 + np.sin(ELEVATION)) / 2, rel=0.05)
    assert not steel(buried).any()


@pytest.mark.parametrize(("function", "x"), [(animation, SQUARE), (bodies, CUBE)])
def test_a_far_or_huge_tool_leaves_the_body_large(function, x):
    up, turn = np.eye(x.shape[1])[1], [0] if x.shape[1] == 2 else [0, 0, 0]
    for height, radius, least in [(1e7, 1, 300), (-1002.5, 1000, 100)]:
        tools = {"tool_shape": SPHERE, "tool_size": radius}
        image = pixels(function(run_of(x, [height * up], [turn]), color="red", tools=tools))
        assert np.ptp(np.nonzero(reddish(image))[1]) > least
        assert steel(image).any() == (radius > 1)


@pytest.mark.parametrize("x", [SQUARE, CUBE])
def test_springs_have_tools_too(x):
    dimensions = x.shape[1]
    run = run_of(x, [0.3 * np.eye(dimensions)[0]], [[0] if dimensions == 2 else [0, 0, 0]])
    edges = [[0, 1], [2, 3]] if dimensions == 2 else [[0, 2], [1, 3], [4, 6], [5, 7]]
    inputs = {"edges": edges, "tool_shape": SPHERE, "tool_size": 1}
    rows, columns = np.nonzero(steel(image := pixels(springs(run, inputs, color="red", azimuth=0))))
    left, right = np.nonzero(reddish(image))[1].min(), np.nonzero(reddish(image))[1].max()
    scale = (right - left) / 4
    assert len(rows) / scale**2 == pytest.approx(np.pi, rel=0.06)
    assert (columns.mean() - (left + right) / 2) / scale == pytest.approx(0.3, abs=0.03)


def test_a_spring_is_veiled_only_where_it_is_behind_a_tool():
    run = run_of([[-2, 0, 2], [2, 0, -2]], [[0, 0, 0]], [[0, 0, 0]])
    inputs = {"edges": [[0, 1]], "tool_shape": BOX, "tool_size": [2.2, 2, 0.01]}
    image = pixels(springs(run, inputs, color="red", azimuth=0, ground=-3))
    clear, veiled = np.nonzero(where(image, RED))[1], np.nonzero(reddish(image) & ~where(image, RED))[1]
    assert clear.max() == pytest.approx(image.shape[1] / 2, abs=4)
    assert veiled.min() == pytest.approx(image.shape[1] / 2, abs=4)


def pressed(dimensions):
    """A block on the floor, under a box that comes down."""
    up = np.eye(dimensions)[1]
    tool = {"tool_shape": BOX, "tool_size": [0.01] * dimensions, "tool_position": -0.24 * up}
    corner = -0.02 * (1 - up) - 0.3 * up
    scene = block([0.04] * dimensions, corner, tool_path=[[-0.015 * up]], youngs_modulus=1e4, **tool)
    return lasting(scene, 0.02)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_a_small_body_in_a_large_room_fills_the_picture_under_its_tool(client, dimensions):
    picture = draw(pressed(dimensions), client=client, frames=2)
    first, last = pixels(picture, 0), pixels(picture)
    rows, columns = np.nonzero(first[..., 2] > first[..., 0] + 50)
    assert np.ptp(columns) > 200 and len(rows) > 0.7 * np.ptp(rows) * np.ptp(columns)
    assert np.nonzero(steel(first))[0].min() + 50 < np.nonzero(steel(last))[0].min() < rows.mean()
    assert where(first, FLOOR)[int(rows.mean()) :].sum() > 1000
    assert not steel(pixels(draw(pressed(dimensions), client=client, frames=1, tools=None))).any()


def test_only_near_walls_are_drawn(client):
    def sides(corner):
        image = pixels(draw(lasting(block([0.04, 0.04], corner), 0.001), client=client, frames=1))
        rows, columns = np.nonzero(where(image, BLUE))
        across, down = (where(line, FLOOR) for line in (image[int(rows.mean())], image[:, columns[0] + 1]))
        halves = [*np.array_split(across, 2), *np.array_split(down, 2)]
        names = ["left", "right", "top", "bottom"]
        return {name for name, half in zip(names, halves, strict=True) if half.sum() > 6}

    assert sides([0, 0]) == set()
    assert sides([-0.3, -0.3]) == {"left", "bottom"}
    assert sides([0.26, 0.26]) == {"right", "top"}


@pytest.mark.parametrize("dimensions", [2, 3])
def test_each_material_has_its_colour(client, dimensions):
    scene = block([0.1, 0.02, 0.02][:dimensions], **PLASTICS)
    scene["inputs"]["material"] = np.repeat([0, 1, 3, 4, 5], len(scene["inputs"]["x"]) // 5)
    view = {"azimuth": 0} if dimensions == 3 else {}
    image = pixels(draw(lasting(scene, 0.001), client=client, frames=1, **view))
    columns = np.linspace(24, image.shape[1] - 24, 11)[1::2].astype(int)
    liquid, rubber, clay, sand, snow = (each / each.max() for each in image[len(image) // 2, columns])
    assert liquid[2] == 1 and liquid[0] < 0.3
    assert rubber[1] == 1 and rubber[0] < 0.6
    assert clay[0] == 1 and clay[1] < 0.6
    assert sand[0] == 1 and sand[1] > 0.75 > sand[2]
    assert snow[2] == 1 and snow[0] > 0.7


@pytest.mark.parametrize("dimensions", [2, 3])
@pytest.mark.parametrize("name", ["tool_size", "tool_position"])
def test_each_member_has_its_own_tool(client, dimensions, name):
    scene = pressed(dimensions)
    value = np.array([scene["inputs"].pop(name)])
    other = value / 2 if name == "tool_size" else value + 0.02 * np.eye(dimensions)[0]
    image = pixels(draw(scene | {"batch": {name: [value, other]}}, client=client, frames=1), 0)
    first, second = (np.nonzero(steel(panel))[1] for panel in np.hsplit(image, 2))
    assert len(first) > 2 * len(second) > 0 if name == "tool_size" else second.mean() > first.mean() + 50


def test_a_copy_of_mpm_is_drawn_as_mpm_is(client):
    folder, scene = ROOT / "core/simulators", pressed(2)
    source = (
        (folder / "mpm/mpm.py").read_text().replace("from tools import *", (folder / "tools.py").read_text())
    )
    scene["settings"] = {"domain": scene["settings"]["domain"], "steps": 60, "dt": 2e-4}
    copy = scene | {"simulator": "program", "model": {"source": source}}
    first, second = (pixels(draw(each, client=client, frames=1)) for each in (scene, copy))
    assert np.array_equal(first, second)


STILL = run_of(SQUARE, [[0, 0]], [[0]])
BALL = {"tool_shape": SPHERE, "tool_size": 1}


@pytest.mark.parametrize(
    ("run", "options", "cause"),
    [
        (STILL, {"radius": 0}, "radius"),
        (STILL, {"walls": [[0, 0, 0], [1, 1, 1]]}, "walls"),
        (STILL, {"color": "clay"}, "color"),
        (STILL, {"color": ["red", "blue"]}, "color"),
        (STILL, {"tools": {"tool_shape": SPHERE}}, "tool_size"),
        (STILL, {"tools": BALL | {"tool_shape": MESH}}, "tool_distance"),
        (STILL, {"tools": BALL | {"tool_shape": [BOX, BOX]}}, "tool_shape"),
        (SQUARE[None], {"tools": BALL}, "must be a run"),
        (SimpleNamespace(outputs={"x": SQUARE[None]}), {"tools": BALL}, "tool_position"),
        (run_of(SQUARE, [[0, 0]], [[0, 0, 0]]), {"tools": BALL}, "tool_rotation"),
        (run_of(CUBE, [[0, 0, 0]], [[0, 0, 0]]), {"tools": BALL}, "bodies"),
    ],
)
def test_a_bad_argument_is_named(run, options, cause):
    with fails(match=cause):
        animation(run, **options)
