"""Undo the wrapping of angles into one turn, as drivers do for endless joints."""

from __future__ import annotations

import math

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.signals.series import LONGEST_STEP, Series

_NEAR = 0.15  # of a turn; no joint moves so far between two samples
_LARGEST_ANGLE = 2.0 * math.pi + 0.5  # beyond it they are degrees, or are not wrapped


class Unwrapper:
    """The unit is not known yet, so a turn is 2π until the values have shown it to be 360."""

    def __init__(self, joints: int) -> None:
        self._joints = joints
        self.wrapped = np.zeros(joints, bool)
        self._before: Series | None = None  # as reported
        self._added: Array | None = None
        self._degrees = False

    def push(self, series: Series, targets: slice | None) -> Series:
        """`targets` are the columns of the commanded positions, which follow to the same turn."""
        position = series.values[:, : self._joints]
        before = self._before or Series(series.time[:1], position[:1])
        self._before = Series(series.time[-1:], position[-1:])
        known = np.concatenate([before.values, position])
        target = None if targets is None else series.values[:, targets]
        if self._added is None and _plain(known, target):
            return series
        large = np.abs(known).max(axis=1) > _LARGEST_ANGLE
        degrees = np.logical_or.accumulate(large[1:] & large[:-1]) | self._degrees
        turn, self._degrees = np.where(degrees, 360.0, 2.0 * math.pi)[:, None], bool(degrees[-1])
        unbroken = np.diff(series.time, prepend=before.time) <= LONGEST_STEP
        wraps = _whole_turns(known[1:] - known[:-1], turn, 1) * unbroken[:, None]
        values = series.values.copy()
        if self._added is not None or wraps.any():
            first = np.zeros(self._joints) if self._added is None else self._added
            added = np.cumsum(np.vstack([first, -wraps]), axis=0)[1:]
            values[:, : self._joints] += added
            self._added, self.wrapped = added[-1], self.wrapped | wraps.any(axis=0)
        if target is not None:
            values[:, targets] += _whole_turns(values[:, : self._joints] - target, turn)
        return Series(series.time, values)


def _plain(known: Array, target: Array | None) -> bool:
    """Radians in which nothing comes near a whole turn, as nearly always."""
    least, largest = 2.0 * math.pi * (1.0 - _NEAR), np.abs(known).max()
    if largest > _LARGEST_ANGLE or (
        target is not None and (np.abs(known[1:] - target) > least).any()
    ):
        return False
    return bool(2.0 * largest < least or np.abs(known[1:] - known[:-1]).max() < least)


def _whole_turns(angle: Array, turn: Array, most: float = math.inf) -> Array:
    """The multiple of a turn that each angle is near to, or else zero."""
    count = np.round(angle / turn)
    near = (np.abs(angle / turn - count) < _NEAR) & (np.abs(count) <= most)
    return np.where(near, count * turn, 0.0)
