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
        return Limits(np.sqrt(square), 0.0, np.inf)
    # On a logarithmic scale, since a series that happens to be small also looks steady.
    scale = max(square, np.finfo(float).tiny)
    high = square * np.exp(margin(error**2, RISK) / scale)
    low = square * np.exp(-margin(error**2, RISK / comparisons) / scale)
    largest_mean = abs(float(error.mean())) + margin(error, RISK)
    return Limits(np.sqrt(square), np.sqrt(low), max(np.sqrt(high), largest_mean))


def margin(series: Array, risk: float) -> float:
    """How far the true mean may lie beyond the series' own, on one side."""
    margins = []
    for count in _BATCHES:
        means = np.array([batch.mean() for batch in np.array_split(series, count)])
        margins.append(stdtrit(count - 1, 1.0 - risk) * means.std(ddof=1) / np.sqrt(count))
    return float(max(margins))


def overall(verdicts: Iterable[Verdict]) -> Verdict:
    seen = set(verdicts)
    if "fail" in seen:
        return "fail"
    return "pass" if seen == {"pass"} else "inconclusive"
