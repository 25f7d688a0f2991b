"""Find the parts and contacts of a working log, as the monitor does, so that they are left out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from simgap_ros.logs.log import Log
from simgap_ros.playback import play
from simgap_ros.session import Session
from simgap_ros.settings import Settings
from simgap_ros.signals.samples import Samples
from simgap_ros.twin.summary import summarise
from simgap_ros.twin.twin import Twin

Span = tuple[float, float]  # s
_MARGIN = 1.0  # s to either side, for a load that comes and goes gently, and the arm's settling
_FREE_AT_FIRST = 5.0  # s; a load that is found sooner may have been there all along
_TOUCHING = 4.0  # N; a force at the log's very end that is no noise


def routine_spans(log: Log, twin: Twin, expect: str) -> list[Span]:
    """When the arm held a part or touched something, as far as `expect` calls that routine."""
    settings = Settings(expect=expect)
    if not settings.routine:
        return []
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


def paused_in(samples: Samples, spans: Sequence[Span]) -> Samples:
    if not spans:
        return samples
    first, last = np.transpose(spans)[..., None]
    inside = ((first <= samples.time) & (samples.time <= last)).any(axis=0)
    return replace(samples, paused=inside if samples.paused is None else inside | samples.paused)
