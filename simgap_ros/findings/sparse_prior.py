"""The likeliest prior under which only a few groups of coefficients have changed.

Free coefficients imitate nine tenths of a wrist's delay. But to imitate it, several groups must
change together and by just the right amounts, and the marginal likelihood charges for that.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from simgap_ros.arrays import Array, Indices

_WIDTHS = 10.0 ** np.arange(-4.0, 0.1, 0.5)  # of a group's prior, over the wide one's
_CHANGE_COST = 2.5  # natural logarithm of the odds against a change of one group, of one width
_SWEEPS = 4


@dataclass(frozen=True, eq=False)
class Prior:
    widths: Array  # of each column
    log_likelihood: float  # marginal, less the cost of the groups that have changed


class SparsePriors:
    """For the normal equations of columns whose wide prior is standard normal.

    A column in no group keeps the width that it starts with.
    """

    def __init__(self, gram: Array, score: Array, groups: list[Indices]) -> None:
        self._gram, self._score, self._groups = gram, score, groups
        self._grouped = np.concatenate(groups)

    def likeliest(self, start: Array) -> Prior:
        """A local best. Unchanged groups share one width, since no twin is exact."""
        widths = self._swept(start, _WIDTHS[0])
        floor = max(_WIDTHS[::2], key=lambda each: self._judged(widths, each).log_likelihood)
        return self._judged(widths if floor == _WIDTHS[0] else self._swept(widths, floor), floor)

    def posterior(self, widths: Array) -> tuple[Array, Array]:
        """Mean and covariance, in units of the widths."""
        covariance = cho_solve(self._factor(widths), np.eye(len(widths)), check_finite=False)
        return covariance @ (widths * self._score), covariance

    def _factor(self, widths: Array) -> tuple[Array, bool]:
        precision = self._gram * np.outer(widths, widths) + np.eye(len(widths))
        return cho_factor(precision, check_finite=False)

    def _judged(self, widths: Array, floor: float) -> Prior:
        widths = widths.copy()
        widths[self._grouped] = np.maximum(widths[self._grouped], floor)
        factor, score = self._factor(widths), widths * self._score
        fitted = 0.5 * score @ cho_solve(factor, score) - np.log(np.diag(factor[0])).sum()
        changed = sum(widths[group[0]] > floor for group in self._groups)
        return Prior(widths, float(fitted - _CHANGE_COST * changed))

    def _swept(self, start: Array, floor: float) -> Array:
        """Give each group in turn its likeliest width, until none moves."""
        widths, choices = start.copy(), _WIDTHS[floor <= _WIDTHS]
        for _ in range(_SWEEPS):
            before, (mean, covariance) = widths.copy(), self.posterior(widths)
            for group in self._groups:
                variances, axes = np.linalg.eigh(covariance[np.ix_(group, group)])
                information = np.maximum(1.0 / variances - 1.0, 0.0)
                score, ratios = axes.T @ mean[group] / variances, choices / widths[group[0]]
                spread = 1.0 + np.outer(ratios**2, information)
                fitted = 0.5 * np.sum(np.outer(ratios, score) ** 2 / spread - np.log(spread), 1)
                best = int(np.argmax(fitted - _CHANGE_COST * (choices > floor)))
                if choices[best] != widths[group[0]]:
                    widths[group] = choices[best]
                    mean, covariance = self.posterior(widths)
            if np.array_equal(before, widths):
                break
        return widths
