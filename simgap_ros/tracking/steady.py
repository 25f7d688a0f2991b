"""The latest rows in which nothing was changing, for fits. Each knows what stood then."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import takewhile

from simgap_ros.arrays import Array
from simgap_ros.estimation.state_space import Reading
from simgap_ros.settings import Settings
from simgap_ros.signals.rows import ROW_PERIOD
from simgap_ros.tracking.changes import Change

LONGEST_FIT = 30.0  # s of rows, or the collecting time if that is more
_ACTIVE = 5e-4  # the activity 3 s after a stop; a longer rest adds nothing to a fit


@dataclass(eq=False)
class SteadyRow:
    reading: Reading
    changes: frozenset[Change]
    payload: Array  # the adopted one, in the last link's frame


class SteadyRows:
    def __init__(self, settings: Settings, payload: Array) -> None:
        kept = max(2.0 * LONGEST_FIT, 3.0 * (settings.collecting_time + settings.verifying_time))
        self._rows: deque[SteadyRow] = deque(maxlen=round(kept / ROW_PERIOD))
        self.payload = payload  # the adopted one now

    def unchanged(self) -> list[Reading]:
        """Those of the adopted twin alone."""
        return [
            row.reading for row in self._rows if not row.changes and row.payload is self.payload
        ]

    def add(self, readings: Iterable[Reading], changes: Iterable[Change]) -> None:
        standing = frozenset(changes)
        active = (reading for reading in readings if reading.step.activity >= _ACTIVE)
        self._rows.extend(SteadyRow(reading, standing, self.payload) for reading in active)

    def drop_from(self, time: float) -> None:
        while self._rows and self._rows[-1].reading.time >= time:
            self._rows.pop()

    def with_just(self, changes: frozenset[Change], after: float) -> list[SteadyRow]:
        newer = takewhile(lambda row: row.reading.time > after, reversed(self._rows))
        return [row for row in newer if row.changes == changes][::-1]

    def adopt(self, payload: Array, changes: Collection[Change], refinement: bool) -> None:
        """The twin now holds these changes, and so it did in the rows in which they stood."""
        before, self.payload = self.payload, payload
        for row in self._rows:
            if row.changes.issuperset(changes) if changes else refinement and row.payload is before:
                row.changes, row.payload = row.changes.difference(changes), payload

    def backdate(self, change: Change, since: float) -> None:
        """It has turned out to have stood since then."""
        for row in self._rows:
            if row.reading.time >= since:
                row.changes |= {change}
