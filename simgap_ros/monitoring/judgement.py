"""The verdict on a fit: by the score that explains segments, and on rows that it has not seen."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from simgap_ros.calibration.commissioning.coverage import one_way_joints
from simgap_ros.estimation.belief import Belief
from simgap_ros.estimation.causes import BODILY, Cause, Kind
from simgap_ros.estimation.state_space import Reading
from simgap_ros.explanation.recognition import with_payload
from simgap_ros.explanation.scores import MARGIN, Explanation
from simgap_ros.explanation.tracker import Tracker
from simgap_ros.explanation.verification import Trial, agrees, explain_rows, in_words
from simgap_ros.findings import Finding
from simgap_ros.gaussian import Gaussian
from simgap_ros.monitoring.exchange import Request
from simgap_ros.settings import Settings
from simgap_ros.signals.rows import ROW_PERIOD
from simgap_ros.twin.doubts import as_tool, with_doubt
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.summary import summarise
from simgap_ros.twin.tool import Tool, same_load
from simgap_ros.twin.twin import Nuisance, Twin

LONGEST = 30.0  # s of motion in one fit, or the collecting time if that is more
_PATIENCE = 2.5  # times the collecting time for which a doubtful answer waits for more motion
_DISPUTED = "Another fit gives {:.2f} kg: a hose or a cable may pull on the tool."
_IMPOSTOR_SHARE = 0.25  # of a candidate's torque

Findings = Callable[[Twin, Nuisance, float, float], list[Finding]]  # between two times


def longest_fit(settings: Settings) -> float:
    return max(LONGEST, settings.collecting_time)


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


@dataclass(frozen=True, eq=False)
class Judge:
    question: Question
    tracker: Tracker
    findings: Findings
    request: Request
    readings: Sequence[Reading]  # the request's, and the fresh ones
    gathered: float  # s of motion in them

    def verdict(self, fit: Calibration) -> Verdict:
        if self.question.tool_only:
            reason = "The weighed load did not predict fresh motion."
            return Verdict("verified" if self._trial.predicts(fit) else "refuted", fit, reason)
        return self._faint(fit) or self._unsteady(fit) or self._unturned(fit) or self._weigh(fit)

    @cached_property
    def _found(self) -> Explanation:
        return explain_rows(self.tracker, self.question.before, self.readings)

    @cached_property
    def _trial(self) -> Trial:
        fresh = [each for each in self.readings if each.time > self.request.rows.time[-1]]
        return Trial(self.tracker, self.question.adopted.twin, self.question.before, fresh)

    @property
    def _is_patient(self) -> bool:
        return self.gathered < _PATIENCE * self.tracker.settings.collecting_time

    @property
    def _has_room(self) -> bool:
        """For more rows in one fit."""
        return self.gathered < longest_fit(self.tracker.settings)

    def _faint(self, fit: Calibration) -> Verdict | None:
        question, best = self.question, self._found.best
        vouched = question.swapped and fit.selected == (fit.twin.arm.layout.last_link,)
        faint = self._found.score < 2.0 * MARGIN and not vouched
        if not (faint or (question.gradual and not self._trial.shows_again(best))):
            return None
        return Verdict("unsure" if self._is_patient or (best.came and self._has_room) else "gone")

    def _unsteady(self, fit: Calibration) -> Verdict | None:
        """The fresh rows speak against what all the rows show."""
        question, found = self.question, self._found
        if not found.fits or (support := self._trial.support_for(found)) >= 0.0:
            return None
        absent = support < -MARGIN / 2.0
        part = [shape.kind for shape in found.best.came] == [Kind.LOAD] and not question.gradual
        if part and absent and fit.payload.mass > question.adopted.payload.mass:
            return Verdict("left", fit, end=float(self.request.rows.time[-1]))
        refuted = absent or not self._is_patient
        return Verdict("refuted" if refuted else "unsure", reason="It comes and goes.")

    def _unturned(self, fit: Calibration) -> Verdict | None:
        """Friction is an offset until its joint has turned round."""
        found, best = self._found, self._found.best
        one_way = {f"joint{joint + 1}" for joint in one_way_joints(self.request.rows)}
        unturned = one_way & {*fit.selected, *(shape.group for shape in best.came)}
        if not unturned or (found.fits and not best.has(*BODILY)):
            return None
        if self._is_patient:
            return Verdict("unsure")
        decided = found.fits and best.has(Kind.FRICTION) and found.rival[1] >= 2.0 * MARGIN
        if decided or best.has(Kind.LOAD, Kind.LINK):
            return None
        reason = in_words(Kind.OFFSET, min(unturned))
        return Verdict("unsure" if self._has_room else "refuted", reason=reason)

    def _weigh(self, fit: Calibration) -> Verdict:
        """SAPC's answer if the explanation agrees with it, or else the explanation's own."""
        found, best = self._found, self._found.best
        sound = fit.explained and not (self.question.before.causes and best.has(Kind.LOAD))
        rubs = best.has(Kind.FRICTION) and fit.explained  # or it may be a hand that follows along
        if fit.selected and sound and agrees(found, fit) and self._trial.predicts(fit):
            candidate = fit
        elif found.fits and (best.has(Kind.LOAD) or rubs) and not best.has(Kind.LINK):
            candidate = self._from_explanation(fit if sound else None)
        else:
            return Verdict("refuted", reason=self._instead())
        beside = found.fits and any(shape.kind not in BODILY for shape in best.came)
        return replace(self._scrutinise(candidate), beside=beside)

    def _instead(self) -> str:
        """What the change is, if no twin can hold it. A force is no reason to blame a sensor."""
        found = self._found
        forced = found.best.has(Kind.PULL, Kind.PUSH) and found.rival[1] >= MARGIN
        shapes = " ".join(in_words(shape.kind, shape.group) for shape in found.best.came)
        if forced:
            return shapes
        return self._impostor(0.0) or (shapes if found.fits else "") or in_words(Kind.MIXED)

    def _scrutinise(self, candidate: Calibration) -> Verdict:
        """Whether it is large enough to matter, and nothing else could pass for it."""
        twin, settings, found = self.question.adopted.twin, self.tracker.settings, self._found
        step = candidate.twin.change - twin.change
        size = np.sqrt(np.mean((self.request.rows.regressor @ step) ** 2, axis=0)).max()
        if twin.arm.layout.last_link not in candidate.selected:
            if size < 0.5 * settings.smallest_torque and "link" not in "".join(candidate.selected):
                return Verdict("gone")
        elif len(candidate.selected) == 1 and same_load(
            as_tool(candidate), Tool("", twin.flange_load), settings.smallest_mass, False
        ):
            return Verdict("unsure" if self.gathered < LONGEST / 2.0 else "gone")
        elif self.question.before.causes and self._is_massless(candidate):
            return Verdict("gone")  # it is a change of what stands beside it
        rival, lead = found.rival
        if found.fits and found.best.has(Kind.LOAD) and lead >= MARGIN:
            return Verdict("verified", candidate)
        if impostor := self._impostor(_IMPOSTOR_SHARE * size):
            return Verdict("refuted", reason=impostor)
        outside = [shape for shape in rival.came if shape.kind not in BODILY]
        if found.fits and found.best.has(Kind.LOAD) and outside:
            if self._is_patient:
                return Verdict("unsure")
            other = in_words(outside[0].kind, outside[0].group)
            doubt = f"Something else fits nearly as well as this load. {other}"
            candidate = with_doubt(candidate, doubt)
        return Verdict("verified", candidate)

    def _is_massless(self, candidate: Calibration) -> bool:
        low, high = candidate.payload.mass_interval
        return low <= self.question.adopted.payload.mass <= high and len(candidate.selected) == 1

    def _from_explanation(self, rival: Calibration | None) -> Calibration:
        """The filter's own answer, where SAPC has none or cannot know what else stands."""
        adopted, settings, found = self.question.adopted, self.tracker.settings, self._found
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
                calibration = _beside_a_rival(calibration, payload, rival, settings)
        return replace(calibration, selected=groups)

    def _impostor(self, least: float) -> str:
        """A sensor's fault or a cable that would account for at least this torque."""
        request = self.request
        span = float(request.rows.time[0]), float(request.rows.time[-1])
        if span[1] - span[0] > (len(request.rows) + 10) * ROW_PERIOD:
            return ""  # the samples hold parts or contacts that the rows leave out
        found = self.findings(request.twin, request.nuisance, *span)
        return " ".join(each.message for each in found if each.mimics_mass and each.torque >= least)


def _beside_a_rival(
    own: Calibration, payload: Gaussian, rival: Calibration, settings: Settings
) -> Calibration:
    """With an interval that holds the rival's mass too, and flagged if the two disagree."""
    disputed = not same_load(as_tool(rival), as_tool(own))
    payload.covariance[0, 0] += (rival.payload.mass - payload.mean[0]) ** 2 / 2.0
    doubts = (_DISPUTED.format(rival.payload.mass), *rival.doubts) * disputed
    return with_doubt(with_payload(own, payload, settings), *doubts)
