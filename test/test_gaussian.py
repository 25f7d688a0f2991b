"""The linear Gaussian model against densities and conditionals that are written out in full."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from simgap_ros import gaussian

RNG = np.random.default_rng(0)
DESIGN, DATA, ROOT = RNG.normal(size=(9, 4)), RNG.normal(size=9) + 1.0, RNG.normal(size=(4, 2))
GRAM, MOMENT = DESIGN.T @ DESIGN, DESIGN.T @ DATA


def evidence_under(prior):
    changed = multivariate_normal(cov=np.eye(9) + DESIGN @ prior @ DESIGN.T)
    return changed.logpdf(DATA) - multivariate_normal(cov=np.eye(9)).logpdf(DATA)


def test_the_posterior_under_a_singular_prior_is_the_conditional_of_the_joint_distribution():
    prior = ROOT @ ROOT.T
    gain = prior @ DESIGN.T @ np.linalg.inv(np.eye(9) + DESIGN @ prior @ DESIGN.T)
    mean, covariance = gaussian.posterior(GRAM, MOMENT, ROOT)
    assert mean == pytest.approx(gain @ DATA)
    assert covariance == pytest.approx(prior - gain @ DESIGN @ prior)
    assert gaussian.narrowed(prior, GRAM) == pytest.approx(covariance)


def test_a_stack_of_problems_is_solved_one_by_one():
    means, _ = gaussian.posterior(np.array([GRAM, 2 * GRAM]), np.array([MOMENT, -MOMENT]), ROOT)
    assert means[1] == pytest.approx(gaussian.posterior(2 * GRAM, -MOMENT, ROOT).mean)


def test_every_form_of_the_evidence_is_the_ratio_of_two_densities():
    scales, (values, axes) = np.array([1.0, 0.1, 3.0]), np.linalg.eigh(GRAM)
    expected = [evidence_under(scale**2 * np.eye(4)) for scale in scales]
    assert gaussian.log_evidence(GRAM, MOMENT) == pytest.approx(expected[0])
    assert gaussian.log_evidence_by_scale(values, MOMENT @ axes, scales) == pytest.approx(expected)
    fitted = gaussian.posterior(GRAM, MOMENT)
    assert gaussian.log_evidence_of_posterior(fitted, scales) == pytest.approx(expected)


def test_densities_differ_as_scipys_do():
    misses, spreads = DESIGN[:2], np.array([GRAM, np.eye(4)])
    expected = [multivariate_normal(cov=s).logpdf(d) for d, s in zip(misses, spreads, strict=True)]
    assert np.diff(gaussian.log_density(misses, spreads)) == pytest.approx(np.diff(expected))


def test_a_root_keeps_the_rank_and_the_entries_in_small_units():
    units = np.array([[1e3], [1.0], [1e-9], [0.0]])
    covariance = (units * ROOT) @ (units * ROOT).T
    root = gaussian.root_of(covariance)
    assert root.shape == (4, 2)
    np.testing.assert_allclose(root @ root.T, covariance, rtol=1e-9)
