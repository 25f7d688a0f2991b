"""Draws from the fit's posterior, a Gaussian cut off at the bounds; and its intervals."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from simgap_ros.arrays import Array
from simgap_ros.drives.parameters import LOGARITHMIC, bounds, figures_of
from simgap_ros.drives.servo import PER_JOINT, SHARED
from simgap_ros.twin.summary import Z_95

Intervals = dict[str, Array]  # 95 %, by figure: (joints, 2) or (2,). "latency" is delay plus lag
_SWEEPS = 20
_DRAWS = 1000


@dataclass(frozen=True, eq=False)
class Posterior:
    """Of the fitted vector, up to the end of its figures."""

    best: Array
    centre: Array  # of the Gaussian, which may lie beyond a bound
    covariance: Array

    @property
    def joints(self) -> int:
        return (len(self.best) - len(SHARED)) // len(PER_JOINT)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Figures (count, entries), by Gibbs sampling in coordinates in which they are white."""
        lower, upper = (ends[: len(self.best)] for ends in bounds(self.joints, 0))
        order = np.argsort(np.isinf(lower), kind="stable")
        size, spread = int(np.isfinite(lower).sum()), np.sqrt(np.diag(self.covariance))[order]
        correlation = self.covariance[np.ix_(order, order)] / np.outer(spread, spread)
        root = spread[:, None] * np.linalg.cholesky(correlation + 1e-12 * np.eye(len(order)))
        bounded, inner = order[:size], root[:size, :size]
        low, high = (ends[bounded] - self.centre[bounded] for ends in (lower, upper))
        inset = 0.1 * np.diag(inner)
        start = np.clip((self.best - self.centre)[bounded], low + inset, high - inset)
        white = rng.standard_normal((count, len(order)))
        white[:, :size] = np.linalg.solve(inner, start)
        for axis in np.tile(np.arange(size), _SWEEPS):
            white[:, axis], moved = 0.0, inner[:, axis] != 0.0
            rest = white[:, :size] @ inner[moved].T
            ends = np.array([low[moved] - rest, high[moved] - rest]) / inner[moved, axis]
            white[:, axis] = _truncated(ends.min(0).max(1), ends.max(0).min(1), rng)
        vectors = self.centre + (white @ root.T)[:, np.argsort(order)]
        return figures_of(np.clip(vectors, lower, upper), self.joints)

    def intervals(self) -> Intervals:
        n, best = self.joints, figures_of(self.best, self.joints)
        drawn, own = self.draw(_DRAWS, np.random.default_rng(0)), len(PER_JOINT) * n
        drawn, best = (np.hstack([x, x[..., [own]] + x[..., [own + 1]]]) for x in (drawn, best))
        # At a corner of the bounds the draws lie all to one side of the best fit, so both count.
        centres = np.sort([drawn.mean(axis=0), best], axis=0)
        lower, upper = np.hstack([np.array(bounds(n, 0))[:, : len(self.best)], [[0.0], [np.inf]]])
        ends = np.clip(centres + np.outer([-Z_95, Z_95], drawn.std(axis=0)), lower, upper).T
        ends[: LOGARITHMIC * n] = np.exp(ends[: LOGARITHMIC * n])
        parts = [*ends[:own].reshape(-1, n, 2), *ends[own:]]
        return dict(zip((*PER_JOINT, *SHARED, "latency"), parts, strict=True))


def _truncated(low: Array, high: Array, rng: np.random.Generator) -> Array:
    """Standard normal draws between two ends, worked out in the lower tail, which is exact."""
    side = np.where(low > -high, -1.0, 1.0)
    near, share = np.sort([side * low, side * high], axis=0), rng.uniform(1e-12, 1.0, len(low))
    chance = np.logaddexp(log_ndtr(near[0]) + np.log1p(-share), log_ndtr(near[1]) + np.log(share))
    return np.asarray(side * ndtri_exp(chance))
