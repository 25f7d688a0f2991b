import numpy as np
import pytest

from simgap_ros.force.wrench import WrenchFit, one_wrench
from simgap_ros.model.kinematics import kinematics
from simgap_ros.model.load import load_arm

ARM = load_arm("fr3")
WRENCH = np.array([6.0, -4.0, 10.0, 0.5, -0.3, 0.2])
VARIANCE = np.array([0.1, 0.1, 0.1, 0.1, 0.04, 0.04, 0.03]) ** 2
AT_HOME = kinematics(ARM, ARM.home[None], (3,))
STRETCHED = kinematics(ARM, np.array([[0.0, 0.0, 0.0, -0.467, 0.0, 2.8, 0.0]]))


def test_the_jacobian_is_the_derivative_of_the_flanges_position():
    moved = ARM.flange_pose(ARM.home + 1e-6 * np.eye(7))[:, :3, 3]
    expected = (moved - ARM.flange_pose(ARM.home)[:3, 3]).T / 1e-6
    np.testing.assert_allclose(AT_HOME.jacobian[0, :3], expected, atol=1e-5)


def test_a_wrench_is_recovered_from_its_joint_torques():
    fit = WrenchFit(AT_HOME.jacobian, WRENCH @ AT_HOME.jacobian, VARIANCE)
    assert fit.wrench[0] == pytest.approx(WRENCH, abs=0.1) and fit.doubts() == [""]


def test_the_standard_deviation_is_that_of_the_errors():
    rng, offsets = np.random.default_rng(0), 0.3
    errors = rng.normal(0.0, np.sqrt(VARIANCE + offsets**2), (4000, 7))
    jacobian = np.repeat(AT_HOME.jacobian, len(errors), axis=0)
    fit = WrenchFit(jacobian, WRENCH @ jacobian + errors, VARIANCE, offsets**2 * np.eye(7))
    assert fit.wrench[:, :3].std(axis=0) == pytest.approx(fit.force_sd.mean(axis=0), rel=0.1)
    assert set(fit.doubts()) == {""}


def test_doubt_about_a_mass_widens_the_vertical_force_and_takes_nothing_from_it():
    per_newton = AT_HOME.jacobian[0, 2]
    given = AT_HOME.jacobian, WRENCH @ AT_HOME.jacobian, VARIANCE
    sure, unsure = WrenchFit(*given), WrenchFit(*given, 5.0**2 * np.outer(per_newton, per_newton))
    assert np.array_equal(sure.wrench, unsure.wrench)
    assert unsure.force_sd[0] == pytest.approx(np.hypot(sure.force_sd[0], [0, 0, 5.0]), abs=0.01)


def test_a_push_on_the_elbow_is_unreliable():
    offset = AT_HOME.origins[:, 0] - AT_HOME.flange[:, :3, 3]
    torque = 3.0 * WRENCH[:3] @ AT_HOME.jacobian_at(offset) * (np.arange(7) < 3)
    assert WrenchFit(AT_HOME.jacobian, torque, VARIANCE).doubts() == ["link"]


def test_a_stretched_arm_is_unreliable_and_its_deviation_grows():
    bent, stretched = (
        WrenchFit(where.jacobian, np.zeros((1, 7)), VARIANCE) for where in (AT_HOME, STRETCHED)
    )
    assert stretched.doubts() == ["pose"] and stretched.force_sd.max() > 10 * bent.force_sd.max()


def test_untouched_rows_shrink_noise_more_and_still_show_a_plain_force():
    jacobian = np.repeat(AT_HOME.jacobian, 2, axis=0)
    external = np.array([0.01 * WRENCH, WRENCH]) @ AT_HOME.jacobian[0]
    usual, quiet = (
        WrenchFit(jacobian, external, VARIANCE, touched=np.full(2, each)) for each in (True, False)
    )
    assert np.linalg.norm(quiet.wrench[0]) < 0.5 * np.linalg.norm(usual.wrench[0])
    assert quiet.wrench[1] == pytest.approx(WRENCH, abs=0.3)
    assert np.array_equal(quiet.force_sd, usual.force_sd)


def test_one_samples_fit_is_that_of_a_batch():
    external = 0.1 * WRENCH @ AT_HOME.jacobian + 0.05
    batch = WrenchFit(AT_HOME.jacobian, external, VARIANCE, reach=0.0).wrench[0]
    assert one_wrench(AT_HOME.jacobian[0], external[0], VARIANCE) == pytest.approx(batch)
