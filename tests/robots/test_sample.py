"""The server's sample scene is a model's. Run this file to print it again."""

import textwrap

import numpy as np
import pullback.mujoco
from mujoco_reference import MODELS


def sample_inputs():
    inputs = pullback.mujoco.scene(str(MODELS / "sample.xml"), keyframe=0)["inputs"]
    del inputs["actuation"]
    lines = ["// Printed by tests/robots/test_sample.py."]
    for name, values in inputs.items():
        shape, numbers = (
            ", ".join(f"{n + 0:.4g}" for n in part) for part in (values.shape, np.round(values, 9).flat)
        )
        lines += textwrap.wrap(
            f'{{"{name}", Tensor({{{shape}}}, {{{numbers}}})}},', 110, subsequent_indent="    "
        )
    return "\n".join(lines)


def test_the_sample_is_not_stale():
    assert (
        MODELS.parents[2] / "core/simulators/articulated/sample.inc"
    ).read_text() == sample_inputs() + "\n"


if __name__ == "__main__":
    print(sample_inputs())
