"""The closed-loop rig that other tests take for the truth, against closed forms."""

import numpy as np
import pytest

from rigs.lab import NO_MODELS, STEP, Lab

pytestmark = pytest.mark.skipif(bool(NO_MODELS), reason=NO_MODELS)


@pytest.mark.parametrize("robot", ["fr3", "iiwa14"])
def test_a_held_weight_and_an_equal_pull_load_the_joints_alike(robot):
    holding, pulled = Lab(robot, roughness=0), Lab(robot, roughness=0)
    holding.part, pulled.hand = 1.0, np.array([0, 0, -9.81, 0, 0, 0])
    for lab in (holding, pulled):
        lab.go(3)
    assert holding.record().torque[-1] == pytest.approx(pulled.record().torque[-1], abs=0.03)


def test_a_press_reaches_its_force_along_the_normal():
    lab = Lab()
    lab.press(15, 3, friction=0, normal=(-0.6, 0, 0.8))
    assert lab.record().force[round(3.8 / STEP)] == pytest.approx([-9, 0, 12], abs=0.3)


def test_the_recorded_command_follows_the_control_law():
    lab = Lab(roughness=0, delay=0.01)
    lab.model.opt.gravity[:] = 0
    lab.roam(2)
    run = lab.record()
    velocity = np.diff(run.position, axis=0)[4:] / STEP
    law = lab.stiffness * (run.position_command[:-5] - run.position[5:])
    law += lab.damping * (run.velocity_command[:-5] - velocity)
    assert run.torque_command[5:] == pytest.approx(law, abs=1e-6)
