"""Certificates of a failure rate, from real pass-or-fail trials alone. No twin can shorten them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from scipy.special import betaincinv

from simgap_ros.errors import InputError

Verdict = Literal["pass", "fail", "inconclusive"]
GOOD_SHARE = 0.25  # of the limit: the rate that the sequential test should pass, unless told


@dataclass(frozen=True)
class Certificate:
    """A rate at or above the limit gets `pass` with a chance of at most 1 − confidence."""

    verdict: Verdict
    trials: int  # that the verdict rests on
    failures: int
    more_trials: int  # that would turn `inconclusive` into `pass`, if none of them fails


def failure_bound(failures: int, trials: int, confidence: float = 0.95) -> float:
    """Clopper–Pearson: the rate p with P(Binomial(trials, p) ≤ failures) = 1 − confidence.

    It bounds the true rate from above, for a number of trials that was fixed ahead.
    """
    check_confidence(confidence)
    if not 0 <= failures <= trials:
        raise InputError(f"{failures} of {trials} trials cannot fail.", "Check the counts.")
    if failures == trials:
        return 1.0
    return float(betaincinv(failures + 1, trials - failures, confidence))


def exact_certificate(
    failed: Sequence[bool], limit: float, confidence: float = 0.95
) -> Certificate:
    """Whether the rate is below `limit`. It holds only if the number of trials was fixed ahead."""
    _check_rates(limit, 0.0)
    trials, failures = len(failed), int(sum(failed))
    if failure_bound(failures, trials, confidence) <= limit:
        return Certificate("pass", trials, failures, 0)
    if 1.0 - failure_bound(trials - failures, trials, confidence) > limit:
        return Certificate("fail", trials, failures, 0)
    too_few, enough = trials, 2 * trials + 1
    while failure_bound(failures, enough, confidence) > limit:
        too_few, enough = enough, 2 * enough
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        passes = failure_bound(failures, middle, confidence) <= limit
        too_few, enough = (too_few, middle) if passes else (middle, enough)
    return Certificate("inconclusive", trials, failures, enough - trials)


def sequential_certificate(
    failed: Sequence[bool], limit: float, confidence: float = 0.95, good_rate: float | None = None
) -> Certificate:
    """Wald's test of `good_rate` against `limit`, which may be read after every trial.

    After k failures in n trials, L = k ln(good/limit) + (n − k) ln((1 − good)/(1 − limit)), and a
    verdict needs |L| ≥ −ln(1 − confidence).

    These are the thresholds of Ville's inequality, and it never forces a verdict at a last trial,
    so its errors stay within 1 − confidence whenever the trials stop. `fail` says that the rate is
    above `good_rate`.
    """
    check_confidence(confidence)
    good = GOOD_SHARE * limit if good_rate is None else good_rate
    _check_rates(limit, good)
    threshold = -math.log(1.0 - confidence)
    for_pass = math.log1p(-good) - math.log1p(-limit)
    for_failure = math.log(good / limit) if good > 0.0 else -math.inf
    evidence, failures = 0.0, 0
    for trials, failure in enumerate(failed, start=1):
        evidence += for_failure if failure else for_pass
        failures += bool(failure)
        if abs(evidence) >= threshold:
            return Certificate("pass" if evidence > 0.0 else "fail", trials, failures, 0)
    more = math.ceil((threshold - evidence) / for_pass)
    return Certificate("inconclusive", len(failed), failures, more)


def check_confidence(confidence: float) -> None:
    if not 0.5 < confidence < 1.0:
        raise InputError(f"The confidence is {confidence:g}.", "Give a share such as 0.95.")


def _check_rates(limit: float, good: float) -> None:
    if not (0.0 <= good < limit and 1e-9 <= limit < 1.0):
        raise InputError(
            f"The failure rate to certify is {limit:g}, and the good rate {good:g}.",
            "Give a share such as 0.05, and a good rate below it.",
        )
