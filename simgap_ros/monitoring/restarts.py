"""What may have changed while nobody watched."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.estimation.belief import Belief
from simgap_ros.estimation.causes import LEVER, Cause
from simgap_ros.estimation.kalman import filtered
from simgap_ros.estimation.state_space import Reading
from simgap_ros.explanation.scores import MARGIN
from simgap_ros.explanation.segment import LEAST_MOTION
from simgap_ros.explanation.swap import LONGEST_LOOK, SwapReading
from simgap_ros.explanation.verification import explain_rows
from simgap_ros.monitoring import phrases
from simgap_ros.monitoring.events import Event
from simgap_ros.monitoring.watch import Watch
from simgap_ros.noise.known_poses import is_known

_SMALL_SHARE = 0.2  # of the smallest mass that matters, so that half of it raises no alarm
_TELLING_ROWS = 200  # of motion
_MOSTLY, _FEWEST_LOOKS = 0.75, 20  # of the looks, for the run to be in the baseline's own poses
_LEARNT_MISFIT = 0.5  # of what the misfit can mimic: in those poses the baseline holds the rest
_PILE = 3  # changes that stand at once
_RETRYING_ROWS = 70  # likewise; fewer than a first fit and its verification take


class Restarts:
    """A restart is a possible jump of the load, with unknown offsets."""

    def __init__(self, watch: Watch) -> None:
        self._watch, self._tracker = watch, watch.tracker
        self._before: Belief = self._tracker.belief
        self._unseen, self._motion, self._retried = 0.0, 0, 0
        self._ruled_out, self._adopted = False, watch.history.adopted
        self._poses: Array = np.zeros(0)  # those that the baseline knew when the run began
        self._familiar = np.zeros(2)  # looks that found the moving arm among them, and all looks

    @property
    def reading(self) -> SwapReading | None:
        tracker = self._tracker
        if tracker.swap is None:
            return None
        load, newest = tracker.anchor.load([tracker.swap]), tracker.anchor.last
        motion = 0 if newest is None else newest.motion - self._motion
        small = _SMALL_SHARE * tracker.settings.smallest_mass * np.array([1.0, *[LEVER] * 3])
        known, looks = self._familiar
        share = _LEARNT_MISFIT if known >= _MOSTLY * max(looks, _FEWEST_LOOKS) else 1.0
        mimicked = np.hypot(share * tracker.auditor.bets.mimicked, small)
        return SwapReading(load, mimicked, motion, self._unseen)

    @property
    def in_doubt(self) -> bool:
        return self._tracker.swap is not None and not self._ruled_out

    @property
    def is_young(self) -> bool:
        """Whether the new offsets may still hide a cause that stood before."""
        swap = self.reading
        return swap is not None and swap.motion < _TELLING_ROWS

    def begin(self, first: Reading, gap: float) -> None:
        """What was being explained is left for the new run to find again."""
        watch, tracker = self._watch, self._tracker
        belief = tracker.anchor
        if tracker.departure is not None:
            watch.abandon([watch.concern_of(tracker.departure)])
        for latent in filter(None, tracker.latent):
            belief = belief.ruling_out(latent)
        self._unseen = max(gap, self._unseen if self.in_doubt else 0.0)
        tracker.recent.clear()
        self._look_for_a_swap(belief.in_new_run(), first)

    def observe(self) -> None:
        """Call it now and then, outside departures."""
        self._try_a_fresh_start()
        newest = self._tracker.recent[-1].step
        if self._tracker.swap is not None and newest.moving:
            self._familiar += is_known(self._poses, newest.position), 1
        watch, tracker, swap = self._watch, self._tracker, self.reading
        if swap is None or tracker.swap is None:
            return
        if swap.evidence >= tracker.threshold:
            cause, onset = tracker.swap, tracker.swap.onset
            tracker.believe_swap()
            concern = watch.take_up(cause, self._before, "swap", swap.evidence)
            concern.finding, concern.motion = phrases.swapped(swap), self._motion
            concern.due = max(
                watch.now, onset + watch.settings.grace_time * bool(watch.task.expected)
            )
            concern.adopted = self._adopted
            return
        over = swap.motion >= LONGEST_LOOK
        if not self._ruled_out and (over or swap.rules_out(watch.settings.smallest_mass)):
            self._ruled_out, watch.inherited = True, []
            message = f"Motion confirms the stored payload to {swap.largest:.3f} kg."
            if all(concern.alarm is None for concern in watch.active):
                watch.tell(Event(watch.now, "confirmed", message))
        if tracker.is_stirring:
            return
        if over and swap.likely:
            text = f"{phrases.swapped(swap)} On this arm a new work area can look the same."
            advice = "If a tool was swapped, run simgap weigh."
            watch.events.append(Event(watch.now, "undecided", text, advice=advice))
        if over or (self._ruled_out and swap.is_negligible):
            forget = tracker.belief.absorbing if swap.likely else tracker.belief.ruling_out
            belief, tracker.swap = forget(tracker.swap), None
            tracker.resume(belief)

    def _look_for_a_swap(self, before: Belief, first: Reading) -> None:
        tracker, self._before, self._adopted = self._tracker, before, self._watch.history.adopted
        self._motion, self._retried, self._ruled_out = first.motion, first.motion, False
        self._poses, self._familiar = np.array(self._watch.history.baseline.poses), np.zeros(2)
        tracker.swap, tracker.lookout = Cause(before.space.library.load, first.time), None
        tracker.resume(before.with_cause(tracker.swap))

    def _try_a_fresh_start(self) -> None:
        """If the stored twin with new offsets fits the latest motion, the run starts again there.

        Brakes or a hand, there before the run's first motion, may have passed for offsets, and
        their end for a change that lasts. Causes that have piled up may likewise cancel out.
        """
        watch, tracker, concerns = self._watch, self._tracker, self._watch.active
        motion = tracker.recent[-1].motion
        early = any(each.motion <= self._motion for each in concerns)
        early &= motion < self._motion + 2 * _TELLING_ROWS
        muddled = tracker.restless is not None or len(concerns) >= _PILE
        doubtful = early and (len(concerns) > 1 or concerns[0].is_touch)
        if not (concerns and (doubtful or muddled)) or motion < self._retried + _RETRYING_ROWS:
            return
        since = max(self._motion + LEAST_MOTION, motion - _RETRYING_ROWS)
        rows = [each for each in tracker.recent if each.motion > since]
        self._retried, adopted = motion, watch.history.adopted
        tolerated = [cause for each in watch.tolerated for cause in each.causes]
        stored = tracker.belief.afresh(adopted.twin, adopted.covariance, tolerated)
        stored = replace(stored, last=None)
        if explain_rows(tracker, stored, rows).score < MARGIN:
            watch.abandon(concerns)
            self._look_for_a_swap(stored, rows[0])
            tracker.resume(filtered(tracker.belief, rows))
