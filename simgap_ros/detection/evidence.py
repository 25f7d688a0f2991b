"""The e-value of an alternative: a likelihood ratio, mixed over a Gaussian size of the change."""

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
    rest = moments.copy()
    pivots = np.einsum("ii...->i...", rest[:, :-1])  # a view
    pivots += 1.0 / variance
    for done in range(1, len(rest)):
        rest[done:, done:] -= rest[done:, done - 1, None] * (
            rest[done - 1, done:] / pivots[done - 1]
        )
    return 0.5 * (rest[:, -1] ** 2 / pivots - np.log(pivots * variance)).sum(axis=0)


def log_sum(values: Array) -> float:
    """ln Σ exp(values)."""
    top = float(values.max())
    return top + float(np.log(np.exp(values - top).sum())) if np.isfinite(top) else top
