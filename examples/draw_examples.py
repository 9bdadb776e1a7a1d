"""Optimises the scenes of docs/examples.md, and draws each before and after.

build/bin/pullback serve --listen localhost:50051 &
python examples/draw_examples.py --server localhost:50051 --out docs/images
"""

import argparse
import io
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pullback
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from PIL import Image

Scene = dict[str, Any]
FRAMES = 960


def duration(scene: Scene) -> float:
    return float(scene["settings"]["steps"] * scene["settings"]["dt"])


def film(client: pullback.Client, scene: Scene) -> tuple[pullback.Run, dict[str, Any]]:
    """The run and its inputs. With exact events, more steps give more frames of the same motion."""
    settings = scene["settings"] | {"steps": FRAMES, "dt": duration(scene) / FRAMES}
    with client.session(scene | {"settings": settings}) as session:
        return session.rollout(frames="all"), session.inputs()


def mark(axes: Axes, points: ArrayLike, label: str = "target") -> None:
    axes.plot(*np.reshape(points, (-1, 2)).T, "k+", markersize=12, zorder=4, label=label)


def separator(client: pullback.Client, scene: Scene, axes: Axes) -> None:
    mark(axes, client.evaluate(scene).outputs["impact_x"][2:, 0])
    two = {name: scene["inputs"][name][:2] for name in ("x", "v", "restitution")}
    pullback.plot.terrain(*film(client, scene | {"inputs": scene["inputs"] | two}), axes)
    name_kinds(axes)


def robust_separator(client: pullback.Client, scene: Scene, axes: Axes) -> None:
    random = np.random.default_rng(2)
    kinds = np.arange(200) % 2
    fresh = {
        "v": random.normal([2, 0.4], 0.05, (len(kinds), 2)),
        "restitution": random.normal(np.where(kinds, 0.8, 0.5), 0.03),
    }
    scene = scene | {"inputs": scene["inputs"] | fresh, "batch": {}}
    pullback.plot.terrain(*film(client, scene), axes, color=kinds)
    axes.axvline(3.6, color="black", linestyle="--", linewidth=1, label="x = 3.6")
    name_kinds(axes)


def name_kinds(axes: Axes) -> None:
    for kind, restitution in enumerate([0.5, 0.8]):
        axes.plot([], [], color=f"C{kind}", label=f"restitution {restitution}")


def billiards(client: pullback.Client, scene: Scene, axes: Axes) -> None:
    pullback.plot.balls(*film(client, scene), axes, color=[0] + [-1] * 9 + [1])
    mark(axes, scene["objective"][0]["target"])


def peg_board(client: pullback.Client, scene: Scene, axes: Axes) -> None:
    pullback.plot.balls(*film(client, scene), axes)
    for ball, (x, _) in enumerate(scene["objective"][0]["target"]):
        axes.plot([x - 0.15, x + 0.15], [-0.02, -0.02], color=f"C{ball}", linewidth=4)


def calibration(client: pullback.Client, scene: Scene, axes: Axes) -> None:
    last_impact = client.evaluate(scene).outputs["impact_time"].max()
    settings = scene["settings"] | {"dt": last_impact}
    pullback.plot.terrain(*film(client, scene | {"settings": settings}), axes)
    for throw, points in enumerate(scene["objective"][0]["target"]):
        axes.plot(*np.transpose(points), "x", color=f"C{throw}", markersize=9, markeredgewidth=2)
    axes.plot([], [], "kx", label="measured impact")
    axes.set(xlim=(-0.1, 6), ylim=(-0.1, 1.15))


def thermostat(client: pullback.Client, scene: Scene, axes: Axes) -> None:
    run, inputs = film(client, scene)
    pullback.plot.states(run, ["temperature"], axes, dt=duration(scene) / FRAMES)
    axes.hlines([inputs["low"], inputs["high"]], 0, duration(scene), "C1", "dashed", label="thresholds")
    axes.set(xlabel="minutes", ylabel="degrees", ylim=(14.5, 23))
    axes.label_outer()


def pushed_ball(client: pullback.Client, scene: Scene, axes: Axes) -> None:
    with client.session(scene) as session:
        force = session.inputs("force")["force"] * [[1], [0]]  # As the optimiser's bounds have it.
        run = session.rollout(inputs={"force": force}, frames="all")
        pullback.plot.balls(run, session.inputs(), axes)
    mark(axes, [0, 0])
    axes.set(xlim=(-2.3, 0.3), ylim=(-2.3, 0.3))
    inset = axes.inset_axes((0.62, 0.13, 0.35, 0.25), xlim=(0, 1), ylim=(-0.5, 6))
    inset.plot(run.frames[:-1] * scene["settings"]["dt"], force[:, 0, 0])
    inset.set_title("force against time", fontsize=8)
    inset.tick_params(labelsize=8)


# How to draw each scene, the rows and columns of its two panels, and the picture's size in inches.
PICTURES: list[
    tuple[Callable[[pullback.Client, Scene, Axes], None], tuple[int, int], tuple[float, float]]
] = [
    (separator, (2, 1), (8, 3.8)),
    (robust_separator, (2, 1), (8, 3.8)),
    (billiards, (1, 2), (9, 2.8)),
    (peg_board, (1, 2), (8, 4.5)),
    (calibration, (2, 1), (8, 4)),
    (thermostat, (1, 2), (8, 2.8)),
    (pushed_ball, (1, 2), (8, 4.1)),
]


def save(figure: Figure, path: Path) -> None:
    """With a palette, which makes the file a third of the size."""
    with io.BytesIO() as buffer:
        figure.savefig(buffer, format="png", dpi=100)
        with Image.open(buffer) as image:
            image.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Draws the examples with impacts and events.")
    parser.add_argument("--server", required=True, metavar="ADDRESS", help="a running `pullback serve`")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="where the pictures go")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore", pullback.SimulationWarning)  # docs/examples.md explains them.

    with pullback.connect(args.server) as client:
        for draw, panels, size in PICTURES:
            scene = pullback.load_scene(Path(__file__).with_name(f"{draw.__name__}.yaml"))
            result = client.optimize(scene)
            figure = Figure(figsize=size, layout="constrained")
            before, after = figure.subplots(*panels, sharex=True, sharey=True)
            draw(client, scene, before)
            draw(client, scene | {"inputs": scene["inputs"] | result.best_inputs}, after)
            before.set_title("Before", loc="left")
            after.set_title("After", loc="left")
            if before.get_legend_handles_labels()[0]:
                before.legend(loc="upper right" if panels[0] == 2 else "upper left", fontsize=9)
            save(figure, args.out / f"{draw.__name__}.png")
            print(f"{draw.__name__}: the loss went from {result.losses[0]:.7g} to {result.best_loss:.7g}")


if __name__ == "__main__":
    try:
        main()
    except pullback.Error as error:
        sys.exit(f"error: {error}")
