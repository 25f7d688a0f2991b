"""The lowest and highest values of a long series, in a bounded number of time buckets."""

from __future__ import annotations

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.signals.rows import ROW_PERIOD

BUCKETS = 1024  # about one to a pixel of a chart


class Envelope:
    """Buckets double in width whenever the series outgrows them, so no peak is ever lost."""

    def __init__(self, start: float, channels: int, width: float = ROW_PERIOD) -> None:
        # Half a bucket early, so that evenly spaced points do not sit on the edges.
        self._start = start - width / 2
        self._width = width
        self._low = np.full((BUCKETS, channels), np.nan)
        self._high = self._low.copy()

    @classmethod
    def of(cls, time: Array, values: Array) -> Envelope:
        envelope = cls(float(time.min()), values.shape[1])
        envelope.add(time, values)
        return envelope

    def add(self, time: Array, values: Array) -> None:
        """Take values (points, channels) at finite times; values that are not finite are gaps."""
        while time.max() - self._start >= BUCKETS * self._width:
            self._widen()
        bucket = np.clip((time - self._start) // self._width, 0, BUCKETS - 1).astype(int)
        finite = np.where(np.isfinite(values), values, np.nan)
        np.fmin.at(self._low, bucket, finite)
        np.fmax.at(self._high, bucket, finite)

    def band(self, channel: int) -> tuple[Array, Array, Array]:
        """Time, lowest and highest value of each bucket up to the last; NaN in the empty ones."""
        filled = np.flatnonzero(np.isfinite(self._low).any(axis=1))
        used = filled[-1] + 1 if len(filled) else 0
        time = self._start + (np.arange(used) + 0.5) * self._width
        return time, self._low[:used, channel], self._high[:used, channel]

    def _widen(self) -> None:
        for values, pick in ((self._low, np.fmin), (self._high, np.fmax)):
            values[: BUCKETS // 2] = pick(values[0::2], values[1::2])
            values[BUCKETS // 2 :] = np.nan
        self._width *= 2
