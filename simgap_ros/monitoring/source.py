"""The recent samples, and a second look at what the driver does to its signals."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence

import numpy as np

from simgap_ros.errors import SignalError
from simgap_ros.estimation.state_space import Reading
from simgap_ros.gaussian import Gaussian
from simgap_ros.model.arm import Arm
from simgap_ros.signals.diagnosis import Diagnosis, diagnose
from simgap_ros.signals.rows import ROW_PERIOD
from simgap_ros.signals.samples import Samples, join_samples
from simgap_ros.tracking.open_change import LOUD, QUIET

RING_TIME = 60.0  # s of raw samples kept for history and findings
_REVIEWS = (2.0, 4.0, 8.0, 16.0, 32.0)  # s of motion at which to revisit an undecided sign or delay
_REVIEW_SPAN = 10.0  # s of samples
_LATE = 0.025  # s; once the filter has ruled that much delay out, it would see one that matters


class SampleRing:
    def __init__(self) -> None:
        self._batches: deque[Samples] = deque()

    def add(self, samples: Samples) -> None:
        """What the batch before needs stays even after a long gap, since its rows may be late."""
        batches = self._batches
        while batches and batches[0].time[-1] < batches[-1].time[0] - RING_TIME:
            batches.popleft()
        batches.append(samples)

    @property
    def rate(self) -> float:
        """Hz, of the newest samples."""
        time = np.concatenate([batch.time[-100:] for batch in [*self._batches][-100:]])
        return 1.0 / float(np.median(np.diff(time))) if len(time) > 1 else np.inf

    def between(self, start: float, end: float) -> Samples | None:
        parts = [b for b in self._batches if b.time[-1] >= start and b.time[0] < end]
        return (join_samples(parts).between(start, end) or None) if parts else None


class RowSource:
    """What is known of one run of rows under one conditioning."""

    def __init__(self, arm: Arm, diagnosis: Diagnosis, ring: SampleRing) -> None:
        self._arm, self._ring, self.diagnosis = arm, ring, diagnosis
        self.waiting: list[Reading] = []  # for their block to fill
        self.unmade: list[Samples] = []  # that came after `made_until` (s), and wait likewise
        self.made_until, self._reviews = -np.inf, 0

    def review(
        self, block: Sequence[Reading], suspicious: bool, since: float, delay: Gaussian
    ) -> Diagnosis | None:
        """A new diagnosis, if the first saw too little motion and there is cause to look again.

        A contact's torque can pass for a delay. So it takes the samples `since` (s) the last one,
        and must agree with the `delay` (s) that the filter has seen.
        """
        on_time = abs(delay.mean[0]) < QUIET * delay.spread < _LATE
        if self.diagnosis.sign_decided and (self.diagnosis.timing_decided or on_time):
            return None
        step, motion = block[-1].step, block[-1].motion * ROW_PERIOD
        scheduled = sum(motion >= due for due in _REVIEWS)
        due = scheduled > self._reviews or (suspicious and step.moving)
        if not due or since >= step.ready or self._reviews >= len(_REVIEWS):
            return None
        self._reviews = max(self._reviews + 1, scheduled)
        samples = self._ring.between(max(step.ready - _REVIEW_SPAN, since), step.ready)
        try:
            old = self.diagnosis.conditioning
            found = None if samples is None else diagnose(self._arm, samples, old, again=True)
        except SignalError:
            return None  # the samples may hold the very change that the auditor is to report
        shift = 0.0 if found is None else found.conditioning.lateness - old.lateness
        belied = abs(shift - delay.mean[0]) > max(LOUD * delay.spread, abs(shift) / 2.0)
        return None if shift and belied else found
