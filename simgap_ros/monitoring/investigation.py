"""A lasting change: gather its free stretches, have SAPC fit them, and verify on fresh motion."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from simgap_ros.calibration.commissioning.coverage import one_way_joints
from simgap_ros.calibration.weigh import missing_motion
from simgap_ros.estimation.causes import BODILY, Cause, Kind, Shape
from simgap_ros.estimation.kalman import Belief, Gaussian
from simgap_ros.estimation.state_space import Reading
from simgap_ros.explanation.recognition import with_payload
from simgap_ros.explanation.scores import MARGIN, Explanation
from simgap_ros.explanation.steady import SteadyRow
from simgap_ros.explanation.tracker import Tracker
from simgap_ros.explanation.verification import Trial, agrees, explain_rows, in_words
from simgap_ros.findings import Finding
from simgap_ros.monitoring.exchange import Dispatcher, Request, Ticket
from simgap_ros.signals.rows import ROW_PERIOD, Rows, join_rows
from simgap_ros.twin.doubts import as_tool, with_doubts
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.summary import summarise
from simgap_ros.twin.tool import Tool, same_load
from simgap_ros.twin.twin import Nuisance, Twin

LONGEST = 30.0  # s of motion in one fit, or the collecting time if that is more
_PATIENCE = 2.5  # times the collecting time for which a doubtful answer waits for more motion
_LEAST_TRAVEL = 0.5  # rad; weight and a push differ only from pose to pose
_DISPUTED = "Another fit gives {:.2f} kg: a hose or a cable may pull on the tool."
_NONE = np.zeros(0, int)
_IMPOSTOR_SHARE = 0.25  # of a candidate's torque

Findings = Callable[[Twin, Nuisance, float, float], list[Finding]]  # between two times


@dataclass(frozen=True, eq=False)
class Verdict:
    """gone: the rows agree with the adopted twin. unsure: they cannot tell yet.

    left: the fit weighed a load that the fresh rows lack. It went where its weight hardly shows.
    """

    outcome: Literal["verified", "gone", "left", "unsure", "refuted"]
    candidate: Calibration | None = None
    reason: str = ""
    beside: bool = False  # a force came with the change, and stands beside the candidate
    end: float = 0.0  # s, about when the load left


@dataclass(frozen=True, eq=False)
class Question:
    """What is to be fitted, against which twin, in the rows after the belief `before`."""

    adopted: Calibration
    before: Belief  # it holds the causes that stand beside those asked about, and no others
    causes: frozenset[Cause] = frozenset()
    earlier: Sequence[Reading] = ()  # from just before the change, which then shows as a step
    gradual: bool = False  # no step vouches for it, so it may be a new work area's misfit
    tool_only: bool = False  # the owner's word
    swapped: bool = False  # the load has already stood clear of what the misfit can mimic


class Investigation:
    def __init__(
        self, question: Question, tracker: Tracker, dispatcher: Dispatcher, findings: Findings
    ) -> None:
        self.question, self._tracker = question, tracker
        self._dispatcher, self._findings = dispatcher, findings
        self.ticket: Ticket | None = None
        self.refutations = 0
        self.refines: int | None = None  # the identifier of its own adopted answer
        self._since = -np.inf if question.before.last is None else question.before.last.time
        self._needed, self._gathered = tracker.settings.collecting_time, 0.0
        self._not_before = 0  # rows of motion
        self._lacking = ""

    @property
    def refining(self) -> bool:
        return self.refines is not None

    @property
    def missing(self) -> str:
        """What the arm must still do."""
        if self.ticket is not None:
            return "Scoring a candidate on fresh motion."
        if not self._gathered:
            return "Move the arm: only motion can decide what it is."
        gathered = min(self._gathered, self._needed)
        return f"Gathering motion: {gathered:.1f} of {self._needed:.1f} s. {self._lacking}".strip()

    def advance(self, newest: Reading) -> Verdict | None:
        """Call it now and then, outside departures."""
        if newest.motion < self._not_before:
            return None
        ticket, settings = self.ticket, self._tracker.settings
        if ticket is None:
            self._request_if_ready(newest)
            return None
        self._dispatcher.remind(ticket, newest.time)
        if _motion_time(self._steady(ticket.request.rows.time[-1])) < settings.verifying_time:
            return None
        if ticket.answer is None:
            return None
        verdict, self.ticket = self._judge(ticket), None
        if verdict.outcome == "refuted":
            self.start_again(newest)
        elif verdict.outcome == "unsure":
            self._needed = max(self._needed, min(1.25 * self._gathered, LONGEST))
            self._request_if_ready(newest)
            return None
        return verdict

    def refine(self, identifier: int) -> bool:
        """Its answer was adopted. Go on to twice as many rows, unless there is no room for them."""
        self.question = replace(self.question, causes=frozenset(), gradual=False)
        self.refines, self._needed = identifier, 2.0 * self._gathered
        return self._needed <= LONGEST

    def start_again(self, newest: Reading) -> None:
        """On new rows, and after twice as much motion each time."""
        self._since, self._gathered = newest.time, 0.0
        wait = self._tracker.settings.collecting_time * 2 ** min(self.refutations, 12)
        self._needed, self.refutations = min(wait, self._longest), self.refutations + 1
        self._not_before = newest.motion + round((wait - self._needed) / ROW_PERIOD)
        self.question = replace(self.question, earlier=())

    @property
    def _longest(self) -> float:
        return max(LONGEST, self._tracker.settings.collecting_time)

    def _steady(self, since: float) -> list[SteadyRow]:
        """The rows in which just these causes stood."""
        wanted = self.question.causes.union(self.question.before.causes)
        return self._tracker.steady.with_just(wanted, since)

    def _readings(self, rows: Sequence[SteadyRow]) -> list[Reading]:
        """With the torque of known tools that came and went meanwhile taken out."""
        twin, block = self.question.adopted.twin, self.question.before.space.payload
        payload = (
            self._tracker.steady.payload if self.refining else twin.change[twin.arm.layout.link(-1)]
        )
        swapped = [row.reading.matrix[:, block] @ (row.payload - payload) for row in rows]
        return [
            replace(row.reading, torque=row.reading.torque - torque)
            for row, torque in zip(rows, swapped, strict=True)
        ]

    def _request_if_ready(self, newest: Reading) -> None:
        question, steady = self.question, self._steady(self._since)
        self._gathered = _motion_time(steady)
        if self._gathered < self._needed or not newest.step.moving:
            return
        if steady[-1].reading.step.odometer - steady[0].reading.step.odometer < _LEAST_TRAVEL:
            return
        twin, rows = question.adopted.twin, self._rows(self._readings(steady))
        if question.tool_only and self._gathered < LONGEST:
            self._lacking = missing_motion(twin.arm, rows)
            if self._lacking:
                self._needed = self._gathered + 1.0
                return
        earlier = self._rows(question.earlier) if question.earlier else None
        nuisance, settings = question.before.nuisance(twin), self._tracker.settings
        request = Request(0, twin, rows, nuisance, settings, earlier, question.tool_only)
        self.ticket = self._dispatcher.send(request, newest.time)

    def _rows(self, readings: Sequence[Reading]) -> Rows:
        """For SAPC, which knows no cables: less the torque of the causes that stand beside."""
        before = self.question.before
        beside = slice(before.space.size, None)
        columns, weights = before.columns[beside], before.mean[beside]
        torque = [each.torque - each.matrix[:, columns] @ weights for each in readings]
        rows = join_rows([reading.step.row for reading in readings])
        breaks = np.diff(rows.time, prepend=rows.time[0]) > 1.5 * ROW_PERIOD
        return replace(rows, torque=np.array(torque), segment=np.cumsum(breaks))

    def _judge(self, ticket: Ticket) -> Verdict:
        assert ticket.answer is not None
        question, fit = self.question, ticket.answer.calibration
        if fit is None:
            return Verdict("refuted", reason=f"The fit failed. {ticket.answer.failure}")
        steady = self._steady(self._since)
        readings, self._gathered = self._readings(steady), _motion_time(steady)
        fresh = [each for each in readings if each.time > ticket.request.rows.time[-1]]
        trial = Trial(self._tracker, question.adopted.twin, question.before, fresh)
        if question.tool_only:
            reason = "The weighed load did not predict fresh motion."
            return Verdict("verified" if trial.predicts(fit) else "refuted", fit, reason)
        found = explain_rows(self._tracker, question.before, readings)
        best, patient = (
            found.best,
            self._gathered < _PATIENCE * self._tracker.settings.collecting_time,
        )
        vouched = question.swapped and fit.selected == (fit.twin.arm.layout.last_link,)
        faint = found.score < 2.0 * MARGIN and not vouched
        if faint or (question.gradual and not trial.shows_again(best)):
            waiting = patient or (bool(best.came) and self._gathered < self._longest)
            return Verdict("unsure" if waiting else "gone")
        if found.fits and (support := trial.support_for(found)) < 0.0:
            part = [shape.kind for shape in best.came] == [Kind.LOAD] and not question.gradual
            if (
                part
                and support < -MARGIN / 2.0
                and fit.payload.mass > question.adopted.payload.mass
            ):
                return Verdict("left", fit, end=float(ticket.request.rows.time[-1]))
            faded = support < -MARGIN / 2.0 or not patient
            return Verdict("refuted" if faded else "unsure", reason="It comes and goes.")
        one_way = {f"joint{joint + 1}" for joint in one_way_joints(ticket.request.rows)}
        bodily = not found.fits or best.has(*BODILY)
        unturned = one_way & {*fit.selected, *(shape.group for shape in best.came)}
        if bodily and unturned:  # friction is an offset until its joint has turned round
            if patient:
                return Verdict("unsure")
            decided = found.fits and best.has(Kind.FRICTION) and found.rival[1] >= 2.0 * MARGIN
            if not (decided or best.has(Kind.LOAD, Kind.LINK)):
                return self._unsure_for_long(in_words(Shape(Kind.OFFSET, min(unturned), _NONE)))
        alone = not (question.before.causes and best.has(Kind.LOAD))
        rubs = best.has(Kind.FRICTION) and fit.explained  # or it may be a hand that follows along
        if fit.selected and fit.explained and alone and agrees(found, fit) and trial.predicts(fit):
            candidate = fit
        elif found.fits and (best.has(Kind.LOAD) or rubs) and not best.has(Kind.LINK):
            candidate = self._from_explanation(found, fit if fit.explained and alone else None)
        else:
            reason = " ".join(map(in_words, best.came if found.fits else ()))
            named = self._impostor(ticket.request, 0.0)
            return Verdict(
                "refuted", reason=named or reason or in_words(found.belief.causes[-1].shape)
            )
        verdict = self._scrutinise(candidate, found, ticket.request, patient)
        return replace(verdict, beside=found.fits and any(s.kind not in BODILY for s in best.came))

    def _unsure_for_long(self, reason: str) -> Verdict:
        return Verdict("unsure" if self._gathered < self._longest else "refuted", reason=reason)

    def _scrutinise(
        self, candidate: Calibration, found: Explanation, request: Request, patient: bool
    ) -> Verdict:
        twin, settings = self.question.adopted.twin, self._tracker.settings
        step = candidate.twin.change - twin.change
        size = np.sqrt(np.mean((request.rows.regressor @ step) ** 2, axis=0)).max()
        if twin.arm.layout.last_link not in candidate.selected:
            if size < 0.5 * settings.smallest_torque and "link" not in "".join(candidate.selected):
                return Verdict("gone")
        elif len(candidate.selected) == 1 and same_load(
            as_tool(candidate), Tool("", twin.flange_load), settings.smallest_mass, False
        ):
            return Verdict("unsure" if self._gathered < LONGEST / 2.0 else "gone")
        rival, lead = found.rival
        if found.fits and found.best.has(Kind.LOAD) and lead >= MARGIN:
            return Verdict("verified", candidate)
        if impostor := self._impostor(request, _IMPOSTOR_SHARE * size):
            return Verdict("refuted", reason=impostor)
        outside = [shape for shape in rival.came if shape.kind not in BODILY]
        if found.fits and found.best.has(Kind.LOAD) and outside:
            if patient:
                return Verdict("unsure")
            doubt = f"Something else fits nearly as well as this load. {in_words(outside[0])}"
            candidate = with_doubts(candidate, Tool("", twin.flange_load, doubts=(doubt,)))
        return Verdict("verified", candidate)

    def _from_explanation(self, found: Explanation, rival: Calibration | None) -> Calibration:
        """The filter's own answer, where SAPC has none or cannot know what else stands.

        Where SAPC weighed another mass, the `rival`, the interval holds that too.
        """
        adopted, settings = self.question.adopted, self._tracker.settings
        twin, library = adopted.twin, self.question.before.space.library
        groups = tuple(s.group for s in found.best.came if s.kind in BODILY)
        friction = found.effect(found.best, [Kind.FRICTION])
        step, doubt = friction.mapped(library.bodily)
        step = np.where(step != 0.0, np.maximum(step, -np.abs(twin.coefficients)), 0.0)
        covariance = adopted.covariance + found.repeats * doubt
        calibration = summarise(twin.with_change(twin.change + step), covariance, settings)
        if found.best.has(Kind.LOAD):
            mean, doubt = found.load(found.best)
            held = self.question.before.payload
            payload = Gaussian(held.mean + mean, held.covariance + found.repeats * doubt)
            calibration = with_payload(calibration, payload, settings)
            if rival is not None and twin.arm.layout.last_link in rival.selected:
                disputed = not same_load(as_tool(rival), as_tool(calibration))
                payload.covariance[0, 0] += (rival.payload.mass - payload.mean[0]) ** 2 / 2.0
                doubts = (_DISPUTED.format(rival.payload.mass), *rival.doubts) * disputed
                calibration = with_payload(calibration, payload, settings)
                calibration = with_doubts(calibration, Tool("", twin.flange_load, doubts=doubts))
        return replace(calibration, selected=groups)

    def _impostor(self, request: Request, least: float) -> str:
        """A sensor's fault or a cable that would account for at least this torque."""
        span = float(request.rows.time[0]), float(request.rows.time[-1])
        if span[1] - span[0] > (len(request.rows) + 10) * ROW_PERIOD:
            return ""  # the samples hold parts or contacts that the rows leave out
        found = self._findings(request.twin, request.nuisance, *span)
        return " ".join(each.message for each in found if each.mimics_mass and each.torque >= least)


def _motion_time(rows: Sequence[SteadyRow]) -> float:
    return (sum(row.reading.step.moving for row in rows) + 0.5) * ROW_PERIOD if rows else 0.0
