import pytest
import random_programs


@pytest.mark.parametrize("seed", range(40))
def test_a_random_program_means_what_python_does_and_has_its_derivatives(client, seed):
    random_programs.check(client, seed)
