"""The linear Gaussian model, which is behind every fit and every test.

    y = A·x + ε,    ε ~ N(0, I),    x = R·z,    z ~ N(0, I)

Data enter by the Gram matrix G = AᵀA and the moment m = Aᵀy alone. The root R shapes the prior, and
is the identity where none is given. Leading axes are stacks of problems.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from simgap_ros.arrays import Array

MEDIAN_SIZE = 0.6745  # of a standard normal variable: a robust deviation is a median size over this
SURE = 3.0  # standard deviations
VAST = 1e100  # on the diagonal, it gives a matrix that is bordered by m a factor that holds L⁻¹·m
_SINGULAR = 1e-12  # of a correlation matrix's eigenvalues


class Gaussian(NamedTuple):
    mean: Array
    covariance: Array

    def mapped(self, matrix: Array) -> Gaussian:
        """Of M·x: N(M·μ, M·Σ·Mᵀ)."""
        return Gaussian(matrix @ self.mean, matrix @ self.covariance @ matrix.T)

    @property
    def spread(self) -> float:
        """The first entry's standard deviation: of a load, its mass's."""
        return float(np.sqrt(max(self.covariance[0, 0], 0.0)))


def gram_of(columns: Array) -> Array:
    """AᵀA, with all axes but the last as rows. For A with y as its last column, it holds m too."""
    flat = columns.reshape(-1, columns.shape[-1])
    return flat.T @ flat


def posterior_covariance(gram: Array, root: Array | None = None) -> Array:
    """C = R·(I + RᵀG·R)⁻¹·Rᵀ."""
    if root is None:
        return np.linalg.inv(np.eye(gram.shape[-1]) + gram)
    return root @ posterior_covariance(root.T @ gram @ root) @ root.T


def posterior(gram: Array, moment: Array, root: Array | None = None) -> Gaussian:
    """x given y: N(C·m, C)."""
    covariance = posterior_covariance(gram, root)
    return Gaussian((covariance @ moment[..., None])[..., 0], covariance)


def narrowed(prior: Array, gram: Array) -> Array:
    """C = (I + P·G)⁻¹·P, for a prior that is given by its covariance P, which may be singular."""
    covariance = np.linalg.solve(np.eye(len(prior)) + prior @ gram, prior)
    return (covariance + covariance.T) / 2.0


def log_evidence(gram: Array, moment: Array) -> float:
    """ln p(y) − ln p(y | x = 0) = ½·mᵀ(I + G)⁻¹m − ½·ln det(I + G)."""
    bordered = np.block([[np.eye(len(gram)) + gram, moment[:, None]], [moment, VAST]])
    factor = np.linalg.cholesky(bordered)
    return float(0.5 * factor[-1, :-1] @ factor[-1, :-1] - np.log(factor.diagonal()[:-1]).sum())


def log_evidence_by_scale(information: Array, moment: Array, scales: Array) -> Array:
    """The same under each of the priors x ~ N(0, s²·I), as (..., scales).

    With G's eigenvalues λ (..., k), and m along its axes: ½·Σ (s²m² / (1 + s²λ) − ln(1 + s²λ)).
    """
    power = np.maximum(information, 0.0)[..., None] * scales**2
    return 0.5 * ((moment[..., None] * scales) ** 2 / (1.0 + power) - np.log1p(power)).sum(axis=-2)


def log_evidence_of_posterior(fitted: Gaussian, scales: Array) -> Array:
    """The same, from the posterior N(μ, C) under the scale 1: G = C⁻¹ − I and m = C⁻¹·μ."""
    variance, axes = np.linalg.eigh(fitted.covariance)
    variance = np.maximum(variance, _SINGULAR)
    return log_evidence_by_scale(1.0 / variance - 1.0, fitted.mean @ axes / variance, scales)


def log_density(miss: Array, covariance: Array) -> Array:
    """ln N(d; 0, S) = −½·(dᵀS⁻¹d + ln det S), up to a constant, for d (n, k) and S (n, k, k)."""
    weighted = np.linalg.solve(covariance, miss[..., None])[..., 0]
    return -0.5 * ((weighted * miss).sum(axis=-1) + np.linalg.slogdet(covariance)[1])


def root_of(covariance: Array) -> Array:
    """R with R·Rᵀ = Σ, and as many columns as Σ has rank, whatever the units of its entries."""
    scale = np.sqrt(np.maximum(np.diag(covariance), 0.0))
    inverse = np.divide(1.0, scale, out=np.zeros_like(scale), where=scale > 0.0)
    values, axes = np.linalg.eigh(covariance * np.outer(inverse, inverse))
    kept = values > _SINGULAR
    return scale[:, None] * axes[:, kept] * np.sqrt(values[kept])
