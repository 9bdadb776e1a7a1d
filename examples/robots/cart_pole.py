"""Finds the pushes that swing a pole up, with a motor too weak to do that in one go."""

import argparse
from pathlib import Path

import numpy as np
import pullback
import pullback.mujoco

STEPS = 250


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", required=True, metavar="ADDRESS", help="a running `pullback serve`")
    parser.add_argument("--out", type=Path, metavar="FILE", help="a GIF or a PNG to write")
    args = parser.parse_args()

    scene = pullback.mujoco.scene(Path(__file__).with_name("cart_pole.xml"), steps=STEPS)
    # Hanging at rest is a stationary point of the loss, so the first guess rocks the cart.
    scene["inputs"]["actuation"] = 0.3 * np.sin(np.linspace(0, 4 * np.pi, STEPS))[:, None]
    upright = "10 * (1 + cos(qpos[1])) + qpos[0]^2 + 0.1 * (qvel[0]^2 + qvel[1]^2)"
    scene["objective"] = [
        {"expression": upright, "frames": list(range(STEPS - 25, STEPS + 1))},
        {"expression": "0.1 * (1 + cos(qpos[1])) + 100 * max(abs(qpos[0]) - 0.7, 0)^2", "frames": "all"},
        {"kind": "squared_distance", "input": "actuation", "weight": 0.01},
    ]
    pushes = {"input": "actuation", "lower": -1, "upper": 1}
    scene["optimizer"] = {"method": "lbfgs", "variables": [pushes], "iterations": 400}

    with pullback.connect(args.server) as client, client.session(scene) as session:
        session.update(inputs=session.optimize().best_inputs)
        cart, pole = session.rollout(outputs=["qpos"], frames="all").outputs["qpos"].T
        lean = np.degrees(np.arccos(-np.cos(pole[-25:]))).max()
        print(f"In the last quarter second the pole is within {lean:.2f} degrees of upright.")
        print(f"The cart goes {abs(cart).max():.2f} m from the middle, and ends at {cart[-1]:.3f} m.")
        if args.out:
            pullback.plot.draw(session, args.out, azimuth=0, size=360)


if __name__ == "__main__":
    main()
