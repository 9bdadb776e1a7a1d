"""Trains the robots of docs/robots.md from several seeds, prints their table, and animates the first seed.

build/bin/pullback serve --listen localhost:50051 &
python examples/train_robots.py --server localhost:50051 --out docs/images
"""

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pullback
from numpy.typing import NDArray

Scene = dict[str, Any]
ROBOTS = ["arch", "strider", "caterpillar", "crawler", "biped"]
BOX_COLORS = {"crawler": [0, 1, 0, 1], "biped": [-1, 1, 1, 1, 0, 0, 0]}
FRAMES = 85
CLEARANCE = 1e-3  # A robot whose lowest point is higher than this is in the air.


@dataclass(frozen=True)
class Gait:
    length: float  # The robot's width at the start, or its height if that is more.
    travel: float
    tilt: float  # The most at any step, in degrees.
    airborne: float  # The share of the steps.


def seeded(name: str, seed: int) -> Scene:
    """The scene with other initial weights. Seed 1 is the file as it stands."""
    scene = pullback.load_scene(Path(__file__).with_name(f"{name}.yaml"))
    for layer in range(2):
        scene["inputs"][f"policy_w{layer}"]["normal"]["seed"] = 10 * seed + layer
    return scene


def pose_outputs(scene: Scene) -> list[str]:
    return ["x", "angle"] if scene["simulator"] == "rigid" else ["x"]


def measure(client: pullback.Client, scene: Scene) -> Gait:
    outputs = client.evaluate(scene, outputs=pose_outputs(scene), frames="all").outputs
    points: NDArray[Any] = outputs["x"] @ [1, 1j]
    centre = points.mean(axis=1)
    if scene["simulator"] == "rigid":
        corners = scene["inputs"]["half_size"] @ np.array([[1, 1, -1, -1], [1j, -1j, 1j, -1j]])
        points = (points[..., None] + np.exp(1j * outputs["angle"])[..., None] * corners).reshape(
            len(centre), -1
        )
    offsets = points - centre[:, None]
    tilt = np.angle(offsets @ offsets[0].conj())  # The rotation that best fits the start to each frame.
    return Gait(
        length=max(np.ptp(points[0].real), np.ptp(points[0].imag)),
        travel=(centre[-1] - centre[0]).real,
        tilt=np.degrees(np.abs(tilt).max()),
        airborne=np.mean(points.imag.min(axis=1) > CLEARANCE),
    )


def animate(client: pullback.Client, scene: Scene, weights: dict[str, Any], path: Path) -> None:
    """At half speed."""
    every = scene["settings"]["steps"] // FRAMES
    fps = min(50, 0.5 / (every * scene["settings"]["dt"]))
    with client.session(scene) as session:
        runs = {
            title: session.rollout(inputs=inputs, outputs=pose_outputs(scene), frames={"every": every})
            for title, inputs in [("Before", {}), ("After", weights)]
        }
        draw = pullback.plot.rigid if scene["simulator"] == "rigid" else pullback.plot.springs
        draw(runs, session.inputs(), path, color=BOX_COLORS.get(path.stem), ground=0, size=460, fps=fps)


def table_row(client: pullback.Client, name: str, seeds: list[int], out: Path) -> str:
    travels, gaits = [], []
    for seed in seeds:
        scene = seeded(name, seed)
        weights = client.optimize(scene).best_inputs
        gaits.append(measure(client, scene | {"inputs": scene["inputs"] | weights}))
        travels.append(f"{measure(client, scene).travel:.3f} → {gaits[-1].travel:.3f}")
        if seed == seeds[0]:
            animate(client, scene, weights, out / f"{name}.gif")
    tilt, airborne = max(gait.tilt for gait in gaits), max(gait.airborne for gait in gaits)
    cells = [f"`{name}`", f"{gaits[0].length:.3f}", *travels, f"{tilt:.0f}°", f"{airborne:.0%}"]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description="Trains and animates the robots.")
    parser.add_argument("--server", required=True, metavar="ADDRESS", help="a running `pullback serve`")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="where the pictures go")
    parser.add_argument("--robots", nargs="+", choices=ROBOTS, default=ROBOTS, help="all by default")
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3], help="1 2 3 by default")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)

    with pullback.connect(args.server) as client:
        print(f"| Robot | Length | {' | '.join(f'Seed {seed}' for seed in args.seeds)} | Tilt | In the air |")
        print("|---|" + "--:|" * (len(args.seeds) + 3))
        for name in args.robots:
            print(table_row(client, name, args.seeds, args.out), flush=True)


if __name__ == "__main__":
    try:
        main()
    except pullback.Error as error:
        sys.exit(f"error: {error}")
