"""The closed form behind every test: a likelihood ratio mixed over a Gaussian size of change."""

from __future__ import annotations

import numpy as np

from simgap_ros.arrays import Array


def mixture_log_evidence(moments: Array) -> Array:
    """ln E for r = U·Δ + white noise with Δ ~ N(0, I), against Δ = 0.

    `moments` stacks (..., k + 1, k + 1) Gram matrices of [U, r]. With A = UᵀU and b = Uᵀr,
    E = det(I + A)^(−1/2) · exp(bᵀ(I + A)⁻¹b / 2).
    """
    size = moments.shape[-1]
    shifted = moments + np.eye(size)
    shifted[..., -1, -1] = 2.0 * shifted[..., -1, -1]  # unused below; keeps the factor real
    factor = np.linalg.cholesky(shifted)
    explained = factor[..., -1, :-1]
    pivots = np.diagonal(factor, axis1=-2, axis2=-1)[..., :-1]
    return 0.5 * (explained * explained).sum(axis=-1) - np.log(pivots.prod(axis=-1))


def log_sum(values: Array) -> float:
    top = float(values.max())
    return top + float(np.log(np.exp(values - top).sum())) if np.isfinite(top) else top


def square_root(covariance: Array) -> Array:
    """A factor F with F·Fᵀ = covariance, which may be singular."""
    values, vectors = np.linalg.eigh(covariance)
    return vectors * np.sqrt(np.maximum(values, 0.0))
