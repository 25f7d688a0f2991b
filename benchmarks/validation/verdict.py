"""How often a twin passes or fails near its tolerance, when its error is correlated."""

from __future__ import annotations

import numpy as np
from scipy.signal import lfilter

from benchmarks.validation.common import print_table
from simgap_ros.arrays import Array
from simgap_ros.signals.rows import ROW_PERIOD
from simgap_ros.validation.verdict import rms_limits

_RUNS = 200  # for each seed
_DURATION = 20.0  # s
_JOINTS = 7  # which share the risk of a wrong failure
_CASES = ((1.02, "pass"), (0.98, "fail"), (0.5, "pass"), (2.0, "fail"))


def run(seeds: range) -> None:
    rng, rows = np.random.default_rng(seeds.start), []
    for correlation_time in (0.2, 1.0, 3.0):
        for bias in (0.0, 0.9):
            errors = correlated_errors(rng, _RUNS * len(seeds), correlation_time, bias)
            limits = [rms_limits(error, _JOINTS) for error in errors]
            shares = [
                np.mean([each.verdict(1.0 / ratio) == verdict for each in limits])
                for ratio, verdict in _CASES
            ]
            rows.append([f"{correlation_time:g} s", bias, *(f"{100 * s:.1f} %" for s in shares)])
    cases = (f"{verdict.capitalize()} at {ratio:g}×" for ratio, verdict in _CASES)
    print_table(["Correlation time", "Bias over RMS", *cases], rows)


def correlated_errors(
    rng: np.random.Generator, runs: int, correlation_time: float, bias: float
) -> Array:
    """Stationary series with a true RMS of 1: a bias plus first-order autoregressive noise."""
    memory = np.exp(-ROW_PERIOD / correlation_time)
    shocks = rng.standard_normal((runs, round(_DURATION / ROW_PERIOD)))
    shocks[:, 1:] *= np.sqrt(1.0 - memory**2)
    return bias + np.sqrt(1.0 - bias**2) * lfilter([1.0], [1.0, -memory], shocks)
