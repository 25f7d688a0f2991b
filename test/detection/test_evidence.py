"""The e-process against results that can be worked out by hand."""

import numpy as np
import pytest
from loop_rig import MOTION, holding, linear_belief, readings_of
from scipy.stats import multivariate_normal

from rigs.rivals import textbook_log_evidence, z_scores
from rigs.watching import ARMS, started, watch
from simgap_ros.detection.alternatives import alternatives_for
from simgap_ros.detection.auditor import Auditor
from simgap_ros.detection.evidence import mixture_log_evidence
from simgap_ros.estimation.belief import Term
from simgap_ros.estimation.causes import LINK, WIDTH
from simgap_ros.estimation.kalman import innovate
from simgap_ros.settings import Settings
from simgap_ros.simulation.rough_arm import QUIET, ROUGH


def test_mixture_evidence_is_the_ratio_of_two_gaussian_densities():
    rng = np.random.default_rng(0)
    inputs, residual, variance = rng.normal(size=(9, 3)), rng.normal(size=9) + 1, rng.random(3)
    moments = inputs.T @ np.column_stack([inputs, residual])
    changed = multivariate_normal(cov=np.eye(9) + inputs * variance @ inputs.T)
    expected = changed.logpdf(residual) - multivariate_normal(cov=np.eye(9)).logpdf(residual)
    assert mixture_log_evidence(moments, variance) == pytest.approx(expected)


def test_checked_at_every_step_the_e_process_keeps_its_level_and_a_z_test_does_not():
    inputs, noise = np.random.default_rng(1).normal(size=(2, 400, 5000))
    sums = np.cumsum(inputs**2, axis=1), np.cumsum(inputs * noise, axis=1)
    assert np.mean(textbook_log_evidence(*sums).max(axis=1) > np.log(20.0)) <= 0.05
    assert np.mean(z_scores(*sums).max(axis=1) > 1.96) > 0.5


def test_the_e_process_is_about_as_quick_as_the_delay_formula():
    change, (inputs, noise) = 0.2, np.random.default_rng(2).normal(size=(2, 400, 2000))
    sums = np.cumsum(inputs**2, axis=1), np.cumsum(inputs * (change * inputs + noise), axis=1)
    measured = (textbook_log_evidence(*sums) > np.log(20.0)).argmax(axis=1).mean()
    delay = 1.0
    for _ in range(20):
        delay = 2.0 * (np.log(20.0) + 0.5 * np.log1p(delay)) / change**2
    assert 0.8 * delay <= measured <= delay


@pytest.mark.parametrize("block", [1, 8])
def test_the_auditors_recursion_agrees_with_a_filter_that_holds_the_change(monkeypatch, block):
    """Signatures through the filter, against the same step as four more states."""
    first = belief = linear_belief(monkeypatch)
    readings = readings_of(belief, MOTION, 2.0, noise=0.5, coefficients=holding(0.002))
    auditor = Auditor(alternatives_for(belief.space, belief.noise, Settings()))
    for start in range(0, len(readings), block):
        innovation = innovate(belief, readings[start : start + block])
        auditor.observe(belief, innovation)
        belief = innovation.belief
    sums = auditor._sums.groups[:, :, 3, auditor._onsets.index(auditor._anchors[0])]
    covariance = np.linalg.inv(sums[:, :WIDTH] + np.eye(WIDTH))

    term = Term(belief.space.library.of(LINK)[3].columns)
    held = first.with_term(term)
    for start in range(0, len(readings), block):
        held = innovate(held, readings[start : start + block]).belief
    expected = held.marginal(held.block(term))
    np.testing.assert_allclose(covariance.diagonal(), expected.covariance.diagonal(), rtol=0.05)
    error = (covariance @ sums[:, WIDTH] - expected.mean) / np.sqrt(covariance.diagonal())
    assert np.abs(error).max() < 0.05


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(11, 17))
def test_at_a_low_threshold_the_real_auditor_keeps_its_false_alarm_rate(seed):
    """One in ten seconds is allowed, and no change is too small to matter."""
    settings = Settings(false_alarm_days=10.0 / 86400.0, smallest_mass=1e-4, smallest_torque=1e-3)
    rough, task, memory = started(ARMS[seed % 2], seed, roughness=(QUIET, ROUGH)[seed % 3 > 0])
    run = watch(memory, rough.run(task, 80.0), settings, rivals=False)
    assert len(run.of_kind("alarm")) <= 8
    assert run.of_kind("calibration") == []
