"""One watched stream: every row is estimated, cut, explained and decided on, in every state."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence

import numpy as np

from simgap_ros.detection.auditor import YOUNGEST
from simgap_ros.estimation.baseline_update import BaselineUpdater
from simgap_ros.estimation.belief import Belief
from simgap_ros.estimation.causes import Cause, Kind
from simgap_ros.estimation.kalman import LONGEST_BLOCK
from simgap_ros.estimation.state_space import Reading
from simgap_ros.estimation.wear import WearMeter
from simgap_ros.estimation.wrench import loudest
from simgap_ros.explanation.pacing import block_size, patience
from simgap_ros.explanation.settling import Settlement
from simgap_ros.explanation.swap import LONGEST_UNSEEN
from simgap_ros.explanation.tracker import DOUBTFUL, Tracker
from simgap_ros.gaussian import Gaussian
from simgap_ros.monitoring import endings, phrases
from simgap_ros.monitoring.concerns import Concern, Proof
from simgap_ros.monitoring.events import Event
from simgap_ros.monitoring.exchange import Dispatcher
from simgap_ros.monitoring.judgement import Findings
from simgap_ros.monitoring.lasting import LastingChanges
from simgap_ros.monitoring.loads import Loads
from simgap_ros.monitoring.restarts import Restarts
from simgap_ros.monitoring.task import Task
from simgap_ros.monitoring.tolerances import Tolerances
from simgap_ros.monitoring.twin_history import TwinHistory
from simgap_ros.monitoring.watch import Watch
from simgap_ros.noise.process import starts_run
from simgap_ros.settings import Settings
from simgap_ros.signals.rows import ROW_PERIOD

_HURRIED_BLOCK = 3  # rows, while somebody may be waiting for a decision
_REVIEW_ROWS = 8  # between looks at the swap, the standing causes and wear
_LOOKOUT_ROWS = 240  # of motion, after which a lookout that has seen nothing is renewed
_PERSISTING_ROWS = 60  # of motion; until its joint turns round, friction can mimic any step
_CREEP_ROWS = 600  # of motion between fits of a friction that seems to have crept up
_FADED = -0.5  # log evidence; rows that say nothing of a cause leave it near zero
_FADED_LOOKS = 2  # in a row, since a restless torque passes through zero


class Run:
    def __init__(
        self,
        history: TwinHistory,
        task: Task,
        belief: Belief,
        settings: Settings,
        calibrator: tuple[Dispatcher, Findings],
        after_gap: bool,
    ) -> None:
        self.tracker = Tracker(belief, settings, history.twin)
        self.watch = watch = Watch(history, task, self.tracker)
        self.restarts, self.tolerances = Restarts(watch), Tolerances(watch)
        self.lasting, self._loads = LastingChanges(watch, *calibrator), Loads(watch)
        self.wear = WearMeter(history.twin)
        self._updater = BaselineUpdater(history.baseline.poses)
        self._history, self._after_gap = history, after_gap
        self._faint: deque[set[Cause]] = deque(maxlen=_FADED_LOOKS)
        self._rows = self._block = self._lookout_since = self._unworn_at = self._creep_due = 0
        self._settlements: list[Settlement] = []
        self.last: Reading | None = None
        self.has_just_begun = False  # the last block was the first with new offsets
        self.tolerances.restore()

    @property
    def is_confirmed(self) -> bool:
        """Whether motion has borne the twin's load out, and nothing has put it in doubt since."""
        unseen = self._after_gap and self.last is None
        return not (unseen or self.restarts.in_doubt or self.watch.active)

    def fewest_rows(self, waiting: int) -> int:
        """That can fill the next block, of which `next_block` has seen so many."""
        return min(self._longest_block, patience(self.tracker), self._block, waiting + YOUNGEST)

    def next_block(self, waiting: Sequence[Reading]) -> int:
        """How many of the waiting rows to take now; 0 if they can wait. No block spans a gap."""
        size = self._block = block_size(self.tracker, waiting, self._longest_block)
        for index in range(1, min(size, len(waiting))):
            if starts_run(waiting[index - 1].step, waiting[index].step):
                return index
        return size if len(waiting) >= size else 0

    @property
    def _longest_block(self) -> int:
        watch = self.watch
        pressing = any(not (each.unexplained or each.tolerated) for each in watch.concerns)
        hurry = watch.task.pending or (pressing and not watch.settings.routine)
        return _HURRIED_BLOCK if hurry else LONGEST_BLOCK

    def observe(self, block: Sequence[Reading], now: float) -> None:
        last, first = self.last, block[0]
        self.watch.now, self.last = now, block[-1]
        self.has_just_begun = self._after_gap if last is None else starts_run(last.step, first.step)
        if self.has_just_begun:
            self.restarts.begin(
                first, LONGEST_UNSEEN if last is None else abs(first.time - last.time)
            )
            self.wear.cool()
        self._settlements = self.tracker.observe(block)

    def decide(self, block: Sequence[Reading]) -> list[Event]:
        """After `observe`, unless the rows have shown that the signals must be read otherwise."""
        tracker, newest = self.tracker, block[-1]
        endings.settled(self.watch, self._settlements)
        if tracker.departure is not None:
            self.watch.concern_of(tracker.departure)
        if tracker.restless is not None:
            external = tracker.expectation.external(block)
            peaks = loudest(block, external, tracker.usual_noise)
            self.watch.concern_of(tracker.restless).note_peak(*peaks)
        self._rows += len(block)
        review = self._rows >= _REVIEW_ROWS
        if review:
            self.wear.observe(newest.step, self._rows * ROW_PERIOD)
            self._rows = 0
        if review and tracker.departure is None:
            self._review(newest)
        self._loads.observe(block, review)
        self.lasting.observe(newest)
        self._update_baseline(block)
        return self.take_events()

    def finish(self) -> list[Event]:
        """No more rows will come, so what was held back or left open is told."""
        watch = self.watch
        self._loads.finish()
        for concern in watch.active:
            if concern.alarm is not None and not (
                concern.undecided or concern.unexplained or watch.offer
            ):
                text = phrases.log_ended(self.tracker.load_change(), watch.settings.sensor_accuracy)
                advice = "Record for longer, or run simgap weigh on the part after the change."
                watch.events.append(
                    Event(watch.now, "undecided", text, concern.onset, advice=advice)
                )
        return self.take_events()

    def take_events(self) -> list[Event]:
        events, self.watch.events = self.watch.events, []
        if events:
            self.tolerances.store()
        return events

    def _review(self, reading: Reading) -> None:
        watch, tracker = self.watch, self.tracker
        self.restarts.observe()
        found = [cause for cause in tracker.causes if watch.concern_of(cause).origin != "wear"]
        found = [cause for cause in found if cause.kind is not Kind.RESTLESS]
        self._faint.append({cause for cause in found if tracker.evidence(cause) < _FADED})
        faded = set.intersection(*self._faint) if len(self._faint) == _FADED_LOOKS else ()
        if faded and reading.step.moving and not self.restarts.is_young:
            endings.dismiss(watch, [cause for cause in found if cause in faded])
        self._check_lookout(reading)
        # Until the load is confirmed, the filter may book a swapped tool as friction.
        if not self.restarts.in_doubt and self.lasting.asked is None:
            self._check_wear(reading)

    def _check_lookout(self, reading: Reading) -> None:
        """Each departure restarts the auditor, so in a cell it never hears a joint for long."""
        tracker, lookout = self.tracker, self.tracker.lookout
        if lookout is None:
            self._lookout_since = self._unworn_at = reading.motion
            return
        belief = tracker.belief
        joint, step, evidence = self.wear.stepped(
            belief, lookout, self._history.twin, self.watch.settings
        )
        if evidence < tracker.threshold or joint in self._rubbing:
            self._unworn_at = reading.motion
        if reading.motion - self._unworn_at >= _PERSISTING_ROWS:
            tracker.lookout = None
            text = f"The friction of joint {joint + 1} has changed by {step:+.2f} N m."
            concern = self._take_up_friction(belief.without([lookout]), joint, step, text)
            self.watch.raise_alarm(concern)
        elif (
            reading.motion - self._lookout_since >= _LOOKOUT_ROWS
            and evidence < DOUBTFUL * tracker.threshold
            and not tracker.is_stirring
        ):
            tracker.lookout = None
            tracker.resume(belief.ruling_out(lookout))

    def _check_wear(self, reading: Reading) -> None:
        tracker, history = self.tracker, self._history
        if tracker.lookout is not None or reading.motion < self._creep_due:
            return
        belief = tracker.belief
        reference = history.baseline.covariance, history.adopted.covariance
        worn = self.wear.worn(belief, history.twin, reference, self.watch.settings, self._rubbing)
        if worn is not None:
            (joint, growth), self._creep_due = worn, reading.motion + _CREEP_ROWS
            before = self.wear.without_drift(belief, history.twin, np.add(*reference), joint)
            text = f"The friction of joint {joint + 1} has crept up by {growth:.2f} N m."
            # A cycle's misfit can pass for it, and wear is in no hurry: a fit must bear it out.
            self._take_up_friction(before, joint, growth, text).awaits = Proof.FIT

    @property
    def _rubbing(self) -> list[int]:
        """The joints on which a cause stands already."""
        shapes = self.tracker.belief.space.library.of_kind(Kind.FRICTION)
        standing = {cause.shape.group for cause in self.tracker.causes}
        return [joint for joint, shape in enumerate(shapes) if shape.group in standing]

    def _take_up_friction(self, before: Belief, joint: int, size: float, text: str) -> Concern:
        shape = before.space.library.of_kind(Kind.FRICTION)[joint]
        cause, unit = Cause(shape, self.watch.now), np.eye(len(shape.columns))
        self.tracker.resume(
            before.with_cause(cause, Gaussian(size * unit[0], (size / 2.0) ** 2 * unit))
        )
        concern = self.watch.take_up(cause, before, "wear")
        concern.finding = text
        return concern

    def _update_baseline(self, block: Sequence[Reading]) -> None:
        tracker, history = self.tracker, self._history
        if (
            tracker.is_stirring
            or self.watch.concerns
            or self.restarts.in_doubt
            or self.lasting.asked
        ):
            self._updater.doubt()
        elif wider := self._updater.observe(
            [each.step for each in block], tracker.belief, history.twin, self.wear
        ):
            history.set_baseline(wider)
