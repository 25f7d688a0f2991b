"""Samples on their way through the intake's stages."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simgap_ros.arrays import Array, Indices, Mask

LONGEST_STEP = 0.25  # s; a longer silence is a gap, and nothing is filtered across it


class Series(NamedTuple):
    """Each row of `values` holds the positions, then the torques, then whatever travels along."""

    time: Array
    values: Array

    def part(self, selection: slice | Mask | Indices) -> Series:
        return Series(self.time[selection], self.values[selection])


def join_series(parts: Sequence[Series]) -> Series:
    if len(parts) == 1:
        return parts[0]
    times, values = [part.time for part in parts], [part.values for part in parts]
    return Series(np.concatenate(times), np.concatenate(values))
