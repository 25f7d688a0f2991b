"""Notice two publishers that share a topic and a clock, such as an arm and its simulated twin.

Their samples interleave, so the torque switches between two levels: its steps are +Δ, −Δ, +Δ, …
with only small ones in between. Filtering would give the mean of both. Which of them is the arm
cannot be told, so such samples are left out. `Clock` separates publishers whose clocks differ.
"""

from __future__ import annotations

import math

import numpy as np

from simgap_ros.arrays import Array, Mask

_SMALLEST = 0.2  # N m between the levels, as a norm over the joints: a load of about 40 g
_HARMFUL = 1.0  # N m; a smaller switching may be hum at half the sampling rate, and is only told
_ALIKE = 0.4  # of a switch, by which the next may differ from its reverse as the arm moves
_SECOND_JOINT = 0.1  # of the largest joint's step; one joint alone is a flickering sensor
_SWITCHES = 12  # in a row; noise in two or more joints does not imitate so many
_LONGEST_WAIT = 0.25  # s between switches
_HOLD = 1.0  # s after the latest switch for which the stream still counts as mixed


class MixtureFilter:
    def __init__(self) -> None:
        self.skipped = 0  # samples
        self.first: float | None = None  # s, when switching was first seen
        self.latest = -math.inf  # s, and when last
        self.skipping_until = -math.inf  # s
        self._before: Array | None = None  # the two latest torques
        self._switch: list[float] = []  # the latest step between the levels, while they are tracked
        self._switched = 0.0  # s
        self._count = 0

    def keep(self, time: Array, torque: Array) -> Mask | None:
        """The samples that are not mixed; None if that is all of them."""
        known = np.concatenate([torque[[0, 0]] if self._before is None else self._before, torque])
        self._before = known[-2:]
        steps, across = torque - known[1:-1], torque - known[:-2]
        sizes = np.add.reduce(steps * steps, 1)
        returns = _ALIKE**2 * (sizes - _SMALLEST**2) > np.add.reduce(across * across, 1)
        starts = returns.nonzero()[0].tolist()
        if not (starts or self._switch or time[0] < self.skipping_until):
            return None
        keep, index = time >= self.skipping_until, 0
        for start in ([0] if self._switch else []) + starts:
            index = max(index, start)
            while index < len(time) and (self._switch or index == start):
                if self._skips_after(float(time[index]), steps[index].tolist()):
                    keep[index : np.searchsorted(time, self.skipping_until)] = False
                index += 1
        skipped = len(keep) - int(np.count_nonzero(keep))
        self.skipped += skipped
        return keep if skipped else None

    def _skips_after(self, time: float, step: list[float]) -> bool:
        """Follow the levels over one step, and say whether it prolongs the skipping."""
        size, last = math.hypot(*step), math.hypot(*self._switch)
        if not self._switch:
            if sum(abs(each) > _SECOND_JOINT * size for each in step) > 1:
                self._switch, self._switched, self._count = step, time, 1
            return False
        if size < _ALIKE * last and time - self._switched < _LONGEST_WAIT:
            return False
        reverse = [-each for each in self._switch]
        if size < _SMALLEST or math.dist(step, reverse) > _ALIKE * last:
            self._switch = []
            return False
        self._switch, self._switched, self._count = step, time, self._count + 1
        if self._count < _SWITCHES:
            return False
        self.first, self.latest = time if self.first is None else self.first, time
        if size < _HARMFUL and time >= self.skipping_until:
            return False
        self.skipping_until = time + _HOLD
        return True
