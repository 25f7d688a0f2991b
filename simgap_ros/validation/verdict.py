"""Pass, fail or inconclusive: an RMS error against a tolerance, from correlated samples."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from simgap_ros.arrays import Array
from simgap_ros.validation.result import Verdict

RISK = 0.05  # of passing a twin that is outside the tolerance, and of failing one inside it
_BATCHES = (4, 8, 16)  # the widest interval counts; few batches withstand the longest correlation
_MOST_CORRELATION = 0.8  # between batches; so few of them cannot show more
_FAILING_BATCHES = 6
_TINY = 1e-30
_BEYOND_LARGEST = 1.5  # times the largest error seen, above which no RMS is held possible
_FEWEST_SAMPLES = 32


@dataclass(frozen=True)
class Limits:
    rms: float
    low: float
    high: float

    def verdict(self, tolerance: float) -> Verdict:
        if self.high <= tolerance:
            return "pass"
        return "fail" if self.low > tolerance else "inconclusive"


def rms_limits(error: Array, comparisons: int = 1) -> Limits:
    """Confidence limits of the RMS of a correlated series, by batch means.

    `high` is within a tolerance only if the one-sided test of the mean square and the equivalence
    test of the mean both say so. Any one of `comparisons` may fail a twin: they share that risk.
    """
    square = float(np.mean(error**2)) if len(error) else 0.0
    if len(error) < _FEWEST_SAMPLES:
        return Limits(float(np.sqrt(square)), 0.0, np.inf)
    return Limits(float(np.sqrt(square)), _lower(error, RISK / comparisons), _upper(error))


def _upper(error: Array) -> float:
    widening, square = _widening(error), np.mean(error**2) + _TINY
    spread, drift = (
        widening * max(_margin(_means(series, count), RISK) for count in _BATCHES)
        for series in (error**2, error)
    )
    # On a logarithmic scale, since a series that happens to be small also looks steady.
    by_square = np.sqrt(square) * np.exp(0.5 * spread / square)
    by_mean = abs(error.mean()) + drift
    return float(min(max(by_square, by_mean), _BEYOND_LARGEST * np.abs(error).max()))


def _lower(error: Array, risk: float) -> float:
    batches = _means(error**2, _FAILING_BATCHES) + _TINY
    plain = batches.mean() * np.exp(-_margin(batches, risk) / batches.mean())
    # The geometric mean is never the larger, and one very bad batch does not widen its interval.
    geometric = np.exp(np.log(batches).mean() - _margin(np.log(batches), risk))
    return float(np.sqrt(max(plain, geometric)))


def _means(series: Array, count: int) -> Array:
    return np.array([batch.mean() for batch in np.array_split(series, count)])


def _margin(means: Array, risk: float) -> float:
    """t(n − 1, 1 − risk) · s / √n: how far the true mean may lie beyond that of n batches."""
    count = len(means)
    return float(stdtrit(count - 1, 1.0 - risk) * means.std(ddof=1) / np.sqrt(count))


def _widening(error: Array) -> float:
    """Batch means are too confident while the batches themselves are still correlated.

    The factor is √((1 + ρ) / (1 − ρ)), for the correlation ρ of neighbouring batches.
    """
    count = _BATCHES[-1]
    means = _means(error, count)
    spread = np.sum((means - means.mean()) ** 2)
    if spread == 0.0:
        return 1.0
    seen = 1.0 - 0.5 * np.sum(np.diff(means) ** 2) / spread
    # A short series understates its own correlation.
    correlation = float(np.clip(seen + (1.0 + 3.0 * seen) / count, 0.0, _MOST_CORRELATION))
    return float(np.sqrt((1.0 + correlation) / (1.0 - correlation)))


def overall(verdicts: Iterable[Verdict]) -> Verdict:
    seen = set(verdicts)
    if "fail" in seen:
        return "fail"
    return "pass" if seen == {"pass"} else "inconclusive"
