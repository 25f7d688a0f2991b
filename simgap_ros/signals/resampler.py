"""Average unevenly timed samples onto an even grid, without aliasing."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from simgap_ros.arrays import Array

GRID_PERIOD = 0.01  # s


class Bins(NamedTuple):
    """Consecutive cells of the grid; cell k spans k to k + 1 periods."""

    first: int
    ready: Array  # s, the time of the sample that completed each cell
    means: Array  # (cells, 2·joints): the positions, then the torques


class Resampler:
    """Cell means of the straight lines through one unbroken run of samples.

    The torque's cells are read `torque_delay` later than the position's. The grid is anchored at
    time zero, so the result does not depend on how samples are batched.
    """

    def __init__(self, torque_delay: float) -> None:
        self._delay = torque_delay
        self._held: tuple[Array, Array] | None = None
        self._next = 0

    def due(self, cells: int) -> float:
        """A time just before that of the first sample that can complete so many more cells."""
        return (self._next + cells - 1e-3) * GRID_PERIOD + max(self._delay, 0.0)

    def push(self, time: Array, values: Array) -> Bins:
        early, late, joints = min(self._delay, 0.0), max(self._delay, 0.0), values.shape[1] // 2
        if self._held is None:
            self._next = math.ceil((time[0] - early) / GRID_PERIOD - 1e-6)
        else:
            time = np.concatenate([self._held[0], time])
            values = np.concatenate([self._held[1], values])
        first = self._next
        self._next = max(first, math.floor((time[-1] - late) / GRID_PERIOD + 1e-6))
        edges = np.arange(first, self._next + 1) * GRID_PERIOD
        keep = max(int(time.searchsorted(edges[-1] + early, "right")) - 2, 0)
        self._held = (time[keep:].copy(), values[keep:])
        if len(edges) == 1:
            return Bins(first, time[:0], values[:0])
        ready = time[time[:-1].searchsorted(edges[1:] + (late - 1e-6 * GRID_PERIOD))]
        if not self._delay:
            return Bins(first, ready, _cell_means(time, values, edges))
        # Both sets of edges in one pass; the "cell" from the one set to the other is dropped.
        means = _cell_means(time, values, np.concatenate([edges, edges + self._delay]))
        means[: len(ready), joints:] = means[len(edges) :, joints:]
        return Bins(first, ready, means[: len(ready)])


def _cell_means(time: Array, values: Array, edges: Array) -> Array:
    """(F(eₖ₊₁) − F(eₖ)) / period, where F integrates the polyline through the rows of values."""
    steps = (time[1:] - time[:-1])[:, None]
    areas = np.zeros(values.shape)
    np.add.accumulate((values[1:] + values[:-1]) * (0.5 * steps), axis=0, out=areas[1:])
    before = time[1:-1].searchsorted(edges, "right")
    into, start = (edges - time[before])[:, None], values.take(before, axis=0)
    slopes = (values.take(before + 1, axis=0) - start) / steps.take(before, axis=0)
    integral = areas.take(before, axis=0) + into * (start + slopes * (0.5 * into))
    return (integral[1:] - integral[:-1]) / GRID_PERIOD
