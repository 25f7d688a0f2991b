"""The e-value of a bet: a likelihood ratio, mixed over a Gaussian size of the change."""

from __future__ import annotations

import numpy as np

from simgap_ros.arrays import Array


def mixture_log_evidence(moments: Array, variance: Array | float = 1.0) -> Array:
    """ln E for r = U·Δ + white noise, with Δ ~ N(0, diag(variance)), against Δ = 0.

    `moments` is (k, k + 1, ...): [A, b] with A = UᵀU and b = Uᵀr, for a stack of problems on the
    last axes, and `variance` is (k, ...). With unit variance,
    E = det(I + A)^(−1/2) · exp(bᵀ(I + A)⁻¹b / 2). Eliminating one direction at a time over the
    whole stack is several times faster than `gaussian.log_evidence` on each small matrix.
    """
    rest, explained, determinant = moments, 0.0, 1.0
    for direction in variance if isinstance(variance, np.ndarray) else [variance] * len(moments):
        first = rest[0]
        pivot = 1.0 + direction * first[0]
        weighted = first[1:] * (direction / pivot)
        explained, determinant = explained + weighted[-1] * first[-1], determinant * pivot
        if len(rest) > 1:
            rest = rest[1:, 1:] - rest[1:, :1] * weighted
    return 0.5 * (explained - np.log(determinant))


def log_sum(values: Array) -> float:
    top = float(values.max())
    return top + float(np.log(np.exp(values - top).sum())) if np.isfinite(top) else top
