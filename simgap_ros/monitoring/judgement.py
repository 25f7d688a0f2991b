"""The verdict on a fit: by the score that explains segments, and on rows that it has not seen."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from simgap_ros.calibration.commissioning.coverage import one_way_joints
from simgap_ros.estimation.belief import Belief
from simgap_ros.estimation.causes import FRICTION, LINK, LOAD, Cause
from simgap_ros.estimation.state_space import Reading
from simgap_ros.findings import Finding
from simgap_ros.gaussian import Gaussian
from simgap_ros.monitoring.exchange import Request
from simgap_ros.settings import Settings
from simgap_ros.signals.rows import ROW_PERIOD
from simgap_ros.tracking.changes import Change
from simgap_ros.tracking.open_change import SLIGHT
from simgap_ros.tracking.path import Path, is_flat
from simgap_ros.tracking.priors import Circumstances
from simgap_ros.tracking.recognition import with_payload
from simgap_ros.tracking.scores import CLEAR, MARGIN, Explanation, Hypothesis
from simgap_ros.tracking.steady import LONGEST_FIT
from simgap_ros.tracking.tracker import Tracker
from simgap_ros.tracking.verification import agrees, explain_rows
from simgap_ros.twin.doubts import as_tool, with_doubt
from simgap_ros.twin.hose import UNSEEN_LIFT, Lift
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.summary import summarise, widened
from simgap_ros.twin.tool import Tool, same_load
from simgap_ros.twin.twin import Nuisance, Twin

_PATIENCE = 2.5  # times the collecting time for which a doubtful answer waits for more motion

Findings = Callable[[Twin, Nuisance, float, float], list[Finding]]  # between two times


def longest_fit(settings: Settings) -> float:
    return max(LONGEST_FIT, settings.collecting_time)


@dataclass(frozen=True, eq=False)
class Verdict:
    """gone: the rows agree with the adopted twin. unsure: they cannot tell yet.

    left: the fit weighed a load that the fresh rows lack. changing: they hold no steady one.
    """

    outcome: Literal["verified", "gone", "left", "changing", "unsure", "refuted"]
    candidate: Calibration | None = None
    reason: str = ""
    beside: bool = False  # a force came with the change, and stands beside the candidate
    force: Cause | None = None  # it accounts for the rows, and clearly better than friction


@dataclass(frozen=True, eq=False)
class Question:
    """What is to be fitted, against which twin, in the rows after `since` (s)."""

    adopted: Calibration
    before: Belief  # it holds the terms of the changes `beside`, and no others
    since: float
    changes: frozenset[Change] = frozenset()
    beside: frozenset[Change] = frozenset()
    earlier: Sequence[Reading] = ()  # from just before the change, which then shows as a step
    gradual: bool = False  # it is so faint that it may be a new work area's misfit
    vouched: bool = False  # it is a load that has stood clear of what the misfit can mimic
    stepless: bool = False  # it is a load that came unseen or little by little
    tool_only: bool = False  # the owner's word
    refutations: int = 0


@dataclass(frozen=True, eq=False)
class Judge:
    question: Question
    tracker: Tracker
    findings: Findings
    request: Request
    readings: Sequence[Reading]  # the request's, and the fresh ones

    def verdict(self, fit: Calibration) -> Verdict:
        if self.question.tool_only:
            reason = "The weighed load did not predict fresh motion."
            return Verdict("verified" if self._predicts(fit) else "refuted", fit, reason)
        if self._found.is_ramp:
            return Verdict("changing")
        if self.question.vouched:
            return self._weigh(fit)
        return self._faint() or self._absent() or self._unreversed(fit) or self._weigh(fit)

    @cached_property
    def _found(self) -> Explanation:
        """What all the rows come to."""
        path, before = Path.of(self.readings[0], self.readings), self.question.before
        level = path.is_level(before.space.arm.gravity)
        given = Circumstances(unseen=self.question.vouched, level=level, lasted=True)
        return self._explain(before, self.readings, given)

    @cached_property
    def _fresh(self) -> list[Reading]:
        return [each for each in self.readings if each.time > self.request.rows.time[-1]]

    @cached_property
    def _afresh(self) -> Explanation:
        """What the fresh rows come to by themselves."""
        return self._explain(self.question.before, self._fresh)

    def _explain(
        self, belief: Belief, rows: Sequence[Reading], given: Circumstances | None = None
    ) -> Explanation:
        return explain_rows(self.tracker.scorer, belief, rows, given or Circumstances())

    def _predicts(self, candidate: Calibration) -> bool:
        belief = self.question.before.holding(self.question.adopted.twin, candidate)
        return self._explain(belief, self._fresh).score < CLEAR

    @property
    def _gathered(self) -> float:
        return len(self.readings) * ROW_PERIOD

    @property
    def _is_patient(self) -> bool:
        return self._gathered < _PATIENCE * self.tracker.settings.collecting_time

    @property
    def _has_room(self) -> bool:
        """For more rows in one fit."""
        return self._gathered < longest_fit(self.tracker.settings)

    def _faint(self) -> Verdict | None:
        question, found = self.question, self._found
        tries = 1 + question.refutations  # each is another chance of luck
        faint = found.evidence < CLEAR * tries
        if question.gradual and not faint:
            faint = not {*self._afresh.best.came} & {*found.best.came}
        waits = self._is_patient or (found.evidence > MARGIN and self._has_room)
        return Verdict("unsure" if waits else "gone") if faint else None

    def _absent(self) -> Verdict | None:
        """The fresh rows speak against the rest: a part can leave where its weight hardly shows."""
        if not self._found.fits:
            return self._passing()
        support = self._afresh.support_for(self._found)
        if support < -MARGIN / 2.0 and self._found.best.has(LOAD) and not self.question.gradual:
            return Verdict("left")
        return self._comes_and_goes() if support < 0.0 else None

    def _comes_and_goes(self) -> Verdict:
        return Verdict("unsure" if self._is_patient else "refuted", reason="It comes and goes.")

    def _passing(self) -> Verdict | None:
        """What has no name may be a force that varied, which some groups will always fit.

        So it must still show in the fresh rows, and outlast a touch if it is most like one.
        """
        if not self._afresh.best.came:
            return self._comes_and_goes()
        young = self._gathered < self.tracker.settings.longest_hold and self._has_room
        return Verdict("unsure") if young and self._found.best.is_external else None

    def _unreversed(self, fit: Calibration) -> Verdict | None:
        """Coulomb friction and a bias cannot be told apart until the velocity reverses."""
        found, best = self._found, self._found.best
        one_way = {f"joint{joint + 1}" for joint in one_way_joints(self.request.rows)}
        doubtful = one_way & {*fit.selected, *(cause.group for cause in best.came)}
        decided = found.fits and best.has(FRICTION) and found.lead >= 2.0 * MARGIN
        if not doubtful or (not self._is_patient and (decided or best.has(LOAD, LINK))):
            return None
        reason = f"The friction or the bias of {min(doubtful)} has changed, but it never reverses."
        return Verdict("unsure" if self._has_room else "refuted", reason=reason)

    def _weigh(self, fit: Calibration) -> Verdict:
        """SAPC's answer if the explanation agrees with it, or else the explanation's own."""
        found, best = self._found, self._found.best
        sound = fit.explained and not (self.question.beside and best.has(LOAD))
        if not found.fits or best.has(LINK):  # enough groups can mimic a tool that slides
            sound &= not is_flat(self.readings)
        # A hand passes for friction for a while, so SAPC or a second set of rows must show it too.
        seconded = bool(fit.selected or self.question.refutations)
        rubs = best.has(FRICTION) and fit.explained and seconded
        stepped = not self.question.vouched
        if fit.selected and sound and agrees(found, fit, stepped) and self._predicts(fit):
            candidate = fit
        elif found.fits and (best.has(LOAD) or rubs) and not best.has(LINK):
            candidate = self._from_explanation(fit if sound else None)
        else:
            return self._refuted()
        beside = found.fits and any(cause.model.external for cause in best.came)
        if beside and self._is_patient:
            return Verdict("unsure")
        verdict = self._scrutinise(candidate)
        if verdict.candidate and self.question.stepless:
            # Without a step the misfit does not cancel, and the load may still be creeping.
            spread = np.hypot(self.tracker.scorer.mimicked, self.tracker.settings.smallest_mass)
            verdict = Verdict("verified", widened(candidate, spread, self.tracker.settings))
        return replace(verdict, beside=beside)

    def _refuted(self) -> Verdict:
        found, best = self._found, self._found.best
        named = " and ".join(cause.description for cause in best.came if found.fits)
        reason = f"It looks like {named or 'a torque of no known form'}."
        sure = found.fits and found.lead_over(lambda each: each.has(FRICTION)) >= CLEAR
        force = best.came[0] if sure and best.is_external else None
        return Verdict("refuted", reason=self._impostor(0.0) or reason, force=force)

    def _scrutinise(self, candidate: Calibration) -> Verdict:
        """Whether it is large enough to matter, and no sensor's fault could pass for it."""
        twin, settings, found = self.question.adopted.twin, self.tracker.settings, self._found
        step = candidate.twin.change - twin.change
        size = np.sqrt(np.mean((self.request.rows.regressor @ step) ** 2, axis=0)).max()
        if "link" not in "".join(candidate.selected) and size < 0.5 * settings.smallest_torque:
            return Verdict("gone")
        if candidate.selected == (twin.arm.layout.last_link,) and same_load(
            as_tool(candidate), Tool("", twin.flange_load), settings.smallest_mass, False
        ):
            return Verdict("unsure" if self._gathered < LONGEST_FIT / 2.0 else "gone")
        sure = found.fits and found.best.has(LOAD) and found.lead >= MARGIN
        if impostor := "" if sure else self._impostor(SLIGHT * size):
            return Verdict("refuted", reason=impostor)
        return Verdict("verified", candidate)

    def _from_explanation(self, rival: Calibration | None) -> Calibration:
        """The filter's own answer, where SAPC has none or cannot know what else stands.

        Its interval holds the rival's mass too, and it is flagged if the two disagree.
        """
        adopted, settings, found = self.question.adopted, self.tracker.settings, self._found
        twin, best, last = adopted.twin, found.best, adopted.twin.arm.layout.last_link
        calibration, own = adopted, tuple(cause for cause in best.came if cause.model.adoptable)
        if best.has(FRICTION):
            to_twin = self.tracker.library.coefficients[:, own[-1].columns]
            step, doubt = found.weights(best, own[-1]).mapped(to_twin)
            step = np.where(step != 0.0, np.maximum(step, -np.abs(twin.coefficients)), 0.0)
            covariance = adopted.covariance + found.repeats * doubt
            changed = twin.with_change(twin.change + step)
            calibration = summarise(changed, covariance, settings, lift=adopted.payload.lift)
        if best.has(LOAD):
            # A twin holds the apparent load. Only SAPC weighs a hose's lift, and here it has none.
            held, (mean, doubt) = self.question.before.payload, found.load(Hypothesis(came=own))
            lift = UNSEEN_LIFT
            if own != best.came:  # a pull came with it
                body = found.load(best)
                lift = Lift(body.mean[0] - mean[0], float(np.hypot(body.spread, lift.spread)))
            payload = Gaussian(held.mean + mean, held.covariance + found.repeats * doubt)
            other = rival.payload.apparent_mass if rival and last in rival.selected else None
            payload.covariance[0, 0] += 0.0 if other is None else (other - payload.mean[0]) ** 2 / 2
            calibration = with_payload(calibration, payload, settings, lift=lift)
            if rival and other is not None and not same_load(as_tool(rival), as_tool(calibration)):
                disputed = f"Another fit gives {other:.2f} kg: a hose or a cable may pull on it."
                calibration = with_doubt(calibration, disputed, *rival.doubts)
            if rival and other is None and "link" in "".join(rival.selected):
                tied = f"A change of {' and '.join(rival.selected)} fits as well."
                calibration = with_doubt(calibration, tied)
        return replace(calibration, selected=tuple(cause.group for cause in own))

    def _impostor(self, least: float) -> str:
        """A sensor's fault or a cable that would account for at least this torque."""
        request = self.request
        span = float(request.rows.time[0]), float(request.rows.time[-1])
        if span[1] - span[0] > (len(request.rows) + 10) * ROW_PERIOD:
            return ""  # the samples hold parts or contacts that the rows leave out
        found = self.findings(request.twin, request.nuisance, *span)
        return " ".join(each.message for each in found if each.mimics_mass and each.torque >= least)
