"""The Kalman twin against results that can be worked out by hand."""

from dataclasses import replace

import numpy as np
import pytest
from loop_rig import ARM, MOTION, linear_belief, readings_of

from simgap_ros.estimation.belief import OFFSET_DRIFT, Belief, Term
from simgap_ros.estimation.kalman import filtered, innovate
from simgap_ros.estimation.retuning import Retuner
from simgap_ros.gaussian import Gaussian
from simgap_ros.signals.rows import ROW_PERIOD
from simgap_ros.simulation.motion import Rest


@pytest.fixture
def belief(monkeypatch):
    return linear_belief(monkeypatch)


def test_a_drifting_offset_settles_at_the_random_walk_variance(belief):
    none, sensor, space = np.zeros(7), np.full(7, 0.02), belief.space
    noise = replace(
        belief.noise, white=sensor, at_rest=sensor, disturbance=none, misfit=none, stiction=none
    )
    mean = np.zeros(space.size)
    mean[space.coefficients] = ARM.nominal
    mean[space.frictions] = 0.0
    belief = replace(belief, mean=mean, covariance=0 * belief.covariance)
    belief = belief.with_noise(replace(noise, correlation_time=np.full(7, 1e12)))
    for reading in readings_of(belief, Rest(ARM.home), 10.0, noise=0.0):
        predictive = belief.drifted(reading.step).diagonal()[space.offsets]
        belief = innovate(belief, [reading]).belief
    process = OFFSET_DRIFT**2 * ROW_PERIOD
    expected = process / 2 + np.sqrt(process**2 / 4 + process * sensor**2)
    np.testing.assert_allclose(predictive, expected, rtol=0.01)


def test_a_block_gives_the_scores_and_the_belief_of_its_rows_one_by_one(belief, monkeypatch):
    monkeypatch.setattr(Belief, "drifted", lambda self, _: self.covariance.copy())
    monkeypatch.setattr(Belief, "band", belief.band)
    readings = readings_of(belief, MOTION, 1.5)
    wandering = Term(belief.space.library.any_torque.columns, np.full(7, 0.01))
    single = belief = filtered(belief.with_term(wandering), readings[:-8])
    block, scores = innovate(belief, readings[-8:]), []
    for reading in readings[-8:]:
        step = innovate(single, [reading])
        single, scores = step.belief, [*scores, *step.scores]
    np.testing.assert_allclose(block.scores, scores, atol=1e-6)
    np.testing.assert_allclose(block.belief.mean, single.mean, atol=1e-7)
    np.testing.assert_allclose(block.belief.covariance, single.covariance, atol=1e-9)


def test_ruling_a_cause_out_leaves_the_belief_that_never_held_it(belief):
    readings, term = readings_of(belief, MOTION, 2.0), Term(belief.space.library.load.columns)
    held, plain = filtered(belief.with_term(term), readings), filtered(belief, readings)
    ruled_out = held.given(held.block(term), Gaussian(np.zeros(10), np.zeros((10, 10))))
    np.testing.assert_allclose(ruled_out.without([term]).mean, plain.mean, atol=2e-3)


def test_an_indefinite_covariance_skips_the_row_and_is_repaired(belief):
    readings = readings_of(belief, MOTION, 1.0)
    broken = innovate(replace(belief, covariance=-np.eye(len(belief.mean))), readings[:1])
    assert broken.skipped and np.array_equal(broken.belief.mean, belief.mean)
    assert not innovate(broken.belief, readings[1:2]).skipped


def test_retuning_whitens_the_innovations_of_a_mistuned_filter():
    rng, retuner = np.random.default_rng(3), Retuner(1)
    truth = estimate = variance = 0.0
    scores = []
    for _ in range(6000):
        truth += rng.normal()
        white, process = np.ravel(retuner.factors(1.0)) * [1.0, 0.02]  # 50 times too low
        variance += process
        error, spread = truth + rng.normal() - estimate, np.sqrt(variance + white)
        estimate += variance / spread**2 * error
        variance *= white / spread**2
        retuner = retuner.updated(np.array([[error / spread]]), np.ones(1))
        scores.append(error / spread)
    assert np.corrcoef(scores[:60], scores[1:61])[0, 1] > 0.3
    assert abs(np.corrcoef(scores[3000:-1], scores[3001:])[0, 1]) < 0.1


def test_a_minute_at_rest_does_not_shrink_the_inertias(belief):
    vague = filtered(belief.loosened(np.arange(70), 0.05), readings_of(belief, Rest(ARM.home), 60))
    row = readings_of(belief, MOTION, 1.0)[5].step.row
    inertial = row.regressor[0][0] @ (vague.mean - belief.mean)[:112]  # joint 1 has no gravity
    assert abs(inertial) < 0.1 * abs(row.torque[0, 0])
