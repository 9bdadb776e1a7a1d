"""Writes the meshes and the observations that the scenes in examples/programs read.

build/bin/pullback serve --listen localhost:50051 &
python examples/make_programs.py --server localhost:50051 --out examples/programs/data
"""

import argparse
import itertools
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pullback
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
PROGRAMS = Path(__file__).parent / "programs"
TRUE_MODULI = {"c1": 60, "c2": 25, "bulk": 400}


def bar() -> Arrays:
    """8 by 2 by 2 cubes. Each path along a cube's edges to its far corner spans a tetrahedron."""
    nodes = (np.argwhere(np.ones((9, 3, 3))) - [0, 1, 1]) / 8
    paths = [np.cumsum([0, *strides]) for strides in itertools.permutations([9, 3, 1])]
    corners = np.argwhere(np.ones((8, 2, 2))) @ [9, 3, 1]
    along = nodes[:, :1]
    spin = np.cross([1, 0, 0], nodes)
    return {
        "bar_nodes": nodes,
        "bar_tets": (corners[:, None, None] + paths).reshape(-1, 4).astype(np.int32),
        "bar_held": (along[:, 0] == 0).astype(np.int32),
        "bar_twist": along * (25 * spin + [4, 0, 0]),
        "bar_flex": 40 * (along - 0.5) * spin + np.cos(2 * np.pi * along) * [0, 2, 0],
    }


def cloth(side: int = 15) -> Arrays:
    """The cells' diagonals alternate, so that the cloth bends alike towards each corner."""
    cells = np.argwhere(np.ones((side, side)))
    nodes = np.insert(cells / (side - 1) - 0.5, 1, 0, axis=1)
    opposite = defaultdict(list)
    for i, j in cells[cells.max(axis=1) < side - 1]:
        a, b, c, d = np.roll(i * side + j + np.array([0, 1, side + 1, side]), (i + j) % 2)
        for triangle in ((a, b, c), (a, c, d)):
            for corner in triangle:
                opposite[tuple(sorted(set(triangle) - {corner}))].append(corner)
    return {
        "cloth_nodes": nodes,
        "cloth_edges": np.array(list(opposite), np.int32),
        "cloth_hinges": np.array(
            [[*edge, *far] for edge, far in opposite.items() if len(far) == 2], np.int32
        ),
        "cloth_held": (np.linalg.norm(nodes, axis=1) < 0.25).astype(np.int32),
    }


def sheet() -> Arrays:
    rows, columns = np.indices((9, 5)) / 8
    return {"sheet_nodes": np.dstack([columns, -rows])}


def plate() -> Arrays:
    """A fast disc and a slow bar, inside a ring of receivers."""
    i, j = np.indices((64, 64))
    disc = np.exp(-((np.hypot(i - 26, j - 27) / 6) ** 4))
    slab = np.exp(-(((i - 39) / 3.5) ** 4) - ((j - 34) / 10) ** 4)
    turn = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    return {
        "wave_speed": (1 + 0.15 * (disc - slab)).astype(np.float32),
        "wave_receivers": np.rint(32 + 20 * np.c_[np.cos(turn), np.sin(turn)]).astype(np.int32),
    }


def observe(client: pullback.Client, name: str, **truth: dict[str, Any]) -> NDArray[np.float32]:
    """What the scene's objective reads, with the true settings and inputs."""
    scene = pullback.load_scene(PROGRAMS / f"{name}.yaml")
    (term,) = scene.pop("objective")
    scene |= {key: scene[key] | values for key, values in truth.items()}
    output = {"name": term["output"], "elements": term.get("elements")}
    seen = client.evaluate(scene, outputs=[output], frames=term["frames"]).outputs[term["output"]]
    return seen.astype(np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description="Writes the data of the examples that are programs.")
    parser.add_argument("--server", required=True, metavar="ADDRESS", help="a running `pullback serve`")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="where the files go")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)

    def write(arrays: Arrays) -> None:
        for name, array in arrays.items():
            np.save(args.out / f"{name}.npy", array)

    write(bar() | cloth() | sheet() | plate())
    with pullback.connect(args.server) as client:
        write({"beam_tracks": observe(client, "beam", inputs=TRUE_MODULI)})
        write({"sheet_tracks": observe(client, "neural_material", settings={"material": "rubber"})})
        write({"wave_heard": observe(client, "wave_inversion", inputs={"speed": plate()["wave_speed"]})})


if __name__ == "__main__":
    try:
        main()
    except pullback.Error as error:
        sys.exit(f"error: {error}")
