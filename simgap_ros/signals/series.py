"""Samples on their way through the intake's stages."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from simgap_ros.arrays import Array

LONGEST_STEP = 0.25  # s; a longer silence is a gap, and nothing is filtered across it


class Series(NamedTuple):
    """Each row of `values` holds the positions, then the torques, then whatever travels along."""

    time: Array
    values: Array

    def after(self, earlier: Series | None) -> Series:
        if earlier is None or not len(earlier.time):
            return self
        return Series(
            np.concatenate([earlier.time, self.time]), np.concatenate([earlier.values, self.values])
        )

    def tail(self, start: int) -> Series:
        """A copy, which does not keep a large batch alive."""
        return Series(self.time[start:].copy(), self.values[start:].copy())


def chords(position: Array, before: Array) -> list[float]:
    """How far the arm moved in joint space up to each sample, from the position `before` them."""
    steps = position - np.concatenate([before[None], position[:-1]])
    distances: list[float] = np.sqrt((steps * steps).sum(axis=1)).tolist()
    return distances
