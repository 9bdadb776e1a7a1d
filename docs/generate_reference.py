"""Prints docs/reference.md from the schemas that the built server gives.

build/venv/bin/python docs/generate_reference.py > docs/reference.md
"""

import re
import sys
from collections.abc import Sequence

import pullback
from pullback.v1.schema_pb2 import Range, SettingSchema, Simulator, TensorSchema

INTRODUCTION = """\
<!-- Do not edit. To regenerate: build/venv/bin/python docs/generate_reference.py > docs/reference.md -->

# Simulator reference

These tables are generated from the server's schemas. `pullback simulators NAME` prints the same.

- An input [may leave out](scenes.md#tensors) the leading axes that are marked `?`. D is 2 or 3,
  A counts [control values](control.md), and S is the length of `signal`.
  In a name, `#` stands for 0, 1 and so on.
- Every input has a gradient, but for those marked `int`.
- A *state* is an input and also an output of the same name, in its full shape.
- An output has a frame axis before these axes, unless it is [read at the end](scenes.md#outputs).
"""


def number(value: float) -> str:
    if value.is_integer() and abs(value) <= 1e6:
        return f"{int(value):,}"
    shortest = next(text for digits in range(1, 18) if float(text := f"{value:.{digits}g}") == value)
    return re.sub(r"e\+?(-?)0*", r"e\1", shortest)


def prose(text: str) -> str:
    """Escapes what Markdown would take for emphasis or for a cell's end."""
    return re.sub(r"([|*])", r"\\\1", text)


def bounds(limits: Range) -> str:
    low, high = number(limits.min), number(limits.max)
    if not limits.HasField("min"):
        return f"≤ {high}" if limits.HasField("max") else ""
    if not limits.HasField("max"):
        return f"> {low}" if limits.exclusive_min else f"≥ {low}"
    return f"> {low}, ≤ {high}" if limits.exclusive_min else f"{low} to {high}"


def values(setting: SettingSchema) -> str:
    if setting.choices:
        return ", ".join(f"`{choice}`" for choice in setting.choices)
    return f"{setting.type} {bounds(setting.range)}".strip()


def default(setting: SettingSchema) -> str:
    value = setting.default_value
    match value.WhichOneof("kind"):
        case "number_value":
            return number(value.number_value)
        case "bool_value":
            return "`true`" if value.bool_value else "`false`"
        case "string_value":
            return f"`{value.string_value}`"
        case "null_value":
            return "none"
        case _:
            return "required"


def shape(tensor: TensorSchema, optional_axes: int) -> str:
    axes = ", ".join(axis + "?" * (index < optional_axes) for index, axis in enumerate(tensor.axes))
    return f"`[{axes}]`" + " int" * tensor.integer


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    if not rows:
        return ""
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def section(simulator: Simulator) -> str:
    settings = [
        [f"`{each.name}`", values(each), default(each), prose(each.unit), prose(each.help)]
        for each in simulator.settings
    ]
    inputs = [
        [
            f"`{each.name}`" + " (state)" * each.state,
            shape(each, each.optional_axes),
            "required" if each.required else prose(each.default_value),
            bounds(each.range),
            prose(each.unit),
            prose(each.help),
        ]
        for each in simulator.inputs
    ]
    states = {each.name for each in simulator.inputs if each.state}
    outputs = [
        [
            f"`{each.name}`",
            shape(each, 0),
            "at the end" if each.frameless else "each frame",
            prose(each.unit),
            "The state." if each.name in states else prose(each.help),
        ]
        for each in simulator.outputs
    ]
    model = " Its `model` names further inputs and outputs." * simulator.takes_model
    own_page = "language" if simulator.name == "program" else simulator.name
    parts = [
        f"## {simulator.name}\n",
        f"[Its page]({own_page}.md) has the equations and the limits.{model}\n",
        table(["Setting", "Values", "Default", "Unit", "Meaning"], settings),
        table(["Input", "Shape", "Default", "Range", "Unit", "Meaning"], inputs),
        table(["Output", "Shape", "Read", "Unit", "Meaning"], outputs),
    ]
    return "\n".join(filter(None, parts))


def page(simulators: Sequence[Simulator]) -> str:
    rows = [
        [f"[`{each.name}`](#{each.name})", ", ".join(each.devices), prose(each.help)] for each in simulators
    ]
    contents = table(["Simulator", "Devices", "Simulates"], rows)
    return "\n".join([INTRODUCTION, contents, *map(section, simulators)])


if __name__ == "__main__":
    with pullback.local(device="cpu") as client:
        sys.stdout.buffer.write(page(client.simulators()).encode())
