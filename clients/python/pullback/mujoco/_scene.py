"""From MuJoCo's compiled model to a scene of `articulated`."""

import os
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from pullback._base.errors import Error, invalid
from pullback.mujoco._meshes import hull_tables
from pullback.mujoco._structure import Tables, structure
from pullback.mujoco._support import MJ, Model, check_support, disabled_actuators, is_disabled

# The arrays that are taken as they are, by the first word of their names.
_COPIED = {
    "body": "parentid rootid jntnum pos quat ipos iquat mass inertia invweight0",
    "jnt": "type qposadr dofadr limited actfrclimited pos axis stiffness range margin solref solimp "
    "actfrcrange",
    "dof": "bodyid jntid armature damping frictionloss solref solimp invweight0",
    "geom": "type bodyid priority size pos quat friction margin solref solimp",
    "pair": "friction margin solref solreffriction solimp",
    "site": "bodyid pos quat",
    "tendon": "adr limited stiffness lengthspring damping frictionloss solref_fri solimp_fri range margin "
    "solref_lim solimp_lim length0 invweight0",
    "wrap": "prm",
    "eq": "type objtype obj1id obj2id active0 data solref solimp",
    "actuator": "trntype trnid dyntype gaintype biastype actadr actearly ctrllimited actlimited forcelimited "
    "gear dynprm gainprm biasprm ctrlrange actrange forcerange",
}
# The inputs that each of MuJoCo's flags makes 0 when it is disabled.
_SWITCHED = {
    "gravity": "gravity",
    "equality": "eq_active0",
    "frictionloss": "dof_frictionloss tendon_frictionloss",
    "limit": "jnt_limited tendon_limited",
    "constraint": "eq_active0 dof_frictionloss tendon_frictionloss jnt_limited tendon_limited",
    "spring": "jnt_stiffness tendon_stiffness",
    "damper": "dof_damping tendon_damping actuator_damping",
    "clampctrl": "actuator_ctrllimited",
    "actuation": "jnt_actfrclimited",
}
# These cost nothing while they are left out.
_RARE = ("density", "viscosity", "wind", "body_gravcomp", "actuator_damping", "actuator_armature")


def load_model(model: Model | str | os.PathLike[str]) -> Model:
    if isinstance(model, mujoco.MjModel):
        return model
    if not isinstance(model, mujoco.MjSpec | str | os.PathLike):
        raise invalid("model", model, "must be an MjModel, an MjSpec or a file's path")
    try:
        if isinstance(model, mujoco.MjSpec):
            return model.compile()
        is_binary = Path(model).suffix.lower() == ".mjb"
        return (mujoco.MjModel.from_binary_path if is_binary else mujoco.MjModel.from_xml_path)(str(model))
    except ValueError as error:
        name = "model" if isinstance(model, mujoco.MjSpec) else model
        raise Error(f"{name}: {str(error).strip()}", reason="INVALID_VALUE", field="model") from None


def _start(m: Model, keyframe: int | str | None) -> Tables:
    if keyframe is None:
        return {"qpos": m.qpos0, "qvel": np.zeros(m.nv), "act": np.zeros(m.na)}
    try:
        key = m.key(keyframe)
    except LookupError:
        names = [m.key(n).name or n for n in range(m.nkey)]
        raise invalid("keyframe", keyframe, f"must be one of the model's, which are {names}") from None
    pos, quat, mocap = m.body_pos.copy(), m.body_quat.copy(), m.body_mocapid >= 0
    pos[mocap] = key.mpos.reshape(-1, 3)[m.body_mocapid[mocap]]
    quat[mocap] = key.mquat.reshape(-1, 4)[m.body_mocapid[mocap]]
    state = {"qpos": key.qpos, "qvel": key.qvel, "act": key.act, "last_actuation": key.ctrl}
    return {**state, "actuation": key.ctrl, "body_pos": pos, "body_quat": quat}


def _inputs(m: Model, keyframe: int | str | None) -> Tables:
    names = [f"{kind}_{part}" for kind, parts in _COPIED.items() for part in parts.split()]
    tables = {name: np.array(values, np.int32) for name, values in structure(m).items()}
    inputs = {
        **{name: getattr(m.opt, name) for name in ("gravity", "impratio")},
        **{name: getattr(m.opt if hasattr(m.opt, name) else m, name) for name in _RARE},
        **{name: getattr(m, name) for name in ("qpos0", "qpos_spring", *names)},
        **_start(m, keyframe),
        "body_jntadr": np.maximum(m.body_jntadr, 0),
        **hull_tables(m, tables),
        **tables,
    }
    inputs = {name: np.array(values) for name, values in inputs.items()}
    for flag, switched in _SWITCHED.items():
        for name in switched.split() if is_disabled(m, flag) else ():
            inputs[name][...] = 0
    if is_disabled(m, "spring") and is_disabled(m, "damper"):
        for name in ("density", "viscosity", "body_gravcomp"):
            inputs[name][...] = 0
    for name in ("actuator_gainprm", "actuator_biasprm", "actuator_forcelimited"):
        inputs[name][disabled_actuators(m)] = 0
    return {
        name: values if values.dtype.kind == "f" else values.astype(np.int32)
        for name, values in inputs.items()
        if values.size > 0 and (name not in _RARE or values.any())
    }


def scene(
    model: Model | str | os.PathLike[str], *, steps: int = 100, keyframe: int | str | None = None
) -> dict[str, Any]:
    """The scene of an `MjModel` or an `MjSpec`, or of an MJCF, URDF or MJB file. Its arrays are copies.

    It starts at rest at `qpos0`, or at a `keyframe` of the model, whose controls then are the `actuation`.
    """
    if steps < 0:
        raise invalid("steps", steps, "must be at least 0")
    m = load_model(model)
    check_support(m)
    integrators = {MJ.INT_EULER: "euler", MJ.INT_RK4: "rk4"}
    settings = {
        "steps": steps,
        "dt": m.opt.timestep,
        "precision": "float64",
        "integrator": integrators.get(m.opt.integrator, "implicitfast"),
        "cone": ("pyramidal", "elliptic")[m.opt.cone],
        "fricmix": ("max", "geometric", "min")[m.opt.fricmix],
        "eulerdamp": not is_disabled(m, "eulerdamp"),
        "refsafe": not is_disabled(m, "refsafe"),
    }
    return {"simulator": "articulated", "settings": settings, "inputs": _inputs(m, keyframe)}
