"""OBJ, STL and PLY files, as bodies and as tensors, from the command line and from Python."""

import json
import struct
from contextlib import suppress
from typing import Any

import numpy as np
import pullback
import pytest
from file_samples import Clients, holder
from mesh_samples import CUBE, CUBE_QUADS, binary_stl, obj, ply, rows, text_stl, torus, triangles
from numpy.typing import NDArray
from support import assert_close

BRICK = CUBE * [200, 100, 300] + 100  # In millimetres.
TRIANGLES = triangles(CUBE_QUADS)
OBJ = obj(BRICK, CUBE_QUADS)
TEXT_STL = text_stl(BRICK, TRIANGLES)
BINARY_STL = binary_stl(BRICK, TRIANGLES)
TEXT_PLY = ply(BRICK, CUBE_QUADS)
BINARY_PLY = ply(BRICK, CUBE_QUADS, "binary_little_endian", ("float32", "int32", "uint32"))
DRESSED_OBJ = (
    "# caf\xe9\nmtllib /no/such.mtl\no brick\n"
    + "".join(f"  v\t{x:e} {y} \\\n {z} 1 0 0 # red\n" for x, y, z in BRICK)
    + "vt 0 0\nvn 0 0 1\nusemtl red\ns off\nl 1 2\n"
    + rows(([f"{i - 8}/1/1\t" for i in face] for face in CUBE_QUADS), "f ")
).encode("latin-1")

FILES = {
    "obj": OBJ,
    "dressed obj": DRESSED_OBJ,
    "obj from windows": b"\xef\xbb\xbf" + DRESSED_OBJ.replace(b"\n", b"\r\n"),
    "obj in utf-16": OBJ.decode().strip().encode("utf-16"),
    "text stl": text_stl(BRICK, TRIANGLES, "a solid facet"),
    "text stl in capitals": TEXT_STL.upper().replace(b"\n", b"\r"),
    "two solids": text_stl(BRICK, TRIANGLES[:5]) + text_stl(BRICK, TRIANGLES[5:]),
    "binary stl": BINARY_STL,
    "binary stl that says solid": binary_stl(BRICK, TRIANGLES, b"solid part\n"),
    "text ply": TEXT_PLY.replace(b"\n", b" \r\n").strip(),
    "mixed ply": ply(BRICK, [*CUBE_QUADS[:3], *TRIANGLES[6:]]).replace(b"indices", b"index"),
    "binary ply": BINARY_PLY,
    "big-endian ply": ply(BRICK, TRIANGLES, "binary_big_endian", ("int16", "uint8", "uint16")),
}


def scene(**body: Any) -> dict[str, Any]:
    """The gradient by `volume` is the volume."""
    return {
        "simulator": "mpm",
        "settings": {"grid": 32, "dt": 0.001, "steps": 1, "precision": "float64"},
        "bodies": [body],
        "outputs": ["x"],
        "frames": [0],
        "objective": [{"kind": "squared_distance", "input": "volume", "weight": 0.5}],
        "wrt": ["volume"],
    }


def read(both: Clients, count: int, **tensor: Any) -> NDArray[Any]:
    name = both.write(json.dumps(holder(tensor, (count, 3))), "scene.json")
    return both.evaluate(name).gradients["signal"]


@pytest.mark.parametrize("kind", FILES)
def test_every_format_gives_the_same_body(both: Clients, kind: str) -> None:
    body = {"mesh": both.write(FILES[kind]), "scale": 0.001, "spacing": 0.1}
    result = both.evaluate(both.write(json.dumps(scene(**body)), "scene.json"))
    assert_close(result.outputs["x"][0], [[x, 0.15, z] for x in (0.15, 0.25) for z in (0.15, 0.25, 0.35)])
    assert_close(result.gradients["volume"], 0.001)


@pytest.mark.parametrize("data", [obj(BRICK, []), ply(BRICK, []), OBJ, BINARY_PLY])
def test_a_file_gives_its_vertices_in_order(both: Clients, data: bytes) -> None:
    name = both.write(data)
    assert_close(read(both, 8, file=name), BRICK, 0)
    both.write(json.dumps(scene(points=name, scale=0.001, volume=4)), "scene.json")
    result = both.evaluate("scene.json")
    assert_close(result.outputs["x"][0], BRICK / 1000)
    assert_close(result.gradients["volume"], [0.5] * 8)


def test_a_tensor_takes_a_pose_and_a_spacing(both: Clients) -> None:
    name = both.write(BINARY_STL)
    pose = {"centered": True, "scale": 0.01, "rotation": {"axis": [0, 0, 1], "degrees": 90}}
    assert_close(abs(read(both, 8, file=name, **pose)), [[0.5, 1, 1.5]] * 8)
    filled = read(both, 6, file=name, spacing=1, position=[0, 0, 1], **pose)
    assert_close(filled, [[0, y, z] for y in (-0.5, 0.5) for z in (0, 1, 2)])


