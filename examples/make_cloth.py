"""Makes the arrays that cloth.yaml reads: a mesh, and noisy observations of its motion.

build/bin/pullback serve --listen localhost:50051 &
python examples/make_cloth.py --server localhost:50051 --out examples/cloth
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pullback
from numpy.typing import NDArray

SIDE = 12  # Nodes.
TRUE_STIFFNESS = 40.0
NOISE = 0.005


def mesh() -> dict[str, NDArray[np.generic]]:
    """A level unit square that is pinned at two corners, with one diagonal in each cell."""
    row, column = np.divmod(np.arange(SIDE**2), SIDE)
    x = np.column_stack([column, np.zeros(SIDE**2), row]) / (SIDE - 1)
    nodes = np.arange(SIDE**2, dtype=np.int32).reshape(SIDE, SIDE)
    ends = [(nodes[:, :-1], nodes[:, 1:]), (nodes[:-1], nodes[1:]), (nodes[:-1, :-1], nodes[1:, 1:])]
    edges = np.vstack([np.column_stack([a.ravel(), b.ravel()]) for a, b in ends])
    rest_length = np.linalg.norm(x[edges[:, 0]] - x[edges[:, 1]], axis=1)
    pinned = np.isin(nodes.ravel(), [0, SIDE - 1]).astype(np.int32)
    return {"x": x, "edges": edges, "rest_length": rest_length, "pinned": pinned}


def main() -> None:
    parser = argparse.ArgumentParser(description="Makes the arrays of the cloth example.")
    parser.add_argument("--server", required=True, metavar="ADDRESS", help="a running `pullback serve`")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="where the arrays go")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)

    scene = pullback.load_scene(Path(__file__).with_name("cloth.yaml"))
    (fit,) = scene.pop("objective")
    arrays = mesh()
    scene["inputs"] |= arrays | {"stiffness": TRUE_STIFFNESS}
    with pullback.connect(args.server) as client:
        markers = [{"name": "x", "elements": fit["elements"]}]
        x = client.evaluate(scene, outputs=markers, frames=fit["frames"]).outputs["x"]
    arrays["observed"] = np.random.default_rng(1).normal(x, NOISE)
    for name, array in arrays.items():
        np.save(args.out / f"{name}.npy", array)


if __name__ == "__main__":
    try:
        main()
    except pullback.Error as error:
        sys.exit(f"error: {error}")
