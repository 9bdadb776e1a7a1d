"""The robot, its policy and the loss that every contender shares.

The loss is minus the final mean x along axis 0. The policy sees only the clock, so the peers evaluate it for
all steps at once.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml
from numpy.typing import NDArray

SCENE = yaml.safe_load((Path(__file__).resolve().parents[2] / "scenes" / "mpm3d.yaml").read_text())

_SETTINGS, _INPUTS = SCENE["settings"], SCENE["inputs"]

GRID: int = _SETTINGS["grid"]
DT: float = _SETTINGS["dt"]
STEPS: int = _SETTINGS["steps"]
LAME_MU = float(_INPUTS["lame_mu"])
LAME_LAMBDA = float(_INPUTS["lame_lambda"])
GRAVITY = float(-_INPUTS["gravity"][1])
FRICTION = float(_INPUTS["friction"])
MUSCLE_STRENGTH = float(_INPUTS["muscle_strength"])
MUSCLES: int = _INPUTS["policy_b0"]["shape"][0]
PARTICLES = sum(int(np.prod(box["count"])) for box in SCENE["boxes"])

WALL_NODES = 3
EMPTY_MASS = 1e-10

# In the peers, a particle's turn ends a step and begins the next, so v and C are never kept. The first turn
# reads a grid at rest, and nothing reads what the last one scatters.
TURNS = STEPS + 1
# With distances in cells, this turns Σ w u rᵀ into dt C, and a stress into momentum.
SCALE = 4 * GRID * DT

# No stencil leaves this block of nodes. The peers are told so, and keep only the block, flat and row-major,
# with the floor as its one wall. Pullback has to find the occupied region for itself.
FIRST_X, FIRST_Y, FIRST_Z = 5, 0, 23
NODES_X, NODES_Y, NODES_Z = 24, 15, 19
NODES = NODES_X * NODES_Y * NODES_Z
# Each core scatters to a grid of its own, and the work of summing those grows with their number.
MOST_LANES = 8


class Policy(NamedTuple):
    """The fields have the names of Pullback's inputs."""

    policy_w0: NDArray[np.float32]
    policy_b0: NDArray[np.float32]


def policy() -> Policy:
    generator = np.random.default_rng(0)
    tensors = (_INPUTS[name] for name in Policy._fields)
    return Policy(
        *(generator.normal(0, it["normal"]["std"], it["shape"]).astype(np.float32) for it in tensors)
    )


def initial_positions() -> NDArray[np.float32]:
    def centres(box: dict[str, Any]) -> NDArray[np.float64]:
        cells = np.indices(box["count"]).reshape(3, -1).T
        return np.asarray(box["corner"] + (cells + 0.5) * box["size"] / box["count"])

    return np.concatenate([centres(box) for box in SCENE["boxes"]], dtype=np.float32)


def muscles() -> NDArray[np.int32]:
    """Each particle's muscle, with MUSCLES for none."""
    numbers = [box.get("inputs", {}).get("actuator", MUSCLES) for box in SCENE["boxes"]]
    return np.repeat(numbers, [np.prod(box["count"]) for box in SCENE["boxes"]]).astype(np.int32)


def _clock() -> NDArray[np.float64]:
    angles = _SETTINGS["clock_omega"] * DT * np.arange(STEPS)
    phases = 2 * np.pi * np.arange(_SETTINGS["clock_waves"]) / _SETTINGS["clock_waves"]
    return np.asarray(np.sin(np.add.outer(angles, phases)))


def tensions(weights: Policy) -> NDArray[np.float32]:
    """Control times strength, [turn, muscle], with zeros for the last turn and for no muscle."""
    control = np.tanh(_clock() @ weights.policy_w0.T + weights.policy_b0)
    return np.pad(MUSCLE_STRENGTH * control, (0, 1)).astype(np.float32)


def gradient(tension: NDArray[np.float32], by_tension: NDArray[np.float32]) -> NDArray[np.float64]:
    by_sum = (by_tension * (MUSCLE_STRENGTH - tension**2 / MUSCLE_STRENGTH))[:STEPS, :MUSCLES]
    return packed([by_sum.T @ _clock(), by_sum.sum(axis=0, dtype=np.float64)])


def packed(gradients: Iterable[NDArray[Any]]) -> NDArray[np.float64]:
    """The gradients by the fields of `Policy`, as one vector."""
    return np.concatenate([part.ravel() for part in gradients], dtype=np.float64)
