"""Identifies a leg's masses, damping and friction from a noisy recording that MuJoCo makes."""

import argparse
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
import pullback
import pullback.mujoco
from numpy.typing import NDArray

TRIALS, STEPS = 32, 250
NOISE = np.array([0.0005, 0.002, 0.002])  # Of the three encoders, in metres and radians.
# Each input's unknown entries, by MuJoCo's names.
UNKNOWN = {
    "body_mass": {"hip": 1, "thigh": 2, "shank": 3},
    "dof_damping": {"lift": 0, "hip": 1, "knee": 2},
    "dof_frictionloss": {"hip": 1, "knee": 2},
    "geom_friction": {"floor": 0},
}


def commands(random: np.random.Generator, dt: float) -> NDArray[Any]:
    """[trial, step, servo]: a crouch, with a slow and a fast wave on each joint."""
    time = dt * np.arange(STEPS)[:, None, None]
    hertz = random.uniform([0.5, 2], [1.5, 4], (TRIALS, 1, 2, 2))
    waves = np.sin(2 * np.pi * hertz * time) @ [0.3, 0.15]
    return np.asarray(np.add([-0.4, 0.8], waves))


def record(model: mujoco.MjModel, controls: NDArray[Any]) -> NDArray[Any]:
    data, positions = mujoco.MjData(model), []
    for control in controls:
        data.ctrl = control
        mujoco.mj_step(model, data)
        positions.append(data.qpos.copy())
    return np.array(positions)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", required=True, metavar="ADDRESS", help="a running `pullback serve`")
    parser.add_argument("--out", type=Path, metavar="FILE", help="a GIF or a PNG to write")
    parser.add_argument("--seed", type=int, default=1, help="of the commands, the noise and the first guess")
    args = parser.parse_args()
    random = np.random.default_rng(args.seed)

    model = mujoco.MjModel.from_xml_path(str(Path(__file__).with_name("leg.xml")))
    controls = commands(random, model.opt.timestep)
    recording = np.array([record(model, trial) for trial in controls])
    recording += NOISE * random.normal(size=recording.shape)

    scene = pullback.mujoco.scene(model, steps=STEPS)
    guess, variables = {}, []
    for name, entries in UNKNOWN.items():
        rows = list(entries.values())
        guess[name] = scene["inputs"][name]
        guess[name][rows] *= random.choice([0.6, 1.5], (len(rows), 1)[: guess[name].ndim])
        variables.append({"input": name, "elements": rows, "scale": "log"})
    scene["batch"] = {"actuation": controls}
    misfit = {"output": "qpos", "frames": list(range(1, STEPS + 1)), "target": recording}
    scene["objective"] = [{"kind": "squared_distance", "weight": NOISE**-2 / recording.size, **misfit}]
    scene["optimizer"] = {"method": "lbfgs", "variables": variables, "iterations": 100}

    with pullback.connect(args.server) as client, client.session(scene) as session:
        result = session.optimize()
        before, after = np.sqrt([result.losses[0], result.best_loss])
        print(f"The misfit falls from {before:.1f} to {after:.3f} times the noise.")
        print("| Input | Of | Guess | Found | Truth | Error |\n|---|---|--:|--:|--:|--:|")
        for name, entries in UNKNOWN.items():
            for label, row in entries.items():
                values = guess[name], result.best_inputs[name], getattr(model, name)
                first, found, truth = (value[row].flat[0] for value in values)
                error = found / truth - 1
                print(f"| `{name}` | {label} | {first:.3g} | {found:.4g} | {truth:.3g} | {error:+.2%} |")
        if args.out:
            session.update(inputs=result.best_inputs)
            pullback.plot.draw(session, args.out, members=[0, 1, 2], size=200)


if __name__ == "__main__":
    main()
