from itertools import combinations, product

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from simgap_ros.calibration.sapc.equations import PERIOD, Equations
from simgap_ros.calibration.sapc.grams import Grams
from simgap_ros.calibration.sapc.selection import ENTRY_COST, SIZES, GroupPrior, rank_supports
from simgap_ros.calibration.sapc.whitening import EquationNoise, learn_noise, whiten
from simgap_ros.gaussian import posterior


def moving(design, target):
    count = len(target)
    zeros = np.zeros(count, int)
    time = PERIOD * np.arange(count)
    return Equations(
        time, zeros, design, target, 0 * target, time[:, None], zeros + 1.0, 0 * target, 0 * target
    )


def test_the_search_finds_the_support_that_exhaustive_evidence_does():
    rng = np.random.default_rng(1)
    design = rng.normal(size=(30, 8))
    design[:, 2:4] = design[:, :2] + 0.3 * design[:, 2:4]  # b is nearly an alias of a
    target = design @ [3, -2, 0, 0, 0, 0, 2, 2] + rng.normal(size=30)
    priors = {name: GroupPrior(2 * i + np.arange(2), np.eye(2)) for i, name in enumerate("abcd")}

    def score(sizes):
        parts = [size * design[:, priors[name].columns] for name, size in sizes.items()]
        covariance = np.eye(30) + sum(part @ part.T for part in parts)
        return multivariate_normal.logpdf(target, cov=covariance) - ENTRY_COST * len(sizes)

    candidates = [
        dict(zip(names, sizes, strict=True))
        for count in range(4)
        for names in combinations("abcd", count)
        for sizes in product(SIZES[5:8], repeat=count)
    ]
    best, found = (
        max(candidates, key=score),
        rank_supports(design.T @ design, design.T @ target, priors)[0],
    )
    assert found.sizes == pytest.approx(best)
    assert found.score == pytest.approx(score(best) - score({}))


def test_whitening_and_marginalising_are_generalised_least_squares():
    rng = np.random.default_rng(2)
    equations = moving(rng.normal(size=(40, 1, 4)), rng.normal(size=(40, 1)))
    noise = EquationNoise(*np.array([0.5, 1.0, 0.7, 0.0, 0.0])[:, None, None])
    nuisances = rng.normal(size=(4, 2))
    nothing = 0 * equations.target
    grams = Grams(
        whiten(equations, nothing, noise, equations[:0], nothing[:0]), nuisances, len(nuisances) - 1
    )

    design, lags = equations.design[:, 0], np.abs(np.subtract.outer(*[equations.time] * 2))
    covariance = (
        0.25 * np.eye(40) + np.exp(-lags / 0.7) + design @ nuisances @ (design @ nuisances).T
    )
    weighted = np.linalg.solve(covariance, design[:, :3]).T
    expected = np.linalg.solve(weighted @ design[:, :3] + np.eye(3), weighted @ equations.target)
    assert posterior(grams.gram, grams.moment, np.eye(3))[0] == pytest.approx(expected[:, 0])


def test_learnt_noise_whitens_a_slow_disturbance():
    rng, kept = np.random.default_rng(3), np.exp(-PERIOD / 1.0)
    slow = np.zeros((600, 1))
    for step in range(1, 600):
        slow[step] = kept * slow[step - 1] + 0.3 * np.sqrt(1 - kept**2) * rng.normal()
    equations = moving(np.zeros((600, 1, 2)), slow + 0.05 * rng.normal(size=(600, 1)))
    noise = learn_noise(equations, equations.target, np.zeros(1), None)
    white = whiten(equations, 0 * slow, noise, equations[:0], slow[:0])[:, 0, -1]
    assert noise.disturbance.item() == pytest.approx(0.3, rel=0.3)
    assert white.std() == pytest.approx(1.0, abs=0.05)
    assert abs(np.corrcoef(white[1:], white[:-1])[0, 1]) < 0.1
