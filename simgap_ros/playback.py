"""Drive a session from a log, as the monitor node drives it from a topic."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from simgap_ros.errors import SignalError
from simgap_ros.monitoring.events import Event
from simgap_ros.session import Session
from simgap_ros.signals.samples import Samples, join_samples
from simgap_ros.store.episode import Declaration

PATIENCE = 30.0  # s of unusable signals that a log may start with, as while a driver comes up
_STEP = 2.0  # s of samples fed at once, so that the story and the trace come out as they happen


def play(
    session: Session, batches: Iterable[Samples], declarations: Iterable[Declaration] = ()
) -> Iterator[list[Event]]:
    """The events of each step. Raises `SignalError` if the log never gave anything to watch."""
    loop, due = session.loop, deque(sorted(declarations, key=lambda each: each.time))
    refusal: SignalError | None = None
    refused_at = 0.0
    for samples in _steps(batches, [each.time for each in due]):
        try:
            events = session.feed(samples)
        except SignalError as error:
            if refusal is None:
                refusal, refused_at = error, samples.time[-1]
            events = []
        if refusal is not None and loop.status().state != "waiting":
            events.insert(0, Event(refused_at, "warning", f"Samples were skipped. {refusal.cause}"))
            refusal = None
        if refusal is not None and samples.time[-1] - refused_at > PATIENCE:
            raise refusal
        while due and due[0].time <= samples.time[-1]:
            events += session.handle(loop.catch_up() + loop.declare(due.popleft().tool))
        yield events
    if refusal is not None:
        raise refusal
    yield session.handle(loop.finish())
    if loop.adopted is None:
        raise SignalError(
            f"The log ended before the arm was commissioned: {loop.status().message}",
            "Give a longer log, a --baseline, or a shorter --commissioning-time.",
        )


def _steps(batches: Iterable[Samples], stops: list[float]) -> Iterator[Samples]:
    """Even batches, of which one ends with the first sample at or after each stop."""
    rest: list[Samples] = []
    for new in batches:
        batch = join_samples([*rest, new])
        regular = np.flatnonzero(np.diff(batch.time // _STEP)) + 1
        after_stops = np.searchsorted(batch.time, stops) + 1
        cuts = sorted({0, *regular, *after_stops[after_stops < len(batch)]})
        for start, end in pairwise(cuts):
            yield batch[start:end]
            stops = [stop for stop in stops if stop > batch.time[end - 1]]
        rest = [batch[cuts[-1] :]]
    yield from rest
