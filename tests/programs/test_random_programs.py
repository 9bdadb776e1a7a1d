import numpy as np
import pytest
import random_programs
from example_files import example
from support import ROOT


@pytest.mark.parametrize("seed", range(40))
def test_a_random_program_means_what_python_does_and_has_its_derivatives(client, seed):
    random_programs.check(client, seed)


@pytest.fixture(scope="module")
def gpu_client():
    with random_programs.imitated_gpu() as client:
        yield client


@pytest.mark.parametrize("seed", range(40, 50))
def test_it_does_on_the_imitated_gpu_too(gpu_client, seed):
    random_programs.check(gpu_client, seed, on_gpu=True)


@pytest.mark.parametrize("name", sorted(path.stem for path in (ROOT / "examples/programs").glob("*.yaml")))
def test_an_example_has_the_same_derivatives_there(client, gpu_client, name):
    scene = example(f"programs/{name}")
    scene["settings"] |= {"steps": 2, "precision": "float64"}
    scene = {key: scene[key] for key in ("simulator", "model", "settings", "inputs", "batch") if key in scene}
    gradients = []
    for each in (client, gpu_client):
        with each.session(scene) as session, session.rollout(frames=[2], keep_tape=True) as run:
            cotangents = {name: np.cos(values) for name, values in run.outputs.items()}
            gradients.append(
                run.vjp(
                    cotangents, wrt=list(run.outputs.keys() & {"x", "u", "v", "pressure"}), by_member=True
                )
            )
    assert gradients[0]
    for name, expected in gradients[0].items():
        np.testing.assert_allclose(gradients[1][name], expected, atol=1e-9 * np.abs(expected).max())
