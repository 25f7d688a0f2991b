"""Rows that pile up at a signal's extreme, as they do against a limit."""

from __future__ import annotations

import numpy as np

from simgap_ros.arrays import Array, Mask

BAND = 6.0  # standard deviations of noise that a flat top spans
_FEWEST_ROWS = 5
_SHOULDER = 0.3  # rows in the next band per row in the top one; a smooth peak has 0.41


def top_rows(values: Array, band: Array) -> Mask:
    """For (rows, joints) values: the rows within `band` of the maximum."""
    return values > values.max(axis=0) - band


def flat_top(values: Array, noise: Array) -> Mask:
    """The rows of each joint's flat top, if it has one."""
    top = top_rows(values, BAND * noise)
    count = np.count_nonzero(top, axis=0)
    shoulder = np.count_nonzero(top_rows(values, 2.0 * BAND * noise), axis=0) - count
    return top & (count >= _FEWEST_ROWS) & (shoulder <= _SHOULDER * count)
