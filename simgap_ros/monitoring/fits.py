"""Which lasting change is fitted, and what the verdict on its fit leads to."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from simgap_ros.estimation.baseline_update import WORTHWHILE
from simgap_ros.estimation.belief import Term
from simgap_ros.estimation.causes import PRESS
from simgap_ros.estimation.state_space import Reading
from simgap_ros.monitoring import adoption, endings, phrases
from simgap_ros.monitoring.events import Event
from simgap_ros.monitoring.exchange import Dispatcher
from simgap_ros.monitoring.investigation import Investigation
from simgap_ros.monitoring.judgement import Findings, Question, Verdict
from simgap_ros.monitoring.watch import Offer, Watch
from simgap_ros.tracking.changes import Change
from simgap_ros.tracking.open_change import LASTING_ROWS
from simgap_ros.tracking.scores import DECISIVE, Hypothesis
from simgap_ros.twin.doubts import PULLED, with_doubt
from simgap_ros.twin.result import Calibration

_REFUTATIONS = 2  # on different rows, before a change is called unexplained
_ROUGH = 0.05  # of the mass: the 95 % half-width beyond which a payload is worth refining

_Key = tuple[frozenset[Term], frozenset[Term]]  # of the changes asked about, and those beside them


class Fits:
    """One investigation goes on at a time. One that a part interrupts waits for it to go."""

    def __init__(self, watch: Watch, dispatcher: Dispatcher, findings: Findings) -> None:
        self._watch, self._tracker = watch, watch.tracker
        self._dispatcher, self._findings = dispatcher, findings
        self._begun: dict[_Key, Investigation] = {}
        self.current: Investigation | None = None
        self.asked: Investigation | None = None  # by the owner, or to refine a rough payload

    @property
    def is_weighing(self) -> bool:
        return self.asked is not None and self.asked.question.tool_only and not self.asked.refining

    def ask(self, tool_only: bool, again: bool = False) -> None:
        """Fit the coming motion against the stored twin, whatever the Kalman twin has taken up.

        A load that is there when the owner asks for a weighing is no passing part.
        """
        watch, tracker = self._watch, self._tracker
        self._begun.clear()
        if watch.active and not tool_only:
            return  # that is being fitted already
        if not again:
            tracker.settle(as_load=tool_only)
            endings.conclude(watch)
        lasting = [
            c for c in tracker.changes if (c.is_load and not again) or not watch.is_passing(c)
        ]
        asked = frozenset(c for c in lasting if _is_fitted(c))
        beside, adopted = frozenset(lasting) - asked, watch.history.adopted
        before = tracker.anchor.afresh(adopted, [change.term for change in beside])
        since = tracker.recent[-1].time if tracker.recent else -np.inf
        question = Question(adopted, before, since, asked, beside, tool_only=tool_only)
        self.asked = Investigation(question, tracker, self._dispatcher, self._findings)

    def observe(self, reading: Reading) -> None:
        terms = {change.term for change in self._tracker.changes}
        self._begun = {key: each for key, each in self._begun.items() if key[0] | key[1] <= terms}
        if self.asked is not None and not self._still_applies(self.asked):
            weighing, self.asked = self.is_weighing, None
            if weighing:
                self.ask(tool_only=True, again=True)
        if (opened := self._tracker.open) is not None:
            found, label = opened.explanation, self._watch.label(opened.change)
            forced = found is not None and found.lead_over(_may_be_fitted) >= DECISIVE
            if opened.motion >= LASTING_ROWS and label.alarms and forced:
                self._unexplained([opened.change], self._watch.in_words(opened.change))
        elif not self._tracker.evidence_is_rising:
            self.current = self.asked if self.is_weighing else self._lasting() or self.asked
            if self.current is not None and (verdict := self.current.advance(reading)):
                self._conclude(self.current, verdict)
        going_on = [*self._begun.values(), *filter(None, [self.asked])]
        self.current = self.current if self.current in going_on else None
        self._dispatcher.keep_only(*(each.ticket for each in going_on))

    def finish(self) -> None:
        verdict = None if self.current is None or self._tracker.open else self.current.finish()
        if self.current is not None and verdict is not None and verdict.outcome == "verified":
            self._conclude(self.current, verdict)

    def _still_applies(self, asked: Investigation) -> bool:
        question, watch, standing = asked.question, self._watch, {*self._tracker.changes}
        held = question.changes | question.beside
        lasting = {change for change in standing if not watch.is_passing(change)}
        if asked.refining:
            return held == lasting and watch.history.adopted.identifier == asked.refines
        return held <= standing and (not question.tool_only or lasting <= held)

    def _lasting(self) -> Investigation | None:
        """New changes come first, and those that nothing has explained last.

        A force that came with a change of the arm is asked about with it: it may be a light part
        that was put down, or hold some of a tool's weight.
        """
        watch = self._watch
        lasting = [change for change in self._tracker.changes if not watch.is_passing(change)]
        waiting = [c for c in lasting if not watch.label(c).accepted]
        new = [change for change in waiting if not watch.label(change).unexplained]
        if not any(map(_is_fitted, new)):
            for change in new:
                if change.is_external or not change.is_drifting:
                    self._unexplained([change], phrases.standing(change))
            new = [c for c in waiting if _is_fitted(c) and c in self._tracker.changes]
        asked = frozenset(new)
        if not asked or (watch.offer and asked & watch.offer.changes):
            return None
        if any(c.is_load and c not in asked and not watch.label(c).accepted for c in lasting):
            return None  # the load is yet to be decided, or to become steady
        beside = frozenset(lasting) - asked
        rubbing = any(c.is_external and not watch.label(c).accepted for c in beside)
        if rubbing and not any(change.is_load for change in asked):
            return None  # a tool that rubs passes for friction
        key = frozenset(c.term for c in asked), frozenset(c.term for c in beside)
        if key not in self._begun:
            question = self._question(new, beside)
            self._begun[key] = Investigation(
                question, self._tracker, self._dispatcher, self._findings
            )
        return self._begun[key]

    def _question(self, changes: list[Change], beside: frozenset[Change]) -> Question:
        watch, tracker, adopted = self._watch, self._tracker, self._watch.history.adopted
        oldest, terms = changes[0], [change.term for change in beside]
        before, steady = oldest.before, max(c.steady[0] * c.is_load for c in changes)
        stepped = len(changes) == 1 and {*before.terms} == {*terms} and not oldest.grew
        earlier = oldest.earlier if stepped else ()
        gradual = all(watch.label(change).unproven and not change.origin for change in changes)
        since, before = max(oldest.onset or 0.0, steady), before.beside(tracker.belief, terms)
        vouched = any(change.origin and change.is_load for change in changes)
        if grew := any(change.grew for change in changes):  # the filter has taken up some of it
            before = before.afresh(adopted, terms)
            since = max(since, (since + watch.now) / 2.0)  # its last growth hid in the noise
        if watch.slow.is_looking and not watch.slow.deviation(before).is_likely:
            before = watch.slow.without_swap(before)  # the look for one goes on after the adoption
        asked = Question(adopted, before, since, frozenset(changes), beside, earlier)
        return replace(asked, gradual=gradual, vouched=vouched, stepless=vouched or grew)

    def _conclude(self, investigation: Investigation, verdict: Verdict) -> None:
        watch, changes = self._watch, investigation.question.changes
        refutations = investigation.question.refutations
        if investigation is self.asked:
            if verdict.outcome == "refuted" and refutations <= _REFUTATIONS:
                self.asked = None if investigation.refining else investigation
                return
            self.asked = None
        if verdict.candidate is not None and verdict.outcome == "verified":
            self._verified(investigation, replace(verdict.candidate, verified=True), verdict.beside)
        elif changes and verdict.outcome in ("gone", "left"):
            self._dismiss(changes, left=verdict.outcome == "left")
        elif verdict.force and len(changes) == 1 and (only := next(iter(changes))).is_friction:
            self._tracker.rename(only, verdict.force)
        elif changes and refutations >= _REFUTATIONS:
            self._unexplained([*changes], verdict.reason)
        elif verdict.outcome == "gone" and not (changes or investigation.refining):
            text = "A new fit found nothing that this motion shows to matter."
            watch.tell(Event(watch.now, "confirmed", text))
        elif not (changes or investigation.refining):
            text = f"The twin stays as it was. {verdict.reason}"
            watch.events.append(Event(watch.now, "unexplained", text, advice=phrases.UNEXPLAINED))

    def _verified(self, investigation: Investigation, candidate: Calibration, beside: bool) -> None:
        watch, question, refining = self._watch, investigation.question, investigation.refining
        layout, before = candidate.twin.arm.layout, watch.history.adopted
        links = [group for group in candidate.selected if group.startswith("link")]
        if question.gradual and set(links) - {layout.last_link}:
            self._dismiss(question.changes)  # inner links do not creep, but they fit a misfit
            return
        if refining and not _is_news(candidate, before):
            self.asked = investigation if investigation.refine(before.identifier) else None
            return
        if not refining and links and question.adopted.identifier != before.identifier:
            # Tools came and went meanwhile, so only its joints can be believed.
            candidate = replace(candidate, selected=tuple({*candidate.selected} - {*links}))
            if not candidate.selected:
                self._begun.clear()
                return
        # A force that was asked about goes with the rest, and is found again if it is real.
        if beside and layout.last_link in candidate.selected:
            candidate = with_doubt(candidate, PULLED)
        adoption.propose(watch, Offer(candidate, question.changes, refining))
        adopted = watch.history.adopted
        mass, smallest = abs(adopted.payload.apparent_mass), watch.settings.smallest_mass
        rough = _half_width(adopted) > max(_ROUGH * mass, 2.0 * smallest) and not beside
        steady = not any(change.grew for change in question.changes)
        if adopted is not before and layout.last_link in adopted.selected and rough and steady:
            self.asked = investigation if investigation.refine(adopted.identifier) else None

    def _dismiss(self, changes: frozenset[Change], left: bool = False) -> None:
        self._tracker.dismiss(changes, left)
        endings.conclude(self._watch)

    def _unexplained(self, changes: list[Change], reason: str) -> None:
        watch = self._watch
        for change, label in zip(changes, map(watch.label, changes), strict=True):
            if label.unproven:
                self._dismiss(frozenset([change]))
            elif label.alarms and not label.unexplained:
                label.unexplained, change.doubt = reason, max(change.doubt, change.mass**2)
                text = f"{reason} No change of mass or friction accounts for it."
                about = change.onset, change.suspects
                watch.events.append(
                    Event(watch.now, "unexplained", text, *about, advice=phrases.UNEXPLAINED)
                )
                watch.alarms.advise(label.alarms, phrases.UNEXPLAINED)
                watch.alarms.reword(label.alarms, reason)


def _may_be_fitted(hypothesis: Hypothesis) -> bool:
    return not hypothesis.came or any(cause.model.adoptable for cause in hypothesis.came)


def _is_fitted(change: Change) -> bool:
    """Whether SAPC may account for it: it is steady, and may be of the arm itself."""
    assert change.cause is not None
    bodily = change.cause.model.adoptable or change.cause.model is PRESS or change.is_mixed
    return bodily and not change.is_drifting


def _is_news(refined: Calibration, before: Calibration) -> bool:
    """Whether a longer fit of the same groups has moved the payload, or changed its doubt."""
    width = _half_width(before)
    moved = abs(refined.payload.apparent_mass - before.payload.apparent_mass) > width / 2.0
    as_sure = WORTHWHILE * width < _half_width(refined) < 2.0 * width
    return (moved or not as_sure) and set(refined.selected) == set(before.selected)


def _half_width(calibration: Calibration) -> float:
    return float(np.ptp(calibration.payload.apparent_mass_interval)) / 2.0
