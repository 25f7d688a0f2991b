"""A regression of torque residuals that learns its own coloured noise.

Each joint's rows are weighted in time, then taken to cosine coefficients, where stationary noise is
nearly independent. The noise's spectrum is fitted with the coefficients by marginal likelihood, so
a slow misfit that merely resembles a fault earns little evidence.

This noise model stands beside that of `noise`, which is learnt once at commissioning: here there
may be no baseline, and each rival fault must be judged under the noise that it leaves.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np

from simgap_ros.arrays import Array, Indices, Mask
from simgap_ros.gaussian import log_evidence_by_scale
from simgap_ros.signals.rows import ROW_PERIOD

_TOP_FREQUENCY = 6.0  # Hz; the rows' own filter leaves little above it
_ROLL_OFF = 7.3  # Hz, at which that filter passes 1/e of the power
_CORNER = 0.2  # Hz, below which a slow misfit's spectrum is flat
_MOTION_BAND = 1.0  # Hz
_LONGEST_PIECE = 400  # rows transformed together
_QUIETEST = 5e-3  # N m in a row; without noise, the filters' own errors would be named as faults
# Misfit over the noise floor. Noise alone gives up to 2, and real arms give tens to hundreds.
_QUIET_JOINT = 30.0
_QUIET_ARM = 3.0  # for the median joint
_NOISE_PASSES = 3  # between the coefficients and the spectrum


@dataclass(frozen=True, eq=False)
class Fit:
    """The posterior of coefficients whose prior is standard normal."""

    design: Array  # (joints, frequencies, coefficients)
    mean: Array
    covariance: Array
    noise: Array  # (joints, frequencies) variances
    slow: Mask  # (frequencies,)
    log_likelihood: float  # marginal, up to a constant

    @property
    def floor(self) -> Array:
        """Each joint's noise where its spectrum is lowest."""
        return self.noise.min(axis=1)

    @property
    def misfit(self) -> Array:
        """Each joint's mean power beyond that floor, in the band of the motion itself."""
        return self.noise[:, self.slow].mean(axis=1) - self.floor

    def misfit_left(self, before: Fit) -> Array:
        """What remains of an earlier fit's misfit, even where it now passes for noise."""
        return self.misfit + np.maximum(self.floor - before.floor, 0.0)

    @property
    def quiet(self) -> bool:
        """Whether the leftover is little more than noise.

        The fit can absorb the misfit of a joint that gravity loads, so one joint proves nothing.
        """
        return self.mostly_quiet and bool(np.all(self.misfit <= _QUIET_JOINT * self.floor))

    @property
    def mostly_quiet(self) -> bool:
        return bool(np.median(self.misfit / self.floor) <= _QUIET_ARM)


