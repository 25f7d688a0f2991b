"""Keep encoder noise out of the regressor of an arm that is still or slow.

Noise on a regressor shrinks its coefficient. In brisk motion that is negligible, but an hour at
rest would teach a filter, with great confidence, that the arm has neither inertia nor friction.
"""

from __future__ import annotations

from collections import deque
from dataclasses import replace

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model.arm import Arm
from simgap_ros.model.layout import JOINT_TERMS
from simgap_ros.model.regressor import regressor
from simgap_ros.signals.rows import Rows

_GENTLE = 0.15  # rad/s²; below this on every joint, row-to-row acceleration is mostly noise
_CREEP = 0.006  # rad/s; below this, so is the sign of the speed
_MEAN_ROWS = 4


class Steadier:
    def __init__(self, arm: Arm) -> None:
        self._arm = arm
        self._friction = np.array([arm.layout.term(name) for name in JOINT_TERMS[:-1]])
        self._joints = np.arange(arm.joints)
        self._accelerations: deque[Array] = deque(maxlen=_MEAN_ROWS)
        self._rates: deque[Array] = deque(maxlen=_MEAN_ROWS - 1)

    def steady(self, row: Rows, moving: bool) -> Rows:
        acceleration, speed = row.acceleration[0], np.abs(row.velocity[0])
        gentle = np.abs(acceleration).max() < _GENTLE
        # The rate is a third derivative of the positions, and so the noisiest column of all.
        self._rates.append(row.torque_rate * moving)
        row = replace(row, torque_rate=np.add.reduce(self._rates) / len(self._rates))
        if not gentle:
            self._accelerations.clear()
            if speed.min() > 3.0 * _CREEP:
                return row
        matrix = row.regressor.copy()
        matrix[0, self._joints, self._friction] *= speed**4 / (speed**4 + _CREEP**4)
        if gentle:
            self._accelerations.append(acceleration)
            still = speed.max() < _CREEP and len(self._accelerations) == _MEAN_ROWS
            mean = 0.0 if still else sum(self._accelerations) / len(self._accelerations)
            states = np.zeros((3, 2, self._arm.joints))
            states[0], states[2, 0] = row.position[0], mean - acceleration
            with_excess, without = regressor(self._arm, *states)
            matrix[0] += with_excess - without
        return replace(row, regressor=matrix)
