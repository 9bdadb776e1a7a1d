"""Writes VTK's XML files, which ParaView opens."""

import base64
import struct
from collections.abc import Iterable, Mapping
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from pullback._base.types import Array

# An array is written as the first of these that holds its values.
_TYPES = {"Int32": "<i4", "Int64": "<i8", "Float32": "<f4", "Float64": "<f8"}


def format_vtp(positions: Array, point_data: Mapping[str, Array]) -> bytes:
    """A `.vtp` file of particles at `positions`, [N, 2 or 3]. Each of `point_data` is [N, ...]."""
    count = len(positions)
    data = Element("PolyData")
    piece = SubElement(data, "Piece", NumberOfPoints=str(count), NumberOfVerts="1")
    _add_array(SubElement(piece, "Points"), "Points", positions)
    # A point is drawn only if it is in a cell, so one cell holds them all.
    cells = SubElement(piece, "Verts")
    _add_array(cells, "connectivity", np.arange(count, dtype=np.int32))
    _add_array(cells, "offsets", np.array([count], np.int32))
    values = SubElement(piece, "PointData")
    for name in sorted(point_data):
        _add_array(values, name, point_data[name])
    return _document(data)


def grid_axes(shape: tuple[int, ...]) -> int:
    """How many axes of a field run through space. A last one of 2 or 3, after two others, is a vector's."""
    if shape[3:] == (1,):
        return 3
    return len(shape) - (len(shape) >= 3 and shape[-1] in (2, 3))


def format_vti(name: str, field: Array) -> bytes:
    """A `.vti` file of a field with two or three grid axes, of which axis 0 is x."""
    x, y, z = (*field.shape[: grid_axes(field.shape)], 1)[:3]
    points = field.reshape(x, y, z, -1).swapaxes(0, 2).reshape(x * y * z, -1)  # In the file, x runs fastest.
    extent = f"0 {x - 1} 0 {y - 1} 0 {z - 1}"
    data = Element("ImageData", WholeExtent=extent, Origin="0 0 0", Spacing="1 1 1")
    piece = SubElement(data, "Piece", Extent=extent)
    role = "Scalars" if points.shape[1] == 1 else "Vectors"
    _add_array(SubElement(piece, "PointData", {role: name}), name, points)
    return _document(data)


def format_pvd(entries: Iterable[tuple[float, int, str]]) -> bytes:
    """A `.pvd` file, which makes other files a series. An entry is a time, a part and a file's name."""
    collection = Element("Collection")
    for time, part, name in entries:
        SubElement(collection, "DataSet", timestep=f"{time:.15g}", part=str(part), file=name)
    return _document(collection)


def _add_array(parent: Element, name: str, array: Array) -> None:
    if array.shape[1:] == (2,):
        array = np.pad(array, [(0, 0), (0, 1)])  # VTK's points and vectors have three components.
    kind = next((kind for kind, dtype in _TYPES.items() if np.can_cast(array.dtype, dtype)), "Float64")
    data = array.astype(_TYPES[kind]).tobytes()
    width = str(array.size // len(array))
    element = SubElement(parent, "DataArray", type=kind, Name=name, NumberOfComponents=width, format="binary")
    element.text = base64.b64encode(struct.pack("<Q", len(data)) + data).decode()


def _document(data: Element) -> bytes:
    root = Element("VTKFile", type=data.tag, version="1.0", byte_order="LittleEndian", header_type="UInt64")
    root.append(data)
    indent(root)
    return bytes(tostring(root, "utf-8", xml_declaration=True))
