"""Turn stamps as they come into time that starts at zero and always rises."""

from __future__ import annotations

import math
from collections import Counter, deque
from collections.abc import Callable
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from simgap_ros.arrays import Array, Indices
from simgap_ros.signals.raw import NANOSECONDS
from simgap_ros.signals.series import LONGEST_STEP, Series, join_series

_GAP = round(LONGEST_STEP * NANOSECONDS)
_RESTART = 5 * NANOSECONDS // 2  # stands for a jump back; the monitor takes 2 s for a new run
_NEW_EPOCH = 365 * 86400 * NANOSECONDS  # a longer silence is a clock that has been set
_PATIENCE = NANOSECONDS // 2  # of receipt, after which missing stamps are given up
_MOST_WAITING = 2000  # samples that may share a stamp: two seconds of 1 kHz
_MEMORY = 32  # steps in the mean period
_CAREFUL = 64  # samples that are taken one by one after an irregular stamp
_HANDOVER = NANOSECONDS // 2  # for which another clock must run alone before it is followed
_FEWEST_TO_FOLLOW = 8  # samples in that time; two could be from two further publishers
_MOST_CLOCKS = 4
_RIVAL_RATE = 5  # times a second that a stamp from another clock is no accident
_RIVAL_SHARE = 0.1  # of the samples; fewer late ones are the network's doing


class _Sample(NamedTuple):
    stamp: int
    received: int | None
    values: Array


