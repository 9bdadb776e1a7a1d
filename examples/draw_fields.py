"""Optimises the scenes of docs/fields-and-bodies.md, prints their figures, and draws each.

build/bin/pullback serve --listen localhost:50051 &
python examples/draw_fields.py --server localhost:50051 --out docs/images
"""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pullback
from draw_examples import save
from make_fields import PULSES, SPEEDS, TRUE_LAME, Field, knot
from matplotlib.figure import Figure

Inputs = dict[str, Any]
HERE = Path(__file__).parent


def film(session: pullback.Session, best: Inputs, output: str, every: int, hold: int = 0) -> Field:
    """An output over time. Its last frame is repeated, to be seen before the loop starts again."""
    values = session.rollout(inputs=best, outputs=[output], frames={"every": every}).outputs[output]
    return np.concatenate([values, np.repeat(values[-1:], hold, axis=0)])


def floor(session: pullback.Session) -> float:
    """Bodies come to rest about half a cell into the wall, which is three cells deep."""
    return 2.5 / session.info().settings.fields["grid"].number_value


def robot(session: pullback.Session, best: Inputs, path: Path) -> str:
    inputs = session.inputs("actuator", "material")
    before = session.rollout().outputs["centre"][0, 0]
    x = film(session, best, "x", 8)
    color = np.select([inputs["material"] == 0, inputs["actuator"] >= 0], [0, 1 + inputs["actuator"] % 4], -1)
    pullback.plot.bodies(x, path.with_suffix(".gif"), color=color, ground=floor(session), size=560, fps=20)
    start, end = x[[0, -1], :, 0].mean(axis=1, dtype=np.float64)
    length = np.ptp(x[0, :, 0]) + x[0, 1, 2] - x[0, 0, 2]
    return f"{x.shape[1]} particles, {length:.3f} long, travel {before - start:.3f} → {end - start:.3f}"


def drop(session: pullback.Session, best: Inputs, path: Path) -> str:
    films = {"First guess": film(session, {}, "x", 4), "Fit": film(session, best, "x", 4)}
    pullback.plot.bodies(films, path.with_suffix(".gif"), ground=floor(session), size=200, fps=12.5)
    return ", ".join(f"{name} {best[name]:.3f} (truth {truth:g})" for name, truth in TRUE_LAME.items())


def water_picture(session: pullback.Session, best: Inputs, path: Path) -> str:
    height = film(session, best, "height", 8, hold=15)
    shown = np.arctan(height)  # The waves are ten times as tall as the picture.
    gif = path.with_suffix(".gif")
    pullback.plot.field(shown, gif, range=(-1.5, 1.5), colormap="Blues_r", levels=15, size=200, fps=10)
    return f"initial heights from {height[0].min():.1f} to {height[0].max():.1f}"


def refraction(session: pullback.Session, best: Inputs, path: Path) -> str:
    image, height = (film(session, best, output, 256)[-1] for output in ("image", "height"))
    figure = Figure(figsize=(8.1, 2.95), layout="constrained")
    panels = {"Through flat water": session.inputs("bottom")["bottom"], "The surface at step 256": height}
    for axes, (title, values) in zip(
        figure.subplots(1, 3), (panels | {"Through it": image}).items(), strict=True
    ):
        axes.imshow(np.clip(values, 0, 1) if values.ndim == 3 else values, cmap="Blues_r")
        axes.set_title(title)
        axes.set_axis_off()
    save(figure, path.with_suffix(".png"))
    return f"final heights from {height.min():.1f} to {height.max():.1f}"


def smoke(session: pullback.Session, best: Inputs, path: Path) -> str:
    density = film(session, best, "density", 4, hold=15)
    pullback.plot.field(density, path.with_suffix(".gif"), range=(0, 1), colormap="bone", levels=16, fps=10)
    return f"greatest initial speed {np.linalg.norm(best['velocity'], axis=-1).max():.2f}"


def errors(found: Field, guess: float, truth: Field) -> str:
    before, after = (np.sqrt(np.mean((values - truth) ** 2)) for values in (guess, found))
    return f"root mean square error {before:.3g} → {after:.3g}"


def speed_map(session: pullback.Session, best: Inputs, path: Path) -> str:
    truth = pullback.load(HERE / "fields/speed.png", range=SPEEDS)
    figure = Figure(figsize=(6.6, 3), layout="constrained")
    panels = figure.subplots(1, 2)
    for axes, (title, speed) in zip(
        panels, {"Truth": truth, "Recovered": best["speed"]}.items(), strict=True
    ):
        shown = axes.imshow(speed, cmap="RdBu_r", vmin=SPEEDS[0], vmax=SPEEDS[1])
        axes.set(title=title, xticks=[], yticks=[])
    rows, columns = np.transpose(PULSES)
    panels[0].plot(columns, rows, "k*")
    panels[0].hlines([4, 251], 0, 255, "C2", linewidth=2)
    figure.colorbar(shown, ax=panels, label="speed", ticks=[SPEEDS[0], 1, SPEEDS[1]])
    save(figure, path.with_suffix(".png"))
    return errors(best["speed"], 1, truth)


def tomography(session: pullback.Session, best: Inputs, path: Path) -> str:
    truth = knot(128)
    turn = np.linspace(0, 2 * np.pi, 30, endpoint=False)
    films = {
        title: session.rollout(
            inputs={"density": density, "camera_angle": turn}, settings={"resolution": 200}
        ).outputs["image"][0]
        for title, density in {"Truth": truth, "Recovered": best["density"]}.items()
    }
    pullback.plot.field(films, path.with_suffix(".gif"), colormap="magma", levels=24, size=200, fps=8)
    return errors(best["density"], 0, truth)


EXAMPLES: dict[str, Callable[[pullback.Session, Inputs, Path], str]] = {
    "water_picture": water_picture,
    "speed_map": speed_map,
    "refraction": refraction,
    "smoke": smoke,
    "tomography": tomography,
    "drop": drop,
    "quadruped": robot,
    "water_carrier": robot,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description="Draws the examples with water, smoke, volumes and 3D bodies."
    )
    parser.add_argument("--server", required=True, metavar="ADDRESS", help="a running `pullback serve`")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="where the pictures go")
    parser.add_argument("--only", nargs="+", choices=EXAMPLES, default=list(EXAMPLES), help="the examples")
    parser.add_argument(
        "--best", type=Path, metavar="DIR", help="reads NAME.best.json, and does not optimise"
    )
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)

    with pullback.connect(args.server) as client:
        for name in args.only:
            scene = pullback.load_scene(HERE / f"{name}.yaml")
            with client.session(scene) as session:
                if args.best:
                    best = pullback.load_inputs(args.best / f"{name}.best.json")["inputs"]
                else:
                    best = session.optimize().best_inputs
                figures = EXAMPLES[name](session, best, args.out / name)
            first, last = (
                client.evaluate(scene | {"inputs": scene["inputs"] | new}).loss for new in ({}, best)
            )
            print(f"{name}: loss {first:.5g} → {last:.5g}, {figures}", flush=True)


if __name__ == "__main__":
    try:
        main()
    except pullback.Error as error:
        sys.exit(f"error: {error}")
