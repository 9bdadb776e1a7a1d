"""Draws the results of the two example sweeps, and tries the separators on particles that none has seen."""

import argparse
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pullback
from draw_examples import save
from matplotlib.figure import Figure
from numpy.typing import NDArray

SCENE = Path(__file__).with_name("separator_starts.yaml")
PAIRS, DIVIDE = 20_000, 3.6


def count_wrong(client: pullback.Client, heights: NDArray[Any]) -> int:
    scene = pullback.load_scene(SCENE)
    scene["inputs"]["bump_height"] = heights
    for draw in scene["batch"].values():
        draw["shape"][0] = PAIRS
        draw["normal"]["seed"] += 100
    ends = client.evaluate(scene).outputs["x"][:, -1, :, 0]
    return int(np.sum(ends[:, 0] > DIVIDE) + np.sum(ends[:, 1] < DIVIDE))


def draw_starts(folder: Path, path: Path) -> None:
    results = pullback.load_sweep(folder, flat=False).query("status == 'OK'").sort_values("loss")
    with pullback.local() as client:
        wrong = [count_wrong(client, heights) for heights in results["best_inputs.bump_height"]]
    print(f"Of {2 * PAIRS} fresh particles, the best design gets {wrong[0]} wrong.")
    print(f"The least is {min(wrong)}, the median {np.median(wrong):.0f} and the most {max(wrong)}.")
    figure = Figure(figsize=(6, 3.5), layout="constrained")
    axes = figure.subplots()
    axes.plot(results["loss"], wrong, "o", alpha=0.7)
    axes.plot(
        results["loss"].iloc[0], wrong[0], "*", color="crimson", markersize=14, label="the sweep's best"
    )
    axes.set(xlabel="loss in the sweep", ylabel=f"wrong, of {2 * PAIRS:,} fresh particles")
    axes.legend(frameon=False)
    save(figure, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--throws", type=Path, metavar="DIR", help="the results of throws.yaml")
    parser.add_argument("--starts", type=Path, metavar="DIR", help="the results of separator_starts.yaml")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="where the pictures go")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore", pullback.SimulationWarning)  # Of so many particles, some graze.
    if args.throws:
        pullback.plot.landscape(pullback.load_sweep(args.throws), args.out / "throws.png")
    if args.starts:
        draw_starts(args.starts, args.out / "separator_starts.png")


if __name__ == "__main__":
    try:
        main()
    except pullback.Error as error:
        sys.exit(f"error: {error}")
