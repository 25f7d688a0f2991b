"""What goes on while the auditor is content: wear, widening, and inquiries in the background."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from simgap_ros.calibration.noise_process import Step
from simgap_ros.calibration.result import Calibration
from simgap_ros.monitoring.background import Background
from simgap_ros.monitoring.episode import Episode
from simgap_ros.monitoring.events import Event
from simgap_ros.monitoring.inquiry import Inquiry, Services, is_rough
from simgap_ros.monitoring.kalman import Belief
from simgap_ros.monitoring.ledger import Ledger
from simgap_ros.monitoring.tracker import Tracker
from simgap_ros.monitoring.verification import Verdict
from simgap_ros.monitoring.wear import WEAR_ROWS, WearMeter
from simgap_ros.monitoring.widening import Widener

_WEAR_CHECK_ROWS = 20
_FINE = 0.02  # of the mass: the 95 % half-width beyond which a payload is worth refining
_BETTER = 0.85  # of the interval: a refined payload must gain this much to be announced
_ATTEMPTS = 3
_DOUBTFUL = 0.5  # of the threshold


class Upkeep:
    def __init__(self, ledger: Ledger, services: Services, tracker: Tracker) -> None:
        self._ledger, self._services, self._tracker = ledger, services, tracker
        self.wear = WearMeter(ledger.twin, services.settings.smallest_torque)
        self._widener = Widener()
        self._background: Background | None = None
        self._told_worn: set[int] = set()
        self._rows = 0

    @property
    def refining(self) -> bool:
        return self._background is not None and self._background.refining

    @property
    def inquiry(self) -> Inquiry | None:
        return None if self._background is None else self._background.inquiry

    @property
    def asked(self) -> bool:
        """Whether the user or a wear alarm is waiting for the inquiry's answer."""
        return self._background is not None and not self.refining

    def inquire(self, belief: Belief, onset: float) -> None:
        """Have SAPC look for whatever separates the arm from this belief."""
        twin = self._ledger.twin
        self._background = Background(Inquiry(twin, Episode(belief, onset), self._services), twin)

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
        if calibration.method != "sapc":
            return
        inquiry, self._background = inquiry or self.inquiry, None
        self._told_worn = {
            j for j in self._told_worn if f"joint{j + 1}" not in calibration.selected
        }
        if inquiry and is_rough(calibration, _FINE, self._services.settings) and inquiry.refine():
            self._background = Background(inquiry, calibration.twin, refining=True)

    def observe(self, step: Step, now: float) -> tuple[list[Event], Calibration | None]:
        """Any events, and a verified candidate if an inquiry has one."""
        self._rows += 1
        if self._rows % WEAR_ROWS == 0:
            self.wear.observe(step)
        if self._background is None:
            self._widen(step)
        elif verdict := self._background.add(step, self._ledger.twin):
            return self._conclude(self._background, verdict, now)
        due = self._rows % _WEAR_CHECK_ROWS == 0 and not self.asked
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
        refuted = verdict.outcome == "refuted"
        if refuted and self.asked and background.inquiry.refutations < _ATTEMPTS:
            return [], None
        self._background = None
        if background.refining:
            return [], None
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
        if tracker.auditor.evidence > _DOUBTFUL * tracker.threshold or not tracker.confirmed:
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
        self.inquire(self.wear.without_drift(belief, twin, reference, joint), step.time)
        message = f"The friction of joint {joint + 1} has crept up by {growth:.2f} N m."
        return [
            Event(
                now, "alarm", message, step.time, (f"joint{joint + 1}",), details={"cause": "wear"}
            )
        ]
