"""Smooth motions that leave a pose from rest and come back to rest there."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import BSpline

from simgap_ros.arrays import Array
from simgap_ros.simulation.motion import State

_DEGREE = 5  # joint_trajectory_controller joins points with quintics, and so plays these exactly
_HELD = 4  # control points at each end: speed, acceleration and jerk are zero there
_KNOT_SPACING = 0.5  # s


@dataclass(frozen=True, eq=False)
class SplineMotion:
    """A B-spline about `start`. It rests there before time zero and after `duration`."""

    start: Array  # (joints,) rad
    duration: float  # s
    offsets: Array  # (free control points, joints) rad

    @property
    def knots(self) -> Array:
        """The times between which the motion is one polynomial."""
        return _knots(self.duration)

    def at(self, time: Array) -> State:
        position, velocity, acceleration = basis(self.duration, time)[:3] @ self.offsets
        return State(self.start + position, velocity, acceleration)


def basis(duration: float, time: Array) -> Array:
    """What each free control point adds to position, speed, acceleration and jerk at each time."""
    knots = np.pad(_knots(duration), _DEGREE, mode="edge")
    free = np.eye(len(knots) - _DEGREE - 1)[:, _HELD:-_HELD]
    spline = BSpline(knots, free, _DEGREE)
    return np.array([spline(np.clip(time, 0.0, duration), order) for order in range(4)])


def _knots(duration: float) -> Array:
    return np.linspace(0.0, duration, round(duration / _KNOT_SPACING) + 1)
