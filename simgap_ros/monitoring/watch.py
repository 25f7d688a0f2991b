"""The decisions: what the tracker's departures and causes lead to, in alarms and adopted twins."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from simgap_ros.detection.auditor import Suspicion
from simgap_ros.errors import RefusedError
from simgap_ros.estimation.causes import BODILY, Cause, Kind
from simgap_ros.estimation.kalman import Belief, Gaussian
from simgap_ros.explanation.departure import Departure
from simgap_ros.explanation.settling import Settlement
from simgap_ros.explanation.tracker import LEAST_MOTION, Tracker
from simgap_ros.monitoring import phrases
from simgap_ros.monitoring.alarms import AlarmBook
from simgap_ros.monitoring.concerns import LONGEST_TOUCH, Concern, alarm_time, routine_for
from simgap_ros.monitoring.events import Event
from simgap_ros.monitoring.task import Task
from simgap_ros.monitoring.twin_history import TwinHistory
from simgap_ros.settings import Settings
from simgap_ros.twin.priors import accuracy_covariance
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.summary import summarise

_SUDDEN = 8.0  # s; evidence that took longer may be only the misfit of a new work area
_TOUCHES_APART = 2.0  # s; a change this soon after a touch is most likely another one
_ECHO = 0.05  # of that touch; a change this small is its tail, or the friction that it left
_ONSET_ERROR = 0.15  # s
_BEFORE = 2.0  # s of rows ahead of an onset that a fit may lean on
_GRASP_FORCE = 8.0  # N beyond a part's own weight that picking it up may take
_SLIGHT_PULL = 0.3  # of a weight
_GRAVITY = 9.81  # m/s²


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
        self._last_touch, self._last_peak = -np.inf, 0.0  # s, and N m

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
            concern.alarm, concern.gradual = event.alarm_id, False

    def due(self) -> Iterator[Concern]:
        """The concerns that are worth an alarm by now. A declared change is awaited first."""
        for concern in list(self.concerns):
            if concern.flexing and concern.departure and self.tracker.is_borne_out:
                concern.gradual = concern.flexing = False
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

    def settled(self, settlements: Collection[Settlement]) -> None:
        for settlement in settlements:
            departure, came = settlement.departure, settlement.came
            concern = self.concern_of(departure)
            concern.note_peak(*departure.peaks(self.tracker.usual_noise))
            concern.departure, concern.causes = None, list(came)
            for cause, load in sorted(
                settlement.gone.items(), key=lambda c: c[0].kind not in BODILY
            ):
                others = {*self.concern_of(cause).causes} - {cause}
                if others & {*settlement.gone}:  # they came together and went together: one contact
                    self._release(cause)
                else:
                    self._went(cause, load, settlement)
            loads = [*settlement.gone.values(), *came.values()]
            weight = _GRAVITY * sum(abs(load.mean[0]) for load in loads)
            weighed = all(cause.kind is Kind.LOAD for cause in (*settlement.gone, *came))
            hard = departure.segments > 1 and concern.peak_force > 1.5 * weight + _GRASP_FORCE
            touched = hard or not loads
            if weighed and touched and departure.is_loud and not settlement.merged:
                self._touched(concern, settlement.end)
            elif not came and concern.alarm in self.alarms.ongoing:
                self._not_borne_out(concern)
            if concern.is_touch and (tool := self._tool_behind(concern.peak_force)):
                tool.causes += concern.causes
                concern.causes = []
            if not concern.causes:
                self.concerns.remove(concern)

    def dismiss(self, causes: Collection[Cause]) -> None:
        """They have gone unnoticed; or are so faint that the Kalman twin takes them up as drift."""
        belief = self.tracker.belief
        causes = [cause for cause in causes if cause.kind is not Kind.RESTLESS]
        for cause in causes:
            plain = self.tracker.evidence(cause) > self.tracker.threshold
            gone = plain and not self.concern_of(cause).gradual
            belief = belief.without([cause]) if gone else belief.absorbing(cause)
        self.tracker.resume(belief)
        for cause in causes:
            concern = self._release(cause)
            if not concern.causes and (concern.alarm is not None or concern.tolerated):
                self._not_borne_out(concern)

    def left_unseen(self, causes: Collection[Cause], fit: Calibration, end: float) -> None:
        self.tracker.resume(self.tracker.belief.without(causes))
        onsets = [self._release(cause).onset for cause in causes]
        if onsets:
            self._carried(min(onsets), end, _load_between(self.history.adopted, fit))

    def abandon(self, concerns: Collection[Concern]) -> None:
        """A new run will find them again, or else end their alarms when it confirms the twin."""
        self.inherited += [each.alarm for each in concerns if each.alarm is not None]
        self.concerns = [each for each in self.concerns if each not in concerns]
        if self.offer is not None and any(self.offer.causes & {*each.causes} for each in concerns):
            self.offer = None

    def propose(self, offer: Offer) -> None:
        """Adopt a verified twin, or have it wait. What was not declared is an alarm first."""
        declared = self.task.is_met_by(offer.calibration) or offer.calibration.method == "declared"
        for cause in offer.causes:
            concern = self.concern_of(cause)
            if cause.kind is not Kind.LOAD or (self.task.expected is None):
                self.raise_alarm(concern)
        self.task.pending &= not declared
        if self.settings.auto_adopt and not self.history.attention.ask_first:
            self.adopt(offer)
            return
        self.offer, calibration = offer, offer.calibration
        message = f"A verified candidate waits to be accepted. {phrases.adoption(calibration)}"
        self.events.append(
            Event(self.now, "candidate", message, calibration=calibration, advice=phrases.ACCEPT)
        )
        for cause in offer.causes:
            concern = self.concern_of(cause)
            concern.due = np.inf if declared else concern.due
            self.alarms.advise(concern.alarm, phrases.ACCEPT)

    def accept(self) -> None:
        offer = self.offer
        assert offer is not None
        if self.tracker.departure is not None or any(
            cause.kind in BODILY and cause not in offer.causes and not self.is_passing(cause)
            for concern in self.active
            for cause in concern.causes
        ):
            raise RefusedError(
                "The arm has changed again since the candidate.", "Wait for the next one."
            )
        self.adopt(offer)

    def adopt(self, offer: Offer) -> None:
        tracker, history, old = self.tracker, self.history, self.history.adopted
        candidate, layout = self._on_present_twin(offer.calibration), old.twin.arm.layout
        fitted = candidate.method in ("sapc", "weigh")
        adopted = (history.adopt_fit if fitted else history.adopt)(candidate, offer.refinement)
        tracker.adopt(old.twin, adopted, offer.causes, offer.refinement)
        self.offer = None
        concerns = [self._release(cause) for cause in offer.causes]
        onset = min((concern.onset for concern in concerns), default=None)
        if layout.last_link in adopted.selected:
            self._note_part(old, adopted, onset)
            self.inherited = [] if adopted.verified else self.inherited
        if self.task.is_met_by(adopted):
            self.load_was_declared()
        elif self.task.expected is not None:
            # The task may yet declare it, within the grace time.
            self.concerns += [c for c in concerns[:1] if c.alarm is None and c not in self.concerns]
        message, advice = phrases.adoption(adopted), adopted.next_step * adopted.flagged
        self.tell(
            Event(self.now, "calibration", message, onset, calibration=adopted, advice=advice)
        )

    def load_was_declared(self) -> None:
        """A change that has been adopted already is no surprise after all."""
        self.concerns = [each for each in self.concerns if each.departure or each.causes]

    def put_down(self, change: float, end: float) -> None:
        """The load has changed by so many kg. If an adopted part has gone, that was a carry."""
        part = self.part
        if part is not None and change < -0.5 * part.load.mean[0]:
            self.part = None
            if end - part.onset <= self.settings.longest_hold:
                self._carried(part.onset, end, part.load)

    def _open(self, departure: Departure) -> Concern:
        tracker, suspicion = self.tracker, replace(departure.suspicion, before=departure.anchor)
        onset = suspicion.onset
        soon = onset - self._last_touch < _TOUCHES_APART
        again = soon or any(not each.gradual for each in self.concerns)
        delay = LONGEST_TOUCH * again
        if self.task.expected is not None:
            delay = max(delay, self.settings.grace_time + _ONSET_ERROR)
        self.task.something_changed()
        concern = Concern(suspicion, self.history.adopted, departure.first.motion, onset + delay)
        concern.departure = departure
        concern.earlier = [
            r for r in tracker.since(onset - _BEFORE) if r.time < departure.first.time
        ]
        slow = self.now - onset > _SUDDEN and tracker.recent[-1].motion > concern.motion
        echo = soon and departure.peak.max() < _ECHO * self._last_peak
        concern.gradual = slow or echo or departure.is_harmless(tracker.recent[-1], self.settings)
        inner = {shape.group for shape in tracker.scorer.library.of_kind(Kind.LINK)}
        if (
            inner.issuperset(suspicion.suspects)
            and departure.first.step.moving
            and not concern.gradual
        ):
            concern.gradual = concern.flexing = True
        self.concerns.append(concern)
        if not delay and not self.settings.routine and not concern.gradual:
            self.raise_alarm(concern)
        return concern

    def _tool_behind(self, force: float) -> Concern | None:
        """A slight pull on a load that is still being weighed is the rest of that load's hose."""
        for concern in self.active:
            lasting = (cause for cause in concern.causes if not self.is_passing(cause))
            weight = _GRAVITY * abs(sum(map(self.tracker.anchor.mass, lasting)))
            if force < _SLIGHT_PULL * weight and not concern.unexplained:
                return concern
        return None

    def _release(self, cause: Cause) -> Concern:
        concern = self.concern_of(cause)
        concern.causes.remove(cause)
        if not concern.causes:
            self.concerns.remove(concern)
        if self.offer is not None and cause in self.offer.causes:
            self.offer = None
        return concern

    def _went(self, cause: Cause, load: Gaussian, settlement: Settlement) -> None:
        concern, end = self._release(cause), settlement.end
        rest = [each for each in settlement.came if each.onset == cause.onset]
        if rest:  # part of it stays, and so does its alarm
            heir = self.concern_of(rest[0])
            heir.alarm = concern.alarm if heir.alarm is None else heir.alarm
            if cause.kind is not Kind.LOAD:
                heir.suspicion = replace(heir.suspicion, onset=min(heir.onset, concern.onset))
                heir.note_peak(concern.peak_force, concern.peak)
                return
            left = settlement.came[rest[0]].mean[0]
            if abs(left) > 0.5 * abs(load.mean[0]):
                return
            load.covariance[0, 0] += (left / 2.0) ** 2  # it may have come with the part
        moved = self.tracker.recent[-1].motion - concern.motion >= LEAST_MOTION
        lasted = end - cause.onset > self.settings.longest_hold
        if cause.kind is Kind.LOAD and load.mean[0] > 2.0 * load.spread and moved and not lasted:
            self._alarm_unless_routine(concern, "parts")
            self._carried(cause.onset, end, load)
        elif cause.kind not in BODILY or (cause.kind is Kind.LOAD and not lasted):
            self._touched(concern, end)
        elif concern.alarm is not None or concern.tolerated:
            message = f"The change from {cause.onset:.2f} s has gone; the twin agrees again."
            self.tell(Event(self.now, "confirmed", message, cause.onset))

    def _carried(self, onset: float, end: float, load: Gaussian) -> None:
        doubt = accuracy_covariance(load.mean, self.settings.sensor_accuracy)
        self.tell(phrases.carry(self.now, onset, end, Gaussian(load.mean, load.covariance + doubt)))

    def _touched(self, concern: Concern, end: float) -> None:
        if concern.gradual:
            return
        self._last_touch, self._last_peak = end, concern.peak
        if not concern.causes:
            self._alarm_unless_routine(concern, "contact")
        self.tell(phrases.contact(self.now, concern))

    def _alarm_unless_routine(self, concern: Concern, need: str) -> None:
        """Where only some things are routine, another may be over before it was sorted out."""
        routine = self.settings.routine
        if routine and need not in routine and not (concern.tolerated or concern.gradual):
            self.raise_alarm(concern)

    def _not_borne_out(self, concern: Concern) -> None:
        message = "Further motion did not bear the change out; the twin stays."
        self.tell(Event(self.now, "confirmed", message, concern.onset))

    def _on_present_twin(self, candidate: Calibration) -> Calibration:
        """The baseline, and the groups that it did not refit, may have moved on since its fit."""
        adopted, layout = self.history.adopted, candidate.twin.arm.layout
        columns = layout.columns(*candidate.selected)
        change, covariance = adopted.twin.change.copy(), adopted.covariance.copy()
        change[columns] = candidate.twin.change[columns]
        if np.array_equal(change, candidate.twin.change):
            return replace(candidate, twin=replace(candidate.twin, baseline=adopted.twin.baseline))
        covariance[columns] = covariance[:, columns] = 0.0
        covariance[np.ix_(columns, columns)] = candidate.covariance[np.ix_(columns, columns)]
        merged = summarise(adopted.twin.with_change(change), covariance, self.settings)
        return replace(merged, verified=candidate.verified, selected=candidate.selected)

    def _note_part(self, old: Calibration, new: Calibration, onset: float | None) -> None:
        change, doubt = _load_between(old, new)
        if onset is None:  # the same load, weighed better
            part = self.part
            self.part = part and AdoptedPart(part.onset, Gaussian(part.load.mean + change, doubt))
        elif change[0] > 0.0:
            self.part = AdoptedPart(onset, Gaussian(change, doubt))
        else:
            self.put_down(change[0], onset)


def _load_between(old: Calibration, new: Calibration) -> Gaussian:
    arm, last = new.twin.arm, new.twin.arm.layout.link(-1)
    doubt = arm.link_to_flange @ new.covariance[last, last] @ arm.link_to_flange.T
    return Gaussian(new.twin.payload - old.twin.payload, doubt)
