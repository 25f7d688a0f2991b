"""How much a torque vibrates from moment to moment."""

from __future__ import annotations

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.signals.rows import Rows

_REACH = 2  # rows to each side; a real arm's ringing swells and fades in a few tenths of a second
_STEADY = 3.0  # times the median, which steady noise exceeds in about one row of ten


def vibration(rows: Rows, residual: Array) -> Array:
    """The local variance of a residual r, as (rows, joints) in (N m)².

    It is the mean of (r₋ − 2r + r₊)²/6 over nearby rows, which no slow error enters. A flexible arm
    rings in bursts, and hardest where it accelerates: at face value, those rows would read as mass.
    """
    power, counted = np.zeros_like(residual), np.zeros((len(rows), 1))
    if len(rows) > 2:
        counted[1:-1, 0] = rows.segment[2:] == rows.segment[:-2]
        power[1:-1] = np.diff(residual, 2, axis=0) ** 2 / 6.0
    return moving_sum(power * counted, _REACH) / np.maximum(moving_sum(counted, _REACH), 1.0)


def bursts(local: Array) -> Array:
    """A `vibration` beyond what each joint's steady noise gives, as (rows, joints) in (N m)².

    Steady noise is better learnt from the fit: differentiated positions put most of theirs at the
    frequency that `vibration` measures, and pooling rows takes that out.
    """
    return np.maximum(local - _STEADY * np.median(local, axis=0), 0.0) if len(local) else local


def moving_sum(values: Array, reach: int) -> Array:
    """The sum over the rows within `reach` of each."""
    padded = np.pad(values, [(reach, reach)] + [(0, 0)] * (values.ndim - 1))
    return np.sum([padded[shift : shift + len(values)] for shift in range(2 * reach + 1)], axis=0)


def swing(values: Array) -> Array:
    """How far each column both rises and falls: twice a vibration's amplitude, but 0 for a step."""
    rise = (values - np.minimum.accumulate(values)).max(axis=0)
    return np.minimum(rise, (np.maximum.accumulate(values) - values).max(axis=0))
