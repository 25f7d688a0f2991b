"""Choose among the controller's structures by their evidence, and refuse a loop that none fits."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.drives.equations import Equations
from simgap_ros.drives.fit import Fit, Problem
from simgap_ros.drives.parameters import Known, lag_as_delay
from simgap_ros.drives.servo import Structure

_STEPS = 5  # in a round; a wrong structure would take many more, for nothing
_TIED = 3.0  # in the log evidence
_HOPELESS = (1000.0, 100.0, 30.0, _TIED)  # after each round of reweighting
_SHORTEST_LAG = 0.01  # s; under the equations' window a shorter one is a delay
_SLOW_LOG = 0.015  # s between samples, from which each is likely a step of a policy
_PRICES = {  # −ln of a structure's prior odds
    "held": -10.0,  # so steps are taken as such, unless the delay would then be negative
    "inertia_feedforward": 2.0 * _TIED,  # clean sensors cannot tell it from stiffer gains
    "double_lag": 2.0 * _TIED,
    "gravity_compensation": -20.0,  # in one short move, a bias mimics the lack of it
}


def select(problem: Problem, known: Known) -> tuple[list[Fit], Array]:
    """The best fit and those that tie with it, and their weights."""
    weights = problem.first_weights()
    fits = [
        problem.solve(each, problem.prior.start, weights, _STEPS)
        for each in _structures(problem, known)
    ]
    for hopeless in _HOPELESS:
        weights = problem.weights(max(fits, key=_score))
        fits = [problem.solve(fit.structure, fit.vector, weights, _STEPS) for fit in fits]
        fits.sort(key=_score, reverse=True)
        fits = [fit for fit in fits if _score(fits[0]) - _score(fit) < hopeless]
    if known.delay is None and problem.timing(fits[0])[1] < shortest_lag(problem.equations):
        problem.prior = problem.prior.without_lag(problem.joints)
        fits = [replace(fit, vector=lag_as_delay(fit.vector, problem.joints)) for fit in fits]
    return [problem.solve(fit.structure, fit.vector, weights) for fit in fits], weights


def shortest_lag(equations: Equations) -> float:
    return max(_SHORTEST_LAG, 0.5 * equations.period)


def coupling(problem: Problem, fit: Fit, weights: Array) -> float:
    """The share of the residual that the other joints' errors explain, in the median joint.

    A joint-space controller gives a joint no torque for another's error. A Cartesian one does.
    """
    given, shares = problem.equations, []
    delay, lag = problem.timing(fit)
    u, du = given.target(delay, lag, fit.structure)[:2]
    errors = np.hstack([u - given.position, fit.structure.feedforward * du - given.velocity])
    own = np.dstack([given.acceleration, given.velocity, given.sliding, np.ones_like(u)])
    for joint, (residual, weight) in enumerate(zip(fit.residual[0], weights[0], strict=True)):
        columns = np.hstack([own[:, joint], errors[:, np.arange(2 * len(u.T)) % len(u.T) != joint]])
        columns, residual = columns * np.sqrt(weight)[:, None], residual * np.sqrt(weight)
        left = residual - columns @ np.linalg.lstsq(columns, residual, rcond=None)[0]
        freedom = max(1.0 - columns.shape[1] / len(left), 1e-9)
        shares.append(1.0 - (left @ left) / (freedom * (residual @ residual) + 1e-300))
    return float(np.median(shares))


def _structures(problem: Problem, known: Known) -> Iterator[Structure]:
    feedforward = (True, False) if known.feedforward is None else (known.feedforward,)
    for velocity, gravity in product(feedforward, (True, False)):
        yield Structure(velocity, gravity)
        if velocity and gravity and problem.equations.unmodelled.any():
            yield Structure(inertia_feedforward=True)
        if problem.equations.stepped:  # only steps show a lag's shape
            yield Structure(velocity, gravity, double_lag=True)
        if not velocity and problem.equations.period > _SLOW_LOG:
            yield Structure(velocity, gravity, held=True)


def _score(fit: Fit) -> float:
    prices = (price * getattr(fit.structure, name) for name, price in _PRICES.items())
    return fit.log_evidence - float(sum(prices))
