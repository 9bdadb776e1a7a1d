"""A Tesseract's API: the identity."""

from pydantic import BaseModel
from tesseract_core.runtime import Array, Float64


class InputSchema(BaseModel):
    values: Array[(None, None, 2), Float64]


class OutputSchema(BaseModel):
    values: Array[(None, None, 2), Float64]


def apply(inputs):
    return {"values": inputs.values}
