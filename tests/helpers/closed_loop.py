"""The server's policy written out in NumPy with its VJP, to drive a session from the client."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pullback
from numpy.typing import NDArray
from support import assert_close

Arrays = dict[str, NDArray[Any]]
WEIGHTS = ["policy_w0", "policy_b0", "policy_w1", "policy_b1"]


@dataclass(frozen=True)
class ClosedLoop:
    scene: dict[str, Any]  # With no policy.
    actuators: int
    sense: Callable[[Arrays], NDArray[Any]]  # The simulator's sensors, which are linear in x and v.
    wrt: list[str]

    def sensor_jacobians(self, shape: tuple[int, ...]) -> Arrays:
        """By x and by v, each of `shape` and then the sensor."""
        zeros = {"x": np.zeros(shape), "v": np.zeros(shape)}
        units = np.eye(zeros["x"].size).reshape(-1, *shape)
        return {
            name: np.reshape([self.sense(zeros | {name: unit}) for unit in units], (*shape, -1))
            for name in zeros
        }


def run_in_client(session: pullback.Session, robot: ClosedLoop, weights: Arrays) -> tuple[float, Arrays]:
    """The sum of x² over all frames, and its gradients by the weights and by `wrt`."""
    settings = robot.scene["settings"]
    w0, b0, w1, b1 = (weights[name] for name in WEIGHTS)
    phases = 2 * np.pi * np.arange(settings["clock_waves"]) / settings["clock_waves"]
    with session.drive(outputs=["x", "v"], wrt=robot.wrt) as loop:
        jacobians = robot.sensor_jacobians(loop.frame["x"].shape)
        positions, layers = [loop.frame["x"]], []
        for step in range(loop.steps):
            clock = np.sin(settings["clock_omega"] * step * settings["dt"] + phases)
            features = np.concatenate([clock, robot.sense(loop.frame)])
            hidden = np.tanh(w0 @ features + b0)
            control = np.tanh(w1 @ hidden + b1)
            layers.append((features, hidden, control))
            positions.append(loop.step(actuation=control)["x"])

        gradients = {name: np.zeros_like(weights[name]) for name in WEIGHTS}
        cotangents = {"x": 2 * positions[-1]}
        for (features, hidden, control), x in zip(layers[::-1], positions[-2::-1], strict=True):
            outer = loop.back(cotangents)["actuation"] * (1 - control**2)
            inner = w1.T @ outer * (1 - hidden**2)
            terms = (np.outer(inner, features), inner, np.outer(outer, hidden), outer)
            for name, term in zip(WEIGHTS, terms, strict=True):
                gradients[name] += term
            cotangents = {
                name: jacobian @ (w0.T @ inner)[phases.size :] for name, jacobian in jacobians.items()
            }
            cotangents["x"] += 2 * x
        return float(np.sum(np.square(positions))), gradients | loop.gradients(cotangents)


def assert_both_places_agree(client: pullback.Client, robot: ClosedLoop) -> None:
    scene, random, hidden = robot.scene, np.random.default_rng(1), 6
    zeros = np.zeros(tuple(client.estimate(scene).inputs["x"].shape))
    features = scene["settings"]["clock_waves"] + robot.sense({"x": zeros, "v": zeros}).size
    shapes = [(hidden, features), (hidden,), (robot.actuators, hidden), (robot.actuators,)]
    weights = {name: random.normal(0, 0.5, shape) for name, shape in zip(WEIGHTS, shapes, strict=True)}
    served = client.evaluate(
        scene | {"inputs": scene["inputs"] | weights, "settings": scene["settings"] | {"sensors": True}},
        objective=[{"kind": "squared_distance", "output": "x", "frames": "all"}],
        wrt=WEIGHTS + robot.wrt,
    )
    with client.session(scene) as session:
        loss, gradients = run_in_client(session, robot, weights)
    assert_close(loss, served.loss)
    assert gradients.keys() == served.gradients.keys()
    for name, expected in served.gradients.items():
        size = np.abs(expected).max()
        assert size > 1e-6, name
        assert_close(gradients[name] / size, expected / size, 1e-10)
