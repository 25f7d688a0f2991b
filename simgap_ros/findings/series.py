"""Small filters along the rows, which never reach across a gap."""

from __future__ import annotations

import numpy as np

from simgap_ros.arrays import Array, Indices
from simgap_ros.signals.rows import ROW_PERIOD

_ROW_BLUR = 0.025  # s, the width of the tanh that a row's filters make of a step


class Series:
    """Operations on arrays whose first axis is the rows of these segments."""

    def __init__(self, segment: Indices) -> None:
        index, joined = np.arange(len(segment)), np.diff(segment) == 0
        self._before = index - np.append(False, joined)
        self._after = index + np.append(joined, False)
        self._span = np.maximum(self._after - self._before, 1)[:, None] * ROW_PERIOD
        self._inner = (self._after - self._before == 2)[:, None]

    def rate(self, values: Array) -> Array:
        return (values[self._after] - values[self._before]) / self._span

    def curvature(self, values: Array) -> Array:
        bend = values[self._after] - 2.0 * values + values[self._before]
        return self._inner * bend / ROW_PERIOD**2

    def smoothed(self, values: Array, passes: int = 1) -> Array:
        for _ in range(passes):
            values = values + 0.25 * ROW_PERIOD**2 * self.curvature(values)
        return values

    def widened(self, values: Array) -> Array:
        """The largest of each row and its neighbours."""
        return np.maximum(values, np.maximum(values[self._before], values[self._after]))

    def sign(self, values: Array, width: float = 1e-3) -> Array:
        """tanh(values / width) as a row would average it, so that a crossing keeps its time."""
        return np.tanh(values / np.hypot(_ROW_BLUR * self.rate(values), width))
