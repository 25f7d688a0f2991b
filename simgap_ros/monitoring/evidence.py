"""The closed form behind every test: a likelihood ratio mixed over a Gaussian size of change."""

from __future__ import annotations

import numpy as np

from simgap_ros.arrays import Array


def mixture_log_evidence(moments: Array, variance: Array | float = 1.0) -> Array:
    """ln E for r = U·Δ + white noise, with Δ ~ N(0, diag(variance)), against Δ = 0.

    `moments` is (k, k + 1, ...): [A, b] with A = UᵀU and b = Uᵀr, for a stack of problems on the
    last axes, and `variance` is (k, ...). With unit variance,
    E = det(I + A)^(−1/2) · exp(bᵀ(I + A)⁻¹b / 2). Eliminating one direction at a time over the
    whole stack is several times faster than LAPACK on each small matrix.
    """
    rest, variances = (
        moments,
        variance if isinstance(variance, np.ndarray) else [variance] * len(moments),
    )
    explained, determinant = np.zeros(moments.shape[2:]), np.ones(moments.shape[2:])
    for direction in variances:
        pivot = 1.0 + direction * rest[0, 0]
        weighted = rest[0, 1:] * (direction / pivot)
        explained += weighted[-1] * rest[0, -1]
        determinant *= pivot
        rest = rest[1:, 1:] - rest[1:, :1] * weighted
    return 0.5 * (explained - np.log(determinant))


def log_sum(values: Array) -> float:
    top = float(values.max())
    return top + float(np.log(np.exp(values - top).sum())) if np.isfinite(top) else top


def square_root(covariance: Array) -> Array:
    """A factor F with F·Fᵀ = covariance, which may be singular."""
    values, vectors = np.linalg.eigh(covariance)
    return vectors * np.sqrt(np.maximum(values, 0.0))
