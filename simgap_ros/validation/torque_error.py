"""A twin's torque error, which leaves out what dry friction may hold in a still joint."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simgap_ros.arrays import Array, Mask
from simgap_ros.model.arm import Arm
from simgap_ros.signals.rows import Rows

_MOVING = 0.1  # stillness below which friction is defined
_FEWEST_MOVING = 40  # rows


@dataclass(frozen=True, eq=False)
class TorqueError:
    time: Array  # (rows,) s
    error: Array  # (rows, joints) N m, measured minus the nearest torque that the twin allows
    defined: Mask  # (rows, joints) the twin allows only one torque

    @classmethod
    def of(cls, arm: Arm, coefficients: Array, rows: Rows) -> TorqueError:
        dry = np.array([arm.layout.term("coulomb"), arm.layout.term("stribeck")])
        breakaway = np.maximum(coefficients[dry[0]], coefficients[dry].sum(axis=0))
        defined = (rows.stillness < _MOVING) | (breakaway <= 0.0)
        residual = rows.residual(coefficients)
        modelled = rows.regressor[:, np.arange(arm.joints), dry] * coefficients[dry]
        friction = residual + modelled.sum(axis=1)
        excess = np.sign(friction) * np.maximum(np.abs(friction) - breakaway, 0.0)
        return cls(rows.time, np.where(defined, residual, excess), defined)

    @classmethod
    def joined(cls, parts: Sequence[TorqueError]) -> TorqueError:
        columns = zip(*((part.time, part.error, part.defined) for part in parts), strict=True)
        return cls(*(np.concatenate(column) for column in columns))

    def series(self) -> list[Array]:
        """Each joint's errors: of the rows in which it moves, unless those of all rows are larger.

        Friction forgives much in a still joint, so rests must not dilute an error seen in motion.
        """
        chosen = []
        for error, defined in zip(self.error.T, self.defined.T, strict=True):
            moving = error[defined]
            worse = len(moving) >= _FEWEST_MOVING and np.mean(moving**2) > np.mean(error**2)
            chosen.append(moving if worse else error)
        return chosen

    @property
    def rms(self) -> Array:
        return np.sqrt([np.mean(series**2) for series in self.series()])

    @property
    def largest(self) -> Array:
        return np.abs(self.error).max(axis=0)
