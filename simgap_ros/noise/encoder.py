"""Keep encoder noise out of the regressor of an arm that is still or slow.

Noise on a regressor shrinks its coefficient. In brisk motion that is negligible, but an hour at
rest would teach a filter, with great confidence, that the arm has neither inertia nor friction.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from simgap_ros.arrays import Array, Indices, Mask
from simgap_ros.model.arm import Arm
from simgap_ros.model.regressor import regressor
from simgap_ros.signals.rows import Rows

_GENTLE = 0.15  # rad/s²; below this on every joint, row-to-row acceleration is mostly noise
_CREEP = 0.006  # rad/s; below this, so is the sign of the speed
_MEAN_ROWS = 4  # 0.2 s, over which differentiated noise cancels and a gentle motion's does not


class Steadier:
    def __init__(self, arm: Arm) -> None:
        self._arm = arm
        self._friction = arm.layout.terms[:-1]
        self._joints = np.arange(arm.joints)
        self._accelerations: Array = np.zeros((0, arm.joints))  # of the gentle rows just before
        self._rates: Array = np.zeros((0, arm.joints))
        self._torques: Array = np.zeros((_MEAN_ROWS, 2, arm.joints))

    def steady(self, rows: Rows, moving: Mask) -> Rows:
        """Where the arm is slow, its rows have running means in place of the noisiest columns."""
        # The rate is a third derivative of the positions, and so the noisiest column of all.
        rates = np.concatenate([self._rates, rows.torque_rate * moving[:, None]])
        self._rates = rates[2 - _MEAN_ROWS :]
        counts = np.minimum(np.arange(len(rates)) + 1, _MEAN_ROWS - 1)
        rates = _running_means(rates, counts)[-len(rows) :]
        speed, gentle = np.abs(rows.velocity), is_gentle(rows)
        slow = gentle | (speed.min(axis=1) <= 3.0 * _CREEP)
        matrix = rows.regressor.copy()
        sliding = np.where(slow[:, None], speed**4 / (speed**4 + _CREEP**4), 1.0)
        matrix[:, self._joints, self._friction] *= sliding[:, None]
        if gentle.any():
            excess = self._mean_accelerations(rows, gentle) - rows.acceleration
            position, none = rows.position[gentle], np.zeros_like(excess[gentle])
            matrix[gentle] += regressor(self._arm, position, none, excess[gentle])
            matrix[gentle] -= regressor(self._arm, position, none, none)
        else:
            self._accelerations = self._accelerations[:0]
        return replace(rows, regressor=matrix, torque_rate=rates)

    def added_variance(self, residual: Array, removed: Array) -> Array:
        """(rows, joints) (N m)²: the square of the `removed` torque, as far as that was no noise.

        An arm that wobbles gently needs that torque, and the residual then follows it from row to
        row: the share is Σ Δresidual·Δremoved / Σ Δremoved², over all joints and the last rows.
        """
        both = np.concatenate([self._torques, np.stack([residual, removed], axis=1)])
        self._torques, change = both[-_MEAN_ROWS:], both[1:] - both[:-1]
        products = change @ change.swapaxes(1, 2)
        sums = np.add.reduce([products[lag : lag + len(residual)] for lag in range(_MEAN_ROWS)])
        share = np.clip(sums[:, 0, 1] / (sums[:, 1, 1] + 1e-12), 0.0, 1.0)
        return np.square(share[:, None] * removed)

    def _mean_accelerations(self, rows: Rows, gentle: Mask) -> Array:
        """Over the gentle rows up to each; zero once the arm has come to rest."""
        held, history = len(self._accelerations), [self._accelerations, rows.acceleration]
        values, places = np.concatenate(history), np.arange(held + len(rows))
        brisk = np.concatenate([np.full(held, -1), np.where(gentle, -1, places[held:])])
        counts = np.minimum(places - np.maximum.accumulate(brisk), _MEAN_ROWS)
        self._accelerations = values[len(values) - counts[-1] :]
        still = (np.abs(rows.velocity).max(axis=1) < _CREEP) & (counts[held:] == _MEAN_ROWS)
        return _running_means(values, counts)[held:] * ~still[:, None]


def is_gentle(rows: Rows) -> Mask:
    """The rows whose acceleration (rad/s²) is mostly noise."""
    return np.abs(rows.acceleration).max(axis=1) < _GENTLE


def _running_means(values: Array, counts: Indices) -> Array:
    """Each row's mean with those before it, `counts` in all."""
    total = values.copy()
    for lag in range(1, min(counts.max(), len(values))):
        total[lag:] += values[:-lag] * (counts[lag:, None] > lag)
    return total / np.maximum(counts, 1)[:, None]
