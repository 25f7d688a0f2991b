"""One watched stream: every row is estimated, cut, explained and decided on, in every state."""

from __future__ import annotations

import math
from collections.abc import Sequence

from simgap_ros.detection.auditor import YOUNGEST
from simgap_ros.estimation.baseline_update import BaselineUpdater
from simgap_ros.estimation.belief import Belief
from simgap_ros.estimation.kalman import LONGEST_BLOCK
from simgap_ros.estimation.state_space import Reading
from simgap_ros.gaussian import Gaussian
from simgap_ros.monitoring import endings, phrases
from simgap_ros.monitoring.accepted import AcceptedChanges
from simgap_ros.monitoring.events import Event
from simgap_ros.monitoring.exchange import Dispatcher
from simgap_ros.monitoring.fits import Fits
from simgap_ros.monitoring.judgement import Findings
from simgap_ros.monitoring.loads import Loads
from simgap_ros.monitoring.task import Task
from simgap_ros.monitoring.twin_history import TwinHistory
from simgap_ros.monitoring.watch import Watch
from simgap_ros.noise.process import starts_run
from simgap_ros.settings import Settings
from simgap_ros.signals.rows import ROW_PERIOD
from simgap_ros.tracking import standing
from simgap_ros.tracking.open_change import LEAST_MOTION
from simgap_ros.tracking.pacing import block_size, patience
from simgap_ros.tracking.slow import LONGEST_UNSEEN, Deviation
from simgap_ros.tracking.tracker import Tracker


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
        self.tracker = Tracker(belief, settings, history.adopted)
        self.watch = watch = Watch(history, task, self.tracker)
        self.slow, self.accepted = watch.slow, AcceptedChanges(watch)
        self.fits, self._loads = Fits(watch, *calibrator), Loads(watch)
        self._history, self._updater = history, BaselineUpdater(history.baseline.poses)
        self._after_gap = self.slow.in_doubt = after_gap
        watch.inherited = watch.alarms.ongoing if after_gap else []
        self._rows, self._block = 0, LONGEST_BLOCK  # since the last review; that the next needs
        self.last: Reading | None = None

    @property
    def is_confirmed(self) -> bool:
        """Whether the tracked load, with all live changes, is known to be the adopted one."""
        loaded = any(change.is_load or change.doubt for change in self.tracker.changes)
        return not (self.slow.in_doubt or self.slow.disagrees or loaded or self.watch.active)

    @property
    def evidence(self) -> float:
        """For what is not explained: the auditor's, or that of a change that is not routine."""
        opened, routine = self.tracker.open, self.watch.settings.routine
        if opened is None or (routine and not self.watch.label(opened.change).alarms):
            return max(self.tracker.auditor.evidence, 0.0)
        found = opened.explanation
        return max(opened.change.evidence if found is None else found.score, 0.0)

    @property
    def free_since(self) -> float:
        """s, since when no force that has a name has come or gone; infinite while one acts."""
        opened = self.tracker.open
        found = None if opened is None or not opened.motion >= LEAST_MOTION else opened.explanation
        forced = found is not None and found.fits and found.best.is_external
        resting = opened is not None and not opened.first.step.moving
        return math.inf if forced or resting else self.tracker.free_since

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
        """Shorter while somebody may be waiting for a decision."""
        watch = self.watch
        pressing = any(not (each.unexplained or each.accepted) for each in watch.labels.values())
        hurry = watch.task.pending or (pressing and not watch.settings.routine)
        return YOUNGEST - 1 if hurry else LONGEST_BLOCK

    def observe(self, block: Sequence[Reading], now: float) -> None:
        last, first = self.last, block[0]
        self.watch.now, self.last, self.tracker.adopted = now, block[-1], self._history.adopted
        if self._after_gap if last is None else starts_run(last.step, first.step):
            self.tracker.restart(first)
            gap = LONGEST_UNSEEN if last is None else abs(first.time - last.time)
            self.slow.doubt_the_load(first, gap)
            self.slow.wear.cool()
        self.tracker.observe(block)

    def decide(self, block: Sequence[Reading]) -> list[Event]:
        """After `observe`, unless the rows have shown that the signals must be read otherwise."""
        tracker, newest = self.tracker, block[-1]
        self._rows += len(block)
        if review := self._rows >= LONGEST_BLOCK:
            self.slow.wear.observe(newest.step, self._rows * ROW_PERIOD)
            self._rows = 0
        endings.conclude(self.watch)
        self.slow.loosen()
        if review and tracker.open is None:
            self._review()
        if tracker.open is not None:
            self.watch.judge(tracker.open)
        self._loads.observe(block, review)
        self.fits.observe(newest)
        self._update_baseline(block)
        return self.take_events()

    def finish(self) -> list[Event]:
        """No more rows will come, so what was held back or left open is told."""
        self.fits.finish()
        self._loads.finish()
        watch, (mean, covariance) = self.watch, self.tracker.load()
        change = Gaussian(mean - self._history.twin.payload, covariance)
        text = phrases.log_ended(change, watch.accuracy)
        advice = "Record for longer, or run simgap weigh on the part after the change."
        for each, label in zip(watch.active, map(watch.label, watch.active), strict=True):
            if label.alarms and not (label.undecided or label.unexplained or watch.offer):
                watch.events.append(Event(watch.now, "undecided", text, each.onset, advice=advice))
                break
        return self.take_events()

    def take_events(self) -> list[Event]:
        events, self.watch.events = self.watch.events, []
        self.accepted.store()
        return events

    def _review(self) -> None:
        if self.tracker.changes:
            standing.review(self.tracker)
            endings.conclude(self.watch)
        if (found := self.slow.review()) is not None:
            self._tell_payload(found)
        # Until then, the filter may book a swapped tool as friction.
        settled = not (self.slow.in_doubt and self.slow.is_looking) and self.fits.asked is None
        if settled and self.tracker.open is None:
            self.slow.review_wear()
        endings.conclude(self.watch)

    def _tell_payload(self, found: Deviation) -> None:
        watch = self.watch
        if found.is_likely:
            text = (
                f"The payload seems {found.mass:+.2f} ± {2.0 * found.spread:.2f} kg off since the "
                "arm was last watched. On this arm a new work area can look the same."
            )
            advice = "If a tool was swapped, run simgap weigh."
            watch.events.append(Event(watch.now, "undecided", text, advice=advice))
            return
        watch.inherited, mass = [], self._history.adopted.payload.apparent_mass
        if not any(each.is_load or watch.label(each).alarms for each in self.tracker.changes):
            text = f"Payload confirmed: {mass:.2f} ± {abs(found.mass) + 2 * found.spread:.2f} kg."
            watch.tell(Event(watch.now, "confirmed", text))

    def _update_baseline(self, block: Sequence[Reading]) -> None:
        """A steady force that is accepted has its own weights, and so teaches the links nothing."""
        tracker, history = self.tracker, self._history
        unsteady = any(not c.is_external or c.is_drifting for c in tracker.changes)
        doubts = tracker.evidence_is_rising, self.slow.in_doubt, self.slow.disagrees, unsteady
        if any(doubts) or self.watch.active or self.fits.asked:
            self._updater.doubt()
        elif wider := self._updater.observe(
            [each.step for each in block], tracker.belief, history.twin, self.slow.wear
        ):
            history.set_baseline(wider)
