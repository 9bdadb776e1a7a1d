"""The walk through a simulator quotes and counts the code as it is."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGE = (ROOT / "docs/adding-a-simulator.md").read_text()


def test_the_walk_quotes_the_smallest_simulator():
    def text(folder):
        return "".join(path.read_text() for path in folder.iterdir())

    folders = [path for path in (ROOT / "core/simulators").iterdir() if path.is_dir()]
    smallest = "".join(min(map(text, folders), key=len).split())
    snippets = re.findall(r"```cpp\n(.*?)```", PAGE, re.S)
    assert snippets
    assert [snippet for snippet in snippets if "".join(snippet.split()) not in smallest] == []


def test_the_lines_of_physics_are_counted_right():
    counted = {}
    for pattern in ("functions.cc", "*.py"):
        for path in ROOT.glob(f"core/simulators/*/{pattern}"):
            lines = [line.strip() for line in path.read_text().splitlines()]
            code = sum(bool(line) and not line.startswith(("//", "#")) for line in lines)
            counted[path.parent.name] = counted.get(path.parent.name, 0) + code
    assert {name: int(count) for name, count in re.findall(r"\| `(\w+)` \| (\d+) \|", PAGE)} == counted
