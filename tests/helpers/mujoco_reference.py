"""Holds `articulated` to MuJoCo: motion to the converged solver's, and gradients to central differences."""

import copy
from pathlib import Path

import gymnasium
import mujoco
import numpy as np
import pullback.mujoco

GYMNASIUM = Path(gymnasium.__file__).parent / "envs/mujoco/assets"
MODELS = Path(__file__).parents[1] / "robots/models"
STATES = ("qpos", "qvel", "act")
OPTIONS = ("gravity", "density", "viscosity", "wind", "impratio")


def converged(model):
    """A copy that solves to rounding, and takes no short cut that an edit in place would make stale."""
    model = copy.copy(model)
    model.opt.solver, model.opt.tolerance = mujoco.mjtSolver.mjSOL_NEWTON, 0
    model.opt.iterations, model.opt.ls_iterations, model.opt.ls_tolerance = 100, 100, 1e-6
    model.body_sameframe[:] = model.geom_sameframe[:] = model.site_sameframe[:] = 0
    model.flg_gravcomp = True
    return model


def value_of(model, inputs, name):
    return np.array(
        inputs[name] if name in inputs else getattr(model.opt if name in OPTIONS else model, name)
    )


def simulate(model, inputs, changes=()):
    """Returns MuJoCo's data at the end, the state after each step, and how many contacts there were."""
    model, inputs = converged(model), dict(inputs)
    for name, value in dict(changes).items():
        if name in (*STATES, "actuation"):
            inputs[name] = value
        else:
            setattr(model.opt if name in OPTIONS else model, name, value)
    model.body_subtreemass = model.body_mass
    for body in range(model.nbody - 1, 0, -1):
        model.body_subtreemass[model.body_parentid[body]] += model.body_subtreemass[body]
    data = mujoco.MjData(model)
    names = [name for name in STATES if name in inputs]
    for name in names:
        setattr(data, name, inputs[name])
    states, contacts = {name: [] for name in names}, 0
    for control in inputs["actuation"]:
        data.ctrl = control
        mujoco.mj_step(model, data)
        contacts += data.ncon
        for name in names:
            states[name].append(getattr(data, name).copy())
    assert not data.warning.number.any()
    mujoco.mj_forward(model, data)
    mujoco.mj_rnePostConstraint(model, data)
    return data, {name: np.array(rows) for name, rows in states.items()}, contacts


def stirred(model, steps=100, seed=0, speed=0.1):
    """A scene with random controls, from the model's first keyframe if it has one, a little disturbed."""
    random = np.random.default_rng(seed)
    scene = pullback.mujoco.scene(model, steps=steps, keyframe=0 if model.nkey else None)
    inputs = scene["inputs"]
    mujoco.mj_integratePos(model, inputs["qpos"], random.uniform(-1, 1, model.nv), 0.01)
    inputs["qvel"] += random.uniform(-speed, speed, model.nv)
    low, high = np.where(model.actuator_ctrllimited[:, None], model.actuator_ctrlrange, [-1, 1]).T
    inputs["actuation"] = low + (high - low) * random.uniform(-0.1, 1.1, (steps, model.nu))
    return scene


def direction_for(name, value, random):
    """In proportion to each number, but one that keeps quaternions and axes of unit length."""
    direction = random.normal(size=value.shape)
    if name.endswith(("quat", "_axis")):
        return direction - value * (direction * value).sum(axis=-1, keepdims=True)
    if name in (*STATES, "actuation", "gravity", "wind") or name.endswith("pos"):
        return direction
    # Numbers that are equal stay so, since a collider or a mix may have a kink between them.
    return value * direction.flat[np.unique(value, return_inverse=True)[1]].reshape(value.shape)


def hold_to_mujoco(client, model, scene, wrt, acting=()):
    """Checks the motion, and a derivative along a random direction of each input. Returns the contacts.

    The inputs in `acting` must have an effect, so that their derivatives are truly tested.
    """
    wrt = list(dict.fromkeys([*wrt, *acting]))
    inputs, steps = scene["inputs"], scene["settings"]["steps"]
    _, expected, contacts = simulate(model, inputs)
    random = np.random.default_rng(1)
    weights = {name: random.normal(size=rows.shape) / steps for name, rows in expected.items()}
    result = client.evaluate(
        scene, outputs=list(expected), frames=list(range(1, steps + 1)), cotangents=weights, wrt=wrt
    )
    np.testing.assert_allclose(result.outputs["qpos"], expected["qpos"], rtol=0, atol=1e-6)

    def loss(name, value):
        states = simulate(model, inputs, {name: value})[1]
        return sum(np.vdot(weights[key], rows) for key, rows in states.items())

    wrong = {}
    for name in wrt:
        value = value_of(model, inputs, name)
        direction = direction_for(name, value, random)
        found = np.sum(result.gradients[name] * direction)
        # A long step has little rounding, and a short one follows a sharp bend.
        for step in (1e-6, 1e-8):
            difference = (loss(name, value + step * direction) - loss(name, value - step * direction)) / (
                2 * step
            )
            if abs(found - difference) <= 1e-4 * abs(difference) + (0 if name in acting else 1e-8):
                break
        else:
            wrong[name] = (found, difference)
        assert name not in acting or abs(found) > 1e-8, f"{name} does not act in this scene"
    assert not wrong, wrong
    return contacts
