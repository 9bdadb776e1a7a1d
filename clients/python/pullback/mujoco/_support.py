"""Refuses a model that has anything which would change the motion and which `articulated` lacks."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import mujoco
import numpy as np

from pullback._base.errors import Error

Model = Any  # MuJoCo's package has no types.

# Its constants as plain numbers, which arrays can be compared with: MJ.JNT_BALL is mjtJoint.mjJNT_BALL.
MJ = SimpleNamespace(
    **{
        name.removeprefix("mj"): int(value)
        for enum in dir(mujoco)
        if enum.startswith("mjt")
        for name, value in getattr(mujoco, enum).__members__.items()
    }
)

_ENABLED = {
    MJ.ENBL_OVERRIDE: "override",
    MJ.ENBL_SLEEP: "sleep",
    MJ.ENBL_DIAGEXACT: "diagexact",
    MJ.ENBL_SPECULATIVE: "speculative",
}


def name_of(model: Model, kind: str, index: int) -> str:
    """Such as "joint 'knee'", or "geom 3" if it has no name."""
    name = mujoco.mj_id2name(model, getattr(mujoco.mjtObj, f"mjOBJ_{kind.upper()}"), index)
    return f"{kind} {name!r}" if name else f"{kind} {index}"


def is_disabled(model: Model, flag: str) -> bool:
    return bool(model.opt.disableflags & getattr(MJ, f"DSBL_{flag.upper()}"))


def disabled_actuators(m: Model) -> Any:
    in_group = [0 <= group < 31 and m.opt.disableactuator >> group & 1 == 1 for group in m.actuator_group]
    return np.array(in_group, bool) | is_disabled(m, "actuation")


def _options(model: Model) -> Iterator[str]:
    options = model.opt
    if options.integrator in (MJ.INT_IMPLICIT, MJ.INT_DISCRETE):
        yield "option has an integrator other than Euler, RK4 and implicitfast"
    if options.noslip_iterations > 0:
        yield "option has noslip_iterations"
    if options.solmix != MJ.SOLMIX_AVERAGE:
        yield "option has a solmix other than average"
    yield from (f"flag enables {word}" for bit, word in _ENABLED.items() if options.enableflags & bit)
    if model.nv == 0:
        yield "worldbody has no joint, so nothing can move"


def _elements(m: Model) -> Iterator[tuple[str, str, Any]]:
    """A kind of element, a feature, and an array that is not zero in the rows of those that have it."""

    def joints(of_dofs: Any) -> Any:
        return np.bincount(m.dof_jntid, np.abs(of_dofs).reshape(m.nv, -1).sum(axis=1), m.njnt)

    collides = (m.geom_contype | m.geom_conaffinity) != 0
    collides[np.concatenate([m.pair_geom1, m.pair_geom2])] = True
    yield "flex", "is deformable", np.ones(m.nflex)
    yield "body", "has a plugin", m.body_plugin >= 0
    yield "joint", "has a polynomial stiffness", m.jnt_stiffnesspoly
    yield "joint", "has a polynomial damping", joints(m.dof_dampingpoly) if m.nv else ()
    yield "joint", "has a springyield", m.jnt_plasticadr >= 0
    yield "joint", "has both actuatorgravcomp and actuatorfrcrange", m.jnt_actgravcomp & m.jnt_actfrclimited
    yield "joint", "has actuatorgravcomp with no actuation", m.jnt_actgravcomp & is_disabled(m, "actuation")
    yield "geom", "has a fluidshape", m.geom_fluid[:, 0]
    yield "geom", "has a surfacevel", m.geom_surfacevel * collides[:, None]
    yield "geom", "has an adhesion", m.geom_adhesion * collides
    yield "pair", "has an adhesion", m.pair_adhesion
    has_force = m.tendon_limited | (m.tendon_stiffness != 0) | (m.tendon_damping != 0)
    has_force |= (m.tendon_frictionloss != 0) | (m.tendon_capnum > 0)
    has_force[m.actuator_trnid[m.actuator_trntype == MJ.TRN_TENDON, 0]] = True
    coupled = np.stack([m.eq_obj1id, m.eq_obj2id])[:, m.eq_type == MJ.EQ_TENDON]
    has_force[coupled[coupled >= 0]] = True
    yield "tendon", "is spatial", has_force & (m.tendon_type != MJ.TENDON_FIXED)
    yield "tendon", "has a polynomial stiffness", m.tendon_stiffnesspoly
    yield "tendon", "has a polynomial damping", m.tendon_dampingpoly
    yield "tendon", "has a springyield", m.tendon_plasticadr >= 0
    yield "tendon", "has an armature", m.tendon_armature
    yield "tendon", "has an actuatorfrcrange", m.tendon_actfrclimited
    yield "equality", "is not a connect, weld, joint or tendon", m.eq_type > MJ.EQ_TENDON
    yield from _actuators(m)


def _actuators(m: Model) -> Iterator[tuple[str, str, Any]]:
    on_joint = np.isin(m.actuator_trntype, [MJ.TRN_JOINT, MJ.TRN_JOINTINPARENT])
    on_tendon, on_site = m.actuator_trntype == MJ.TRN_TENDON, m.actuator_trntype == MJ.TRN_SITE
    joint_type = np.full(m.nactuator, -1)
    joint_type[on_joint] = m.jnt_type[m.actuator_trnid[on_joint, 0]]
    is_scalar = joint_type >= MJ.JNT_SLIDE
    has_length = (m.actuator_gaintype != 0) & (m.actuator_gainprm[:, 1] != 0)
    has_length |= (m.actuator_biastype != 0) & (m.actuator_biasprm[:, 1] != 0)
    is_affine = np.maximum(m.actuator_gaintype, m.actuator_biastype) <= MJ.GAIN_AFFINE
    is_affine &= (m.actuator_dyntype <= MJ.DYN_FILTEREXACT) & (m.actuator_ctrlnum == 1)
    yield "actuator", "drives no joint, tendon or site", ~(on_joint | on_tendon | on_site)
    yield "actuator", "has a refsite", on_site & (m.actuator_trnid[:, 1] >= 0)
    yield "actuator", "servos a ball's position", has_length & (joint_type == MJ.JNT_BALL)
    yield "actuator", "is not affine, with at most a filter or an integrator", ~is_affine
    yield "actuator", "has a plugin", m.actuator_plugin >= 0
    yield "actuator", "has a delay", m.actuator_delay
    yield "actuator", "has a polynomial damping", m.actuator_dampingpoly
    yield (
        "actuator",
        "has damping but no hinge, slide or tendon",
        m.actuator_damping * ~(is_scalar | on_tendon),
    )
    yield "actuator", "has an armature but no hinge or slide", m.actuator_armature * ~is_scalar
    yield "actuator", "is disabled but has an activation", disabled_actuators(m) & (m.actuator_actnum > 0)


def check_support(model: Model) -> None:
    problems = list(_options(model))
    for kind, feature, values in _elements(model):
        found = np.unique(np.nonzero(values)[0])
        if len(found) > 0:
            more = f", as do {len(found) - 1} more" if len(found) > 1 else ""
            problems.append(f"{name_of(model, kind, found[0])} {feature}{more}")
    if problems:
        raise Error(
            "articulated cannot simulate this model: " + "; ".join(problems),
            reason="INVALID_VALUE",
            field="model",
        )
