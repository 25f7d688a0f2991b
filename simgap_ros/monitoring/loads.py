"""Known and declared loads, which are adopted without a fit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from simgap_ros.estimation.causes import Kind
from simgap_ros.estimation.state_space import Reading
from simgap_ros.explanation.recognition import (
    Match,
    as_payload,
    known_loads,
    recognise,
    with_payload,
)
from simgap_ros.explanation.scores import MARGIN, Explanation, Hypothesis
from simgap_ros.explanation.segment import LEAST_MOTION
from simgap_ros.gaussian import Gaussian
from simgap_ros.monitoring import adoption, endings, phrases
from simgap_ros.monitoring.concerns import LONGEST_TOUCH, Concern
from simgap_ros.monitoring.events import Event
from simgap_ros.monitoring.watch import Offer, Watch
from simgap_ros.twin.doubts import ON_LAST_AXIS, with_doubts
from simgap_ros.twin.priors import tool_covariance
from simgap_ros.twin.tool import Tool, same_load

_CONFIRMING_ROWS = 5  # of motion
_CONFIRMING_TRAVEL = 0.03  # rad
_RESOLUTION = 0.12  # of the step: the rows alone must weigh it about this well
_LOAD_LIKE = 3.0 * MARGIN  # by which another explanation may fit better than a load at rest


class Loads:
    def __init__(self, watch: Watch) -> None:
        self._watch, self._tracker, self._task = watch, watch.tracker, watch.task
        self._seen: Explanation | None = None

    def observe(self, block: Sequence[Reading], review: bool) -> None:
        watch, departure, reading = self._watch, self._tracker.departure, block[-1]
        found = self._tracker.explanation
        if departure is not None and found is not None and found is not self._seen:
            self._seen = found
            steady = reading.time - departure.start.time
            if watch.part is not None and steady > 0.2 and found.load_deficit < _LOAD_LIKE:
                endings.put_down(watch, self._as_load(found).mean[0], departure.onset)
            moved = reading.motion - departure.start.motion >= _CONFIRMING_ROWS
            travel = reading.step.odometer - departure.start.step.odometer
            if moved and steady > 0.35 and travel >= _CONFIRMING_TRAVEL and self._tracker.is_calm:
                self._recognise_new(found)
        elif departure is None and watch.concerns and review:
            self._recognise_standing()
        moved_rows = sum(each.step.moving for each in block)
        if self._task.is_overdue(reading.time, moved_rows, watch.settings.grace_time):
            self._judge_declaration()
        if watch.concerns:
            self._tell(reading)

    def finish(self) -> None:
        watch = self._watch
        for concern in list(watch.concerns):
            held = concern.alarm is None and not (concern.tolerated or concern.awaits)
            if held and not (watch.settings.routine or self._task.pending):
                self._alarm(concern, never_came=False)

    def _tell(self, reading: Reading) -> None:
        watch = self._watch
        for concern in watch.due():
            self._alarm(concern, never_came=False)
        for concern in watch.active:
            resting = reading.motion == concern.motion and not self._task.pending
            lasted = reading.time - concern.onset > LONGEST_TOUCH
            if resting and lasted and concern.alarm is not None:
                self._undecided(concern, moving=False)

    def _alarm(self, concern: Concern | None, never_came: bool) -> None:
        watch, text, details = self._watch, "", dict[str, str]()
        needs = () if concern is None else watch.needs(concern) or ()
        if self._task.expected is not None and (never_came or "" not in needs):
            match = self._match(self._weighed()) if self._in_doubt else None
            weighed = None if match is None else match.tool.name
            load = weighed if self._in_doubt else watch.history.load_name
            text, details = self._task.discrepancy(load, never_came)
        watch.raise_alarm(concern, text, **details)
        if concern is not None and not (concern.departure or concern.causes):
            watch.concerns.remove(concern)
        if {*watch.alarms.ongoing} - {*watch.inherited, *(each.alarm for each in watch.active)}:
            watch.tell(Event(watch.now, "confirmed", "The twin holds the load that is there."))

    def _undecided(self, concern: Concern, moving: bool) -> None:
        if not concern.undecided:
            concern.undecided, match = True, self._match(self._weighed())
            self._watch.events.append(phrases.undecided(self._watch.now, concern, match, moving))

    @property
    def _in_doubt(self) -> bool:
        loads = any(cause.kind is Kind.LOAD for cause in self._tracker.causes)
        return loads or self._tracker.departure is not None

    def _as_load(self, found: Explanation) -> Gaussian:
        return found.load(Hypothesis(came=(self._tracker.scorer.library.load,)))

    def _weighed(self) -> Gaussian | None:
        """The change of the payload, if that is what has happened."""
        tracker = self._tracker
        if tracker.departure is None:
            return tracker.belief.load(tracker.causes)
        found = tracker.departure.explanation
        if found is not None and found.best.has(Kind.LOAD):
            return found.load(found.best)
        return self._as_load(found) if found and found.load_deficit < _LOAD_LIKE else None

    def _match(self, change: Gaussian | None) -> Match | None:
        if change is None:
            return None
        twin, expected = self._watch.history.twin, self._task.expected
        tools = known_loads(twin, self._watch.history.memory.tools)
        if expected is not None:
            others = (t for t in tools if not np.allclose(t.parameters, expected.parameters))
            tools = [expected, *(tool for tool in others if tool.name != expected.name)]
        held = self._tracker.anchor.payload
        weighed = Gaussian(held.mean + change.mean, held.covariance + change.covariance)
        match = recognise(twin, weighed, tools, self._watch.settings)
        if match is not None and expected is not None and expected.name in match.alike:
            return recognise(twin, weighed, [expected], self._watch.settings)
        return match and replace(match, alike=()) if match and match.tool is expected else match

    def _recognise_new(self, found: Explanation) -> None:
        """A known tool's figures may tip the score against a force, or towards wear beside it."""
        if not found.fits or (self._watch.settings.routine and not self._task.pending):
            return
        for hypothesis, behind in found.loads():
            if behind < _LOAD_LIKE:
                change = found.load(hypothesis)
                match = self._match(change)
                if match is not None and match.evidence > behind:
                    self._recognised(match, change, hypothesis)
                    return

    def _recognise_standing(self) -> None:
        watch, tracker = self._watch, self._tracker
        loads = [cause for cause in tracker.causes if cause.kind is Kind.LOAD]
        moved = tracker.recent[-1].motion - LEAST_MOTION
        new = any(not c.tolerated and c.motion <= moved for c in map(watch.concern_of, loads))
        offered = watch.offer is not None and watch.offer.causes.issuperset(loads)
        if new and not offered and (self._task.pending or not any(map(watch.is_passing, loads))):
            change = tracker.belief.load(loads)
            if match := self._match(change):
                self._recognised(match, change, None)

    def _recognised(self, match: Match, change: Gaussian, hypothesis: Hypothesis | None) -> None:
        watch, tracker = self._watch, self._tracker
        step, floor = abs(change.mean[0]), 2.0 * tracker.auditor.bets.mimicked[0]
        if change.spread > max(_RESOLUTION * step, floor, watch.settings.smallest_mass):
            return
        if not match.alike:
            endings.settled(watch, tracker.settle(hypothesis))
            self._propose(match.tool, match.payload, verified=True)
        elif watch.active[-1].alarm is not None:
            self._undecided(watch.active[-1], moving=True)

    def _propose(self, tool: Tool, payload: Gaussian, verified: bool) -> None:
        watch = self._watch
        method = "declared" if tool is self._task.expected else "known_tool"
        fields = {"method": method, "tool": tool.name, "verified": verified}
        candidate = with_payload(watch.history.adopted, payload, watch.settings, **fields)
        if method == "declared":
            tool = replace(
                tool, doubts=tuple(d for d in tool.doubts if ON_LAST_AXIS not in d), ties=()
            )
        loads = frozenset(cause for cause in self._tracker.causes if cause.kind is Kind.LOAD)
        adoption.propose(watch, Offer(with_doubts(candidate, tool), loads))

    def _judge_declaration(self) -> None:
        """The declared load was not recognised. It is believed unless the rows contradict it."""
        watch, tracker, tool = self._watch, self._tracker, self._task.expected
        assert tool is not None
        twin, change = watch.history.twin, self._weighed()
        if change is not None:
            mean, covariance = change
            if tracker.swap is not None:
                mean, covariance = map(np.add, change, tracker.anchor.load([tracker.swap]))
            blind = tracker.detectable()[twin.arm.joints - 1]
            blind = blind / 3.5 if np.isfinite(blind) and not self._in_doubt else 0.0
            covariance = covariance + tool_covariance(
                np.hypot(blind, tracker.auditor.bets.mimicked[0])
            )
            if same_load(tool, Tool("", twin.flange_load + mean, covariance)):
                endings.settled(watch, tracker.settle())
                self._propose(tool, as_payload(twin, tool), verified=False)
                return
        self._task.pending = False
        silent = (each for each in watch.concerns if each.alarm is None and not each.tolerated)
        self._alarm(next(silent, None), never_came=True)
