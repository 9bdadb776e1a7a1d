"""The Jacobians of each step of a trajectory, for iLQR and its like."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pullback._api.client import Client
from pullback._base.errors import invalid
from pullback.mujoco._support import MJ

Reals = NDArray[np.float64]

_STATES = ("qpos", "qvel", "act")
_CONTROL_SETTINGS = ("clock_waves", "clock_omega", "sensors", "sensor_scale")


@dataclass(frozen=True)
class Linearization:
    """A trajectory, near which dx[k + 1] = A[k] @ dx[k] + B[k] @ du[k].

    As in MuJoCo's `mjd_transitionFD`, dx has 2 nv + na numbers: the changes of the positions in the
    coordinates of `qvel`, and those of `qvel` and `act`. The states have a row for each step and one more.
    """

    qpos: Reals
    qvel: Reals
    act: Reals
    ctrl: Reals
    A: Reals
    B: Reals


def _tangents(joint_types: Any, qpos: Reals) -> tuple[Reals, Reals]:
    """For each row of qpos, its derivative by a move in the coordinates of qvel, and that one's inverse."""
    straight = np.select([joint_types == MJ.JNT_FREE, joint_types == MJ.JNT_BALL], [3, 0], 1)
    turns = np.isin(joint_types, [MJ.JNT_FREE, MJ.JNT_BALL])
    tangents = np.zeros((len(qpos), qpos.shape[1], straight.sum() + 3 * turns.sum()))
    at = dof = 0
    for count, has_quaternion in zip(straight, turns, strict=True):
        tangents[:, at : at + count, dof : dof + count] = np.eye(count)
        at, dof = at + count, dof + count
        if has_quaternion:
            w, x, y, z = qpos[:, at : at + 4].T / 2
            block = [[-x, -y, -z], [w, -z, y], [z, w, -x], [-y, x, w]]
            tangents[:, at : at + 4, dof : dof + 3] = np.moveaxis(np.array(block), 2, 0)
            at, dof = at + 4, dof + 3
    # The columns are orthogonal.
    return tangents, (tangents / (tangents**2).sum(axis=1, keepdims=True)).transpose(0, 2, 1)


def linearize(client: Client, scene: Mapping[str, Any]) -> Linearization:
    """Runs a scene of `articulated`, and differentiates each step by its own state and controls.

    A policy gives the trajectory its controls, but is no part of A.
    """
    if not isinstance(scene, Mapping) or scene.get("simulator") != "articulated" or scene.get("batch"):
        raise invalid("scene", scene, "must be a dict from pullback.mujoco.scene, with no batch")
    settings, inputs = scene["settings"], scene["inputs"]
    own = {"simulator": "articulated", "settings": settings, "inputs": inputs}
    path = client.evaluate(own, outputs=[*_STATES, "last_actuation"], frames={"every": 1}).outputs
    path = {name: np.asarray(values, np.float64) for name, values in path.items()}
    ctrl = path.pop("last_actuation")[1:]
    if len(ctrl) == 0:
        raise invalid("settings.steps", 0, "must be at least 1")

    # Each step is a member of one batch.
    starts = {name: path[name][:-1] for name in _STATES} | {"actuation": ctrl}
    starts = {name: values for name, values in starts.items() if values.size > 0}
    states = [name for name in _STATES if name in starts]
    dropped = (*_STATES, "last_actuation", "actuation", "signal")
    batch = {
        "simulator": "articulated",
        "settings": {key: value for key, value in settings.items() if key not in _CONTROL_SETTINGS}
        | {"steps": 1},
        "inputs": {k: v for k, v in inputs.items() if k not in dropped and not k.startswith("policy_")},
        "batch": starts,
    }
    blocks = client.jacobian(batch, wrt=list(starts), outputs=states)
    whole = np.block([[np.asarray(blocks[output][name])[:, 0] for name in starts] for output in states])

    tangents, inverses = _tangents(np.asarray(inputs["jnt_type"]), path["qpos"])
    nq = tangents.shape[1]
    whole = np.concatenate([inverses[1:] @ whole[:, :nq], whole[:, nq:]], axis=1)
    whole = np.concatenate([whole[..., :nq] @ tangents[:-1], whole[..., nq:]], axis=2)
    size = whole.shape[1]
    return Linearization(**path, ctrl=ctrl, A=whole[..., :size], B=whole[..., size:])
