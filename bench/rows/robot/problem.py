"""The robot, its policies and the loss that every contender shares.

The loss is minus the final mean x along axis 0, summed over the robots.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml
from numpy.typing import NDArray

SCENE = yaml.safe_load((Path(__file__).resolve().parents[2] / "scenes" / "robot.yaml").read_text())
_SETTINGS, _INPUTS = SCENE["settings"], SCENE["inputs"]

# Every contender follows the scene, so `float64` there compares them with little rounding in the way.
PRECISION: str = _SETTINGS["precision"]
FLOAT64_TOLERANCE = 1e-8

DT: float = _SETTINGS["dt"]
STEPS: int = _SETTINGS["steps"]
CLOCK_WAVES: int = _SETTINGS["clock_waves"]
SENSOR_SCALE: float = _SETTINGS["sensor_scale"]
STIFFNESS: float = _INPUTS["stiffness"]
GAIN: float = _INPUTS["actuation_gain"]
GRAVITY: float = -_INPUTS["gravity"][1]
GROUND_HEIGHT: float = _INPUTS["ground_height"]
# The share of its velocity that a node keeps through a step.
DECAY = float(np.exp(-DT * _INPUTS["damping"]))

POSITIONS = np.array(_INPUTS["x"], dtype=PRECISION)
EDGES = np.array(_INPUTS["edges"], dtype=np.int32)
REST_LENGTHS = np.array(_INPUTS["rest_length"], dtype=PRECISION)
NODES = len(POSITIONS)
SPRINGS = len(EDGES)
HIDDEN, FEATURES = _INPUTS["policy_w0"]["shape"]


class Policies(NamedTuple):
    """The first axis is the robot. The fields have the names of Pullback's inputs."""

    policy_w0: NDArray[Any]
    policy_b0: NDArray[Any]
    policy_w1: NDArray[Any]
    policy_b1: NDArray[Any]


def policies(robots: int) -> Policies:
    """A robot's seed is its index."""

    def draw(seed: int) -> list[NDArray[np.float64]]:
        generator = np.random.default_rng(seed)
        tensors = [_INPUTS[name] for name in Policies._fields]
        return [generator.normal(0, tensor["normal"]["std"], tensor["shape"]) for tensor in tensors]

    fields = zip(*map(draw, range(robots)), strict=True)
    return Policies(*(np.array(field, dtype=PRECISION) for field in fields))


def clock() -> NDArray[Any]:
    """The policy's first features, [step, wave]."""
    angles = _SETTINGS["clock_omega"] * DT * np.arange(STEPS)
    phases = 2 * np.pi * np.arange(CLOCK_WAVES) / CLOCK_WAVES
    return np.asarray(np.sin(np.add.outer(angles, phases)), dtype=PRECISION)


def packed(gradients: Iterable[NDArray[Any]]) -> NDArray[np.float64]:
    """The gradients by the fields of `Policies`, as one row for each robot."""
    return np.concatenate([part.reshape(len(part), -1) for part in gradients], axis=1, dtype=np.float64)
