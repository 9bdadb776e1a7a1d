import pytest
import random_programs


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
