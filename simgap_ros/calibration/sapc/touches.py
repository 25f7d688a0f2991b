"""Touches of a resting arm, which may fill more of a log than a robust fit can bear."""

from __future__ import annotations

import numpy as np

from simgap_ros.arrays import Array, Mask
from simgap_ros.calibration.sapc.equations import PERIOD, Equations

LONGEST_TOUCH = 2.0  # s; a load that lasts longer is a change
_RESTING = 0.03  # rad/s in joint space; a pushed arm gives a little
_SHORTEST_REST = 3.0  # s
_TRIED = 100  # equations that are tried as the untouched torque


def touched_at_rest(equations: Equations, tolerance: Array) -> Mask:
    """Where a resting arm's residual briefly leaves its commonest value by `tolerance` (N m)."""
    touched = np.zeros(len(equations), bool)
    for rest in stretches(equations.speed < _RESTING):
        if (rest.stop - rest.start) * PERIOD < _SHORTEST_REST:
            continue
        scaled = equations.target[rest] / tolerance
        tried = scaled[:: len(scaled) // _TRIED + 1]
        distances = np.abs(scaled - tried[:, None]).max(axis=2)
        away = distances[np.exp(-4.0 * distances**2).sum(axis=1).argmax()] > 1.0
        for touch in stretches(away):
            if (touch.stop - touch.start) * PERIOD <= LONGEST_TOUCH:
                touched[rest][touch] = True
    return touched


def stretches(mask: Mask) -> list[slice]:
    """Each unbroken stretch in which the mask holds."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return [slice(start, stop) for start, stop in edges.reshape(-1, 2)]
