"""Gather rows, have SAPC fit them, and verify its answer on the rows that follow."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from simgap_ros.calibration.commissioning.coverage import one_way_joints
from simgap_ros.findings import Finding
from simgap_ros.monitoring.dispatch import Dispatcher, Ticket
from simgap_ros.monitoring.episode import Episode
from simgap_ros.monitoring.exchange import Request
from simgap_ros.monitoring.verification import Verdict, verify
from simgap_ros.noise.process import Step
from simgap_ros.settings import Settings
from simgap_ros.signals.rows import ROW_PERIOD, Rows, join_rows
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.twin import Nuisance, Twin

LONGEST = 30.0  # s of rows in one fit
_PATIENCE = 2.5  # times the collecting time that a vague but verified answer is held back
BLUR = 0.12  # s after an onset in which rows still mix before and after
_BEFORE = 2.0  # s of rows ahead of the onset that a fit may lean on
_ACTIVE = 0.5  # rows of less activity add nothing to a fit, and may hold a hand
_LEAST_TRAVEL = 0.5  # rad; weight and a push differ only from pose to pose
_IMPOSTOR_SHARE = 0.25
_FIRST_PRECISION = 0.1  # of the mass: the 95 % half-width that a first answer should have
_SECOND_PRECISION = 0.15  # the same, once patience has run out


@dataclass(frozen=True, eq=False)
class Services:
    """What an inquiry needs from the loop."""

    settings: Settings
    dispatcher: Dispatcher
    findings: Callable[[Twin, Nuisance, float, float], list[Finding]]  # between two times


class Inquiry:
    """Fed one step at a time, after its episode. It returns a verdict now and then."""

    def __init__(
        self, twin: Twin, episode: Episode, services: Services, before: Sequence[Step] = ()
    ) -> None:
        self._before = [s for s in before if 0.0 < episode.onset - BLUR - s.time < _BEFORE]
        self.twin, self.episode, self._services = twin, episode, services
        self.steps: deque[Step] = deque(maxlen=round(LONGEST / ROW_PERIOD))
        self.ticket: Ticket | None = None
        self.refutations = 0
        self.tool_in_doubt = False  # one may have been swapped while nobody watched
        self.held_back: Verdict | None = None  # verified, and waiting only to be more precise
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
        if step.time < self.episode.onset + BLUR or step.activity < _ACTIVE:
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
        return self.refute(verdict.reason) if verdict.outcome == "refuted" else verdict

    def refute(self, reason: str) -> Verdict:
        """Try again on new rows, and on twice as many each time after that."""
        self.start_again(self._services.settings.collecting_time * 2 ** min(self.refutations, 8))
        self.refutations += 1
        return Verdict("refuted", reason=reason)

    def start_again(self, needed: float) -> None:
        """The rows so far may hold a touch, or a second change."""
        self.steps.clear()
        self._before, self.held_back = [], None
        self.ticket, self._moving_time, self._needed = None, 0.0, min(needed, LONGEST)

    def refine(self) -> bool:
        """Go on to a fit on twice as many rows, unless there is no room for them."""
        self._needed = 2.0 * self._moving_time
        return 2 * len(self.steps) <= LONGEST / ROW_PERIOD

    def _request_if_ready(self, step: Step) -> None:
        if self._moving_time < self._needed - ROW_PERIOD / 2 or not step.moving:
            return
        if step.odometer - self.steps[0].odometer >= _LEAST_TRAVEL:
            nuisance = self._at_start.nuisance(self.twin)
            request = Request(
                0,
                self.twin,
                _rows(self.steps),
                nuisance,
                self._services.settings,
                _rows(self._before) if self._before else None,
            )
            self.ticket, self._fresh_time = self._services.dispatcher.send(request, step.time), 0.0

    def _judge(self, ticket: Ticket) -> Verdict:
        assert ticket.answer is not None
        candidate, fitted = ticket.answer.calibration, ticket.request.rows
        if candidate is None:
            return Verdict("refuted", reason=f"The fit failed. {ticket.answer.failure}")
        belief = self.episode.belief
        window = self.episode.window(sum(s.time > fitted.time[-1] for s in self.episode.sightings))
        held = belief.mean[belief.space.payload]
        verdict = verify(self.twin, held, candidate, window, self.tool_in_doubt)
        patient = self._moving_time < _PATIENCE * self._services.settings.collecting_time
        if verdict.outcome == "unsure":
            return verdict if self._moving_time < LONGEST else Verdict("gone")
        if verdict.outcome == "gone":
            return Verdict("unsure") if patient and not self.episode.peak else verdict
        one_way = {f"joint{joint + 1}" for joint in one_way_joints(fitted)}
        if patient and candidate.explained and one_way & set(candidate.selected):
            return Verdict("unsure")  # friction is an offset until its joint has turned round
        if impostor := self._impostor(ticket.request, candidate):
            return Verdict("refuted", reason=impostor)
        if verdict.outcome == "verified" and (doubt := _doubt_of_payload(candidate)):
            waiting = self._moving_time < LONGEST / 2.0
            return Verdict("unsure") if waiting else Verdict("refuted", reason=doubt)
        precision = _FIRST_PRECISION if patient else _SECOND_PRECISION
        rough = is_rough(candidate, precision, self._services.settings)
        if rough and self._moving_time < LONGEST / 2.0 and verdict.outcome == "verified":
            self.held_back = verdict
            return Verdict("unsure")
        return verdict

    def _impostor(self, request: Request, candidate: Calibration) -> str:
        """A sensor's fault or a cable that would account for much of what the candidate claims."""
        claimed = request.rows.regressor @ (candidate.twin.change - self.twin.change)
        least = _IMPOSTOR_SHARE * np.sqrt(np.mean(claimed**2, axis=0)).max()
        span = float(request.rows.time[0]), self.steps[-1].time
        found = self._services.findings(self.twin, request.nuisance, *span)
        return " ".join(each.message for each in found if each.mimics_mass and each.torque >= least)


def _rows(steps: Sequence[Step]) -> Rows:
    rows = join_rows([step.row for step in steps])
    breaks = np.diff(rows.time, prepend=rows.time[0]) > 1.5 * ROW_PERIOD
    return replace(rows, segment=np.cumsum(breaks))


def _doubt_of_payload(candidate: Calibration) -> str:
    """Why a refitted payload must not be published, however well it predicts."""
    twin, payload = candidate.twin, candidate.payload
    if twin.arm.layout.last_link not in candidate.selected or not payload.mass:
        return ""
    known = twin.baseline is not None and twin.baseline.mounted_origin == "declared"
    if known and candidate.flange_load.mass_interval[1] < 0.0:
        return "The flange would carry less than nothing: something pulls it up."
    return "It may be a load, but the motion does not weigh it." * ("mass" in payload.undetermined)


def is_rough(candidate: Calibration, precision: float, settings: Settings) -> bool:
    """Whether a refitted payload's mass is known less well than this share of it."""
    low, high = candidate.payload.mass_interval
    wanted = max(precision * abs(candidate.payload.mass), settings.smallest_mass)
    refitted = candidate.twin.arm.layout.last_link in candidate.selected
    return refitted and (high - low) / 2.0 > wanted
