"""What a validation names beyond the live loop's search."""

from functools import cache

import numpy as np
import pytest

from simgap_ros.findings import find
from simgap_ros.findings.faint import SparsePriors
from simgap_ros.findings.finding import UNDECIDED
from simgap_ros.findings.friction_steps import StepFit
from simgap_ros.findings.thorough import explain_with_timing
from simgap_ros.logs.open import open_log
from simgap_ros.model.load import load_arm
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.samples import Samples
from simgap_ros.simulation import study
from simgap_ros.simulation.distortion import low_passed
from simgap_ros.simulation.faults import Fault, corrupt
from simgap_ros.simulation.motion import WithRests, fourier_motion
from simgap_ros.simulation.plant import Plant
from simgap_ros.twin.twin import Twin

MOTOR, LINK = load_arm("fr3", "motor"), load_arm("fr3", "link")


def gentle_run(arm, coefficients, noise=1.0):
    motion = WithRests(fourier_motion(arm, 103), [(0.0, 0.0)])
    return Plant(arm, coefficients, noise=noise).run(motion, study.DURATION)


@cache
def changed(arm):
    return gentle_run(arm, study.study_coefficients(arm), noise=0.0)


def validated(arm, samples):
    return explain_with_timing(Twin.unchanged(arm), samples, Conditioning()).findings


def names(findings):
    return [(finding.kind, finding.joint) for finding in findings]


@pytest.mark.slow
@pytest.mark.parametrize(
    "fault", [Fault("delay", 5, 0.01), Fault("delay", 7, 0.01), Fault("lag", 7, 0.02)], ids=str
)
def test_a_wrists_timing_is_named_for_a_validation_and_not_for_the_live_loop(fault):
    samples = corrupt(changed(MOTOR), fault, seed=0)
    found = validated(MOTOR, samples)
    assert names(found) == [(fault.kind, fault.joint)]
    assert UNDECIDED not in found[0].message
    assert found[0].size == pytest.approx(fault.size, rel=0.3)
    assert find(Twin.unchanged(MOTOR), samples, Conditioning()) == []


@pytest.mark.slow
def test_without_frictions_steps_a_wrists_lag_is_left_undecided():
    found = validated(LINK, corrupt(changed(LINK), Fault("lag", 5, 0.02), seed=0))
    assert names(found) == [("delay", 5)]
    assert UNDECIDED in found[0].message


@pytest.mark.slow
def test_a_simulation_without_noise_names_nothing():
    assert validated(LINK, changed(LINK)) == []


@pytest.mark.slow
@pytest.mark.parametrize(("coulomb", "viscous"), [(1.05, 1.05), (1.0, 2.5)])
def test_a_wrists_friction_is_neither_a_gain_error_nor_a_delay(coulomb, viscous):
    true = MOTOR.nominal.copy()
    true[MOTOR.layout.term("coulomb")[6]] *= coulomb
    true[MOTOR.layout.term("viscous")[6]] *= viscous
    assert validated(MOTOR, gentle_run(MOTOR, true)) == []


@pytest.mark.parametrize("lag", [0.0, 0.02])
def test_a_ramp_is_timed_and_fits_best_under_its_own_lag(lag):
    time = np.arange(1000) / 1000.0
    torque = np.clip((time - 0.51) / 0.01, -1.0, 1.0) + 3.0 * time
    torque = low_passed(time, torque, lag) if lag else torque
    samples = Samples(time, 0.0 * torque[:, None], torque[:, None])
    own, other = (StepFit(samples, each).around(0, 0.5 + lag) for each in (lag, 0.02 - lag))
    assert (own.time, own.height) == pytest.approx((0.01, 2.0), rel=0.1)
    assert own.misfit < 0.1 * other.misfit
    assert StepFit(samples).around(0, 0.95) is None


def test_a_sparse_prior_opens_only_what_changed_and_has_the_gaussian_likelihood():
    rng = np.random.default_rng(0)
    design = 100.0 * rng.standard_normal((60, 6))
    target = design[:, 2:4] @ [0.3, -0.2] + rng.standard_normal(60)
    priors = SparsePriors(design.T @ design, design.T @ target, list(np.arange(6).reshape(3, 2)))
    prior = priors.likeliest(np.ones(6))
    assert list(prior.widths > 0.01) == [False, False, True, True, False, False]
    covariance = np.eye(60) + design * prior.widths**2 @ design.T
    gain = target @ target - target @ np.linalg.solve(covariance, target)
    one_change = 2.5
    expected = 0.5 * (gain - np.linalg.slogdet(covariance)[1]) - one_change
    assert prior.log_likelihood == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    "fault", [Fault("sensor_gain", 2, 20.0), Fault("thermal_drift", 6, 1.0)], ids=str
)
def test_one_sensors_fault_is_named_on_a_real_arm(real_logs, fault):
    arm = load_arm("panda")
    samples = open_log(real_logs / "panda_unisa/panda_exciting_trajectory.db3").read(arm)
    found = [each for each in validated(arm, corrupt(samples, fault)) if each.joint != 1]
    assert names(found) == [(fault.kind, fault.joint)]
    assert found[0].size == pytest.approx(fault.size, rel=0.1)
