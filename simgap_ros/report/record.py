"""What a run's report needs, in bounded memory however long the run is."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import Counter, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from simgap_ros.monitoring.events import Event, TracePoint
from simgap_ros.report import phrases
from simgap_ros.report.charts import Envelope
from simgap_ros.signals.rows import ROW_PERIOD
from simgap_ros.twin.summary import Z_95

EVENTS_PER_KIND = 40  # by kind, so that a day of contacts cannot push out a calibration
ROUTINE_KINDS = ("carry", "contact")  # they end by themselves, and a cell has hundreds an hour
# The envelope's channels. The joints' residuals follow the last.
EVIDENCE, LEAST_MASS, MASS, MOST_MASS, FORCE, UNRELIABLE_FORCE, RESIDUALS = range(7)
_CLOSE_UP_ROWS = 600  # 30 s on either side of the last calibration
_BATCH = 256  # rows folded into the envelope at a time
_MARKS = 600  # on the time axis; beyond that, close ones of a kind merge
_NO_WRENCH = np.full(6, np.nan)


@dataclass(eq=False)
class CloseUp:
    """The rows around an adoption. Each was predicted by a twin that had not seen it."""

    time: float
    before: list[TracePoint]  # from the change's onset, against the twin of that time
    after: list[TracePoint] = field(default_factory=list)  # until the next change's onset
    ended: bool = False


class RunRecord:
    """Call `add` with the loop's trace and events as they come."""

    def __init__(self, started: float | None = None, live: bool = False) -> None:
        self.started = started  # Unix time of the first sample
        self._live = live
        self.rows = 0
        self._commissioned = -math.inf  # s; rows from before it may still come, but do not count
        self.end = 0.0  # s, of the latest row or event
        self.counts: Counter[str] = Counter()
        self.close_up: CloseUp | None = None
        self.part_masses = (math.inf, -math.inf)  # kg, the lightest and the heaviest
        self.peak_force = 0.0  # N, of all contacts
        self._events: dict[str, deque[tuple[int, Event]]] = {}
        self._marks: dict[tuple[str, int], float] = {}
        self._mark_width = ROW_PERIOD
        self._recent: deque[TracePoint] = deque(maxlen=_CLOSE_UP_ROWS)
        self._unfolded: list[TracePoint] = []
        self._envelope: Envelope | None = None

    def add(self, trace_points: Sequence[TracePoint], events: Iterable[Event]) -> None:
        first = 0
        for event in events:
            last = bisect_right(trace_points, event.time, first, key=lambda point: point.time)
            self._add_points(trace_points[first:last])
            self._add_event(event)
            first = last
        self._add_points(trace_points[first:])

    @property
    def watched(self) -> float:
        """Seconds of monitored data, without gaps and pauses."""
        return self.rows * ROW_PERIOD

    def when_raised(self, alarm_id: int) -> str:
        """By the log's own clock. Nothing for a live alarm, which knows its time of day."""
        alarms = () if self._live else self._events.get("alarm", ())
        times = (event.time for _, event in alarms if event.alarm_id == alarm_id)
        return next(map(phrases.duration, times), "")

    def events(self) -> list[Event]:
        """The latest events of each kind, in order and without their calibrations.

        An alarm that turned out to be a carry or a contact is left to that event.
        """
        return [
            event for _, event in sorted(pair for kept in self._events.values() for pair in kept)
        ]

    def marks(self) -> list[tuple[str, float]]:
        """Kind and time of the events, as finely as a chart can show them."""
        return [(kind, time) for (kind, _), time in self._marks.items()]

    def envelope(self) -> Envelope | None:
        self._fold()
        return self._envelope

    def _add_points(self, points: Sequence[TracePoint]) -> None:
        if not points:
            return
        self.rows += sum(point.time > self._commissioned for point in points)
        self.end = max(self.end, points[-1].time)
        self._recent.extend(points)
        self._unfolded += points
        if len(self._unfolded) >= _BATCH:
            self._fold()
        close_up = self.close_up
        if close_up is not None and not close_up.ended:
            close_up.after += [row for row in points[:_CLOSE_UP_ROWS] if row.time > close_up.time]
            close_up.ended = len(close_up.after) >= _CLOSE_UP_ROWS

    def _fold(self) -> None:
        points, self._unfolded = self._unfolded, []
        if not points:
            return
        time, evidence, mass, spread, unreliable = np.array(
            [
                (
                    row.time,
                    row.evidence,
                    row.payload_mass,
                    row.payload_mass_sd,
                    row.unreliable != "",
                )
                for row in points
            ]
        ).T
        wrench = np.array([_NO_WRENCH if row.wrench is None else row.wrench for row in points])
        force = np.linalg.norm(wrench[:, :3], axis=1)
        masses = mass - Z_95 * spread, mass, mass + Z_95 * spread
        forces = np.where(unreliable, np.nan, force), np.where(unreliable, force, np.nan)
        values = np.column_stack([evidence, *masses, *forces, [row.residual for row in points]])
        if self._envelope is None:
            self._envelope = Envelope(float(time[0]), values.shape[1])
        self._envelope.add(time, values)

    def _add_event(self, event: Event) -> None:
        self.end = max(self.end, event.time)
        kept = self._events.setdefault(event.kind, deque(maxlen=EVENTS_PER_KIND))
        kept.append((self.counts.total(), replace(event, calibration=None)))
        self.counts[event.kind] += 1
        if event.part is not None:
            lightest, heaviest = self.part_masses
            self.part_masses = min(lightest, event.part.mass), max(heaviest, event.part.mass)
        self.peak_force = max(self.peak_force, event.peak_force or 0.0)
        if event.kind in ROUTINE_KINDS and event.closes:
            alarms = self._events.get("alarm", ())
            standing = (pair for pair in alarms if pair[1].alarm_id not in event.closes)
            self._events["alarm"] = deque(standing, maxlen=EVENTS_PER_KIND)
        self._mark(event)
        self._follow_twin(event)

    def _mark(self, event: Event) -> None:
        self._marks.setdefault((event.kind, int(event.time // self._mark_width)), event.time)
        while len(self._marks) > _MARKS:
            self._mark_width *= 2
            self._marks = {(kind, slot // 2): time for (kind, slot), time in self._marks.items()}

    def _follow_twin(self, event: Event) -> None:
        close_up, onset = self.close_up, event.onset
        disturbs = event.kind in ("alarm", *ROUTINE_KINDS)
        if disturbs and close_up and onset is not None and onset > close_up.time:
            close_up.after = [row for row in close_up.after if row.time < onset]
            close_up.ended = True
        elif event.kind == "calibration" and onset is not None:  # a mere refinement has none
            before = [row for row in self._recent if onset <= row.time <= event.time]
            self.close_up = CloseUp(event.time, before)
        elif event.kind in ("rollback", "commissioned"):
            self.close_up = None
        if event.kind == "commissioned":
            self.rows, self._commissioned = 0, event.time  # fitting a baseline is no watching
