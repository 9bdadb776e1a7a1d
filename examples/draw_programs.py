"""Runs the scenes in examples/programs, prints their figures, and draws each.

build/bin/pullback serve --listen localhost:50051 &
python examples/draw_programs.py --server localhost:50051 --out docs/images
"""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pullback
from draw_examples import save
from draw_fields import errors, film
from make_programs import PROGRAMS, TRUE_MODULI, plate
from matplotlib.figure import Figure


def gray_scott(session: pullback.Session, path: Path) -> str:
    result = session.optimize()
    guesses = {"One kill rate": {}, "Steered": result.best_inputs}
    v = {title: film(session, inputs, "v", 30, hold=10) for title, inputs in guesses.items()}
    pullback.plot.field(
        v, path.with_suffix(".gif"), range=(0, 0.4), colormap="magma", levels=16, size=192, fps=8
    )
    return f"loss {result.losses[0]:.3g} → {result.best_loss:.3g}"


def beam(session: pullback.Session, path: Path) -> str:
    best = session.optimize().best_inputs
    tets = session.inputs("tets")["tets"]
    edges = np.unique(tets[:, np.transpose(np.triu_indices(4, 1))].reshape(-1, 2), axis=0)
    films = {"First guess": film(session, {}, "x", 20), "Fit": film(session, best, "x", 20)}
    pullback.plot.springs(films, {"edges": edges}, path.with_suffix(".gif"), size=200, fps=12.5)
    return ", ".join(f"{name} {best[name]:.4f} (truth {truth})" for name, truth in TRUE_MODULI.items())


def avf_solid(session: pullback.Session, path: Path) -> str:
    figure = Figure(figsize=(4.5, 2.8), layout="constrained")
    axes = figure.add_subplot(xlabel="step", ylabel="energy, as a share of the first")
    figures = []
    for integrator in ("avf", "backward_euler"):
        energy = session.rollout(settings={"integrator": integrator}, frames="all").outputs["energy"]
        axes.plot(energy / energy[0], label=integrator)
        figures.append(f"{integrator} changes the energy by {np.abs(energy / energy[0] - 1).max():.2g}")
    axes.legend()
    save(figure, path.with_suffix(".png"))
    return ", ".join(figures)


def neural_material(session: pullback.Session, path: Path) -> str:
    best = session.optimize().best_inputs
    truth = session.rollout(settings={"material": "rubber"}).outputs["curve"][0]
    first, fit = (session.rollout(inputs=inputs).outputs["curve"][0] for inputs in ({}, best))
    stretches = session.inputs("probes")["probes"]
    figure = Figure(figsize=(4.5, 2.8), layout="constrained")
    axes = figure.add_subplot(xlabel="stretch", ylabel="stress")
    axes.plot(stretches, first, "--", label="network at first")
    axes.plot(stretches, fit, label="fitted to motion")
    axes.plot(stretches, truth, "k.", label="truth")
    axes.legend()
    save(figure, path.with_suffix(".png"))
    before, after = (np.abs(curve - truth).max() / truth.max() for curve in (first, fit))
    return f"greatest error {before:.1%} → {after:.1%} of the greatest stress"


def cloth(session: pullback.Session, path: Path) -> str:
    best = session.optimize().best_inputs
    films = {"First guess": film(session, {}, "x", 40), "Fit": film(session, best, "x", 40)}
    pullback.plot.springs(films, session.inputs("edges"), path.with_suffix(".gif"), size=280, fps=10)
    first, fit = (-x[-1, 0, 1] for x in films.values())
    return f"bending {best['bending']:.3g}, a corner hangs {first:.4f} → {fit:.4f}"


def wave_inversion(session: pullback.Session, path: Path) -> str:
    found, truth = session.optimize().best_inputs["speed"], plate()["wave_speed"]
    figure = Figure(figsize=(5.6, 2.6), layout="constrained")
    panels = figure.subplots(1, 2)
    for axes, title, speed in zip(panels, ("Truth", "Recovered"), (truth, found), strict=True):
        shown = axes.imshow(speed, cmap="RdBu_r", vmin=0.8, vmax=1.2)
        axes.set(title=title, xticks=[], yticks=[])
    for name, style in (("receivers", "C2."), ("source", "k*")):
        panels[0].plot(*session.inputs(name)[name].T[::-1], style)
    figure.colorbar(shown, ax=panels, label="speed", ticks=[0.8, 1, 1.2])
    save(figure, path.with_suffix(".png"))
    return errors(found, 1, truth)


EXAMPLES: dict[str, Callable[[pullback.Session, Path], str]] = {
    draw.__name__: draw for draw in (gray_scott, beam, avf_solid, neural_material, cloth, wave_inversion)
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Draws the examples that are programs.")
    parser.add_argument("--server", required=True, metavar="ADDRESS", help="a running `pullback serve`")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="where the pictures go")
    parser.add_argument("--only", nargs="+", choices=EXAMPLES, default=list(EXAMPLES), help="the examples")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)

    with pullback.connect(args.server) as client:
        for name in args.only:
            with client.session(PROGRAMS / f"{name}.yaml") as session:
                print(f"{name}: {EXAMPLES[name](session, args.out / f'program_{name}')}", flush=True)


if __name__ == "__main__":
    try:
        main()
    except pullback.Error as error:
        sys.exit(f"error: {error}")
