"""Average unevenly timed samples onto an even grid, without aliasing."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from simgap_ros.arrays import Array

GRID_PERIOD = 0.01  # s


@dataclass(frozen=True, eq=False)
class Bins:
    """Consecutive cells of the grid; cell k spans k to k + 1 periods."""

    first: int
    ready: Array  # s, the time of the sample that completed each cell
    position: Array
    torque: Array


class Resampler:
    """Cell means of the straight lines through one unbroken run of samples.

    The torque's cells are read `torque_delay` later than the position's. The grid is anchored at
    time zero, so the result does not depend on how samples are batched.
    """

    def __init__(self, torque_delay: float) -> None:
        self._delay = torque_delay
        self._held: tuple[Array, Array, Array] | None = None
        self._next = 0

    def due(self, cells: int) -> float:
        """A time just before that of the first sample that can complete so many more cells."""
        return (self._next + cells - 1e-3) * GRID_PERIOD + max(self._delay, 0.0)

    def push(self, time: Array, position: Array, torque: Array) -> Bins:
        early, late = min(self._delay, 0.0), max(self._delay, 0.0)
        if self._held is None:
            self._next = int(np.ceil((time[0] - early) / GRID_PERIOD - 1e-6))
        else:
            time, position, torque = (
                np.concatenate(pair)
                for pair in zip(self._held, (time, position, torque), strict=True)
            )
        first = self._next
        self._next = max(first, int(np.floor((time[-1] - late) / GRID_PERIOD + 1e-6)))
        edges = np.arange(first, self._next + 1) * GRID_PERIOD
        keep = max(int(np.searchsorted(time, edges[-1] + early, side="right")) - 2, 0)
        self._held = (time[keep:], position[keep:], torque[keep:])
        if len(edges) == 1:
            return Bins(first, time[:0], position[:0], torque[:0])
        completing = np.searchsorted(time, edges[1:] + late - 1e-6 * GRID_PERIOD)
        return Bins(
            first,
            time[np.minimum(completing, len(time) - 1)],
            _cell_means(time, position, edges),
            _cell_means(time, torque, edges + self._delay),
        )


def _cell_means(time: Array, values: Array, edges: Array) -> Array:
    steps = np.diff(time)[:, None]
    areas = np.zeros_like(values)
    np.cumsum(0.5 * (values[1:] + values[:-1]) * steps, axis=0, out=areas[1:])
    before = np.clip(np.searchsorted(time, edges, side="right") - 1, 0, len(time) - 2)
    into = (edges - time[before])[:, None]
    slopes = (values[before + 1] - values[before]) / steps[before]
    integral = areas[before] + into * (values[before] + 0.5 * slopes * into)
    return np.diff(integral, axis=0) / GRID_PERIOD
