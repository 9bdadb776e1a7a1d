"""Writes the meshes and the observations of the scenes in examples/soft.

build/bin/pullback serve --listen localhost:50051 &
python examples/make_soft.py --server localhost:50051 --out examples/soft
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pullback
from numpy.typing import NDArray

Points = NDArray[np.floating[Any]]
SCENES = Path(__file__).parent / "soft"
TRUTHS: dict[str, dict[str, Any]] = {
    "gelatin": {"youngs_modulus": 2e4, "poissons_ratio": 0.3},
    "sand": {"friction_angle": np.radians(35)},
}
# The first finger dents the left of the bar, and the second its right.
PINCH = [
    [[-0.008, 0, -0.006], [0.008, 0, 0.006]],
    [[-0.012, 0, -0.014], [0.012, 0, 0.014]],
    [[-0.012, 0, -0.014], [0.012, 0, 0.014]],
    [[-0.012, 0, 0], [0.012, 0, 0]],
]


def write_obj(path: Path, vertices: Points, faces: list[list[int]]) -> None:
    lines = [f"v {x:.5g} {y:.5g} {z:.5g}" for x, y, z in vertices.round(6) + 0]
    path.write_text("\n".join(lines + ["f " + " ".join(str(i + 1) for i in face) for face in faces]) + "\n")


def quads(rows: int, columns: int, *, closed: bool) -> list[list[int]]:
    return [
        [
            row * columns + i,
            (row + 1) * columns + i,
            (row + 1) * columns + (i + 1) % columns,
            row * columns + (i + 1) % columns,
        ]
        for row in range(rows - 1)
        for i in range(columns if closed else columns - 1)
    ]


def write_pudding(path: Path) -> None:
    """A fluted mould, in millimetres."""
    angles = np.linspace(0, 2 * np.pi, 36, endpoint=False)
    flutes = 1 + 0.08 * np.cos(6 * angles)
    profile = [(0, 0), (24, 0), (21, 20), (16, 36), (10, 42), (0, 43)]
    rings = [
        np.stack([r * flutes * np.cos(angles), y + 0 * angles, r * flutes * np.sin(angles)], 1)
        for r, y in profile
    ]
    write_obj(path, np.concatenate(rings), quads(len(rings), len(angles), closed=True))


def write_napkin(path: Path) -> None:
    x, z = np.mgrid[-0.15:0.15:21j, -0.15:0.15:21j].reshape(2, -1)
    write_obj(path, np.stack([x, 0 * x, z], 1), quads(21, 21, closed=False))


def film(client: pullback.Client, name: str, inputs: dict[str, Any]) -> Points:
    """The points at the frames that the scene's loss looks at."""
    scene = pullback.load_scene(SCENES / f"{name}.yaml")
    frames = scene.pop("objective")[0].get("frames")
    scene["inputs"] |= inputs
    return client.evaluate(scene, outputs=["x"], frames=frames).outputs["x"]


def scan(points: Points, share: float, noise: float, random: np.random.Generator) -> Points:
    """Some of each frame's points, shuffled and moved by noise."""
    chosen = np.stack([random.permutation(frame)[: int(share * len(frame))] for frame in points])
    return np.asarray(chosen + random.normal(0, noise, chosen.shape), np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", default="localhost:50051")
    parser.add_argument("--out", type=Path, default=SCENES)
    options = parser.parse_args()
    write_pudding(options.out / "pudding.obj")
    write_napkin(options.out / "napkin.obj")
    random = np.random.default_rng(0)
    with pullback.connect(options.server) as client:
        np.save(
            options.out / "scans.npy", scan(film(client, "gelatin", TRUTHS["gelatin"]), 0.9, 2e-4, random)
        )
        np.save(options.out / "heap.npy", scan(film(client, "sand", TRUTHS["sand"]), 0.9, 5e-4, random)[0])
        np.save(
            options.out / "pinched.npy",
            scan(film(client, "plasticine", {"tool_path": PINCH}), 1, 0, random)[0],
        )


if __name__ == "__main__":
    main()
