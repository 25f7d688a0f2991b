"""Notice two publishers that share a topic and a clock, such as an arm and its simulated twin.

Their samples interleave, so the torque switches between two levels: its steps are +Δ, −Δ, +Δ, …
with only small ones in between. Filtering would give the mean of both. Which of them is the arm
cannot be told, so such samples are left out. `Clock` separates publishers whose clocks differ.

Chatter, or any vibration near half the sampling rate, switches the torque too. But it keeps the
beat of one publisher, and moves the joints no further than its torque can.
"""

from __future__ import annotations

import math
from collections import deque

import numpy as np

from simgap_ros.arrays import Array, Mask
from simgap_ros.signals.series import Series, join_series

_SMALLEST = 0.2  # N m between the levels, as a norm over the joints: a load of about 40 g
_HARMFUL = 1.0  # N m; a smaller switching may be hum at half the sampling rate, and is only told
_ALIKE = 0.4  # of a switch, by which the next may differ from its reverse as the arm moves
_SECOND_JOINT = 0.1  # of the largest joint's step; one joint alone is a flickering sensor
_SWITCHES = 12  # in a row; noise in two or more joints does not imitate so many
_FOREIGN = 10  # of those, which no single publisher would give; jitter and losses give some
_LONGEST_WAIT = 0.25  # s between switches
_HOLD = 1.0  # s after the latest switch for which the stream still counts as mixed
_OFF_BEAT = 0.8  # ratio of two intervals
_LIGHTEST = 0.05  # kg m², the least inertia of a geared joint
_HARDEST, _ENCODER = 30.0, 5e-4  # rad/s² of any motion, and rad of noise in a second difference
_UNBROKEN = 3.0  # s from the first sample on; vibration swells and fades


class MixtureFilter:
    def __init__(self, joints: int) -> None:
        self.skipped = 0  # samples
        self.first: float | None = None  # s, when switching was first seen
        self.latest = -math.inf  # s, and when last
        self.skipping_until = -math.inf  # s
        self._positions, self._torques = slice(joints), slice(joints, 2 * joints)
        self._before: Series | None = None  # the three latest samples
        self._origin = 0.0  # s, the time of the first
        self._switch: list[float] = []  # the latest step between the levels, while they are tracked
        self._began = self._switched = 0.0  # s, when they first switched, and last
        self._beat = self._interval = 0.0  # s between samples: before that, and at the last switch
        self._foreign: deque[bool] = deque(maxlen=_SWITCHES)

    def keep(self, series: Series) -> Mask | None:
        """The samples that are not mixed; None if that is all of them."""
        if self._before is None:
            self._before, self._origin = series.part(np.zeros(3, int)), float(series.time[0])
        known, time = join_series([self._before, series]), series.time
        self._before, torque = known.part(slice(-3, None)), known.values[1:, self._torques]
        steps, across = torque[2:] - torque[1:-1], torque[2:] - torque[:-2]
        sizes = np.add.reduce(steps * steps, 1)
        returns = _ALIKE**2 * (sizes - _SMALLEST**2) > np.add.reduce(across * across, 1)
        starts = returns.nonzero()[0].tolist()
        if not (starts or self._switch or time[0] < self.skipping_until):
            return None
        keep, index = time >= self.skipping_until, 0
        for start in ([0] if self._switch else []) + starts:
            index = max(index, start)
            while index < len(time) and (self._switch or index == start):
                if self._skips_after(known, index, steps[index].tolist()):
                    keep[index : np.searchsorted(time, self.skipping_until)] = False
                index += 1
        skipped = len(keep) - int(np.count_nonzero(keep))
        self.skipped += skipped
        return keep if skipped else None

    def _skips_after(self, known: Series, index: int, step: list[float]) -> bool:
        """Follow the levels over one step, and say whether it prolongs the skipping."""
        times = known.time[index : index + 4].tolist()
        time, size, last = times[-1], math.hypot(*step), math.hypot(*self._switch)
        if not self._switch:
            if sum(abs(each) > _SECOND_JOINT * size for each in step) > 1:
                self._switch, self._began, self._switched = step, time, time
                self._beat, self._interval = times[1] - times[0], time - times[2]
                self._foreign.clear()
            return False
        if size < _ALIKE * last and time - self._switched < _LONGEST_WAIT:
            return False
        reverse = [-each for each in self._switch]
        if size < _SMALLEST or math.dist(step, reverse) > _ALIKE * last:
            self._switch = []
            return False
        position = known.values[index + 1 : index + 4, self._positions]
        self._foreign.append(self._is_foreign(times[1:], position, size))
        self._switch, self._switched, self._interval = step, time, time - times[2]
        if sum(self._foreign) < _FOREIGN:
            return False
        self.first, self.latest = time if self.first is None else self.first, time
        if size < _HARMFUL and time >= self.skipping_until:
            return False
        self.skipping_until = time + _HOLD
        return True

    def _is_foreign(self, times: list[float], position: Array, size: float) -> bool:
        """Whether the last of three samples, a switch by `size`, cannot be one vibrating arm's."""
        earlier, interval = times[1] - times[0], times[2] - times[1]
        off_beat = not _OFF_BEAT < interval / self._interval < 1.0 / _OFF_BEAT
        crowded = interval < _OFF_BEAT * self._beat
        unbroken = self._began - self._origin < _LONGEST_WAIT and times[2] > self._began + _UNBROKEN
        if off_beat or crowded or unbroken or times[2] < self.latest + _HOLD:
            return True
        # A vibration of this torque, at half the rate, gives a kink of 2 Δτ Δt² / (π² I).
        expected = position[1] + (position[1] - position[0]) * (interval / earlier)
        acceleration = _HARDEST + 2.0 * size / (math.pi**2 * _LIGHTEST)
        return math.dist(position[2], expected) > _ENCODER + acceleration * interval**2
