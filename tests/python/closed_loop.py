"""The server's policy written out in NumPy with its VJP, to drive a session from the client."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pullback
from numpy.typing import NDArray
from support import assert_close

Arrays = dict[str, NDArray[Any]]
WEIGHTS = ["policy_w0", "policy_b0", "policy_w1", "policy_b1"]


@dataclass(frozen=True)
class Sensors:
    """A simulator's sensors, which are linear in the frame."""

    read: Callable[[Arrays], NDArray[Any]]
    transpose: Callable[[NDArray[Any]], Arrays]


def run_in_client(
    session: pullback.Session, settings: Mapping[str, Any], weights: Arrays, sensors: Sensors, wrt: list[str]
) -> tuple[float, Arrays]:
    """The sum of x² over all frames, and its gradients by the weights and by `wrt`."""
    w0, b0, w1, b1 = (weights[name] for name in WEIGHTS)
    phases = 2 * np.pi * np.arange(settings["clock_waves"]) / settings["clock_waves"]
    with session.drive(outputs=["x", "v"], wrt=wrt) as loop:
        positions, layers = [loop.frame["x"]], []
        for step in range(loop.steps):
            clock = np.sin(settings["clock_omega"] * step * settings["dt"] + phases)
            features = np.concatenate([clock, sensors.read(loop.frame)])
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
            cotangents = sensors.transpose((w0.T @ inner)[phases.size :])
            cotangents["x"] = cotangents["x"] + 2 * x
        return float(np.sum(np.square(positions))), gradients | loop.gradients(cotangents)


def assert_both_places_agree(
    client: pullback.Client, scene: dict[str, Any], sensors: Sensors, sizes: tuple[int, int], wrt: list[str]
) -> None:
    """`scene` has no policy, and `sizes` are its numbers of features and of actuators."""
    random, hidden = np.random.default_rng(1), 6
    shapes = [(hidden, sizes[0]), (hidden,), (sizes[1], hidden), (sizes[1],)]
    weights = {name: random.normal(0, 0.5, shape) for name, shape in zip(WEIGHTS, shapes, strict=True)}
    served = client.evaluate(
        scene | {"inputs": scene["inputs"] | weights, "settings": scene["settings"] | {"sensors": True}},
        objective=[{"kind": "squared_distance", "output": "x", "frames": "all"}],
        wrt=WEIGHTS + wrt,
    )
    with client.session(scene) as session:
        loss, gradients = run_in_client(session, scene["settings"], weights, sensors, wrt)
    assert_close(loss, served.loss)
    assert gradients.keys() == served.gradients.keys()
    for name, expected in served.gradients.items():
        size = np.abs(expected).max()
        assert size > 1e-6, name
        assert_close(gradients[name] / size, expected / size, 1e-10)
