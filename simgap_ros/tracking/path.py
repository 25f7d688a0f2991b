"""Where the flange has been during a segment, which bounds what may be touching it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.estimation.state_space import Reading
from simgap_ros.signals.rows import ROW_PERIOD

_BENCH = 0.03  # m that a flange may move while a bench still bears its load
_TURNED = 0.08  # rad in joint space that show as much, where the flange stays in its place


class Path(NamedTuple):
    """From one row to another: a box in the base's axes, in m."""

    first: Reading
    last: Reading
    low: Array
    high: Array

    @classmethod
    def of(cls, first: Reading, rows: Sequence[Reading] = ()) -> Path:
        return cls(first, first, first.place, first.place).through(rows)

    def through(self, rows: Sequence[Reading]) -> Path:
        places = np.array([self.low, self.high, *(row.place for row in rows)])
        return Path(self.first, (rows or [self.last])[-1], places.min(axis=0), places.max(axis=0))

    @property
    def rows(self) -> int:
        return round((self.last.time - self.first.time) / ROW_PERIOD) + 1

    @property
    def motion(self) -> int:
        """In rows."""
        return self.last.motion - self.first.motion

    @property
    def has_left(self) -> bool:
        """Whether the arm has left the place where a bench could be bearing a part."""
        travel = np.linalg.norm(self.last.step.position - self.first.step.position)
        return bool((self.high - self.low).max() > _BENCH or travel > _TURNED)

    def is_level(self, gravity: Array) -> bool:
        return bool((self.high - self.low) @ np.abs(gravity) < _BENCH * np.linalg.norm(gravity))


def is_flat(rows: Sequence[Reading]) -> bool:
    """Whether the flange kept to one plane, as it does on a bench, a slope or a wall."""
    places = np.array([row.place for row in rows])
    normal = np.linalg.eigh(np.cov(places.T))[1][:, 0]
    return bool(np.ptp(places @ normal) < _BENCH)
