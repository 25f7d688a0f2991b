"""The changes that are being watched, and when each is worth an alarm."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from simgap_ros.detection.auditor import Suspicion
from simgap_ros.estimation.belief import Belief
from simgap_ros.estimation.causes import BODILY, Cause, Kind
from simgap_ros.explanation.departure import Departure
from simgap_ros.explanation.tracker import Tracker
from simgap_ros.gaussian import Gaussian
from simgap_ros.monitoring import phrases
from simgap_ros.monitoring.alarms import AlarmBook
from simgap_ros.monitoring.concerns import LONGEST_TOUCH, Concern, Proof, alarm_time, routine_for
from simgap_ros.monitoring.events import Event
from simgap_ros.monitoring.task import Task
from simgap_ros.monitoring.twin_history import TwinHistory
from simgap_ros.settings import Settings
from simgap_ros.twin.result import Calibration

_SUDDEN = 8.0  # s; evidence that took longer may be only the misfit of a new work area
_TOUCHES_APART = 2.0  # s; a change this soon after a touch is most likely another one
_ECHO = 0.05  # of that touch; a change this small is its tail, or the friction that it left
_ONSET_ERROR = 0.15  # s
_BEFORE = 2.0  # s of rows ahead of an onset that a fit may lean on


@dataclass(frozen=True, eq=False)
class Offer:
    """A verified twin, and the causes that it would account for."""

    calibration: Calibration
    causes: frozenset[Cause]
    refinement: bool = False


@dataclass(frozen=True, eq=False)
class AdoptedPart:
    """A load that was adopted so early that it may still turn out to be a part."""

    onset: float
    load: Gaussian


class Touch(NamedTuple):
    end: float  # s
    peak: float  # N m


class Watch:
    """Events gather in `events`, which the loop takes."""

    def __init__(self, history: TwinHistory, task: Task, tracker: Tracker) -> None:
        self.history, self.task, self.tracker = history, task, tracker
        self.alarms = AlarmBook(history)
        self.concerns: list[Concern] = []
        self.offer: Offer | None = None  # it waits for `accept`
        self.part: AdoptedPart | None = None
        self.inherited = self.alarms.ongoing  # from before a gap, until the load is confirmed
        self.events: list[Event] = []
        self.now = 0.0
        self.weighed_at = -np.inf  # s, when a fitted load was last adopted
        self.last_touch = Touch(-np.inf, 0.0)

    @property
    def settings(self) -> Settings:
        return self.tracker.settings

    @property
    def active(self) -> list[Concern]:
        """Those that are not settled, by an adoption or by the owner."""
        return [c for c in self.concerns if (c.departure or c.causes) and not c.tolerated]

    @property
    def tolerated(self) -> list[Concern]:
        return [concern for concern in self.concerns if concern.tolerated]

    def concern_of(self, subject: Cause | Departure) -> Concern:
        """A departure's is opened when it is first met."""
        for concern in self.concerns:
            if subject is concern.departure or subject in concern.causes:
                return concern
        assert isinstance(subject, Departure)
        return self._open(subject)

    def tell(self, event: Event) -> None:
        """An event that ends every alarm whose cause no longer stands."""
        standing = [concern.alarm for concern in self.active]
        self.events.append(self.alarms.close(event, [*standing, *self.inherited]))

    def raise_alarm(self, concern: Concern | None, text: str = "", **details: str) -> None:
        if concern is not None and concern.alarm is not None and not details:
            return
        event = self.alarms.enter(phrases.alarm(self.now, concern, text, details))
        self.events.append(event)
        if concern is not None and concern.alarm is None:
            concern.alarm, concern.awaits = event.alarm_id, None

    def due(self) -> Iterator[Concern]:
        """The concerns that are worth an alarm by now. A declared change is awaited first."""
        for concern in list(self.concerns):
            if concern.awaits is Proof.SEGMENT and concern.departure and self.tracker.is_borne_out:
                concern.awaits = None
            if concern.alarm is None and not concern.tolerated and self.now >= concern.due:
                needs = self.needs(concern)
                late = self.now >= alarm_time(concern, needs or (), self.settings)
                if late and needs is not None and not self.task.pending:
                    yield concern

    def needs(self, concern: Concern) -> list[str] | None:
        """For each of its causes, what would make it routine. None while it seems to be over."""
        departure = concern.departure
        if departure is None:
            return [self.need_of(cause) for cause in concern.causes]
        found = departure.explanation
        if found is None:
            return ["contact"]
        if not found.best.came and concern.due > concern.onset:
            return None
        pulled = any(cause.kind not in BODILY for cause in self.tracker.causes)
        if pulled and not found.best.has(*BODILY):
            return None  # it may be no more than a change of what stands
        mass = found.load(found.best, new=True).mean[0]
        return [routine_for(shape.kind, mass) for shape in found.best.came]

    def need_of(self, cause: Cause) -> str:
        return routine_for(cause.kind, self.tracker.anchor.mass(cause))

    def is_passing(self, cause: Cause) -> bool:
        """Whether it is routine, and has not yet lasted."""
        young = self.now - cause.onset < self.settings.longest_hold
        return young and self.need_of(cause) in self.settings.routine

    def take_up(self, cause: Cause, before: Belief, origin: str, evidence: float = 0.0) -> Concern:
        """A cause that the filter holds, though the auditor did not find it."""
        suspicion = Suspicion(cause.onset, (cause.shape.group,), evidence, before)
        motion = 0 if before.last is None else before.last.motion
        concern = Concern(suspicion, self.history.adopted, motion, self.now, None, [cause])
        concern.origin = origin
        self.concerns.append(concern)
        return concern

    def abandon(self, concerns: Collection[Concern]) -> None:
        """A new run will find them again, or else end their alarms when it confirms the twin."""
        self.inherited += [each.alarm for each in concerns if each.alarm is not None]
        self.concerns = [each for each in self.concerns if each not in concerns]
        if self.offer is not None and any(self.offer.causes & {*each.causes} for each in concerns):
            self.offer = None

    def load_was_declared(self) -> None:
        """A change that has been adopted already is no surprise after all."""
        self.concerns = [each for each in self.concerns if each.departure or each.causes]

    def _open(self, departure: Departure) -> Concern:
        tracker, suspicion = self.tracker, replace(departure.suspicion, before=departure.anchor)
        onset = suspicion.onset
        soon = onset - self.last_touch.end < _TOUCHES_APART
        again = soon or any(not each.awaits for each in self.concerns)
        delay = LONGEST_TOUCH * again
        if self.task.expected is not None:
            delay = max(delay, self.settings.grace_time + _ONSET_ERROR)
        self.task.something_changed()
        concern = Concern(suspicion, self.history.adopted, departure.first.motion, onset + delay)
        concern.departure = departure
        concern.earlier = [
            r for r in tracker.since(onset - _BEFORE) if r.time < departure.first.time
        ]
        concern.awaits = self._proof_for(departure, soon)
        self.concerns.append(concern)
        if not delay and not self.settings.routine and not concern.awaits:
            self.raise_alarm(concern)
        return concern

    def _proof_for(self, departure: Departure, after_a_touch: bool) -> Proof | None:
        newest, library = self.tracker.recent[-1], self.tracker.scorer.library
        slow = self.now - departure.onset > _SUDDEN and newest.motion > departure.first.motion
        echo = after_a_touch and departure.peak.max() < _ECHO * self.last_touch.peak
        if slow or echo or departure.is_harmless(newest, self.settings):
            return Proof.FIT
        inner = {shape.group for shape in library.of_kind(Kind.LINK)}
        flexing = inner.issuperset(departure.suspicion.suspects) and departure.first.step.moving
        return Proof.SEGMENT if flexing else None

    def release(self, cause: Cause) -> Concern:
        concern = self.concern_of(cause)
        concern.causes.remove(cause)
        if not concern.causes:
            self.concerns.remove(concern)
        if self.offer is not None and cause in self.offer.causes:
            self.offer = None
        return concern
