"""Regression rows: the whole torque equation, filtered alike on both sides."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from simgap_ros.arrays import Array, Indices, Mask

ROW_PERIOD = 0.05  # s


@dataclass(frozen=True, eq=False)
class Rows:
    """One equation per joint and row: torque ≈ regressor @ coefficients."""

    time: Array  # (rows,) s, the middle of the row's window
    ready: Array  # (rows,) s, the time of the sample that completed the row
    segment: Indices  # (rows,) changes at each gap or pause; rows of one segment are consecutive
    regressor: Array  # (rows, joints, coefficients)
    torque: Array  # (rows, joints) N m, conditioned
    position: Array  # (rows, joints) rad
    velocity: Array  # (rows, joints) rad/s
    acceleration: Array  # (rows, joints) rad/s²
    stillness: Array  # (rows, joints) from 0 to 1: the share of time in which friction is undefined
    torque_rate: Array  # (rows, joints) N m/s of the model's torque: the column of a leftover delay

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, selection: slice | Mask | Indices) -> Rows:
        return Rows(*[column[selection] for column in vars(self).values()])

    @property
    def sliding(self) -> Mask:
        """(rows, joints): where a joint's friction is defined for most of the row."""
        return self.stillness < 0.5

    @property
    def moving(self) -> Mask:
        return np.asarray(self.sliding.any(axis=1))

    @property
    def motion_time(self) -> float:
        return float(self.moving.sum() * ROW_PERIOD)

    def residual(self, coefficients: Array) -> Array:
        """Measured minus predicted torque, (rows, joints) in N m."""
        return self.torque - self.regressor @ coefficients


ROW_FIELDS = tuple(field.name for field in fields(Rows))


def join_rows(parts: Sequence[Rows]) -> Rows:
    """Concatenate one or more batches of one stream."""
    return Rows(*(np.concatenate([getattr(part, name) for part in parts]) for name in ROW_FIELDS))


def no_rows(joints: int) -> Rows:
    per_joint = [np.zeros((0, joints))] * 6
    regressor = np.zeros((0, joints, 16 * joints))
    return Rows(np.zeros(0), np.zeros(0), np.zeros(0, int), regressor, *per_joint)
