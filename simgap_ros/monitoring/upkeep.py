"""What goes on while the auditor is content: wear, swaps, widening and background inquiries."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from simgap_ros.monitoring.background import Background
from simgap_ros.monitoring.episode import Episode
from simgap_ros.monitoring.events import Event
from simgap_ros.monitoring.inquiry import Inquiry, Services, is_rough
from simgap_ros.monitoring.kalman import Belief
from simgap_ros.monitoring.ledger import Ledger
from simgap_ros.monitoring.swap import SwapCheck
from simgap_ros.monitoring.tolerance import open_to_mass
from simgap_ros.monitoring.tracker import Tracker
from simgap_ros.monitoring.verification import Verdict
from simgap_ros.monitoring.wear import WEAR_ROWS, WearMeter
from simgap_ros.monitoring.widening import Widener
from simgap_ros.noise.process import Step
from simgap_ros.twin.result import Calibration

_WEAR_CHECK_ROWS = 20
_FINE = 0.02  # of the mass: the 95 % half-width beyond which a payload is worth refining
_BETTER = 0.85  # of the interval: a refined payload must gain this much to be announced
_ATTEMPTS = 3
_WEAR_ATTEMPTS = 5  # minutes of motion have shown the wear, and the first short fits may not
_DOUBTFUL = 0.5  # of the threshold


class Upkeep:
    def __init__(self, ledger: Ledger, services: Services, tracker: Tracker) -> None:
        self._ledger, self._services, self._tracker = ledger, services, tracker
        self.wear = WearMeter(ledger.twin, services.settings.smallest_torque)
        self._widener = Widener(ledger.baseline.poses)
        self._background: Background | None = None
        self._told_worn: set[int] = set()
        self._rows = 0
        self.swapped: SwapCheck | None = None  # it raised an alarm, and no fit has weighed it yet

    @property
    def refining(self) -> bool:
        return self._background is not None and self._background.refining

    @property
    def inquiry(self) -> Inquiry | None:
        return None if self._background is None else self._background.inquiry

    @property
    def asked(self) -> bool:
        """Whether the user or an alarm is waiting for the inquiry's answer."""
        return self._background is not None and not self.refining

    def inquire(self, belief: Belief, onset: float, into_wear: bool = False) -> None:
        """Have SAPC look for whatever separates the arm from this belief."""
        twin = self._ledger.twin
        inquiry = Inquiry(twin, Episode(belief, onset), self._services)
        inquiry.tool_in_doubt = self.swapped is not None or not self._tracker.confirmed
        self._background = Background(inquiry, twin, into_wear=into_wear)

    def interrupt(self, candidate_lost: bool) -> None:
        if candidate_lost:
            self._told_worn.clear()
        self._widener.doubt()
        if self._background is not None:
            self._background.interrupt()
            if not self.asked:
                self._background = None

    def adopted(self, calibration: Calibration, inquiry: Inquiry | None) -> None:
        """Keep weighing a payload that is known only roughly."""
        self._widener.doubt()
        if any(group.startswith("link") for group in calibration.selected):
            self.swapped = None
        if calibration.method != "sapc":
            return
        inquiry, self._background = inquiry or self.inquiry, None
        self._told_worn = {
            j for j in self._told_worn if f"joint{j + 1}" not in calibration.selected
        }
        if inquiry and is_rough(calibration, _FINE, self._services.settings) and inquiry.refine():
            inquiry.tool_in_doubt = False
            self._background = Background(inquiry, calibration.twin, refining=True)

    def weigh_swap(self, swap: SwapCheck, before: Belief, time: float) -> None:
        """Let the filter take it up, so that it raises no more alarms, and fit it meanwhile."""
        tracker = self._tracker
        self.swapped, tracker.confirmed = swap, True
        tracker.resume(open_to_mass(tracker.belief, swap.largest))
        self.inquire(before, time)

    def check_swap(self, step: Step, now: float, just_confirmed: bool) -> list[Event]:
        """Tell what motion has shown of a swap that is too small to stand out in any one row."""
        tracker, swap = self._tracker, self._tracker.swap
        found = swap.suspicion
        if swap.likely and found is not None and found.evidence >= tracker.threshold:
            self.weigh_swap(swap, found.before, step.time)
            about = found.onset, found.suspects, found.evidence
            return [Event(now, "alarm", swap.finding, *about, details={"cause": "swap"})]
        if swap.likely and (just_confirmed or not swap.unseen) and not self.swapped:
            swap.likely = False
            return [Event(now, "undecided", swap.hint)]
        if not just_confirmed or self.swapped:
            return []
        message = f"Motion confirms the stored payload to {swap.largest:.3f} kg."
        return [Event(now, "confirmed", message)]

    def observe(self, step: Step, now: float) -> tuple[list[Event], Calibration | None]:
        """Any events, and a verified candidate if an inquiry has one."""
        self._rows += 1
        if self._rows % WEAR_ROWS == 0:
            self.wear.observe(step)
        if self._background is None:
            self._widen(step)
        elif verdict := self._background.add(step, self._ledger.twin):
            return self._conclude(self._background, verdict, now)
        # Until the twin is confirmed, the filter may book a swapped tool as friction.
        due = self._rows % _WEAR_CHECK_ROWS == 0 and not self.asked and self._tracker.confirmed
        return self._check_wear(step, now) if due else [], None

    def _conclude(
        self, background: Background, verdict: Verdict, now: float
    ) -> tuple[list[Event], Calibration | None]:
        if verdict.outcome == "verified" and verdict.candidate is not None:
            candidate = background.merged(verdict.candidate, self._ledger.adopted)
            if candidate is not None and not self._is_no_better(background, candidate):
                if self._ledger.ask_first or not self._services.settings.auto_adopt:
                    self._background = None
                return [], replace(candidate, verified=True)
        if verdict.outcome == "gone" and background.into_wear:
            verdict = background.inquiry.refute("No fit bears the wear out.")
        refuted = verdict.outcome == "refuted"
        attempts = _WEAR_ATTEMPTS if background.into_wear else _ATTEMPTS
        if refuted and self.asked and background.inquiry.refutations < attempts:
            return [], None
        self._background = None
        if background.refining:
            return [], None
        if self.swapped:
            return [Event(now, "undecided", self.swapped.standing)], None
        if refuted:
            return [Event(now, "unexplained", f"The twin stays as it was. {verdict.reason}")], None
        return [
            Event(now, "confirmed", "A new fit found nothing that this motion shows to matter.")
        ], None

    def _is_no_better(self, background: Background, candidate: Calibration) -> bool:
        new, old = (
            np.ptp(each.payload.mass_interval) for each in (candidate, self._ledger.adopted)
        )
        return background.refining and new > _BETTER * old

    def _widen(self, step: Step) -> None:
        tracker = self._tracker
        swapped = self.swapped or tracker.swap.looms or not tracker.confirmed
        if swapped or tracker.auditor.evidence > _DOUBTFUL * tracker.threshold:
            self._widener.doubt()
            return
        wider = self._widener.observe(step, tracker.belief, self._ledger.twin, self.wear)
        if wider is not None:
            self._ledger.set_baseline(wider)
            if wider.noise is not tracker.belief.noise:
                tracker.resume(tracker.belief.with_noise(wider.noise))

    def _check_wear(self, step: Step, now: float) -> list[Event]:
        belief, twin = self._tracker.belief, self._ledger.twin
        reference = self._ledger.baseline.covariance + self._ledger.adopted.covariance
        worn = self.wear.worn(belief, twin, reference, ignore=self._told_worn)
        if worn is None:
            return []
        joint, growth = worn
        self._told_worn.add(joint)
        unworn = self.wear.without_drift(belief, twin, reference, joint)
        self.inquire(unworn, step.time, into_wear=True)
        message = f"The friction of joint {joint + 1} has crept up by {growth:.2f} N m."
        return [
            Event(
                now, "alarm", message, step.time, (f"joint{joint + 1}",), details={"cause": "wear"}
            )
        ]
