"""One run's rows: made when they can fill a block, and a second look at how they are made."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from simgap_ros.errors import SignalError
from simgap_ros.estimation.belief import SHORT_DELAY
from simgap_ros.estimation.state_space import Reading
from simgap_ros.gaussian import Gaussian
from simgap_ros.model.arm import Arm
from simgap_ros.monitoring.making import Maker
from simgap_ros.signals.buffers import SampleRing
from simgap_ros.signals.cells import Cells
from simgap_ros.signals.diagnosis import Diagnosis, diagnose
from simgap_ros.signals.rows import ROW_PERIOD
from simgap_ros.signals.samples import Samples, join_samples
from simgap_ros.tracking.open_change import LOUD, QUIET

_REVIEWS = (2.0, 4.0, 8.0, 16.0, 32.0)  # s of motion at which to revisit an undecided sign or delay
_REVIEW_SPAN = 10.0  # s of samples


class RowSource:
    def __init__(
        self, diagnosis: Diagnosis, maker: Maker, on_cells: Callable[[list[Cells]], None]
    ) -> None:
        maker.begin(diagnosis.conditioning)
        self.diagnosis, self._maker, self._on_cells = diagnosis, maker, on_cells
        self.waiting: list[Reading] = []  # for their block to fill
        self._unmade: list[Samples] = []  # that came after `_made_until` (s), and wait likewise
        self._made_until, self._reviews = -np.inf, 0

    def add(self, samples: Samples, block: int) -> bool:
        """Whether the maker now has the rows that a `block` of so many lacks."""
        self._unmade.append(samples)
        needed, span = max(block - len(self.waiting), 1), samples.time[-1] - self._made_until
        if not 0.0 <= span < (needed - self._maker.ready - 1) * ROW_PERIOD:
            self.make_cells()
        return self._maker.ready >= needed

    def make_cells(self) -> None:
        """Of the samples that wait, since many together cost less."""
        if self._unmade:
            samples, self._unmade = join_samples(self._unmade), []
            self._made_until = float(samples.time[-1])
            self._on_cells(self._maker.push(samples))

    def is_due(self, block: Sequence[Reading], suspicious: bool, delay: Gaussian) -> bool:
        """For a review: the first saw too little, and the filter's `delay` (s) is in doubt."""
        on_time = abs(delay.mean[0]) < QUIET * delay.spread and delay.spread < SHORT_DELAY
        if self.diagnosis.sign_decided and (self.diagnosis.timing_decided or on_time):
            return False
        due = _scheduled(block[-1]) > self._reviews or (suspicious and block[-1].step.moving)
        return due and self._reviews < len(_REVIEWS)

    def review(
        self, arm: Arm, ring: SampleRing, newest: Reading, since: float, delay: Gaussian
    ) -> Diagnosis | None:
        """A contact's torque can pass for a delay.

        So it takes the samples `since` (s) the last one, and must agree with the filter's `delay`.
        """
        end, old = newest.step.ready, self.diagnosis.conditioning
        if (samples := ring.between(max(end - _REVIEW_SPAN, since), end)) is None:
            return None
        self._reviews = max(self._reviews + 1, _scheduled(newest))
        try:
            found = diagnose(arm, samples, old, again=True)
        except SignalError:
            return None  # the samples may hold the very change that the auditor is to report
        shift = found.conditioning.lateness - old.lateness
        belied = abs(shift - delay.mean[0]) > max(LOUD * delay.spread, abs(shift) / 2.0)
        return None if shift and belied else found


def _scheduled(newest: Reading) -> int:
    return sum(newest.motion * ROW_PERIOD >= due for due in _REVIEWS)
