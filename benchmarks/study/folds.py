"""Ordinary least squares on one Gram matrix per motion: what the paper's methods work on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import lsq_linear
from scipy.signal import savgol_coeffs

from simgap_ros.arrays import Array, Indices, Mask
from simgap_ros.model.arm import Arm
from simgap_ros.model.regressor import regressor
from simgap_ros.signals.builder import build_rows
from simgap_ros.signals.samples import Samples

# The paper's settings.
RIDGE = 1e-4  # on standardised columns
_WINDOW, _ORDER, _EVERY = 101, 3, 5  # of the Savitzky–Golay filter, and the samples kept
_TRIM = 200  # samples at each end
_SLOWEST = 0.1  # rad/s
_STEP = 1e-3  # s
_HANN_OVERLAP = 4.0 / 3.0  # of the product's windows, which overlap by half


@dataclass(frozen=True, eq=False)
class Folds:
    arm: Arm
    products: Array  # (motions, coefficients + 1, coefficients + 1) of [regressor, residual]
    counts: Array  # equations in each
    overlap: float  # neighbouring equations that share their noise, and so count as one

    @cached_property
    def mean(self) -> Array:
        return self.products.sum(axis=0) / self.counts.sum()

    @cached_property
    def scale(self) -> Array:
        """Each column's RMS, or one where it is structurally zero."""
        rms = np.sqrt(np.diag(self.mean)[:-1])
        return np.where(rms > 1e-9, rms, 1.0)

    @cached_property
    def lowest(self) -> Array:
        """Of a change: half of each mass stays, and friction and armature are not negative."""
        layout, nominal = self.arm.layout, self.arm.nominal
        lowest = np.full(layout.size, -np.inf)
        lowest[: layout.links.stop : 10] = -0.5 * nominal[: layout.links.stop : 10]
        for part in (layout.term("coulomb"), layout.term("viscous"), layout.armature):
            lowest[part] = -nominal[part]
        return lowest

    @cached_property
    def without_each(self) -> Array:
        total, rest = self.products.sum(axis=0), self.counts.sum() - self.counts
        return (total - self.products) / rest[:, None, None]

    def standardised(self, products: Array, columns: Indices) -> tuple[Array, Array]:
        scale = self.scale[columns]
        gram = products[np.ix_(columns, columns)] / np.outer(scale, scale)
        return gram, products[columns, -1] / scale

    def fit(
        self, groups: Sequence[str], products: Array | None = None, ridge: float = RIDGE
    ) -> Array:
        """The bounded ridge fit of a support, as a change in all coefficients."""
        columns, change = self.arm.layout.columns(*groups), np.zeros(self.arm.layout.size)
        gram, moment = self.standardised(self.mean if products is None else products, columns)
        gram += ridge * np.eye(len(columns))
        step, lowest = np.linalg.solve(gram, moment), (self.lowest * self.scale)[columns]
        if (step < lowest).any():
            root = np.linalg.cholesky(gram)
            step = lsq_linear(root.T, np.linalg.solve(root, moment), (lowest, np.inf), "bvls").x
        change[columns] = step / self.scale[columns]
        return change

    def errors(self, changes: Sequence[Array]) -> Array:
        """Each motion's mean squared residual under the change fitted without it."""
        weights = np.column_stack([changes, -np.ones(len(changes))])
        return np.einsum("ki,kij,kj->k", weights, self.products, weights) / self.counts


def paper_folds(arm: Arm, runs: Sequence[Samples]) -> Folds:
    """From the paper's rows: Savitzky–Golay derivatives, without the rows of slow joints."""
    parts = []
    for run in runs:
        state = [_filtered(run.position, derivative) for derivative in range(3)]
        moving = np.abs(state[1]) >= _SLOWEST
        parts.append((regressor(arm, *state), _filtered(run.torque, 0), moving))
    smoother = savgol_coeffs(_WINDOW, _ORDER)
    return _folds(arm, parts, 1.0 / (_EVERY * smoother @ smoother))


def product_folds(arm: Arm, runs: Sequence[Samples]) -> Folds:
    """From the product's rows, likewise without slow joints."""
    rows = [build_rows(arm, run) for run in runs]
    parts = [(each.regressor, each.torque, each.stillness < 0.01) for each in rows]
    return _folds(arm, parts, _HANN_OVERLAP)


def _filtered(signal: Array, derivative: int) -> Array:
    kernel = savgol_coeffs(_WINDOW, _ORDER, deriv=derivative, delta=_STEP, use="dot")
    windows = np.lib.stride_tricks.sliding_window_view(signal, _WINDOW, axis=0)
    edge = _TRIM - _WINDOW // 2
    return windows[edge:-edge:_EVERY] @ kernel


def _folds(arm: Arm, parts: Sequence[tuple[Array, Array, Mask]], overlap: float) -> Folds:
    products = []
    for matrix, torque, kept in parts:
        design = matrix[kept]
        stacked = np.column_stack([design, torque[kept] - design @ arm.nominal])
        products.append(stacked.T @ stacked)
    return Folds(arm, np.array(products), np.array([kept.sum() for _, _, kept in parts]), overlap)
