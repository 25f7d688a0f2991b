"""The methods that the paper compares SAPC with. Each takes the same `Folds`."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np

from benchmarks.study.folds import RIDGE, Folds
from benchmarks.study.paper import Estimate, Groups, paper_sapc
from simgap_ros.arrays import Array
from simgap_ros.calibration.solver import solve_valid
from simgap_ros.model import inertia
from simgap_ros.twin.cones import lifted

_LOG_DET_WEIGHT = 1e-6  # (N m)² for each unit of divergence
_THINNEST = 0.05  # kg; the FR3's last link is so flat that no tool would be near it otherwise
_NEWTON_STEPS = 60
_PENALTIES = np.geomspace(1e-1, 1e-4, 7)  # N m, of the group lasso
_LASSO_STEPS = 600
_UNIT_MOMENTS = np.array([inertia.pseudo_inertia(unit) for unit in np.eye(10)])


def last_link_only(folds: Folds) -> Estimate:
    return _estimate(folds, folds.fit([folds.arm.layout.last_link]))


def dense(folds: Folds) -> Estimate:
    return _estimate(folds, folds.fit(list(folds.arm.layout.groups)))


def lmi(folds: Folds) -> Estimate:
    """Dense least squares with every pseudo-inertia positive semidefinite."""
    arm = folds.arm
    gram = folds.mean[:-1, :-1] + RIDGE * np.diag(folds.scale**2)
    count, columns = folds.counts.sum(), np.arange(arm.layout.size)
    change = solve_valid(arm, arm.nominal, count * gram, count * folds.mean[:-1, -1], columns)
    return _estimate(folds, change)


def log_det(folds: Folds) -> Estimate:
    """Dense, with each link held near the model by the log-determinant divergence."""
    arm, layout = folds.arm, folds.arm.layout
    links = [layout.link(index) for index in range(arm.joints)]
    bodies = [lifted(arm.nominal[link], _THINNEST) for link in links]
    anchors = [np.linalg.inv(inertia.pseudo_inertia(body)) for body in bodies]
    gram, change = folds.mean[:-1, :-1] + RIDGE * np.diag(folds.scale**2), np.zeros(layout.size)
    # Newton's method sticks to the cone's edge unless the weight comes down slowly.
    path = np.geomspace(1.0, _LOG_DET_WEIGHT, _NEWTON_STEPS)
    for weight in np.pad(path, (0, _NEWTON_STEPS // 4), mode="edge"):
        gradient, hessian = gram @ change - folds.mean[:-1, -1], gram.copy()
        for link, anchor in zip(links, anchors, strict=True):
            inverse = np.linalg.inv(inertia.pseudo_inertia((arm.nominal + change)[link]))
            turned = inverse @ _UNIT_MOMENTS
            gradient[link] += weight * np.einsum("ij,kji", anchor - inverse, _UNIT_MOMENTS)
            hessian[link, link] += weight * np.einsum("aij,bji", turned, turned)
        step = -np.linalg.solve(hessian, gradient)
        while not all(inertia.is_valid((arm.nominal + change + 1.2 * step)[at], 0) for at in links):
            step /= 2.0
        change += step
    return _estimate(folds, change)


def group_lasso(folds: Folds) -> Estimate:
    """With the penalty that predicts a left-out motion best."""
    paths = np.array([_lasso_path(folds, rest) for rest in folds.without_each])
    errors = [folds.errors(list(changes)).mean() for changes in paths.transpose(1, 0, 2)]
    return _estimate(folds, _lasso_path(folds, folds.mean)[np.argmin(errors)])


def _lasso_path(folds: Folds, products: Array) -> Array:
    """(penalties, coefficients), by ADMM on standardised columns, all penalties at once."""
    layout = folds.arm.layout
    gram, moment = folds.standardised(products, np.arange(layout.size))
    starts = [part.start for part in layout.groups.values()]
    widths = np.diff([*starts, layout.size])
    inverses = np.linalg.inv(gram + _PENALTIES[:, None, None] * np.eye(layout.size))
    sparse = dual = np.zeros((len(_PENALTIES), layout.size))
    for _ in range(_LASSO_STEPS):
        pull = moment + _PENALTIES[:, None] * (sparse - dual)
        wanted = (inverses @ pull[..., None])[..., 0] + dual
        norms = np.sqrt(np.add.reduceat(wanted**2, starts, axis=1)) + np.finfo(float).tiny
        sparse = wanted * np.repeat(
            np.maximum(norms - np.sqrt(widths), 0.0) / norms, widths, axis=1
        )
        dual = wanted - sparse
    return sparse / folds.scale


def bayesian(folds: Folds) -> Estimate:
    """The likeliest support under white noise and a unit normal prior on standardised columns."""
    layout, count = folds.arm.layout, folds.counts.sum() / folds.overlap
    everything = frozenset(layout.groups)
    noise = folds.errors([folds.fit(sorted(everything), ridge=1e-9)] * len(folds.counts)).mean()

    @cache
    def evidence(support: Groups) -> float:
        gram, moment = folds.standardised(folds.mean * count / noise, layout.columns(*support))
        precision = gram + np.eye(len(gram))
        return float(moment @ np.linalg.solve(precision, moment) - np.linalg.slogdet(precision)[1])

    support: Groups = frozenset()
    while True:
        moves = [support ^ {name} for name in sorted(everything)]
        moves += [support ^ {a, b} for a in sorted(support) for b in sorted(everything - support)]
        best = max(moves, key=evidence)
        if evidence(best) <= evidence(support):
            return Estimate(folds.fit(sorted(support), ridge=noise / count), support)
        support = best


def _estimate(folds: Folds, change: Array) -> Estimate:
    groups = folds.arm.layout.groups
    return Estimate(change, frozenset(name for name, at in groups.items() if change[at].any()))


RIVALS: dict[str, Callable[[Folds], Estimate]] = {
    "Last link only": last_link_only,
    "Dense least squares": dense,
    "Dense, pseudo-inertia LMI": lmi,
    "Dense, log-det to the model": log_det,
    "Group lasso": group_lasso,
    "Bayesian support selection": bayesian,
    "SAPC, the paper's settings": paper_sapc,
}
