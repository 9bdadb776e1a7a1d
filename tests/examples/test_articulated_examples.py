"""The scripts of docs/robot-examples.md reach its figures. The policies get a part of their training."""

import re

import numpy as np
import pytest
from example_files import run_script
from pictures import frames_of


@pytest.fixture
def run(server, tmp_path):
    """Runs a script, checks that its animation moves, and gives a reader of the numbers that it printed."""

    def run(name, *options):
        printed = run_script(f"robots/{name}.py", server, "--out", tmp_path / "a.gif", *options)
        frames = frames_of(tmp_path / "a.gif")
        assert len(frames) > 20 and not np.array_equal(frames[0], frames[20])
        return lambda pattern: np.array(re.findall(pattern, printed), float).squeeze().tolist()

    return run


def test_the_pole_swings_up_and_stays(run):
    figure = run("cart_pole")
    assert figure(r"within (\S+) degrees") < 3
    assert figure(r"goes (\S+) m") < 1 and abs(figure(r"ends at (\S+) m")) < 0.1


def test_the_arm_comes_to_rest_at_its_target_in_mujoco_too(run):
    figure = run("arm")
    here, in_mujoco = figure(r"ends (\S+) mm")
    assert figure(r"starts (\S+) mm") > 800 and here < 3 and figure(r"at (\S+) mm/s") < 10
    assert in_mujoco == pytest.approx(here, abs=0.02)


def test_the_legs_parameters_are_found_within_two_percent(run):
    figure = run("leg")
    guess, found, truth = np.transpose(figure(r"\| (\S+) \| (\S+) \| (\S+) \| \S+% \|"))
    assert len(truth) == 9 and np.abs(guess / truth - 1).min() > 0.3
    np.testing.assert_allclose(found, truth, rtol=0.02)
    assert figure(r"to (\S+) times the noise") == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize(("robot", "iterations", "speed"), [("half_cheetah", 700, 2), ("ant", 1000, 1)])
def test_a_policy_learns_to_run_and_does_so_in_mujoco(run, tmp_path, robot, iterations, speed):
    # Running is chaotic, so only the mean of many trials is the same in both.
    options = ["--iterations", str(iterations), "--trials", "96", "--save", tmp_path / "policy.npz"]
    figure = run("running", robot, *options)
    here, in_mujoco = figure(r"Pullback: (\S+) m/s"), figure(r"MuJoCo: (\S+) m/s")
    assert in_mujoco > speed and in_mujoco == pytest.approx(here, rel=0.1)
    with np.load(tmp_path / "policy.npz") as weights:
        assert sorted(weights) == ["policy_b0", "policy_b1", "policy_w0", "policy_w1"]
