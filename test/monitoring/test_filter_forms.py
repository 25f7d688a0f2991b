"""The filter and the e-process against results that can be worked out by hand."""

from dataclasses import replace

import numpy as np
import pytest
from loop_rig import ARM, MOTION, RATE, baseline_memory
from scipy.stats import multivariate_normal

from rigs.rivals import textbook_log_evidence, z_scores
from simgap_ros.monitoring import kalman
from simgap_ros.monitoring.auditor import Auditor
from simgap_ros.monitoring.bets import place_bets
from simgap_ros.monitoring.episode import Episode
from simgap_ros.monitoring.evidence import mixture_log_evidence
from simgap_ros.monitoring.kalman import Belief, innovate
from simgap_ros.monitoring.retuning import Retuner
from simgap_ros.noise.process import Stepper
from simgap_ros.settings import Settings
from simgap_ros.signals.builder import build_rows
from simgap_ros.signals.rows import ROW_PERIOD
from simgap_ros.simulation.motion import Rest
from simgap_ros.simulation.synthetic import synthetic_samples


@pytest.fixture
def belief(monkeypatch):
    """With the noise held fixed, the filter is linear."""
    monkeypatch.setattr(Retuner, "updated", lambda self, *_: self)
    adopted = baseline_memory().adopted
    return Belief.of(adopted.twin, adopted.covariance)


def steps_of(motion, duration, noise=1.0):
    samples = synthetic_samples(ARM, motion, duration, rate=RATE, noise=noise)
    return Stepper(ARM).steps(build_rows(ARM, samples))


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


def test_a_drifting_offset_settles_at_the_random_walk_variance(belief):
    none, sensor = np.zeros(7), np.full(7, 0.02)
    noise = replace(
        belief.noise, white=sensor, at_rest=sensor, disturbance=none, misfit=none, stiction=none
    )
    belief = replace(
        belief, mean=np.r_[ARM.nominal, 0 * belief.mean[112:]], covariance=0 * belief.covariance
    )
    belief = belief.with_noise(replace(noise, correlation_time=np.full(7, 1e12)))
    for step in steps_of(Rest(ARM.home), 10.0, noise=0.0):
        prediction = belief.predict(step)
        predictive = prediction.belief.covariance.diagonal()[belief.space.offsets].copy()
        belief = innovate(prediction).belief
    process = kalman.OFFSET_DRIFT**2 * ROW_PERIOD
    expected = process / 2 + np.sqrt(process**2 / 4 + process * sensor**2)
    np.testing.assert_allclose(predictive, expected, rtol=0.01)


def test_retuning_whitens_the_innovations_of_a_mistuned_filter():
    rng, retuner = np.random.default_rng(3), Retuner(1)
    truth = estimate = variance = 0.0
    scores = []
    for _ in range(6000):
        truth += rng.normal()
        white, process = retuner.factors(activity=1.0)[:, 0] * [1.0, 0.02]  # 50 times too low
        variance += process
        error, spread = truth + rng.normal() - estimate, np.sqrt(variance + white)
        estimate += variance / spread**2 * error
        variance *= white / spread**2
        retuner = retuner.updated(np.array([error / spread]), activity=1.0)
        scores.append(error / spread)
    assert np.corrcoef(scores[:60], scores[1:61])[0, 1] > 0.3
    assert abs(np.corrcoef(scores[3000:-1], scores[3001:])[0, 1]) < 0.1


def test_the_auditors_recursion_agrees_with_a_batch_fit(belief):
    """Signatures through the filter, against generalised least squares on the same rows."""
    bets = place_bets(ARM, belief.noise, Settings())
    auditor, episode = Auditor(bets, belief.space.size), Episode(belief, -np.inf)
    for step in steps_of(MOTION, 2.0, noise=0.5):
        episode.add(step)
        prediction = belief.predict(step)
        innovation = innovate(prediction)
        auditor.observe(belief, prediction, innovation)
        belief = innovation.belief
    score = episode.window(100).score_change(np.zeros(112), bets.directions[:, bets.columns(6)])
    expected = score.mean[0], np.sqrt(score.covariance[0, 0])
    np.testing.assert_allclose(auditor.payload_since_start(), expected, rtol=0.02, atol=2e-5)


def test_a_minute_at_rest_does_not_shrink_the_inertias(belief):
    vague = belief.loosened(np.arange(70), 0.05)
    for step in steps_of(Rest(ARM.home), 60.0):
        vague = innovate(vague.predict(step)).belief
    row = steps_of(MOTION, 1.0)[5].row
    inertial = row.regressor[0][0] @ (
        vague.mean[:112] - belief.mean[:112]
    )  # joint 1 has no gravity
    assert abs(inertial) < 0.1 * abs(row.torque[0, 0])
