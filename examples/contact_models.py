"""Compares the gradients of the contact models of `balls` with closed forms, as the time step shrinks.

    build/bin/pullback serve --listen localhost:50051 &
    python examples/contact_models.py --server localhost:50051

Rewrites the table in docs/contact-models.md, and docs/images/contact_models.png.
"""

import argparse
import math
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pullback
from matplotlib.figure import Figure

STEPS = [2**power for power in range(6, 15, 2)]  # In one second. No impact falls on the end of a step.
TABLE = re.compile(r"(?<=<!-- table -->\n).*(?=<!-- end of table -->)", re.DOTALL)


@dataclass(frozen=True)
class Shot:
    """The derivative of `result` after one second, by ball 0's starting coordinate on `axis`."""

    name: str
    inputs: dict[str, Any]
    result: str
    axis: int
    truth: Callable[[float], float]  # Of the restitution.


@dataclass(frozen=True)
class Model:
    name: str
    contact: str
    inputs: Callable[[float], dict[str, float]] = lambda dt: {}
    restitution: float | None = None  # What it has in place of the scene's.

    def truth(self, shot: Shot) -> float:
        return shot.truth(shot.inputs["restitution"] if self.restitution is None else self.restitution)


def two_balls(height: float) -> dict[str, Any]:
    return {
        "x": [[0.2001237, height], [0.5, 0.5]],
        "v": [[0.5, 0], [0, 0]],
        "radius": 0.05,
        "restitution": 0.8,
    }


FLOOR = {"x": [[-1, 1]], "v": [[2, -2]], "radius": 0.1, "restitution": 1, "wall_normal": [[0, 1]]}
COSINE = math.sqrt(1 - (0.06 / 0.1) ** 2)  # Of the angle between the shot and the normal.
SHOTS = [
    Shot("Head-on", FLOOR, "x[0][1]", 1, lambda e: -e),
    Shot("Oblique", two_balls(0.56), "x[1][0]", 0, lambda e: (1 + e) / 2 * COSINE**2),
    Shot("Miss", two_balls(0.62), "x[1][0]", 1, lambda e: 0),
]
MODELS = [
    Model("exact", "exact"),
    Model("toi", "toi"),
    Model("grid", "grid"),
    Model("soft", "soft", lambda dt: {"contact_stiffness": 10 / math.sqrt(dt)}, restitution=1),
    Model("relaxed, κ = dt³", "relaxed", lambda dt: {"kappa": dt**3}, restitution=0),
    Model("relaxed, κ = 1e-6", "relaxed", lambda dt: {"kappa": 1e-6}, restitution=0),
]

Gradients = dict[tuple[str, str], list[float]]  # By the names of the shot and the model, for each of STEPS.


def gradient(client: pullback.Client, shot: Shot, model: Model, steps: int) -> float:
    inputs = shot.inputs | model.inputs(1 / steps)
    if model.restitution is not None:
        del inputs["restitution"]
    scene = {
        "simulator": "balls",
        "settings": {"steps": steps, "dt": 1 / steps, "contact": model.contact},
        "inputs": inputs,
    }
    return float(client.evaluate(scene, objective=shot.result, wrt=["x"]).gradients["x"][0, shot.axis])


def measure(client: pullback.Client) -> Gradients:
    return {
        (shot.name, model.name): [gradient(client, shot, model, steps) for steps in STEPS]
        for shot in SHOTS
        for model in MODELS
    }


def table(gradients: Gradients) -> str:
    rows = [["Shot", "Model", "Truth", *(f"dt = 1/{steps}" for steps in STEPS)]]
    rows.append(["---", "---"] + ["--:"] * (1 + len(STEPS)))
    for shot in SHOTS:
        for model in MODELS:
            numbers = [model.truth(shot), *gradients[shot.name, model.name]]
            cells = [f"{round(number, 3) + 0.0:.3f}" for number in numbers]  # Adding 0 turns -0 into 0.
            rows.append([shot.name if model is MODELS[0] else "", model.name, *cells])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def draw(gradients: Gradients, path: Path) -> None:
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    for axes, shot in zip(figure.subplots(1, len(SHOTS)), SHOTS, strict=True):
        for index, (model, marker) in enumerate(zip(MODELS, "os^vDx", strict=True)):
            errors = [value - model.truth(shot) for value in gradients[shot.name, model.name]]
            # Hollow markers of falling size stay visible where models agree.
            style: dict[str, Any] = {"marker": marker, "markersize": 13 - 1.7 * index, "fillstyle": "none"}
            axes.plot(STEPS, errors, linewidth=1, label=model.name, **style)
        axes.set_xscale("log", base=2)
        axes.set_yscale("symlog", linthresh=1, linscale=2)
        ticks = [-10, -1, -0.5, 0, 0.5, 1, 10]
        axes.set_yticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.set_xticks(STEPS, [str(steps) for steps in STEPS], fontsize=8)
        axes.set(title=shot.name, xlabel="1 / dt", ylim=(-40, 40))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("gradient − truth (logarithmic beyond ±1)")
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(MODELS), frameon=False)
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description="Regenerates the comparison of contact models.")
    parser.add_argument("--server", required=True, metavar="ADDRESS", help="a running `pullback serve`")
    parser.add_argument("--docs", type=Path, default=Path(__file__).parents[1] / "docs", metavar="DIR")
    args = parser.parse_args()
    page = args.docs / "contact-models.md"
    before, after = TABLE.split(page.read_text(encoding="utf-8"))
    with pullback.connect(args.server) as client:
        gradients = measure(client)
    page.write_text(before + table(gradients) + after, encoding="utf-8")
    (args.docs / "images").mkdir(exist_ok=True)
    draw(gradients, args.docs / "images/contact_models.png")


if __name__ == "__main__":
    try:
        main()
    except pullback.Error as error:
        sys.exit(f"error: {error}")
