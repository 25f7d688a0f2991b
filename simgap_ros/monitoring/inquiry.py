"""Gather rows, have SAPC fit them, and verify its answer on the rows that follow."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from simgap_ros.calibration.coverage import one_way_joints
from simgap_ros.calibration.noise_process import Step
from simgap_ros.calibration.result import Calibration
from simgap_ros.calibration.twin import Nuisance, Twin
from simgap_ros.monitoring.dispatch import Dispatcher, Ticket
from simgap_ros.monitoring.episode import Episode
from simgap_ros.monitoring.exchange import Request
from simgap_ros.monitoring.verification import Verdict, verify
from simgap_ros.settings import Settings
from simgap_ros.signals.rows import ROW_PERIOD, Rows, join_rows

LONGEST = 30.0  # s of rows in one fit
_PATIENCE = 2.5  # times the collecting time that a vague but verified answer is held back
_BLUR = 0.12  # s after an onset in which rows still mix before and after
_ACTIVE = 0.5  # rows of less activity add nothing to a fit, and may hold a hand
_LEAST_TRAVEL = 0.5  # rad; weight and a push differ only from pose to pose
_FIRST_PRECISION = 0.1  # of the mass: the 95 % half-width that a first answer should have


@dataclass(frozen=True, eq=False)
class Services:
    """What an inquiry needs from the loop."""

    settings: Settings
    dispatcher: Dispatcher
    # Names a fault that would pass for mass in the samples between two times, if there is one.
    impostor: Callable[[Twin, Nuisance, float, float], str]


class Inquiry:
    """Fed one step at a time, after its episode. It returns a verdict now and then."""

    def __init__(self, twin: Twin, episode: Episode, services: Services) -> None:
        self.twin, self.episode, self._services = twin, episode, services
        self.steps: deque[Step] = deque(maxlen=round(LONGEST / ROW_PERIOD))
        self.ticket: Ticket | None = None
        self.refutations = 0
        self._at_start = episode.belief
        self._needed = services.settings.collecting_time
        self._moving_time = self._fresh_time = 0.0

    @property
    def missing(self) -> str:
        """What the arm must still do."""
        if self.ticket is not None:
            return "Scoring a candidate on fresh motion."
        if not self._moving_time:
            return "Move the arm: only motion can decide what it is."
        return (
            f"Gathering motion: {min(self._moving_time, self._needed):.1f} of {self._needed:.1f} s."
        )

    def gather(self, step: Step) -> None:
        if step.time < self.episode.onset + _BLUR or step.activity < _ACTIVE:
            return
        if not self.steps:
            self._at_start = self.episode.belief
        self.steps.append(step)
        self._moving_time += step.moving * ROW_PERIOD
        self._fresh_time += step.moving * ROW_PERIOD

    def add(self, step: Step) -> Verdict | None:
        self.gather(step)
        if self.ticket is None:
            self._request_if_ready(step)
            return None
        self._services.dispatcher.remind(self.ticket, step.time)
        fresh_enough = self._fresh_time >= self._services.settings.verifying_time - ROW_PERIOD / 2
        if self.ticket.answer is None or not fresh_enough:
            return None
        verdict = self._judge(self.ticket)
        self.ticket = None
        if verdict.outcome == "unsure":
            self._request_if_ready(step)
            return None
        if verdict.outcome == "refuted":
            self.refutations += 1
            self.start_again(self._services.settings.collecting_time * 2**self.refutations / 2)
        return verdict

    def start_again(self, needed: float) -> None:
        """The rows so far may hold a touch, or a second change."""
        self.steps.clear()
        self.ticket, self._moving_time, self._needed = None, 0.0, min(needed, LONGEST)

    def refine(self) -> bool:
        """Go on to a fit on twice as many rows, unless there is no room for them."""
        self._needed = 2.0 * self._moving_time
        return self._needed <= 1.5 * LONGEST

    def _request_if_ready(self, step: Step) -> None:
        if self._moving_time < self._needed - ROW_PERIOD / 2 or not step.moving:
            return
        if step.odometer - self.steps[0].odometer >= _LEAST_TRAVEL:
            nuisance = self._at_start.nuisance(self.twin)
            request = Request(0, self.twin, self._rows(), nuisance, self._services.settings)
            self.ticket, self._fresh_time = self._services.dispatcher.send(request, step.time), 0.0

    def _rows(self) -> Rows:
        rows = join_rows([step.row for step in self.steps])
        breaks = np.diff(rows.time, prepend=rows.time[0]) > 1.5 * ROW_PERIOD
        return replace(rows, segment=np.cumsum(breaks))

    def _judge(self, ticket: Ticket) -> Verdict:
        assert ticket.answer is not None
        candidate, fitted = ticket.answer.calibration, ticket.request.rows
        if candidate is None:
            return Verdict("refuted", reason=f"The fit failed. {ticket.answer.failure}")
        belief = self.episode.belief
        window = self.episode.window(sum(s.time > fitted.time[-1] for s in self.episode.sightings))
        verdict = verify(self.twin, belief.mean[belief.space.payload], candidate, window)
        patient = self._moving_time < _PATIENCE * self._services.settings.collecting_time
        if verdict.outcome == "unsure":
            return verdict if self._moving_time < LONGEST else Verdict("gone")
        if verdict.outcome == "gone":
            return Verdict("unsure") if patient and not self.episode.peak else verdict
        if patient and self._is_vague(candidate, fitted, verdict):
            return Verdict("unsure")
        span = float(fitted.time[0]), self.steps[-1].time
        if impostor := self._services.impostor(self.twin, ticket.request.nuisance, *span):
            return Verdict("refuted", reason=impostor)
        return verdict

    def _is_vague(self, candidate: Calibration, fitted: Rows, verdict: Verdict) -> bool:
        """Friction is an offset until its joint has turned round, and a rough mass may be improved."""
        if candidate.explained and any(
            f"joint{joint + 1}" in candidate.selected for joint in one_way_joints(fitted)
        ):
            return True
        return verdict.outcome == "verified" and (
            is_rough(candidate, _FIRST_PRECISION, self._services.settings)
        )


def is_rough(candidate: Calibration, precision: float, settings: Settings) -> bool:
    """Whether a refitted payload's mass is known less well than this share of it."""
    low, high = candidate.payload.mass_interval
    wanted = max(precision * abs(candidate.payload.mass), settings.smallest_mass)
    refitted = candidate.twin.arm.layout.last_link in candidate.selected
    return refitted and (high - low) / 2.0 > wanted
