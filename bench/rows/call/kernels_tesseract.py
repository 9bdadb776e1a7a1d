"""A Tesseract's API: one bounce on flat ground in closed form, and its VJP by hand."""

import numpy as np
from pydantic import BaseModel
from tesseract_core.runtime import Array, Differentiable, Float64

from rows.call.problem import DURATION, GRAVITY


class InputSchema(BaseModel):
    x: Differentiable[Array[(1, 2), Float64]]
    v: Differentiable[Array[(1, 2), Float64]]
    restitution: Differentiable[Float64]


class OutputSchema(BaseModel):
    x: Differentiable[Array[(1, 2), Float64]]


def apply(inputs):
    speed, left = _landing(inputs)
    height = inputs.restitution * speed * left - GRAVITY * left**2 / 2
    return {"x": np.array([[inputs.x[0, 0] + DURATION * inputs.v[0, 0], height]])}


def vector_jacobian_product(inputs, vjp_inputs, vjp_outputs, cotangent_vector):
    speed, left = _landing(inputs)
    across, up = cotangent_vector["x"][0]
    by_left = up * (inputs.restitution * speed - GRAVITY * left)
    by_speed = up * inputs.restitution * left - by_left / GRAVITY
    gradients = {
        "x": np.array([[across, by_speed * GRAVITY / speed]]),
        "v": np.array([[across * DURATION, by_speed * inputs.v[0, 1] / speed - by_left / GRAVITY]]),
        "restitution": up * speed * left,
    }
    return {name: gradients[name] for name in vjp_inputs}


def _landing(inputs):
    """The speed at the ground, and the time that is left then."""
    rise = inputs.v[0, 1]
    speed = np.sqrt(rise**2 + 2 * GRAVITY * inputs.x[0, 1])
    return speed, DURATION - (rise + speed) / GRAVITY
