"""The textbook results behind a validation, each against an independent computation."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.signal import lfilter

from simgap_ros.findings.regression import Regression
from simgap_ros.model.load import arm_from_text
from simgap_ros.signals.builder import build_rows
from simgap_ros.signals.samples import Samples
from simgap_ros.simulation.distortion import low_passed
from simgap_ros.validation.bounds import envelope, lipschitz_bound, stable_bound
from simgap_ros.validation.resimulation import Resimulator, richardson_error
from simgap_ros.validation.tracks import STEP, Track
from simgap_ros.validation.verdict import overall, rms_limits

MASS, DAMPING, PERIOD = 2.0, 0.8, 0.01
ACTUATOR = """<mujoco><option gravity="0 0 0"/><worldbody><body><joint damping="0.8"/>
<inertial mass="1" pos="0 0 0" diaginertia="2 2 2"/></body></worldbody></mujoco>"""


def actuator_fit(speed, force):
    """Mass and damping by least squares on v[k+1] − v[k]."""
    columns = np.column_stack([force[:-1], -speed[:-1]])
    slopes = np.linalg.lstsq(columns, np.diff(speed) / PERIOD, rcond=None)[0]
    return 1.0 / slopes[0], slopes[1] / slopes[0]


def actuator_run(duration=400.0):
    time = np.arange(0.0, duration, PERIOD)
    force = np.sin(0.7 * time) + 0.5 * np.sin(2.3 * time)
    return time, force, lfilter([0.0, PERIOD / MASS], [1.0, PERIOD * DAMPING / MASS - 1.0], force)


def test_least_squares_recovers_the_actuator_from_exact_speeds():
    _, force, speed = actuator_run()
    assert actuator_fit(speed, force) == pytest.approx((MASS, DAMPING))


def test_noise_on_the_speed_biases_the_plain_fit_but_not_the_rows():
    time, force, speed = actuator_run()
    noisy = speed + 0.02 * np.random.default_rng(0).standard_normal(len(speed))
    # The noise enters the regressor and, divided by the step, the target.
    unique = np.var(speed - force * (force @ speed) / (force @ force))
    slope = (DAMPING / MASS * unique + 0.02**2 / PERIOD) / (unique + 0.02**2)
    mass, damping = actuator_fit(noisy, force)
    assert damping / mass == pytest.approx(slope, rel=0.03)
    assert damping > 1.05 * DAMPING

    arm = arm_from_text(ACTUATOR)
    position = (np.cumsum(noisy) - 0.5 * noisy) * PERIOD
    rows = build_rows(arm, Samples(time, position[:, None], force[:, None]))
    columns = np.column_stack([rows.acceleration, rows.velocity])
    slopes = np.linalg.lstsq(
        np.column_stack([rows.torque, -columns[:, 1]]), columns[:, 0], rcond=None
    )[0]
    assert (1.0 / slopes[0], slopes[1] / slopes[0]) == pytest.approx((MASS, DAMPING), rel=0.02)


def test_the_regression_has_the_covariance_of_least_squares_under_white_noise():
    rng, time = np.random.default_rng(1), np.arange(400) * 0.05
    columns = np.column_stack([np.sin(2.0 * time), np.cos(5.0 * time) + np.sin(2.0 * time)])
    regression = Regression(rng.standard_normal((400, 1)), np.ones((400, 1)), np.zeros(400, int))
    design = regression.transform(100.0 * columns[:, None])
    fit = regression.solve(design, np.full(design.shape[:2], 0.3**2))
    expected = 0.3**2 * np.linalg.inv(columns.T @ columns)
    np.testing.assert_allclose(100.0**2 * fit.covariance, expected, rtol=0.01)


def test_the_lipschitz_bound_is_reached_by_an_unstable_system_and_holds_for_a_pendulum():
    time = np.linspace(0.0, 2.0, 21)

    def solved(rate):
        return solve_ivp(lambda _, x: rate(x), (0, 2), [0.0], t_eval=time, rtol=1e-9, atol=1e-12).y[
            0
        ]

    bound = lipschitz_bound(0.1, 1.5, time)
    np.testing.assert_allclose(solved(lambda x: 1.5 * x + 0.1), bound, rtol=1e-6)
    assert np.all(solved(lambda x: 1.5 * np.sin(x) + 0.1) <= bound + 1e-12)


def test_the_stable_bound_holds_for_all_time_on_the_actuator():
    _, force, speed = actuator_run()
    twin_mass, twin_damping = 2.2, 0.7
    twin = lfilter([0.0, PERIOD / twin_mass], [1.0, PERIOD * twin_damping / twin_mass - 1], force)
    one = np.ones((1, 1, 1))
    overshoot, decay = envelope(-twin_damping / twin_mass * one, one, one)
    assert overshoot == pytest.approx(1.0)
    assert 0.9 * twin_damping / twin_mass <= decay + 1e-12 <= twin_damping / twin_mass
    defect = abs(DAMPING / MASS - twin_damping / twin_mass) * np.abs(speed).max()
    defect += abs(1 / MASS - 1 / twin_mass) * np.abs(force).max()
    limit = stable_bound(defect, overshoot, decay, np.array([np.inf]))[0]
    assert limit == pytest.approx(overshoot / decay * defect)
    assert 0.05 * limit < np.abs(twin - speed).max() < limit


def test_an_unstable_system_has_no_envelope():
    one = np.ones((1, 1, 1))
    assert envelope(0.1 * one, one, one)[0] == np.inf


def test_halving_the_step_measures_the_integrators_error():
    decay = DAMPING / MASS
    coarse, fine = ((1.0 + decay * step) ** (-1.0 / step) for step in (0.01, 0.005))
    assert richardson_error(coarse, fine) == pytest.approx(coarse - np.exp(-decay), rel=0.01)

    arm, none, one = arm_from_text(ACTUATOR), np.zeros((1, 1)), np.ones((1, 1))
    coasting = Track(none, one, -decay * one, none, None)
    exact = (1.0 / (1.0 + decay * STEP) - np.exp(-decay * STEP)) / STEP
    assert Resimulator(arm, arm.nominal).step_error(coasting, 1) == pytest.approx(exact, rel=0.01)


def test_a_low_pass_answers_a_ramp_as_the_closed_form_says():
    time = np.sort(np.append(0.0, np.random.default_rng(0).uniform(0.0, 1.0, 50)))
    np.testing.assert_allclose(low_passed(time, time, 0.2), time + 0.2 * np.expm1(-time / 0.2))


def correlated(runs, correlation_time, bias, length=400):
    """Series with a true RMS of 1, at 20 Hz."""
    memory = np.exp(-0.05 / correlation_time)
    shocks = np.random.default_rng(7).standard_normal((runs, length))
    shocks[:, 1:] *= np.sqrt(1.0 - memory**2)
    return bias + np.sqrt(1.0 - bias**2) * lfilter([1.0], [1.0, -memory], shocks)


@pytest.mark.parametrize("bias", [0.0, 0.9])
@pytest.mark.parametrize("correlation_time", [0.2, 1.0])
def test_a_twin_just_outside_the_tolerance_rarely_passes(correlation_time, bias):
    errors, tolerance = correlated(500, correlation_time, bias), 1.0 / 1.02
    squares = errors**2
    naive = squares.mean(axis=1) + 1.645 * squares.std(axis=1) / np.sqrt(errors.shape[1])
    assert np.mean(naive < tolerance**2) > 0.1
    assert np.mean([rms_limits(error).verdict(tolerance) == "pass" for error in errors]) <= 0.05


def test_clear_cases_are_decided():
    limits = [rms_limits(error, comparisons=7) for error in correlated(100, 0.2, 0.5)]
    assert np.mean([each.verdict(2.0) == "pass" for each in limits]) > 0.95
    assert np.mean([each.verdict(0.5) == "fail" for each in limits]) > 0.95


def test_few_data_never_pass_a_twin_that_is_three_times_wrong():
    errors = 3.0 * correlated(300, 0.5, 0.3, length=40)
    batches = errors.reshape(300, 4, 10).mean(axis=2)
    no_difference = np.abs(batches.mean(axis=1)) < 3.18 * batches.std(axis=1, ddof=1) / 2.0
    assert no_difference.mean() > 0.5
    assert all(rms_limits(error).verdict(1.0) != "pass" for error in errors)


def test_a_handful_of_samples_is_inconclusive_however_small_their_error():
    assert rms_limits(np.zeros(10)).verdict(1.0) == "inconclusive"
    assert overall(["pass", "inconclusive"]) == "inconclusive"
    assert overall(["pass", "inconclusive", "fail"]) == "fail"
