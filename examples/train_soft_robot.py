"""Teaches a soft robot to walk, by gradient descent through a remote simulator.

    build/bin/pullback serve --listen localhost:50051 &
    python examples/train_soft_robot.py --server localhost:50051 --out build/soft_robot

The robot is in soft_robot.yaml. One policy layer turns four clock waves into the pull of its four muscles.
The server runs the physics and its derivative; the loss and the optimiser are the plain numpy below.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pullback
from numpy.typing import NDArray

Arrays = dict[str, NDArray[np.float64]]

SCENE = Path(__file__).with_name("soft_robot.yaml")


def loss_and_gradients(session: pullback.Session, policy: Arrays) -> tuple[float, Arrays]:
    """The further to the right the robot's centre of mass ends, the lower the loss."""
    # Forward. The scene asks for the particles' mean position, `centre`; a tape records how it came about.
    with session.rollout(inputs=policy, keep_tape=True) as run:
        centre = run.outputs["centre"]  # [frame, axis], and by default the last step is the only frame.
        loss = -float(centre[0, 0])

        # Backward. Send the loss's derivative by the output, and get its derivative by the policy.
        return loss, run.vjp({"centre": [[-1, 0]]}, wrt=list(policy))


def train(session: pullback.Session, iterations: int, rate: float) -> tuple[Arrays, list[float]]:
    """Runs Adam from the scene's own policy. Returns the best policy that it met, and every loss."""
    policy = best = session.inputs("policy_w0", "policy_b0")
    mean = {name: np.zeros_like(value) for name, value in policy.items()}
    square = {name: np.zeros_like(value) for name, value in policy.items()}
    losses: list[float] = []

    for iteration in range(1, iterations + 1):
        loss, gradients = loss_and_gradients(session, policy)
        print(f"iteration {iteration:3} of {iterations}: the robot ends at x = {-loss:.3f}", flush=True)
        losses.append(loss)
        if loss == min(losses):
            best = dict(policy)

        for name, gradient in gradients.items():
            mean[name] = 0.9 * mean[name] + 0.1 * gradient
            square[name] = 0.999 * square[name] + 0.001 * gradient**2
            size = np.sqrt(square[name] / (1 - 0.999**iteration)) + 1e-8
            policy[name] = policy[name] - rate * mean[name] / (1 - 0.9**iteration) / size
    return best, losses


def main() -> None:
    scene = pullback.load_scene(SCENE)
    optimizer = scene["optimizer"]
    parser = argparse.ArgumentParser(description="Teaches a soft robot to walk.")
    parser.add_argument("--server", required=True, metavar="ADDRESS", help="a running `pullback serve`")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="where the pictures go")
    parser.add_argument("--iterations", type=int, default=optimizer["iterations"], metavar="N")
    args = parser.parse_args()
    if args.iterations < 1:
        parser.error("--iterations must be at least 1")
    args.out.mkdir(parents=True, exist_ok=True)

    # A session keeps the scene on the server, so each iteration sends only the policy's 20 numbers.
    with pullback.connect(args.server) as client, client.session(scene) as session:
        policy, losses = train(session, args.iterations, optimizer["learning_rate"])

        # For the film, ask for every particle at every 16th step.
        before = session.rollout(outputs=["x"], frames={"every": 16})
        after = session.rollout(inputs=policy, outputs=["x"], frames={"every": 16})
        muscles = session.inputs("actuator")["actuator"]

    film, plot = args.out / "soft_robot.gif", args.out / "loss.png"
    pullback.plot.animation({"Before training": before, "After training": after}, film, color=muscles)
    pullback.plot.loss(losses, plot, title="Minus the final x of the centre of mass")
    print(f"Training took it from x = {-losses[0]:.3f} to {-min(losses):.3f}. See {film} and {plot}.")


if __name__ == "__main__":
    try:
        main()
    except pullback.Error as error:
        sys.exit(f"error: {error}")
