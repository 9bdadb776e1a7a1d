"""What the sample robot leaves out, on the imitated GPU."""

import mujoco
import numpy as np
import pytest
from mujoco_reference import MODELS, stirred
from random_programs import imitated_gpu


@pytest.mark.parametrize(
    ("name", "integrator", "members"), [("fluid", 3, 2), ("loops", 0, 2), ("heap", 1, 33)]
)
def test_a_batch_matches_the_cpu(client, name, integrator, members):
    model = mujoco.MjModel.from_xml_path(str(MODELS / f"{name}.xml"))
    model.opt.integrator = integrator
    scene = stirred(model, steps=20)
    scene["batch"] = {"qvel": np.outer(np.linspace(1, 2, members), scene["inputs"].pop("qvel"))}
    ask = {"outputs": ["qpos"], "objective": "qpos[2] ** 2", "wrt": ["qvel", "body_mass"]}
    expected = client.evaluate(scene, **ask)
    with imitated_gpu() as gpu:
        found = gpu.evaluate(scene, **ask)
    np.testing.assert_allclose(found.outputs["qpos"], expected.outputs["qpos"], rtol=0, atol=1e-10)
    for key, gradient in expected.gradients.items():
        assert np.abs(gradient).max() > 1e-6
        np.testing.assert_allclose(found.gradients[key], gradient, rtol=0, atol=1e-8 * np.abs(gradient).max())
