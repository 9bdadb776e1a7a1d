"""Meshes whose volumes are known, and the files that hold them."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Faces = Sequence[Sequence[int]] | NDArray[Any]

CUBE = np.array([[x, y, z] for x in (0, 1) for y in (0, 1) for z in (0, 1)], float)
CUBE_QUADS = np.array([[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]])


def triangles(quads: NDArray[Any]) -> NDArray[Any]:
    return quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


def grid_quads(rows: int, columns: int) -> NDArray[Any]:
    index = np.arange(rows * columns).reshape(rows, columns)
    return np.stack([index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]], -1).reshape(-1, 4)


def torus(major: float, minor: float, sides: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """About axis 2. Its seams repeat their vertices, but for rounding."""
    u, v = np.meshgrid(*[np.linspace(0, 2 * np.pi, sides + 1)] * 2)
    ring = major + minor * np.cos(v)
    vertices = np.stack([ring * np.cos(u), ring * np.sin(u), minor * np.sin(v)], -1)
    return vertices.reshape(-1, 3), grid_quads(sides + 1, sides + 1)


def rows(table: Any, start: str = "") -> str:
    return "".join(start + " ".join(map(str, row)) + "\n" for row in table)


def obj(vertices: NDArray[Any], faces: Faces) -> bytes:
    return (rows(vertices, "v ") + rows(([i + 1 for i in face] for face in faces), "f ")).encode()


def text_stl(vertices: NDArray[Any], faces: Faces, name: str = "part") -> bytes:
    facets = "".join(
        f"facet normal 0 0 0\n outer loop\n{rows(vertices[face], '  vertex ')} endloop\nendfacet\n"
        for face in faces
    )
    return f"solid {name}\n{facets}endsolid {name}\n".encode()


def binary_stl(vertices: NDArray[Any], faces: Faces, header: bytes = b"") -> bytes:
    facets = b"".join(bytes(12) + vertices[face].astype("<f4").tobytes() + bytes(2) for face in faces)
    return header.ljust(80) + struct.pack("<I", len(faces)) + facets


def ply(
    vertices: NDArray[Any],
    faces: Faces,
    form: str = "ascii",
    types: tuple[str, str, str] = ("float64", "uint8", "int32"),
) -> bytes:
    """`types` are those of a coordinate, a face's length and a corner. Each vertex also has a colour."""
    header = (
        f"ply\nformat {form} 1.0\ncomment a sample\nelement vertex {len(vertices)}\nproperty uchar red\n"
        + "".join(f"property {types[0]} {axis}\n" for axis in "xyz")
        + f"element face {len(faces)}\nproperty list {types[1]} {types[2]} vertex_indices\nend_header\n"
    )
    if form == "ascii":
        return (header + rows(vertices.astype(types[0]), "7 ") + rows([len(f), *f] for f in faces)).encode()

    def packed(values: Any, which: int) -> bytes:
        return np.asarray(
            values, np.dtype(types[which]).newbyteorder(">" if "big" in form else "<")
        ).tobytes()

    body = [b"\7" + packed(v, 0) for v in vertices] + [packed(len(f), 1) + packed(f, 2) for f in faces]
    return header.encode() + b"".join(body)
