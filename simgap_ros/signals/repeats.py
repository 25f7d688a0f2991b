"""Tell values that are merely sent again from an arm that is truly at rest."""

from __future__ import annotations

from collections import deque

import numpy as np

from simgap_ros.arrays import Array, Mask
from simgap_ros.signals.series import Series, join_series

LONGEST_HOLD = 0.12  # s, a late step at 10 Hz; values that stand longer are at rest, or too slow
_MOVING = 0.05  # rad/s
_SURE_STEP = 3e-4  # rad, over which any of these encoders changes
_HARDEST_STOP = 30.0  # rad/s², above what these arms' brakes and controllers do
_SPEED_SPAN = 0.02  # s, long enough to average out an encoder that flickers by one count
_NOISE_SPAN = 0.4  # s before a hold in which the torque's noise is judged
_NOISY = 0.25  # share of samples at which a noisy torque turns round; white noise has 2/3
_FEWEST = 6  # samples that can show noise


class RepeatFilter:
    """Drops repeated values, which would make stairs of a smooth motion.

    Values that stand for long are a rest only if the arm came to a halt and the torque had no
    noise before, as in a simulator. Otherwise the stream is frozen, until a value changes.
    """

    def __init__(self, joints: int) -> None:
        self._joints = joints
        self.repeated = 0  # samples
        self.frozen = 0
        self.frozen_since: float | None = None  # s, while it lasts
        self._recent: deque[Series] = deque()
        self._position_since = self._values_since = -np.inf
        self._was_moving = False
        self._judged = (-np.inf, False)  # when the latest long hold began, and if it is frozen
        self._held = (False, False)  # the latest sample repeated the position, and the torque too

    def keep(self, series: Series, chords: list[float]) -> Mask | None:
        """The samples that are no repeats; None if all. `chords` are the distances moved."""
        recent, joints = self._recent, self._joints
        needed_from = series.time[0] - _NOISE_SPAN - 2.0 * LONGEST_HOLD
        while len(recent) > 1 and recent[1].time[0] < needed_from:
            recent.popleft()
        recent.append(series)
        if 0.0 not in chords:
            self._held, self.frozen_since = (False, False), None
            return None
        known = join_series(recent)
        start = max(int(np.searchsorted(known.time, needed_from)) - 1, 0)
        known = known.part(slice(start, None))
        self._recent = deque([known])
        first = max(len(known.time) - len(series.time), 1)
        same = known.values[first:, : 2 * joints] == known.values[first - 1 : -1, : 2 * joints]
        still = same[:, :joints].all(axis=1)
        keep = np.ones(len(series.time), bool)
        keep[len(keep) - len(still) :] = self._fresh(known, first, still, same.all(axis=1))
        return keep

    def _fresh(self, known: Series, first: int, still: Array, same: Array) -> list[bool]:
        times = known.time[first - 1 :].tolist()
        speeds = self._speeds(known, first - 1).tolist()
        fresh = []
        for index, held in enumerate(zip(still.tolist(), same.tolist(), strict=True)):
            if held[0] and not self._held[0]:
                self._position_since = times[index]
                due = speeds[index] * (times[index + 1] - times[index])
                self._was_moving = speeds[index] > _MOVING and due > _SURE_STEP
            if held[1] and not self._held[1]:
                self._values_since = times[index]
            self._held, self.frozen_since = held, None
            now = times[index + 1]
            stale = held[0] and self._was_moving and self._stale(known, self._position_since, now)
            if held[1] and not stale:
                stale = self._stale(known, self._values_since, now)
            fresh.append(not stale)
        return fresh

    def _stale(self, known: Series, since: float, now: float) -> bool:
        if now - since < LONGEST_HOLD:
            self.repeated += 1
            return True
        if self._judged[0] != since:
            self._judged = (since, self._cannot_be_rest(known, since))
        if self._judged[1]:
            self.frozen += 1
            self.frozen_since = since
        elif since == self._position_since:
            self._was_moving = False
        return self._judged[1]

    def _speeds(self, known: Series, start: int) -> Array:
        """The mean speed just before each sample from `start` on."""
        time, position = known.time, known.values[:, : self._joints]
        earlier = np.maximum(np.searchsorted(time, time[start:] - _SPEED_SPAN) - 1, 0)
        moved = np.abs(position[start:] - position[earlier]).max(axis=1)
        return moved / np.maximum(time[start:] - time[earlier], _SPEED_SPAN)

    def _cannot_be_rest(self, known: Series, since: float) -> bool:
        start, end = np.searchsorted(known.time, [since - _NOISE_SPAN, since], side="right")
        time, values = known.time[start:end], known.values[start:end, : 2 * self._joints]
        changed = np.flatnonzero(np.diff(values, axis=0, prepend=np.nan).any(axis=1))
        if len(changed) < 2:
            return False
        time, (position, torque) = time[changed], np.hsplit(values[changed], 2)
        earlier = max(int(np.searchsorted(time, time[-1] - _SPEED_SPAN)) - 1, 0)
        span = max(time[-1] - time[earlier], _SPEED_SPAN)
        speed = np.abs(position[-1] - position[earlier]).max() / span
        if speed > _MOVING + _HARDEST_STOP * span / 2.0:
            return True
        return self._held[1] and len(time) >= _FEWEST and is_noisy(torque)


def is_noisy(values: Array) -> bool:
    """Whether most columns of (samples, joints) turn round as often as only noise does."""
    steps = np.diff(values, axis=0)
    return bool(np.median((steps[1:] * steps[:-1] < -1e-12).sum(axis=0)) > _NOISY * len(values))