class Clock:
    """Samples that share a stamp, or lack one, wait and are spread evenly up to the next stamp.

    Samples that leap wait until their clock has run alone for a while. That tells a gap or a
    restart from a wild stamp, and from a second publisher, whose samples are skipped.
    Where stamps never advance, the times of receipt take their place.
    """

    def __init__(self, usable: Callable[[Array], bool] = lambda _: True) -> None:
        """A publisher whose values are not `usable` gives way to one with another clock."""
        self.origin: int | None = None  # ns, the stamp of time zero
        self.counts: Counter[str] = Counter()  # of what was mended, and of what is `lost`
        self.stalled = False  # there is no way to time the present samples
        self.rival_seen = -math.inf  # s, when a second publisher's stamps last showed
        self.rival_offset = 0.0  # s by which they were ahead
        self._usable = usable
        self._offset = 0  # time = reading - offset
        self._last = 0  # the reading of the latest sample that was timed
        self._last_received: int | None = None
        self._steps: deque[float] = deque(maxlen=_MEMORY)
        self._dead_stamp: int | None = None  # set while receipt is read in place of the stamp
        self._waiting: list[_Sample] = []
        self._leaps: list[list[_Sample]] = []  # by the clock that they seem to follow
        self._strays = (0, 0)  # a second of time, and how often stamps were out of order in it
        self._timed: list[tuple[int, Array]] = []

    def push(self, stamp: Indices, received: Indices | None, values: Array) -> Series:
        stamps, parts, start = stamp.tolist(), [], 0
        while True:
            end = self._regular(stamps, start)
            if end > start:
                self._last_received = None if received is None else int(received[end - 1])
                time = (stamp[start:end] - self._offset) / NANOSECONDS
                parts.append(Series(time, values[start:end]))
            if end == len(stamps) and parts:
                return join_series(parts)
            start = min(end + _CAREFUL, len(stamps))
            for at in range(end, start):
                receipt = None if received is None else int(received[at])
                self._take(_Sample(stamps[at], receipt, values[at]))
            parts.append(self._collect(values.shape[1]))

    def flush(self, width: int) -> Series:
        if self._waiting and not self._period:
            self._give_up_on_stamps()
        while not self._has_rival and len(longest := max(self._leaps, key=len, default=[])) > 1:
            self._follow(longest)
        self._discard()
        return self._collect(width)

    @property
    def _period(self) -> float:
        return sum(self._steps) / len(self._steps) if self._steps else 0.0

    @property
    def _has_rival(self) -> bool:
        return (self._last - self._offset) / NANOSECONDS - self.rival_seen < 2.0

    def _regular(self, stamps: list[int], start: int) -> int:
        """Pass over the stamps that simply rise, which is nearly always all of them."""
        if self._waiting or self._leaps or self._dead_stamp is not None or not self._steps:
            return start
        last, end = self._last, start
        for stamp in islice(stamps, start, None):
            if not (stamp and 0 < stamp - last <= _GAP):
                break
            last, end = stamp, end + 1
        if end > start:
            recent = [self._last, *stamps[max(start, end - _MEMORY - 1) : end]]
            self._steps.extend([later - earlier for earlier, later in pairwise(recent)])
            self._last, self.stalled = last, False
        return end

    def _take(self, sample: _Sample) -> None:
        if self.origin is None:
            self.origin = self._offset = sample.stamp
            self._emit(sample.stamp, sample)
            return
        if self._dead_stamp is not None and sample.stamp not in (0, self._dead_stamp):
            self._resume_stamps(sample)
            return
        reading = self._reading(sample)
        step = reading - self._last
        if step == 0 or reading == 0:
            self._wait(sample)
        elif 0 < step <= max(_GAP, self._span_of_waiting()):
            self._advance(reading, sample)
        elif -_GAP <= step < 0:
            self.counts.update(("late", "lost"))
            self._note_stray(step, _RIVAL_SHARE * NANOSECONDS / (self._period or 1.0))
        else:
            self._leap(reading, sample)

    def _leap(self, reading: int, sample: _Sample) -> None:
        reach = max(_GAP, (reading - self._last) // 2)
        near = (run for run in self._leaps if -_GAP <= reading - self._reading(run[-1]) <= reach)
        if (run := next(near, None)) is None:
            self._leaps.append(run := [])
        if len(self._leaps) > _MOST_CLOCKS:
            self.counts["lost"] += len(self._leaps.pop(0))
        run.append(sample)
        silence = (run[0].received or 0) - (self._last_received or run[0].received or 0)
        alone = len(run) >= _FEWEST_TO_FOLLOW and reading - self._reading(run[0]) >= _HANDOVER
        after_pause = len(run) > 1 and silence > _GAP and not self._has_rival
        if alone or after_pause or len(run) > _MOST_WAITING:
            self._follow(run)

    def _note_stray(self, offset: int, fewest: float = 0.0) -> None:
        second = (self._last - self._offset) // NANOSECONDS
        count = 1 + self._strays[1] * (self._strays[0] == second)
        self._strays = (second, count)
        if count >= max(_RIVAL_RATE, fewest):
            self.rival_seen = (self._last - self._offset) / NANOSECONDS
            self.rival_offset = offset / NANOSECONDS

    def _reading(self, sample: _Sample) -> int:
        return sample.stamp if self._dead_stamp is None else sample.received or 0

    def _span_of_waiting(self) -> float:
        """How long a step the waiting samples can fill, as with stamps in whole seconds."""
        if self._period:
            return 1.5 * self._period * (len(self._waiting) + 1)
        return NANOSECONDS if self._waiting and self._last else 0.0

    def _wait(self, sample: _Sample) -> None:
        self._waiting.append(sample)
        hopeless = sample.stamp == 0 or not self._period
        waited = (sample.received or 0) - (self._last_received or sample.received or 0)
        full = len(self._waiting) > _MOST_WAITING
        if hopeless and (full or (waited > _PATIENCE and len(self._waiting) > 2)):
            self._give_up_on_stamps()
        if len(self._waiting) > _MOST_WAITING:
            self._discard()
            self.stalled = True

    def _advance(self, reading: int, sample: _Sample) -> None:
        if self._leaps and (
            self._usable(sample.values) or not self._usable(self._leaps[-1][-1].values)
        ):
            wild = sum(map(len, self._leaps))
            self.counts.update(wild=wild, lost=wild)
            self._note_stray(self._reading(self._leaps[-1][-1]) - reading)
            self._leaps = []
        step, waiting = reading - self._last, self._waiting
        spacing = step / (len(waiting) + 1)
        # The first stamp may have been shared for longer than we saw, and a stalled one says
        # nothing of when its samples were taken.
        if len(waiting) > 1 and (not self._period or spacing < self._period / 4.0):
            self._discard()
        for index, shared in enumerate(self._waiting):
            self._timed.append(
                (self._last - self._offset + round((index + 1) * spacing), shared[2])
            )
            self.counts["shared"] += 1
        self._waiting = []
        self._steps.append(spacing)
        self._emit(reading, sample)

    def _follow(self, run: list[_Sample]) -> None:
        self._leaps = [other for other in self._leaps if other is not run]
        leap = run[0]
        self._discard()
        reading = self._reading(leap)
        step = reading - self._last
        if self._last == 0 and not self._period:  # The sender's clock has only now begun.
            waited = (leap.received or 0) - (self._last_received or leap.received or 0)
            self._offset = self.origin = reading - max(waited, _GAP + 1)
        elif not 0 < step < _NEW_EPOCH:
            self._offset += step - _RESTART
            self.counts["restart"] += 1
        self._emit(reading, leap)
        for sample in run[1:]:
            self._take(sample)

    def _give_up_on_stamps(self) -> None:
        waiting = self._waiting
        if self._dead_stamp is not None or self._last_received is None:
            self.stalled = True
            return
        self._dead_stamp, self._waiting = waiting[-1].stamp, []
        self._offset += self._last_received - self._last
        self._last = self._last_received
        self.counts["by receipt"] += 1
        for sample in waiting:
            self._take(sample._replace(stamp=self._dead_stamp))

    def _resume_stamps(self, sample: _Sample) -> None:
        self._discard()
        time = self._last - self._offset + max((sample.received or 0) - self._last, 1)
        self._dead_stamp, self._offset = None, sample.stamp - time
        self.origin = self._offset
        self._emit(sample.stamp, sample)

    def _emit(self, reading: int, sample: _Sample) -> None:
        self._timed.append((reading - self._offset, sample.values))
        self._last, self._last_received, self.stalled = reading, sample.received, False

    def _discard(self) -> None:
        self.counts["lost"] += len(self._waiting) + sum(map(len, self._leaps))
        self._waiting, self._leaps = [], []

    def _collect(self, width: int) -> Series:
        timed, self._timed = self._timed, []
        values = np.array([values for _, values in timed]).reshape(len(timed), width)
        return Series(np.array([time for time, _ in timed], np.int64) / NANOSECONDS, values)
