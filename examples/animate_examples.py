"""Runs the scenes of docs/robots.md that are not robots, prints their figures, and animates each.

build/bin/pullback serve --listen localhost:50051 &
python examples/animate_examples.py --server localhost:50051 --out docs/images
"""

import argparse
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pullback
from draw_examples import save
from matplotlib.figure import Figure

Scene = dict[str, Any]
INTEGRATORS = ["symplectic_euler", "backward_euler", "avf", "discrete_gradient"]
STEPS_BEFORE_OVERFLOW = 12  # Of the stiff triangle under symplectic Euler.
FRESH_PATHS, FRESH_SEED = 256, 1000


def stiff_triangle(client: pullback.Client, scene: Scene, path: Path) -> None:
    figure = Figure(figsize=(7, 3), layout="constrained")
    axes = figure.subplots()
    runs = {}
    with client.session(scene) as session:
        for name, style in zip(INTEGRATORS, ["-", "-", "-", ":"], strict=True):
            steps = STEPS_BEFORE_OVERFLOW if name == "symplectic_euler" else scene["settings"]["steps"]
            settings = {"integrator": name, "steps": steps, "allow_unstable": True}
            runs[name] = session.rollout(settings=settings, outputs=["x", "energy"], frames="all")
            energy = runs[name].outputs["energy"]
            axes.semilogy(energy, style, linewidth=2, label=name)
            print(f"{name}: energy {energy[0]:.15g} at the start and {energy[-1]:.15g} at step {steps}")
        bounds = [[-0.6, -1.4], [2.6, 1.8]]
        pullback.plot.springs(runs, session.inputs(), path, bounds=bounds, size=150, fps=10)
    axes.set(xlabel="step", ylabel="energy", ylim=(0.1, 1e6), xmargin=0)
    axes.legend(ncols=2)
    save(figure, path.with_name("stiff_triangle_energy.png"))


def triangle_area(client: pullback.Client, scene: Scene, path: Path) -> None:
    with client.session(scene) as session:
        best = session.optimize()
        runs = {}
        for title, inputs in [("Before", {}), ("After", best.best_inputs)]:
            run = session.rollout(inputs=inputs, frames={"every": 4})
            area = np.linalg.det(run.outputs["x"][-1, 1:]) / 2
            runs[f"{title}: it settles at {area:.3f}"] = run
            print(f"triangle_area: {area:.12f} {title.lower()}")
        pullback.plot.springs(runs, session.inputs(), path, size=240)
    print(f"triangle_area: rest lengths {best.best_inputs['rest_length']} after {best.iteration} iterations")


def cloth(client: pullback.Client, scene: Scene, path: Path) -> None:
    with client.session(scene) as session:
        best = session.optimize()
        guess, fit = scene["inputs"]["stiffness"], float(best.best_inputs["stiffness"])
        runs = {
            f"{title}: {k:.4g}": session.rollout(inputs={"stiffness": k}, outputs=["x"], frames={"every": 3})
            for title, k in [("First guess", guess), ("Fit", fit)]
        }
        pullback.plot.springs(runs, session.inputs(), path, size=260, fps=12.5)
    print(f"cloth: stiffness {fit:.4f} after {best.iteration} iterations")


def electrodes(client: pullback.Client, scene: Scene, path: Path) -> None:
    policies = {"Before": {}, "After": client.optimize(scene).best_inputs}
    signal = scene["batch"]["signal"]
    signal["shape"][0], signal["path"]["seed"] = FRESH_PATHS, FRESH_SEED
    with client.session(scene) as session:
        inputs = session.inputs()
        goals = np.insert(inputs["signal"][..., :2], 0, inputs["x"], axis=1)
        tracks = {
            title: session.rollout(inputs=weights, frames="all").outputs["x"]
            for title, weights in policies.items()
        }
    for title, x in (tracks | {"Keeping still": inputs["x"]}).items():
        error = np.sqrt(np.mean(np.sum((x - goals)[:, 1:] ** 2, axis=-1)))
        print(f"electrodes: a tracking error of {error:.4f} {title.lower()}")
    first = {title: x[0, ::2] for title, x in tracks.items()}
    pullback.plot.electric(first, inputs, path, target=goals[0, ::2], size=280)


def main() -> None:
    parser = argparse.ArgumentParser(description="Animates the triangles, the cloth and the electrodes.")
    parser.add_argument("--server", required=True, metavar="ADDRESS", help="a running `pullback serve`")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="where the pictures go")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)

    with pullback.connect(args.server) as client:
        for animate in (stiff_triangle, triangle_area, cloth, electrodes):
            scene = pullback.load_scene(Path(__file__).with_name(f"{animate.__name__}.yaml"))
            animate(client, scene, args.out / f"{animate.__name__}.gif")


if __name__ == "__main__":
    try:
        main()
    except pullback.Error as error:
        sys.exit(f"error: {error}")