class Regression:
    """Columns and targets have shape (rows, joints, ...), as do the weights."""

    def __init__(self, target: Array, weights: Array, segment: Indices) -> None:
        self._weights = weights
        starts = np.flatnonzero(np.diff(segment, prepend=segment[0] - 1))
        self._pieces = [
            slice(piece[0], piece[-1] + 1)
            for run in np.split(np.arange(len(segment)), starts[1:])
            for piece in np.array_split(run, -(-len(run) // _LONGEST_PIECE))
        ]
        self._bases = [_cosines(piece.stop - piece.start) for piece in self._pieces]
        frequency = np.concatenate([frequency for _, frequency in self._bases])
        self._spectra, self._slow = _spectra(frequency), frequency < _MOTION_BAND
        self._target = self.transform(target[..., None])[..., 0]

    def transform(self, columns: Array) -> Array:
        weighted = np.moveaxis(columns * self._weights[..., None], 1, 0)
        pairs = zip(self._bases, self._pieces, strict=True)
        return np.concatenate([basis @ weighted[:, piece] for (basis, _), piece in pairs], axis=1)

    def fit(self, design: Array, noise: Array | None = None) -> Fit:
        """Alternate between the coefficients and the noise, from a first guess of the latter."""
        if noise is None:
            upper = self._target[:, ~self._slow]
            noise = np.maximum(np.mean(upper**2, axis=1), _QUIETEST**2)[:, None] * self._spectra[0]
        fit = self.solve(design, noise)
        for _ in range(_NOISE_PASSES):
            fit = self.solve(design, self._likeliest_noise(fit))
        return fit

    def solve(self, design: Array, noise: Array) -> Fit:
        """For the design A and the target y, both whitened, and coefficients x ~ N(0, I):

        P = AᵀA + I,  x = P⁻¹Aᵀy,  log p(y) = −(‖y − Ax‖² + ‖x‖² + log|P| + Σ log noise) / 2.
        """
        matrix, target = self._whitened(design, noise)
        precision = matrix.T @ matrix + np.eye(design.shape[2])
        root = np.linalg.cholesky(precision)
        inverse_root = np.linalg.inv(root)
        mean = inverse_root.T @ (inverse_root @ (matrix.T @ target))
        misfit = np.sum((target - matrix @ mean) ** 2) + mean @ mean + np.log(noise).sum()
        log_likelihood = -0.5 * misfit - np.log(np.diag(root)).sum()
        return Fit(
            design, mean, inverse_root.T @ inverse_root, noise, self._slow, float(log_likelihood)
        )

    def normal_equations(self, design: Array, noise: Array) -> tuple[Array, Array]:
        """The whitened design's Gram matrix, and its product with the target."""
        matrix, target = self._whitened(design, noise)
        return matrix.T @ matrix, matrix.T @ target

    def screen(self, fit: Fit, columns: list[Array]) -> list[tuple[Array, float]]:
        """For each block of further columns, its estimate and its evidence with the noise held.

        With whitened columns B, S = I + BᵀB − BᵀA P⁻¹AᵀB and s = Bᵀ(y − Ax), the estimate is S⁻¹s
        and the evidence (sᵀS⁻¹s − log|S|) / 2.
        """
        scale = fit.noise[..., None] ** -0.5
        extra = self.transform(np.concatenate(columns, axis=2)) * scale
        extra = extra.reshape(-1, extra.shape[2])
        cross = (fit.design * scale).reshape(len(extra), -1).T @ extra
        absorbed = fit.covariance @ cross
        score = extra.T @ ((self._target - fit.design @ fit.mean) * scale[..., 0]).ravel()
        results, start = [], 0
        for block in columns:
            own = slice(start, start := start + block.shape[2])
            information = extra[:, own].T @ extra[:, own] - cross[:, own].T @ absorbed[:, own]
            values, axes = np.linalg.eigh(information)
            along = score[own] @ axes
            evidence = log_evidence_by_scale(values, along, np.ones(1)).item()
            results.append((axes @ (along / (1.0 + np.maximum(values, 0.0))), evidence))
        return results

    def _whitened(self, design: Array, noise: Array) -> tuple[Array, Array]:
        scale = noise**-0.5
        matrix = (design * scale[..., None]).reshape(-1, design.shape[2])
        return matrix, (self._target * scale).ravel()

    def _likeliest_noise(self, fit: Fit) -> Array:
        """Each joint's spectrum by restricted likelihood: what the fit absorbed does not count.

        For a shape S and the freedom f = 1 − leverage of each frequency, the level is
        ℓ = Σ(r²/S) / Σf, and the best shape minimises Σ f·ln(ℓ·S).
        """
        leverage = np.sum(fit.design @ fit.covariance * fit.design, axis=2) / fit.noise
        freedom = np.clip(1.0 - leverage, 1e-3, 1.0)
        power = (self._target - fit.design @ fit.mean) ** 2
        count = freedom.sum(axis=1, keepdims=True)
        level = np.maximum(power @ (1.0 / self._spectra).T / count, _QUIETEST**2)
        best = np.argmin(count * np.log(level) + freedom @ np.log(self._spectra).T, axis=1)
        return level[np.arange(len(best)), best, None] * self._spectra[best]


@lru_cache(maxsize=8)
def _cosines(length: int) -> tuple[Array, Array]:
    """The orthonormal cosine transform up to the top frequency, and its frequencies in Hz."""
    order = np.arange(int(2.0 * _TOP_FREQUENCY * ROW_PERIOD * length) + 1)
    basis = np.cos(np.pi * np.outer(order, np.arange(length) + 0.5) / length)
    frequency = order / (2.0 * ROW_PERIOD * length)
    return basis / np.linalg.norm(basis, axis=1, keepdims=True), frequency


def _spectra(frequency: Array) -> Array:
    """Shapes of noise, the white one first: plus a slow misfit, plus differentiated positions."""
    slow = 1.0 / (1.0 + (frequency / _CORNER) ** 2)
    misfits = [0.0 * slow, *(10.0**p * slow for p in np.arange(0.0, 5.1, 0.5))]
    misfits += [10.0**p * slow**2 for p in np.arange(1.0, 7.1, 0.5)]
    fast = [share * (frequency / _TOP_FREQUENCY) ** 4 for share in (0.0, 3.0, 15.0, 100.0)]
    shapes = np.array([1.0 + low + high for low, high in product(misfits, fast)])
    return shapes * np.exp(-((frequency / _ROLL_OFF) ** 2))
