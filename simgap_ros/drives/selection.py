"""Choose among the controller's structures by their evidence, and refuse a loop that none fits."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.drives.fit import Fit, Problem
from simgap_ros.drives.parameters import SHORTEST_LAG, Known, lag_as_delay
from simgap_ros.drives.servo import Structure

_TIED = 3.0  # in the log evidence
_HOPELESS = (1000.0, 100.0, 30.0, _TIED)  # after each round of reweighting
_INERTIA_PRICE = 20.0  # clean sensors cannot tell its feed-forward from stiffer gains


def select(problem: Problem, known: Known) -> tuple[list[Fit], Array]:
    """The best fit and those that tie with it, and their weights."""
    weights = problem.first_weights()
    fits = [
        problem.solve(each, problem.prior.start, weights) for each in _structures(problem, known)
    ]
    for hopeless in _HOPELESS:
        weights = problem.weights(max(fits, key=_score))
        fits = [problem.solve(fit.structure, fit.vector, weights) for fit in fits]
        fits.sort(key=_score, reverse=True)
        fits = [fit for fit in fits if _score(fits[0]) - _score(fit) < hopeless]
    if known.delay is None and problem.timing(fits[0])[1] < SHORTEST_LAG:
        problem.prior = problem.prior.without_lag(problem.joints)
        fits = [
            problem.solve(fit.structure, lag_as_delay(fit.vector, problem.joints), weights)
            for fit in fits
        ]
    return fits, weights


def coupling(problem: Problem, fit: Fit, weights: Array) -> float:
    """The share of the residual that the other joints' errors explain, in the median joint.

    A joint-space controller gives a joint no torque for another's error. A Cartesian one does.
    """
    given, shares = problem.equations, []
    u, du = given.target(fit.structure.held, *problem.timing(fit))[:2]
    errors = np.hstack([u - given.position, fit.structure.feedforward * du - given.velocity])
    own = np.dstack([given.acceleration, given.velocity, given.sliding, np.ones_like(u)])
    for joint, (residual, weight) in enumerate(zip(fit.residual[0], weights[0], strict=True)):
        columns = np.hstack([own[:, joint], errors[:, np.arange(2 * len(u.T)) % len(u.T) != joint]])
        columns, residual = columns * np.sqrt(weight)[:, None], residual * np.sqrt(weight)
        left = residual - columns @ np.linalg.lstsq(columns, residual, rcond=None)[0]
        freedom = max(1.0 - columns.shape[1] / len(left), 1e-9)
        shares.append(1.0 - (left @ left) / (freedom * (residual @ residual) + 1e-300))
    return float(np.median(shares))


def _structures(problem: Problem, known: Known) -> Sequence[Structure]:
    feedforward = (True, False) if known.feedforward is None else (known.feedforward,)
    return [
        Structure(velocity, gravity, inertia, held)
        for velocity, gravity, inertia, held in product(
            feedforward, (True, False), (False, True), problem.equations.target_spectra
        )
        if not inertia or (velocity and gravity and problem.equations.unmodelled.any())
    ]


def _score(fit: Fit) -> float:
    return fit.log_evidence - _INERTIA_PRICE * fit.structure.inertia_feedforward
