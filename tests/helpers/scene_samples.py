"""Scene files as people and their editors save them. Both readers are held to these tables."""

import codecs
import re

YAML = """\
simulator: mpm
settings:
  grid: 16
  dt: 0.01
  steps: 10
  precision: float64
inputs:
  x: [[0.5, 0.5]]
  v: [1, 0]
  gravity: [0, -2]
  F: {shape: [2, 2], normal: {mean: [[1, 0], [0, 1]], std: 0}}
outputs: [x, {name: v, mean: true}]
frames: all
objective:
  - {kind: linear, output: x, weight: [1, 0]}
  - "2 * max(x[0][1], 0) + inputs.v[0][0]"
wrt: [v, gravity]
"""
JSON = """\
{
  "simulator": "mpm",
  "settings": {"grid": 16, "dt": 0.01, "steps": 10},
  "inputs": {
    "x": [[0.5, 0.5]],
    "v": [1, 0],
    "gravity": [0, -2]
  },
  "outputs": ["x", {"name": "v", "mean": true}],
  "frames": "all",
  "objective": ["x[0][0] + 2 * x[0][1] + inputs.v[0][0]"],
  "wrt": ["v", "gravity"]
}
"""
# After 10 steps of 0.01 the particle is at x + 0.1 v + 0.0055 gravity.
END, LOSS = [0.6, 0.489], 0.6 + 2 * 0.489 + 1
GRADIENTS = {"v": [1.1, 0.2], "gravity": [0.0055, 0.011]}

# Each has the results above.
SAME: dict[str, str | bytes] = {
    **{
        f"{form}-{change}": saved
        for form, text in {"yaml": YAML, "json": JSON}.items()
        for change, saved in {
            "clean": text,
            "utf-8-mark": codecs.BOM_UTF8 + text.encode(),
            "utf-16-le": codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le"),
            "utf-16-be": codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
            "crlf": text.replace("\n", "\r\n"),
            "cr": text.replace("\n", "\r"),
            "no-last-newline": text.rstrip(),
            "trailing-tabs": text.replace("\n", " \t\n"),
            "tab-after-colon": text.replace(": ", ":\t"),
            "hash-comments": "# It's a \"scene\n" + text.replace("\n", "  # [it's\n"),
            "latin-1-comment": b"# caf\xe9\n" + text.encode(),
            "exponents": text.replace("-2", "-.2e+1").replace("0.01", "1e-2").replace(": 10", ": 1E1"),
            "upper-case": text.upper().replace("TRUE", "true"),
            "title-case": text.title(),
            "lower-case": text.lower(),
        }.items()
    },
    "yaml-markers": f"%YAML 1.2\n---\n{YAML}...\n",
    "yaml-schema": f"# yaml-language-server: $schema=scene.schema.json\n$schema: scene.schema.json\n{YAML}",
    "yaml-merge": YAML.replace("  grid: 16\n", "  <<: {Grid: 16, dt: 5}\n"),
    "yaml-bare-map": YAML.replace("inputs:\n", "batch:\ninputs:\n  Lame_mu: {shape: [], uniform:}\n"),
    "json-schema": JSON.replace("{", '{"$schema": "https://example.com/*/scene.schema.json",', 1),
    "json-tabs": "\t" + JSON.replace("  ", "\t"),
    "json-one-line": re.sub(r"\s", "", JSON),
    "json-line-comments": '// A "scene\n' + JSON.replace("\n", "// it's [1] /*\n"),
    "json-block-comments": "/** A\n * scene */" + JSON.replace(",", '/* " // */,/**/'),
    "json-trailing-commas": JSON.replace("]\n", "],\n").replace("10}", "10, /* more */ }"),
    "json-escapes": JSON.replace("{", r'{"$schema": "\ud835\udc65\/\\\"//", // a comment' + "\n", 1),
}

HYBRID = """\
simulator: hybrid
settings: {steps: 1, dt: 1}
model:
  state: [ab, AB]
  flow: {ab: m, AB: M}
inputs: {m: 2, M: 3}
"""

