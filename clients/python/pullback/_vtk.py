"""The text of VTK's XML files, which ParaView opens."""

import base64
import struct
from collections.abc import Iterable, Mapping
from xml.sax.saxutils import escape

import numpy as np

from pullback._types import Array

# An array is written as the first of these that holds its values.
_TYPES = {"Int32": "<i4", "Int64": "<i8", "Float32": "<f4", "Float64": "<f8"}


def format_vtp(positions: Array, point_data: Mapping[str, Array]) -> bytes:
    """A `.vtp` file of particles at `positions`, [N, 2 or 3]. Each of `point_data` is [N, ...]."""
    count = len(positions)
    parts = [
        f'<Piece NumberOfPoints="{count}" NumberOfVerts="1">\n<Points>\n',
        _data_array("Points", positions),
        # A point is drawn only if it is in a cell, so one cell holds them all.
        "</Points>\n<Verts>\n",
        _data_array("connectivity", np.arange(count, dtype=np.int32)),
        _data_array("offsets", np.array([count], np.int32)),
        "</Verts>\n<PointData>\n",
        *(_data_array(name, point_data[name]) for name in sorted(point_data)),
        "</PointData>\n</Piece>\n",
    ]
    return _document("PolyData", "", "".join(parts))


def grid_axes(shape: tuple[int, ...]) -> int:
    """How many axes of a field run through space. A last one of 2 or 3, after two others, is a vector's."""
    if shape[3:] == (1,):
        return 3
    return len(shape) - (len(shape) >= 3 and shape[-1] in (2, 3))


def format_vti(name: str, field: Array) -> bytes:
    """A `.vti` file of a field with two or three grid axes, of which axis 0 is x."""
    x, y, z = (*field.shape[: grid_axes(field.shape)], 1)[:3]
    points = field.reshape(x, y, z, -1).swapaxes(0, 2).reshape(x * y * z, -1)  # In the file, x runs fastest.
    extent = f'"0 {x - 1} 0 {y - 1} 0 {z - 1}"'
    role = "Scalars" if points.shape[1] == 1 else "Vectors"
    return _document(
        "ImageData",
        f' WholeExtent={extent} Origin="0 0 0" Spacing="1 1 1"',
        f"<Piece Extent={extent}>\n<PointData {role}={_quote(name)}>\n"
        f"{_data_array(name, points)}</PointData>\n</Piece>\n",
    )


def format_pvd(entries: Iterable[tuple[float, int, str]]) -> bytes:
    """A `.pvd` file, which makes other files a series. An entry is a time, a part and a file's name."""
    lines = (
        f'<DataSet timestep="{t:.15g}" part="{part}" file={_quote(name)}/>\n' for t, part, name in entries
    )
    return _document("Collection", "", "".join(lines))


def _quote(text: str) -> str:
    return '"' + escape(text, {'"': "&quot;"}) + '"'


def _data_array(name: str, array: Array) -> str:
    if array.shape[1:] == (2,):
        array = np.pad(array, [(0, 0), (0, 1)])  # VTK's points and vectors have three components.
    kind = next((kind for kind, dtype in _TYPES.items() if np.can_cast(array.dtype, dtype)), "Float64")
    data = array.astype(_TYPES[kind]).tobytes()
    block = base64.b64encode(struct.pack("<Q", len(data)) + data).decode()
    return (
        f'<DataArray type="{kind}" Name={_quote(name)} NumberOfComponents="{array.size // len(array)}" '
        f'format="binary">{block}</DataArray>\n'
    )


def _document(kind: str, attributes: str, body: str) -> bytes:
    return (
        f'<?xml version="1.0"?>\n<VTKFile type="{kind}" version="1.0" byte_order="LittleEndian" '
        f'header_type="UInt64">\n<{kind}{attributes}>\n{body}</{kind}>\n</VTKFile>\n'
    ).encode()