def test_a_large_mesh_comes_from_a_dict(both: Clients) -> None:
    path = both.folder / both.write(obj(*torus(0.2, 0.1, 200)))
    result = both.client.evaluate(scene(mesh=path, position=[0.5] * 3, spacing=0.02))
    volume = result.gradients["volume"] * result.outputs["x"].shape[1]
    assert_close(volume, (200 * np.sin(np.pi / 100)) ** 2 * 0.001)


BAD_FILES = {
    "empty": (b"", "it is empty"),
    "other text": (b"1,2,3\n", "not an OBJ"),
    "cloud": (obj(BRICK, []), "give a point cloud as `points`"),
    "decimal comma": (OBJ.replace(b"300.0", b"300,5"), "line 5 must have a vertex's three"),
    "nan": (OBJ.replace(b"300.0", b"nan"), "line 5 must have"),
    "corner 0": (OBJ + b"f 0 1 2\n", "line 15 must have a face's corners"),
    "corner past the end": (OBJ + b"f 1 2 9\n", "face 7 has a corner that is none of the 8"),
    "corner before the start": (OBJ + b"f 1 2 -9\n", "face 7 has a corner"),
    "short face": (OBJ + b"f 1 2", "face 7 has under 3"),
    "cut text stl": (TEXT_STL[: TEXT_STL.rindex(b"facet normal")], "cut short"),
    "facet of two": (TEXT_STL.replace(b"vertex", b"vortex", 1), "line 8 ends a facet"),
    "cut binary stl": (BINARY_STL[:-10], "a whole STL"),
    "lying stl": (BINARY_STL[:80] + b"\xff" * 4 + BINARY_STL[84:], "a whole STL"),
    "nan in stl": (BINARY_STL[:-6] + struct.pack("<fH", np.nan, 0), "not finite"),
    "no facets": (binary_stl(BRICK, []), "no vertices"),
    "cut ply": (BINARY_PLY[:-3], "cut short, at face 6 of 6"),
    "cut header": (TEXT_PLY[:70], "header is damaged"),
    "lying ply": (TEXT_PLY.replace(b"vertex 8", b"vertex 999999999999"), "of 999999999999"),
    "long list": (BINARY_PLY[:-20] + b"\xff\xff\xff\x7f" + BINARY_PLY[-16:], "at face 6"),
    "negative list": (BINARY_PLY[:-20] + b"\xff" * 4 + BINARY_PLY[-16:], "at face 6"),
    "more rows": (TEXT_PLY.replace(b"face 6", b"face 5"), "more data"),
    "property first": (TEXT_PLY.replace(b"element vertex 8\n", b""), "header is damaged"),
    "unknown type": (TEXT_PLY.replace(b"uchar", b"half"), "unknown type"),
    "no x": (TEXT_PLY.replace(b"64 x", b"64 u"), "lack the properties"),
    "no indices": (TEXT_PLY.replace(b"vertex_indices", b"corners"), "vertex_indices"),
    "endless nothing": (b"ply\nformat ascii 1.0\nelement a 99999999999999\nend_header\n", "no vertices"),
}


@pytest.mark.parametrize("kind", BAD_FILES)
def test_a_bad_file_is_named_with_its_fault(both: Clients, kind: str) -> None:
    data, words = BAD_FILES[kind]
    for message in both.refusals(scene(mesh=both.write(data), spacing=50)):
        assert "scene.json:1: bodies[0].mesh: " in message and "sample" in message and words in message


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        (obj(BRICK, CUBE_QUADS[1:]), {"spacing": 50}, "inputs.signal.file is not closed"),
        (obj(BRICK, []), {"spacing": 50}, "must have faces"),
        (OBJ, {"spacing": -1}, "inputs.signal.spacing is -1"),
        (OBJ, {"size": [2, 2]}, "are for pictures"),
    ],
)
def test_a_bad_tensor_is_named(both: Clients, data: bytes, options: dict[str, Any], words: str) -> None:
    for message in both.refusals(holder({"file": both.write(data), **options})):
        assert "scene.json:1: " in message and words in message


@pytest.mark.parametrize("data", [DRESSED_OBJ, TEXT_STL, BINARY_STL, TEXT_PLY, BINARY_PLY], ids=range(5))
def test_no_damage_stops_the_server(both: Clients, data: bytes) -> None:
    random = np.random.default_rng(0)
    for trial in range(200):
        damaged = bytearray(data[: random.integers(1, len(data))] if trial % 4 == 0 else data)
        for at in random.integers(len(damaged), size=trial % 4):
            damaged[at] = random.choice([random.integers(256), *b"09-\n \0\xff"])
        path = both.folder / both.write(bytes(damaged))
        with suppress(pullback.Error):
            both.client.evaluate(holder({"file": path, "spacing": 100}))
    assert_close(read(both, 8, file=both.write(OBJ)), BRICK, 0)
