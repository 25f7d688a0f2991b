"""Which lasting change is investigated, and what its verdict leads to."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from simgap_ros.estimation.causes import BODILY, Cause, Kind
from simgap_ros.estimation.state_space import Reading
from simgap_ros.explanation.restless import UNSTEADY_TIME
from simgap_ros.monitoring import adoption, endings, phrases
from simgap_ros.monitoring.events import Event
from simgap_ros.monitoring.exchange import Dispatcher
from simgap_ros.monitoring.investigation import Investigation
from simgap_ros.monitoring.judgement import Findings, Question, Verdict
from simgap_ros.monitoring.watch import Offer, Watch
from simgap_ros.twin.doubts import PULLED, with_doubt
from simgap_ros.twin.result import Calibration

_REFUTATIONS = 2  # on different rows, before a change is called unexplained
_ATTEMPTS = 3  # of a fit that somebody asked for
_ROUGH = 0.05  # of the mass: the 95 % half-width beyond which a payload is worth refining
_BETTER, _WORSE = 0.85, 2.0  # times the interval, beyond which a refined payload is announced

_FITTED = (*BODILY, Kind.MIXED)

_Key = tuple[frozenset[Cause], frozenset[Cause]]  # the causes asked about, and those beside them


class LastingChanges:
    """One investigation goes on at a time. One that a part interrupts waits for it to go."""

    def __init__(self, watch: Watch, dispatcher: Dispatcher, findings: Findings) -> None:
        self._watch, self._tracker = watch, watch.tracker
        self._dispatcher, self._findings = dispatcher, findings
        self._begun: dict[_Key, Investigation] = {}
        self.current: Investigation | None = None
        self.asked: Investigation | None = None  # by the owner, or to refine a rough payload

    def ask(self, tool_only: bool, again: bool = False) -> None:
        """Fit the coming motion against the stored twin, whatever the Kalman twin has taken up.

        A load that is there when the owner asks for a weighing is no passing part.
        """
        watch, tracker = self._watch, self._tracker
        if tool_only:
            endings.settled(watch, tracker.settle())
        self._begun.clear()
        vouched = (Kind.LOAD,) if tool_only and not again else ()
        causes = frozenset(
            cause
            for cause in tracker.causes
            if cause.kind in vouched or not watch.is_passing(cause)
        )
        beside = frozenset(cause for cause in causes if cause.kind not in _FITTED)
        if watch.active and not tool_only:
            for concern in watch.active:
                concern.suspicion = replace(concern.suspicion, before=tracker.anchor)
                concern.earlier = ()
            return
        adopted = watch.history.adopted
        before = tracker.anchor.afresh(adopted.twin, adopted.covariance, beside)
        before = replace(before, last=tracker.belief.last)
        question = Question(adopted, before, causes - beside, tool_only=tool_only)
        self.asked = Investigation(question, tracker, self._dispatcher, self._findings)

    def observe(self, reading: Reading) -> None:
        standing = {*self._tracker.causes}
        self._begun = {
            key: each for key, each in self._begun.items() if key[0] | key[1] <= standing
        }
        if self.asked is not None and not self._still_applies(self.asked, standing):
            question, refining, self.asked = self.asked.question, self.asked.refining, None
            if question.tool_only and not refining:
                self.ask(tool_only=True, again=True)
        if self._tracker.departure is None:
            asked = self.asked
            weighing = asked is not None and asked.question.tool_only and not asked.refining
            self.current = asked if weighing else self._lasting() or asked
            if self.current is not None and (verdict := self.current.advance(reading)):
                self._conclude(self.current, verdict)
        going_on = [*self._begun.values(), *filter(None, [self.asked])]
        self.current = self.current if self.current in going_on else None
        self._dispatcher.keep_only(*(each.ticket for each in going_on))

    def _still_applies(self, asked: Investigation, standing: set[Cause]) -> bool:
        question, watch = asked.question, self._watch
        held = question.causes.union(question.before.causes)
        lasting = {cause for cause in standing if not watch.is_passing(cause)}
        if asked.refining:
            return held == lasting and watch.history.adopted.identifier == asked.refines
        return held <= standing and (not question.tool_only or lasting <= held)

    def _lasting(self) -> Investigation | None:
        """New changes of the arm come first, and those that nothing has explained last.

        A force that came after such a change, or shortly before, is asked about with it: it may
        be a light part that was put down, or hold some of a tool's weight.
        """
        watch = self._watch
        lasting = [cause for cause in self._tracker.causes if not watch.is_passing(cause)]
        offered = watch.offer.causes if watch.offer else frozenset()
        open_ = {c: watch.concern_of(c) for c in lasting if not watch.concern_of(c).tolerated}
        new = {cause: each for cause, each in open_.items() if not each.unexplained} or open_
        fitted = [c.onset for c, each in new.items() if any(k.kind in _FITTED for k in each.causes)]
        since = min(fitted, default=-np.inf) - UNSTEADY_TIME
        causes = frozenset(cause for cause in (open_ if fitted else new) if cause.onset >= since)
        if not causes or causes & offered:
            return None
        key = causes, frozenset(lasting) - causes
        if key not in self._begun:
            question = self._question(*key)
            self._begun[key] = Investigation(
                question, self._tracker, self._dispatcher, self._findings
            )
        return self._begun[key]

    def _question(self, causes: frozenset[Cause], beside: frozenset[Cause]) -> Question:
        watch, tracker, adopted = self._watch, self._tracker, self._watch.history.adopted
        newest = max(map(watch.concern_of, causes | beside), key=lambda concern: concern.onset)
        unmoved = np.array_equal(newest.adopted.twin.change, adopted.twin.change)
        before = newest.suspicion.before if unmoved else tracker.belief
        if tracker.swap in before.causes and tracker.swap is not None:
            before = before.ruling_out(tracker.swap)
        for cause in before.causes:
            if cause.shape is before.space.library.coulombs:
                before = before.ruling_out(cause)
        stepped = unmoved and len(causes) == 1 and {*before.causes} == beside
        before = before.without({*before.causes} - beside).beside(tracker.belief, beside)
        gradual = all(each.awaits and not each.origin for each in map(watch.concern_of, causes))
        if tracker.restless in beside and before.noise is not tracker.belief.noise:
            before = before.with_noise(tracker.belief.noise)
        swapped = all(watch.concern_of(cause).origin == "swap" for cause in causes)
        earlier = newest.earlier if stepped else ()
        return Question(adopted, before, causes, earlier, gradual, swapped=swapped)

    def _conclude(self, investigation: Investigation, verdict: Verdict) -> None:
        watch, causes = self._watch, investigation.question.causes
        if investigation is self.asked:
            if verdict.outcome == "refuted" and investigation.refutations < _ATTEMPTS:
                self.asked = None if investigation.refining else investigation
                return
            self.asked = None
        if verdict.outcome == "verified":
            assert verdict.candidate is not None
            self._verified(investigation, replace(verdict.candidate, verified=True), verdict.beside)
        elif not causes and not investigation.refining:
            if verdict.outcome == "gone":
                text = "A new fit found nothing that this motion shows to matter."
                watch.tell(Event(watch.now, "confirmed", text))
            else:
                text = f"The twin stays as it was. {verdict.reason}"
                watch.events.append(
                    Event(watch.now, "unexplained", text, advice=phrases.UNEXPLAINED)
                )
        elif verdict.outcome == "gone":
            endings.dismiss(watch, causes)
        elif verdict.outcome == "left":
            assert verdict.candidate is not None
            endings.left_unseen(watch, causes, verdict.candidate, verdict.end)
        elif investigation.refutations >= _REFUTATIONS or all(
            c.kind is Kind.RESTLESS for c in causes
        ):
            self._unexplained(causes, verdict.reason)

    def _verified(self, investigation: Investigation, candidate: Calibration, beside: bool) -> None:
        watch, question, refining = self._watch, investigation.question, investigation.refining
        layout, before = candidate.twin.arm.layout, watch.history.adopted
        links = [group for group in candidate.selected if group.startswith("link")]
        if question.gradual and set(links) - {layout.last_link}:
            # Inner links do not creep, but they fit a misfit.
            endings.dismiss(watch, question.causes)
            return
        if refining:
            if not _is_news(candidate, before):
                self.asked = investigation if investigation.refine(before.identifier) else None
                return
        elif links and question.adopted.identifier != before.identifier:
            # Tools came and went meanwhile, so only its joints can be believed.
            joints = tuple(group for group in candidate.selected if group not in links)
            if not joints:
                self._begun.clear()
                return
            candidate = replace(candidate, selected=joints)
        # The tracker may have taken some of the load for a force, so all that it holds goes.
        # A force that is real is then found again.
        pulled = beside or any(cause.kind not in BODILY for cause in question.causes)
        if pulled and layout.last_link in candidate.selected:
            candidate = with_doubt(candidate, PULLED)
        adoption.propose(watch, Offer(candidate, question.causes, refining))
        adopted = watch.history.adopted
        wanted = max(_ROUGH * abs(adopted.payload.mass), 2.0 * watch.settings.smallest_mass)
        rough = layout.last_link in adopted.selected and _half_width(adopted) > wanted
        if (
            adopted is not before
            and rough
            and not pulled
            and investigation.refine(adopted.identifier)
        ):
            self.asked = investigation

    def _unexplained(self, causes: frozenset[Cause], reason: str) -> None:
        watch = self._watch
        for concern in dict.fromkeys(map(watch.concern_of, causes)):
            if concern.awaits:
                endings.dismiss(watch, [cause for cause in concern.causes if cause in causes])
            elif concern.alarm is not None and not concern.unexplained:
                told = any(c.unexplained and c.alarm == concern.alarm for c in watch.active)
                concern.unexplained = reason
                if told:
                    continue
                text = f"The change is unexplained, and the twin stays as it was. {reason}"
                about = concern.onset, concern.suspicion.suspects
                watch.events.append(
                    Event(watch.now, "unexplained", text, *about, advice=phrases.UNEXPLAINED)
                )
                watch.alarms.advise(concern.alarm, f"{reason} {phrases.UNEXPLAINED}")
                adoption.doubt_the_load(watch, concern)


def _is_news(refined: Calibration, before: Calibration) -> bool:
    """Whether a longer fit of the same groups has moved the payload, or changed its doubt."""
    width = _half_width(before)
    moved = abs(refined.payload.mass - before.payload.mass) > width / 2.0
    as_sure = _BETTER * width < _half_width(refined) < _WORSE * width
    return (moved or not as_sure) and set(refined.selected) == set(before.selected)


def _half_width(calibration: Calibration) -> float:
    return float(np.ptp(calibration.payload.mass_interval)) / 2.0