# Each is refused with a line, and with words that the message must have.
REFUSED: dict[str, tuple[str | bytes, int, str]] = {
    # By the parsers.
    "empty": ("# Nothing.\n", 1, "the file is empty"),
    "list": ("[1]", 1, "must be a map"),
    "two-documents": (f"{YAML}---\n{YAML}", 18, "a second document"),
    "open-comment": (JSON.replace('"v": [', '/* "v": ['), 6, "never closed"),
    "open-list": ("simulator: mpm\nwrt: [x\n", 2, "a list lacks a comma or its closing ]"),
    "open-quote": ('simulator: mpm\nframes: "all\n', 2, "a quote is never closed"),
    "missing-comma": (JSON.replace("[1, 0],", "[1, 0]"), 7, "a map lacks a comma"),
    "tab-indent": (YAML.replace("  grid", "\tgrid"), 3, "spaces, not tabs"),
    "slashes-in-yaml": (YAML.replace("inputs:", "// Inputs\ninputs:"), 7, "must start with #"),
    "fence": (f"```yaml\n{YAML}```\n", 1, "Markdown fence"),
    "latin-1": (JSON.replace("all", "\xe0ll").encode("latin-1"), 10, "not UTF-8"),
    "utf-16-without-mark": (YAML.encode("utf-16-le"), 1, "UTF-8"),
    "utf-16-cut": (YAML.encode("utf-16")[:-1], 1, "UTF-16"),
    "tag": (YAML.replace("16", "!!int 16"), 3, "tags"),
    "deep": (JSON.replace("[1, 0]", "[" * 22 + "1" + "]" * 22), 6, "nested more than 24 deep"),
    "very-deep": (JSON.replace("[1, 0]", "[" * 100_000), 6, "nested more than 24 deep"),
    "aliases": (
        "a0: &a0 1\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}*a{i}]\n" for i in range(9)),
        8,
        "aliases expand to more than",
    ),
    "twice-in-yaml": (YAML.replace("gravity:", "v:"), 10, "inputs.v: is given twice"),
    "twice-in-json": (JSON.replace('"gravity":', '"v":'), 7, "inputs.v: is given twice"),
    # By the readers.
    "key": (YAML.replace("frames", "Frame"), 13, "frames"),
    "inner-key": (YAML.replace("weight", "wieght"), 15, "weight"),
    "key-in-two-cases": (YAML + "Frames: [1]\n", 18, "is given twice"),
    "name-in-two-cases": (YAML.replace("gravity:", "V:"), 10, "inputs.V: is given twice"),
    "positions-and-boxes": (
        YAML.replace("  x:", "  X:") + "boxes: [{corner: [0.4, 0.4], size: [0.1, 0.1], count: [1, 1]}]",
        18,
        "take the place of the input `x`",
    ),
    "no-value": (YAML.replace(" 0.01", ""), 4, "settings.dt: has no value"),
    "ragged": (YAML.replace(" [[0.5, 0.5]]", "\n  - [0.5, 0.5]\n  - [0.5]"), 10, "inputs.x[1]"),
    "quoted-number": (JSON.replace("[1, 0]", '[1,\n"0"]'), 7, "inputs.v[1]"),
    "leading-zero": (YAML.replace("-2", "-02"), 10, "-02"),
    "no-file": (YAML.replace(" [1, 0]\n", "\n    file: absent.npy\n"), 10, "absent.npy"),
    "ambiguous-name": (HYBRID + "wrt:\n- m\n- Ab\n", 9, "`Ab` could be `AB` or `ab`"),
    "ambiguous-key": (HYBRID + "cotangents: {aB: [1]}", 7, "`aB` could be `AB` or `ab`"),
    "ambiguous-in-expression": (HYBRID + "objective: Ab^2", 7, "`Ab` could be `AB` or `ab`"),
    # By the server.
    "simulator": ("\n" + YAML.replace("mpm", "mmp"), 2, '"mmp" is no known simulator'),
    "setting": (YAML.replace("grid", "gird"), 3, 'the nearest is "grid"'),
    "missing-setting": (YAML.replace("  dt: 0.01\n", ""), 2, "settings.dt is required"),
    "choice": (YAML.replace("float64", "Double"), 6, "settings.precision"),
    "decimal-comma": (YAML.replace("0.01", "0,01"), 4, "settings.dt"),
    "input": (YAML.replace("gravity:", "Gravty:"), 10, '"Gravty" is no input'),
    "input-after-comments": ("/*\n*/" + JSON.replace('"v":', '"vv":').replace("\n", "\r\n"), 7, '"vv"'),
    "input-as-setting": (YAML.replace("  grid: 16", "  grid: 16\n  mass: 1"), 4, "must go under `inputs`"),
    "value": (YAML.replace("inputs:", "INPUTS:\n  Mass: -1"), 8, "inputs.mass is -1"),
    "merged-value": (YAML.replace("inputs:", "inputs:\n  <<:\n    mass: -1"), 9, "inputs.mass is -1"),
    "element": (YAML.replace("0.5]]", "0.5], [0.4, 0.4]]\n  Mass:\n  - 1\n  - -1"), 11, "inputs.mass[1]"),
    "shape": (YAML.replace("gravity: [0, -2]", "GRAVITY: -2"), 10, "inputs.gravity"),
    "output": (YAML.replace("[x, {name: v, mean: true}]", "\n- x\n- name: speed"), 14, '"speed"'),
    "frame": (YAML.replace("all", "[11]"), 13, "frames"),
    "term": (YAML.replace("output: x", "output: y"), 15, '"y"'),
    "expression": (YAML.replace("max(", "maxi("), 16, '"maxi" is no function'),
    "wrt": (YAML.replace("[v, gravity]", "[v, gravty]"), 17, '"gravty"'),
    "model-key": (HYBRID.replace("flow", "flows"), 5, '"flows"'),
    "equation-in-another-case": (HYBRID.replace(", M: 3", ""), 5, '"M" is no state, input'),
}
