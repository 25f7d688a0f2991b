"""Turn stamps as they come into time that starts at zero and always rises."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

import numpy as np

from simgap_ros.arrays import Array, Indices
from simgap_ros.signals.raw import NANOSECONDS
from simgap_ros.signals.series import LONGEST_STEP, Series

_GAP = round(LONGEST_STEP * NANOSECONDS)
_RESTART = 5 * NANOSECONDS // 2  # stands for a jump back; the monitor takes 2 s for a new run
_NEW_EPOCH = 365 * 86400 * NANOSECONDS  # a longer silence is a clock that has been set
_PATIENCE = NANOSECONDS // 2  # of receipt, after which missing stamps are given up
_MOST_WAITING = 2000  # samples that may share a stamp: two seconds of 1 kHz
_MEMORY = 32  # steps in the running mean period


class _Sample(NamedTuple):
    stamp: int
    received: int | None
    values: Array


class Clock:
    """Samples that share a stamp, or lack one, wait and are spread evenly up to the next stamp.

    One that leaps waits for its successor, which tells a gap or a restart from one wild stamp.
    Where stamps never advance, the times of receipt take their place.
    """

    def __init__(self) -> None:
        self.origin: int | None = None  # ns, the stamp of time zero
        self.counts: Counter[str] = Counter()  # of what was mended, and of what is `lost`
        self.stalled = False  # there is no way to time the present samples
        self._offset = 0  # time = reading - offset
        self._last = 0  # the reading of the latest sample that was timed
        self._last_received: int | None = None
        self._period = 0.0
        self._dead_stamp: int | None = None  # set while receipt is read in place of the stamp
        self._waiting: list[_Sample] = []
        self._leap: _Sample | None = None
        self._timed: list[tuple[int, Array]] = []

    def push(self, stamp: Indices, received: Indices | None, values: Array) -> Series:
        stamps = stamp.tolist()
        receipts = [None] * len(stamps) if received is None else received.tolist()
        regular = self._regular(stamps)
        time = (stamp[:regular] - self._offset) / NANOSECONDS
        if regular:
            self._last_received, self.stalled = receipts[regular - 1], False
        if regular == len(stamps):
            return Series(time, values)
        for sample in zip(stamps[regular:], receipts[regular:], values[regular:], strict=True):
            self._take(_Sample(*sample))
        return self._collect(values.shape[1]).after(Series(time, values[:regular]))

    def flush(self, width: int) -> Series:
        if self._waiting and not self._period:
            self._give_up_on_stamps()
        self._discard()
        return self._collect(width)

    def _regular(self, stamps: list[int]) -> int:
        """Pass over the leading stamps that simply rise, which is nearly always all of them."""
        if self._waiting or self._leap or self._dead_stamp is not None or not self._period:
            return 0
        last, period, count = self._last, self._period, 0
        for stamp in stamps:
            if not (stamp and 0 < stamp - last <= _GAP):
                break
            period += (stamp - last - period) / _MEMORY
            last = stamp
            count += 1
        self._last, self._period = last, period
        return count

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
        elif self._leap and 0 <= reading - self._reading(self._leap) <= max(_GAP, step // 2):
            self._follow_leap(self._leap)
            self._take(sample)
        else:
            self.counts["lost"] += self._leap is not None
            self._leap = sample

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
        if self._leap is not None:
            self.counts.update(("wild", "lost"))
            self._leap = None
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
        self._period += (spacing - self._period) / (_MEMORY if self._period else 1)
        self._emit(reading, sample)

    def _follow_leap(self, leap: _Sample) -> None:
        self._leap = None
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
        self.counts["lost"] += len(self._waiting) + (self._leap is not None)
        self._waiting, self._leap = [], None

    def _collect(self, width: int) -> Series:
        timed, self._timed = self._timed, []
        values = np.array([values for _, values in timed]).reshape(len(timed), width)
        return Series(np.array([time for time, _ in timed], np.int64) / NANOSECONDS, values)
