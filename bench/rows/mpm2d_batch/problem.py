"""The robot, its policies and the loss that every contender shares.

The loss is minus the final mean x along axis 0, summed over the members. A policy sees only the clock, so the
peers evaluate it for all steps at once.
"""

from pathlib import Path
from typing import Any

import numpy as np
import yaml
from harness.contract import Answer, Options
from numpy.typing import NDArray

from rows.mpm3d.problem import Policy
from rows.robot.problem import packed

SCENE = yaml.safe_load((Path(__file__).resolve().parents[2] / "scenes" / "mpm2d-batch.yaml").read_text())

_SETTINGS, _INPUTS, _BATCH = SCENE["settings"], SCENE["inputs"], SCENE["batch"]

GRID: int = _SETTINGS["grid"]
DT: float = _SETTINGS["dt"]
STEPS: int = _SETTINGS["steps"]
LAME_MU = float(_INPUTS["lame_mu"])
LAME_LAMBDA = float(_INPUTS["lame_lambda"])
GRAVITY = float(-_INPUTS["gravity"][1])
MUSCLE_STRENGTH = float(_INPUTS["muscle_strength"])
MUSCLES: int = _BATCH["policy_b0"]["shape"][1]
PARTICLES = sum(int(np.prod(box["count"])) for box in SCENE["boxes"])

CPU_MEMBERS, GPU_MEMBERS = 32, 256
WALL_NODES = 3
EMPTY_MASS = 1e-10

# In the peers, a particle's turn ends a step and begins the next, so v and C are never kept. The first turn
# reads a grid at rest, and nothing reads what the last one scatters.
TURNS = STEPS + 1
# With distances in cells, this turns Σ w u rᵀ into dt C, and a stress into momentum.
SCALE = 4 * GRID * DT

# No stencil of the 256 members reaches past node (63, 34). The peers are told so, and keep only this corner
# of the grid, flat and row-major, with the two walls that touch it. They do not check it, so other weights
# may need a larger corner. Pullback has to find the occupied region for itself.
NODES_X, NODES_Y = 66, 36
NODES = NODES_X * NODES_Y
# A peer's tape is about 110 MB for each member, and all contenders share one GPU. So a peer takes this many
# members forwards and back at a time there. On a CPU, each core takes one.
GPU_GROUP = 64
# On a CPU, Warp's and Taichi's loops take this many particles at a time.
CPU_BLOCK = 24
PADDED = -(-PARTICLES // CPU_BLOCK) * CPU_BLOCK


def member_count(options: Options) -> int:
    return GPU_MEMBERS if options.device == "cuda" else CPU_MEMBERS


def policies(members: int) -> Policy:
    """The first axis is the member, whose seed is its index."""

    def draw(seed: int) -> list[NDArray[np.float64]]:
        generator = np.random.default_rng(seed)
        tensors = [_BATCH[name] for name in Policy._fields]
        return [generator.normal(0, tensor["normal"]["std"], tensor["shape"][1:]) for tensor in tensors]

    fields = zip(*map(draw, range(members)), strict=True)
    return Policy(*(np.array(field, dtype=np.float32) for field in fields))


def initial_positions() -> NDArray[np.float32]:
    def centres(box: dict[str, Any]) -> NDArray[np.float64]:
        cells = np.indices(box["count"]).reshape(2, -1).T
        return np.asarray(box["corner"] + (cells + 0.5) * box["size"] / box["count"])

    return np.concatenate([centres(box) for box in SCENE["boxes"]], dtype=np.float32)


def muscles() -> NDArray[np.int32]:
    """Each particle's muscle, with MUSCLES for none."""
    numbers = [box.get("inputs", {}).get("actuator", MUSCLES) for box in SCENE["boxes"]]
    return np.repeat(numbers, [np.prod(box["count"]) for box in SCENE["boxes"]]).astype(np.int32)


def padded(values: NDArray[Any]) -> NDArray[Any]:
    """Copies of the last particle fill the last block. They move, but must give nothing to the grid."""
    return values.take(np.arange(PADDED), axis=0, mode="clip")


def _clock() -> NDArray[np.float64]:
    angles = _SETTINGS["clock_omega"] * DT * np.arange(STEPS)
    phases = 2 * np.pi * np.arange(_SETTINGS["clock_waves"]) / _SETTINGS["clock_waves"]
    return np.asarray(np.sin(np.add.outer(angles, phases)))


def tensions(weights: Policy) -> NDArray[np.float32]:
    """Control times strength, [member, turn, muscle], with zeros for the last turn and for no muscle."""
    control = np.tanh(_clock() @ weights.policy_w0.mT + weights.policy_b0[:, None])
    return np.pad(MUSCLE_STRENGTH * control, ((0, 0), (0, 1), (0, 1))).astype(np.float32)


def answer(
    losses: NDArray[np.float32], tension: NDArray[np.float32], by_tension: NDArray[np.float32]
) -> Answer:
    """A peer's answer, from each member's loss and its gradient by `tensions`."""
    by_sum = (by_tension * (MUSCLE_STRENGTH - tension**2 / MUSCLE_STRENGTH))[:, :STEPS, :MUSCLES]
    gradient = packed([by_sum.mT @ _clock(), by_sum.sum(axis=1, dtype=np.float64)])
    return Answer(float(losses.sum(dtype=np.float64)), gradient)
