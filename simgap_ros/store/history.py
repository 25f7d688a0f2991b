"""Log a running loop's events, with the samples that led to them and the twin then in force."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from pathlib import Path
from time import time as wall_time

from simgap_ros.errors import StateError
from simgap_ros.monitoring.events import Event
from simgap_ros.monitoring.loop import Loop
from simgap_ros.settings import Settings
from simgap_ros.signals.samples import Samples
from simgap_ros.store import journal
from simgap_ros.store.archive import HISTORY_FOLDER, Archive
from simgap_ros.store.episode import Declaration, Episode, write_episode
from simgap_ros.store.outbox import BLIND, DELIVERED, UNDELIVERED
from simgap_ros.twin.result import Calibration

LEAD_IN = 5.0  # s before an onset, from which a replay learns that run's sensor offsets
TAIL = 2.0  # s after an event, since a replay has seen less and may decide a little later
LONGEST_EPISODE = 30.0  # s from its first event; events that keep coming start another
TREND_PERIOD = 600.0  # s between routine readings of the friction
_TREND_RETRY = 5.0  # s, when the twin was in doubt at the time of one
_SETTLING = 0.5  # s after an onset in which neither the old twin nor the new one need fit
_BACKLOG = 4  # episodes waiting for a slow disk; more are dropped rather than held in memory
_DECLARATIONS = 1000  # remembered; far more than any task makes in one episode
_WITH_SAMPLES = ("alarm", "contact", "calibration", "candidate", "undecided", "unexplained")
_DECIDING = ("suspect", "collecting", "verifying")


@dataclass
class _Open:
    """An episode that further events may still join."""

    folder: Path
    episode: Episode
    events: list[Event] = field(default_factory=list)

    @property
    def routine(self) -> bool:
        """Every alarm in it turned out to be a contact or a known tool, and none failed a task."""
        if any("task" in event.details for event in self.events):
            return False
        return self.events[-1].kind != "alarm" and all(
            event.kind in ("alarm", "contact")
            or (event.calibration is not None and event.calibration.method != "sapc")
            for event in self.events
        )


class History:
    """Episodes are written by a thread of their own, so that a slow disk never stalls the loop."""

    def __init__(self, state: Path, loop: Loop, settings: Settings) -> None:
        # Unix time of the first sample. Without it, entries are dated by the wall clock.
        self.started: float | None = None
        self._loop, self._settings = loop, settings
        self._archive = Archive(state / HISTORY_FOLDER, settings.history_megabytes)
        self._writer = ThreadPoolExecutor(1, thread_name_prefix="simgap-history")
        self._writing: deque[Future[None]] = deque()
        self._open: _Open | None = None
        self._in_force, self._tools = loop.adopted, loop.memory().tools
        self._fits_since = -math.inf  # samples from this time on agree with the twin in force
        self._onset: float | None = None  # of the alarm that is being decided
        self._next_trend = TREND_PERIOD
        self._declarations: deque[Declaration] = deque(maxlen=_DECLARATIONS)  # in the run's time

    def record(self, events: Sequence[Event], time: float) -> bool:
        """Take in what happened up to `time`, and tell whether anything was written."""
        entries = [self._entry(event) for event in events]
        if time >= self._next_trend:
            readings = self._trend(time)
            self._next_trend = time + (TREND_PERIOD if readings else _TREND_RETRY)
            entries += readings
        if self._open is not None and self._is_over(self._open, time):
            self._finish_episode(time)
        if self._open is None and events:
            self._tools = self._loop.memory().tools
        for entry in entries:
            self._archive.note(entry)
        written = bool(entries)
        while self._writing and self._writing[0].done():
            self._writing.popleft().result()
            written = True
        return written

    def close(self, time: float) -> None:
        try:
            self._finish_episode(time)
            for entry in self._trend(time):
                self._archive.note(entry)
        finally:
            self._writer.shutdown()
        for written in self._writing:
            written.result()

    def _entry(self, event: Event) -> journal.Entry:
        onset = self._onset if event.onset is None else event.onset
        expected = event.kind == "contact" and "contact" in self._loop.settings.routine
        kept = event.kind in _WITH_SAMPLES and not (expected and self._open is None)
        folder = self._join_episode(event, onset) if kept else ""
        if event.kind in ("alarm", "contact"):
            self._onset = onset if event.kind == "alarm" else None
        if event.kind == "declared" and self._loop.declared is not None:
            self._declarations.append(Declaration(event.time, self._loop.declared))
        if event.kind in journal.ADOPTING and event.calibration is not None:
            self._in_force, self._onset = event.calibration, None
            if onset is not None:
                self._fits_since = min(event.time, onset + _SETTLING)
        told = event.kind, event.message, event.onset, event.suspects, folder
        # These happen also while no samples come, and so while their time stands still.
        untimed = event.kind in (BLIND, DELIVERED, UNDELIVERED)
        date = self._date(None if untimed else event.time)
        entry = journal.Entry(date, event.time, *told, figures=event.figures())
        return _with_twin(entry, self._in_force)

    def _date(self, time: float | None) -> str:
        stamp = wall_time() if self.started is None or time is None else self.started + time
        return datetime.fromtimestamp(stamp, timezone.utc).isoformat(timespec="seconds")

    def _join_episode(self, event: Event, onset: float | None) -> str:
        if self._in_force is None:
            return ""
        if self._open is None:
            start = max((event.time if onset is None else onset) - LEAD_IN, self._fits_since)
            in_force, adopted = self._in_force, self._loop.adopted
            if adopted is not None and adopted.identifier == in_force.identifier:
                in_force = adopted  # its baseline may have widened since it was announced
            episode = Episode(in_force, start, self._settings, self._tools)
            self._open = _Open(self._archive.new_episode(), episode)
        self._open.events.append(event)
        return self._open.folder.name

    def _is_over(self, current: _Open, time: float) -> bool:
        if time >= current.events[0].time + LONGEST_EPISODE:
            return True
        return time >= current.events[-1].time + TAIL and self._loop.status().state not in _DECIDING

    def _finish_episode(self, time: float) -> None:
        current, self._open = self._open, None
        if current is None:
            return
        self._tools = self._loop.memory().tools
        samples = self._loop.recent_samples(current.episode.start, math.nextafter(time, math.inf))
        if samples is None or not len(samples):
            return
        if sum(not written.done() for written in self._writing) >= _BACKLOG:
            raise StateError(
                f"The disk is too slow for the history, so {current.folder} was not written.",
                "Put the state folder on a faster disk.",
            )
        start = float(samples.time[0])
        current.episode = replace(current.episode, start=start, declarations=self._since(start))
        self._writing.append(self._writer.submit(self._write, current, samples))

    def _since(self, start: float) -> tuple[Declaration, ...]:
        """The declaration that stood at `start` and the later ones, timed from there."""
        first = max(sum(each.time <= start for each in self._declarations) - 1, 0)
        kept = list(self._declarations)[first:]
        return tuple(Declaration(max(each.time - start, 0.0), each.tool) for each in kept)

    def _write(self, current: _Open, samples: Samples) -> None:
        adopted = tuple(
            event.calibration
            for event in current.events
            if event.kind == "calibration" and event.calibration is not None
        )
        write_episode(current.folder, current.episode, samples, adopted)
        self._archive.keep(current.folder, current.routine)

    def _trend(self, time: float) -> list[journal.Entry]:
        """The adopted friction plus the drift that the Kalman twin sees, while the two agree."""
        status, adopted = self._loop.status(), self._loop.adopted
        if adopted is None or status.state != "watching" or not status.joints:
            return []
        entry = _with_twin(journal.Entry(self._date(time), time, "trend"), adopted)
        joints = zip(entry.friction, status.joints, strict=True)
        friction = tuple(value + at.friction_drift for value, at in joints)
        return [
            replace(
                entry,
                friction=friction,
                residual_rms=tuple(at.residual_rms for at in status.joints),
            )
        ]


def _with_twin(entry: journal.Entry, calibration: Calibration | None) -> journal.Entry:
    if calibration is None:
        return entry
    return replace(
        entry,
        identifier=calibration.identifier,
        method=calibration.method,
        tool=calibration.tool,
        flagged=calibration.flagged,
        payload_mass=calibration.payload.mass,
        flange_load_mass=calibration.flange_load.mass,
        friction=tuple(journal.friction(calibration.twin).tolist()),
    )
