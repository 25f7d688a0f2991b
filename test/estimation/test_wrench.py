import numpy as np
import pytest
from loop_rig import ARM, Rig, baseline_memory, holding, pushed

from simgap_ros.estimation.wrench import WrenchFit
from simgap_ros.model.kinematics import kinematics

FORCE = [6.0, -4.0, 10.0]


def wrench_at(position, torque_of):
    where = kinematics(ARM, position[None], (3,))
    noise = baseline_memory().adopted.twin.baseline.noise
    torque = torque_of(where)[None]
    fit = WrenchFit(where.jacobian, torque, noise, 0.0 * torque)
    wrench, why = fit.wrench, fit.doubts()
    return wrench[0], why[0]


def test_the_jacobian_is_the_derivative_of_the_flanges_position():
    moved = ARM.flange_pose(ARM.home + 1e-6 * np.eye(7))[:, :3, 3]
    expected = (moved - ARM.flange_pose(ARM.home)[:3, 3]).T / 1e-6
    np.testing.assert_allclose(kinematics(ARM, ARM.home[None]).jacobian[0, :3], expected, atol=1e-5)


def test_a_wrench_is_recovered_from_its_joint_torques():
    true = np.array([*FORCE, 0.5, -0.3, 0.2])
    wrench, why = wrench_at(ARM.home, lambda where: true @ where.jacobian[0])
    assert wrench == pytest.approx(true, abs=0.05) and why == ""


def test_a_push_on_the_elbow_and_a_stretched_arm_are_unreliable():
    def on_elbow(where):
        offset = where.origins[:, 0] - where.flange[:, :3, 3]
        return 3.0 * np.array(FORCE) @ where.jacobian_at(offset)[0] * (np.arange(7) < 3)

    assert wrench_at(ARM.home, on_elbow)[1] == "link"
    upright = np.array([0.0, 0.0, 0.0, -0.467, 0.0, 2.8, 0.0])
    assert wrench_at(upright, lambda _: np.zeros(7))[1] == "pose"


@pytest.mark.slow
def test_a_steady_push_stays_in_the_trace_and_a_loads_weight_does_not():
    rig = Rig()
    rig.run(3.0)
    rig.run(7.0, holding(0.8))
    free = rig.loop.take_trace()[-100:]
    assert max(np.linalg.norm(point.wrench[:3]) for point in free) < 0.5
    rig.run(30.0, holding(0.8), pushed(FORCE))
    late = rig.loop.take_trace()[-100:]
    measured = np.mean([point.wrench[:3] for point in late], axis=0)
    assert measured == pytest.approx(FORCE, abs=0.5)
    assert late[-1].payload_mass == pytest.approx(0.8, abs=0.03)
