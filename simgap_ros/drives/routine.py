"""Find the parts and contacts of a working log, as the monitor does, so that they are left out."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from simgap_ros.calibration.sapc.screening import listed
from simgap_ros.logs.log import Log
from simgap_ros.model.arm import Arm
from simgap_ros.playback import play
from simgap_ros.session import Session
from simgap_ros.settings import Settings
from simgap_ros.signals.raw import RawSamples
from simgap_ros.signals.samples import Samples
from simgap_ros.twin.summary import summarise
from simgap_ros.twin.twin import Twin

_MARGIN = 1.0  # s to either side, for a load that comes and goes gently, and the arm's settling
_FREE_AT_FIRST = 5.0  # s; a load that is found sooner may have been there all along
_TOUCHING = 4.0  # N; a force at the log's very end that is no noise


class FreeMotion(Log):
    """A log that is paused while the arm holds a part or touches something, if `expect` says so."""

    def __init__(self, log: Log, twin: Twin, expect: str) -> None:
        super().__init__(log.path, log.files, log.options)
        self._log, self._spans = log, sorted(_routine_spans(log, twin, expect))

    @property
    def warnings(self) -> tuple[str, ...]:
        times = listed([f"{max(first, 0.0):.1f} to {last:.1f} s" for first, last in self._spans])
        return (*self._log.warnings, *[f"Parts and contacts are left out: {times}."] * bool(times))

    @cached_property
    def digest(self) -> str:
        return self._log.digest

    def raw(self, arm: Arm | None = None) -> Iterator[RawSamples]:
        return self._log.raw(arm)

    def samples(self, arm: Arm, numbered: bool = False) -> Iterator[Samples]:
        self._log.wants_targets = self.wants_targets
        first, last = np.reshape(self._spans, (-1, 2)).T[..., None]
        for samples in self._log.samples(arm, numbered):
            paused = ((first <= samples.time) & (samples.time <= last)).any(axis=0)
            self.progress = self._log.progress
            yield replace(
                samples, paused=paused if samples.paused is None else paused | samples.paused
            )


def _routine_spans(log: Log, twin: Twin, expect: str) -> list[tuple[float, float]]:
    """From when to when, in s."""
    settings = Settings(expect=expect)
    start = None if twin.baseline is None else summarise(twin)
    session, spans = Session(twin.arm, settings, None, start), []
    free_until = end = 0.0
    for events in play(session, log.samples(twin.arm)):
        for event in events:
            if event.onset is None:
                continue
            if event.part is not None and "parts" in settings.routine:
                spans.append((event.onset, event.part.end))
            elif event.kind == "contact" and "contact" in settings.routine:
                spans.append((event.onset, event.time))
        for point in session.loop.take_trace():
            held = point.payload_mass - twin.payload[0] > settings.smallest_mass
            touched = point.wrench is not None and np.linalg.norm(point.wrench[:3]) > _TOUCHING
            busy = (held and "parts" in settings.routine) or (
                touched and "contact" in settings.routine
            )
            free_until, end = free_until if busy else point.time, point.time
    # What is still going on when the log ends has no event yet.
    if _FREE_AT_FIRST < free_until < end < free_until + settings.longest_hold:
        spans.append((free_until, end))
    return [(first - _MARGIN, last + _MARGIN) for first, last in spans]
