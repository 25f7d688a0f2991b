"""Read the tracker's list of changes, and raise the alarms that are due."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from simgap_ros.detection.auditor import BLUR
from simgap_ros.estimation.causes import LINK
from simgap_ros.monitoring import phrases
from simgap_ros.monitoring.alarms import AlarmBook
from simgap_ros.monitoring.events import Event
from simgap_ros.monitoring.labels import LONGEST_TOUCH, Label, alarm_time
from simgap_ros.monitoring.task import Task
from simgap_ros.monitoring.twin_history import TwinHistory
from simgap_ros.settings import Settings
from simgap_ros.tracking.changes import Change
from simgap_ros.tracking.open_change import LOUD, SLIGHT, OpenChange
from simgap_ros.tracking.scores import MARGIN
from simgap_ros.tracking.slow import SlowChanges
from simgap_ros.tracking.tracker import Tracker
from simgap_ros.twin.result import Calibration

_SUDDEN = 8.0  # s; evidence that took longer may be only the misfit of a new work area
_ECHO = 0.05  # of a touch; a change this small just after it is its tail, or the friction it left


@dataclass(frozen=True, eq=False)
class Offer:
    """A verified twin, and the changes that it would account for."""

    calibration: Calibration
    changes: frozenset[Change]
    refinement: bool = False


class Watch:
    """Events gather in `events`, which the loop takes."""

    def __init__(self, history: TwinHistory, task: Task, tracker: Tracker) -> None:
        self.history, self.task, self.tracker = history, task, tracker
        self.alarms, self.slow = AlarmBook(history), SlowChanges(tracker)
        # Of the live changes, and of adopted ones that the task may yet declare.
        self.labels: dict[Change, Label] = {}
        self.offer: Offer | None = None  # it waits for `accept`
        self.inherited: list[int] = []  # alarms from before a gap, until the load is confirmed
        self.events: list[Event] = []
        self.now = 0.0
        self.last_touch = -np.inf, 0.0  # when it ended (s), and its peak (N m)

    @property
    def settings(self) -> Settings:
        return self.tracker.settings

    @property
    def accuracy(self) -> phrases.Accuracy:
        return self.settings.sensor_accuracy, self.history.twin.scale_doubt

    @property
    def active(self) -> list[Change]:
        """The live changes that nobody has accepted."""
        return [change for change in self.tracker.live if not self.label(change).accepted]

    def label(self, change: Change) -> Label:
        if change not in self.labels:
            onset, touched = change.onset or 0.0, self.last_touch[0]
            again = onset - touched < 2.0 * LONGEST_TOUCH
            delay = LONGEST_TOUCH * (again or any(not e.unproven for e in self.labels.values()))
            if self.task.expected is not None:
                delay = max(delay, self.settings.grace_time + BLUR)
            self.task.something_changed()
            self.labels[change] = Label(onset + delay, change.origin in ("", "wear"))
        return self.labels[change]

    def tell(self, event: Event) -> None:
        """An event that ends every alarm whose change no longer stands."""
        standing = [number for change in self.active for number in self.labels[change].alarms]
        self.events.append(self.alarms.close(event, [*standing, *self.inherited]))

    def raise_alarm(self, change: Change | None, text: str = "", **details: str) -> None:
        label = Label() if change is None else self.label(change)
        if details or not label.alarms:
            text = text or self.in_words(change)
            event = self.alarms.enter(phrases.alarm(self.now, change, text, details))
            self.events.append(event)
            label.alarms, label.unproven = label.alarms or [event.alarm_id or 0], False

    def in_words(self, change: Change | None) -> str:
        opened = self.tracker.open
        if change is None or opened is None or change is not opened.change:
            return phrases.standing(change)
        return phrases.suspicion(opened)

    def due(self) -> Iterator[Change]:
        """The changes that are worth an alarm by now. A declared one is awaited first."""
        mimicked = LOUD * self.tracker.scorer.mimicked
        for change, label in list(self.labels.items()):
            label.unproven &= not (change.grew and abs(change.mass) > mimicked)
            if not (label.alarms or label.accepted or self.task.pending):
                needs, onset = self.needs(change), change.onset or 0.0
                if needs and self.now >= alarm_time(label, onset, needs, self.settings):
                    yield change

    def needs(self, change: Change) -> set[str]:
        """The values of `expect` that would make it routine, "" for a change of the arm itself.

        There are none while it seems to be no more than the end or a revision of another.
        """
        opened = self.tracker.open
        if opened is None or change is not opened.change:
            return {change.cause.model.routine if change.cause else "contact"}
        if (found := opened.explanation) is None:
            return {"contact"}
        others = [each for each in self.tracker.changes if self.label(each).alarms]
        mass = found.load(found.best).mean[0]
        for other in others:
            if other.is_external and found.best.is_external:
                return set()
            if other.is_load and mass and opened.revises(other, mass):
                return set()
        if not found.best.came:
            return set() if self.labels[change].due > (change.onset or 0.0) else {"contact"}
        likely = [each for each, behind in found.plausible.items() if behind < MARGIN]
        needs = {each.came[-1].model.routine for each in likely if each.came}
        return needs if opened.path.has_left else needs | {"contact"}

    def is_passing(self, change: Change) -> bool:
        """Whether it is routine, and has not yet lasted."""
        routine = change.cause is not None and change.cause.model.routine in self.settings.routine
        return routine and self.tracker.may_pass(change)

    def judge(self, opened: OpenChange) -> None:
        """Take back the benefit of the doubt once nothing harmless can account for the change."""
        label, change, tracker = self.label(opened.change), opened.change, self.tracker
        if not label.unproven:
            return
        (touched, touch), found = self.last_touch, opened.explanation
        slow = opened.found_after > _SUDDEN and opened.first.step.moving and not opened.is_loud
        recent = opened.first.time - touched < 2.0 * LONGEST_TOUCH
        beside = [SLIGHT * each.peak.torque for each in tracker.changes if each.is_external]
        forced = found is None or not found.best.came or found.best.is_external
        echo = opened.peak.max() < max([_ECHO * touch * recent, *(beside if forced else ())])
        inner = {cause.group for cause in tracker.library.of(LINK)}
        flexing = inner.issuperset(change.suspects) and opened.first.step.moving
        faint = found is None or found.evidence < tracker.threshold
        cut = change.evidence < tracker.threshold and not opened.is_loud  # that takes less evidence
        harmless = slow or echo or ((flexing or cut) and faint)
        label.unproven = harmless or opened.is_negligible(self.settings)

    def forget(self, change: Change) -> Label:
        if self.offer is not None and change in self.offer.changes:
            self.offer = None
        label = self.label(change)
        del self.labels[change]
        return label

    def load_was_declared(self) -> None:
        """A change that has been adopted already is no surprise after all."""
        self.labels = {change: self.label(change) for change in self.tracker.live}
