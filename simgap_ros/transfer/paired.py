"""The real mean of an outcome from few real trials, with the twin as a control variate."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from simgap_ros.arrays import Array
from simgap_ros.errors import InputError
from simgap_ros.transfer.certificates import check_confidence

LEAST_PAIRS = 8  # fewer cannot fix a slope and its error
_RESAMPLES = 2000
_MOST_RESAMPLED = 5000  # pairs in a resample, which bounds the time on any table
_BATCH = 1_000_000  # resampled values held at once
_FLAT = 1e-12  # of the twin outcomes' variance: below it a resample has no slope


@dataclass(frozen=True)
class PairedEstimate:
    mean: float
    interval: tuple[float, float]
    standard_error: float
    real_only_mean: float
    twin_only_mean: float  # biased, however many runs it has
    correlation: float
    pairs: int
    twin_runs: int  # the paired ones included
    trials_saved: float  # real trials that the same precision would have taken in addition


def paired_estimate(
    real: ArrayLike, twin: ArrayLike, twin_only: ArrayLike, confidence: float = 0.95
) -> PairedEstimate:
    """`real[i]` and `twin[i]` are outcomes of one task; `twin_only` are of more tasks, drawn alike.

    The interval is a symmetric studentised bootstrap, and never narrower than Student's.
    """
    check_confidence(confidence)
    y, x, more = (np.asarray(values, dtype=float) for values in (real, twin, twin_only))
    _check(y, x, more)
    runs = np.concatenate([x, more])
    # Standardised, the twin's outcomes give sums of squares that do not cancel.
    x, more = ((values - runs.mean()) / (runs.std() or 1.0) for values in (x, more))
    share = len(more) / len(runs)
    twin_mean = more.mean() if len(more) else 0.0
    twin_variance = (1.0 / len(more)) if len(more) else 0.0
    mean, error = map(float, controlled_mean(y, x, twin_mean, twin_variance, share))
    student = float(stdtrit(len(y) - 2, 0.5 + 0.5 * confidence))
    reach = error * max(student, _bootstrap_quantile(y, x, twin_variance, share, confidence))
    correlation = float(np.corrcoef(y, x)[0, 1]) if np.ptp(x) > 0.0 else 0.0
    # A sample's squared correlation is too large by chance; this is its adjusted form.
    explained = max(1.0 - (1.0 - correlation**2) * (len(y) - 1) / (len(y) - 2), 0.0)
    return PairedEstimate(
        mean=mean,
        interval=(mean - reach, mean + reach),
        standard_error=error,
        real_only_mean=float(y.mean()),
        twin_only_mean=float(runs.mean()),
        correlation=correlation,
        pairs=len(y),
        twin_runs=len(runs),
        trials_saved=equivalent_trials(explained**0.5, len(y), len(runs)) - len(y),
    )


def equivalent_trials(correlation: float, pairs: int, twin_runs: int) -> float:
    """The number of real trials alone whose mean has the variance σ²((1 − ρ²)/n + ρ²/N)."""
    return 1.0 / ((1.0 - correlation**2) / pairs + correlation**2 / twin_runs)


def best_twin_runs(correlation: float, cost_ratio: float) -> float | None:
    """Twin runs for each real trial that spend a budget best; None where the twin does not pay.

    N/n = |ρ| / √((1 − ρ²) r), where `cost_ratio` r is the cost of a twin run over a real trial's.
    """
    if abs(correlation) <= 2.0 * cost_ratio**0.5 / (1.0 + cost_ratio) or cost_ratio >= 1.0:
        return None
    unexplained = max(1.0 - correlation**2, np.finfo(float).eps)
    return float(abs(correlation) / np.sqrt(unexplained * cost_ratio))


def controlled_mean(
    real: Array, twin: Array, twin_mean: Array | float, twin_variance: float, share: float
) -> tuple[Array, Array]:
    """The estimate and its standard error, over the last axis, for twin outcomes of unit variance.

    It is the mean of yᵢ − s β₋ᵢ (xᵢ − μ), for real outcomes y, twin outcomes x and the `share` s.
    `twin_mean` μ and `twin_variance` describe the mean of the unpaired runs, which are that share
    of all twin runs. The slope β₋ᵢ of the other trials does not depend on trial i, so the estimate
    is exactly unbiased, as one with a common slope is not.
    """
    count = real.shape[-1]
    y, x = (values - values.mean(axis=-1, keepdims=True) for values in (real, twin))
    products, squares = (
        terms.sum(axis=-1, keepdims=True) - terms * count / (count - 1) for terms in (x * y, x * x)
    )
    slopes = share * np.where(squares > _FLAT, products, 0.0) / np.maximum(squares, _FLAT)
    corrected = real - slopes * (twin - np.asarray(twin_mean)[..., None])
    variance = corrected.var(axis=-1, ddof=1) / count + slopes.mean(axis=-1) ** 2 * twin_variance
    return corrected.mean(axis=-1), np.sqrt(variance)


def _bootstrap_quantile(
    real: Array, twin: Array, twin_variance: float, share: float, confidence: float
) -> float:
    """The quantile of |mean* − mean| / error*, over resamples whose true means are the sample's.

    A large table gives resamples of m of its n pairs. Their ratio lies further from normal than
    that of all n, so the interval errs on the wide side.
    """
    size = min(len(real), _MOST_RESAMPLED)
    twin_variance *= len(real) / size
    true_mean, true_twin_mean, least_error = real.mean(), twin.mean(), _FLAT * real.std()
    rng, ratios = np.random.default_rng(0), []
    batch = min(max(_BATCH // size, 1), _RESAMPLES)
    for _ in range(0, _RESAMPLES, batch):
        picks = rng.integers(len(real), size=(batch, size))
        twin_means = rng.normal(true_twin_mean, twin_variance**0.5, batch)
        means, errors = controlled_mean(real[picks], twin[picks], twin_means, twin_variance, share)
        varied = np.ptp(real[picks], axis=1) > 0.0
        ratios.append(np.abs(means - true_mean)[varied] / errors[varied].clip(min=least_error))
    return float(np.quantile(np.concatenate(ratios), confidence))


def _check(real: Array, twin: Array, twin_only: Array) -> None:
    if real.ndim != 1 or twin_only.ndim != 1 or real.shape != twin.shape or len(real) < LEAST_PAIRS:
        raise InputError(
            f"There are {real.size} real outcomes, and {twin.size} twin outcomes paired with them.",
            f"Run at least {LEAST_PAIRS} tasks on both the arm and the twin.",
        )
    if not all(np.abs(values).max(initial=0.0) < 1e100 for values in (real, twin, twin_only)):
        raise InputError("An outcome is not a finite number.", "Give a figure for every trial.")
    if np.ptp(real) == 0.0:
        raise InputError(
            "All real outcomes are the same, so they give no interval.",
            "For pass-or-fail trials use a certificate: give a column 'failed'.",
        )
