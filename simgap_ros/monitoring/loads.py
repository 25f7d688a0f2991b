"""Known and declared loads, which are adopted without a fit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from simgap_ros.estimation.causes import LOAD
from simgap_ros.estimation.state_space import Reading
from simgap_ros.gaussian import Gaussian
from simgap_ros.monitoring import adoption, endings, phrases
from simgap_ros.monitoring.events import Event
from simgap_ros.monitoring.labels import LONGEST_TOUCH
from simgap_ros.monitoring.watch import Offer, Watch
from simgap_ros.tracking.changes import Change, sum_of
from simgap_ros.tracking.open_change import LEAST_MOTION, OpenChange
from simgap_ros.tracking.recognition import Match, as_payload, known_loads, recognise, with_payload
from simgap_ros.tracking.scores import CLEAR, DECISIVE, Explanation, Hypothesis
from simgap_ros.twin.doubts import ON_LAST_AXIS, with_doubts
from simgap_ros.twin.priors import tool_covariance
from simgap_ros.twin.tool import Tool, same_load

_RESOLUTION = 0.12  # of the step: the rows alone must weigh it about this well


class Loads:
    def __init__(self, watch: Watch) -> None:
        self._watch, self._tracker, self._task = watch, watch.tracker, watch.task
        self._seen: Explanation | None = None

    def observe(self, block: Sequence[Reading], review: bool) -> None:
        watch, opened, reading = self._watch, self._tracker.open, block[-1]
        if opened is not None and opened.explanation not in (None, self._seen):
            self._seen = opened.explanation
            endings.put_down(watch, opened.shown_load.mean[0], opened.path.first.time)
            self._recognise_new(opened)
        elif opened is None and review and watch.labels:
            self._recognise_standing()
        moved_rows = sum(each.step.moving for each in block)
        if self._task.is_overdue(reading.time, moved_rows, watch.settings.grace_time):
            self._judge_declaration()
        for change in watch.due():
            self._alarm(change, never_came=False)
        opened = self._tracker.open
        resting = opened is not None and not (opened.motion or moved_rows or self._task.pending)
        if opened is not None and resting and opened.change.age(reading.time) > LONGEST_TOUCH:
            self._undecided(opened.change, moving=False)

    def finish(self) -> None:
        watch = self._watch
        for change, label in list(watch.labels.items()):
            held = not (label.alarms or label.accepted or label.unproven) and watch.needs(change)
            if held and not (watch.settings.routine or self._task.pending):
                self._alarm(change, never_came=False)

    def _alarm(self, change: Change | None, never_came: bool) -> None:
        watch, text, details = self._watch, "", dict[str, str]()
        needs = set() if change is None else watch.needs(change)
        if self._task.expected is not None and (never_came or needs != {""}):
            match = self._match(self._weighed()) if self._in_doubt else None
            weighed = None if match is None else match.tool.name
            load = weighed if self._in_doubt else watch.history.load_name
            text, details = self._task.discrepancy(load, never_came)
        watch.raise_alarm(change, text, **details)
        if change is not None and change not in self._tracker.live:
            watch.forget(change)
        standing = [number for each in watch.active for number in watch.label(each).alarms]
        if {*watch.alarms.ongoing} - {*watch.inherited, *standing}:
            watch.tell(Event(watch.now, "confirmed", "The twin holds the load that is there."))

    def _undecided(self, change: Change, moving: bool) -> None:
        label = self._watch.label(change)
        if label.alarms and not label.undecided:
            label.undecided, match = True, self._match(self._weighed())
            self._watch.events.append(phrases.undecided(self._watch.now, change, match, moving))

    @property
    def _loads(self) -> list[Change]:
        return [change for change in self._tracker.changes if change.is_load]

    @property
    def _in_doubt(self) -> bool:
        return bool(self._loads) or self._tracker.open is not None

    def _weighed(self, hypothesis: Hypothesis | None = None) -> Gaussian | None:
        """The load beyond the payload, if a change of load is what may have happened."""
        found = None if self._tracker.open is None else self._tracker.open.explanation
        if self._tracker.open is None:
            return sum_of(change.load for change in self._loads)
        if found is None:
            return None
        loads = [each for each in found.plausible if not each.came or each.has(LOAD)]
        library = self._tracker.library
        if found.best.came == (library.press,):  # which a weight would mimic
            loads.append(replace(found.best, came=(library.load,)))
        if (hypothesis := hypothesis or next(iter(loads), None)) is None:
            return None
        kept = [change.load for change in self._loads if change not in hypothesis.gone]
        return sum_of([*kept, found.load(hypothesis)])

    def _match(self, change: Gaussian | None) -> Match | None:
        if change is None:
            return None
        twin, expected = self._watch.history.twin, self._task.expected
        tools = known_loads(twin, self._watch.history.memory.tools)
        if expected is not None:
            others = (t for t in tools if not np.allclose(t.parameters, expected.parameters))
            tools = [expected, *(tool for tool in others if tool.name != expected.name)]
        weighed = sum_of([self._tracker.anchor.payload, change])
        match = recognise(twin, weighed, tools, self._watch.settings)
        if match is not None and expected is not None and expected.name in match.alike:
            return recognise(twin, weighed, [expected], self._watch.settings)
        return match and replace(match, alike=()) if match and match.tool is expected else match

    def _recognise_new(self, opened: OpenChange) -> None:
        """A known tool's figures may tip the score against a force, or towards wear beside it."""
        found, routine = opened.explanation, self._watch.settings.routine
        moved = opened.path.has_left and opened.path.rows >= LEAST_MOTION - 2
        if found is None or (routine and not self._task.pending) or not moved:
            return
        forced = found.lead_over(lambda each: each.is_external)
        for hypothesis, behind in found.plausible.items():
            if hypothesis.has(LOAD) and found.fits and self._tracker.calm_rows >= 2:
                steady = self._tracker.library.pouring not in hypothesis.came
                if steady and all(cause.model.adoptable for cause in hypothesis.came):
                    self._recognise(hypothesis, forced - behind)
                return

    def _recognise_standing(self) -> None:
        watch, loads = self._watch, self._loads
        new = not all(watch.label(change).accepted for change in loads)
        offered = watch.offer is not None and watch.offer.changes.issuperset(loads)
        lasting = not any(watch.is_passing(change) or change.is_drifting for change in loads)
        if new and not offered and (self._task.pending or lasting):
            self._recognise(None, np.inf)

    def _recognise(self, hypothesis: Hypothesis | None, lead: float) -> None:
        """`lead` is that of a load over a force. A task that declares makes known loads usual."""
        watch, tracker, change = self._watch, self._tracker, self._weighed(hypothesis)
        if change is None or (match := self._match(change)) is None:
            return
        step, floor = abs(change.mean[0]), 2.0 * tracker.auditor.alternatives.mimicked[0]
        vague = change.spread > max(_RESOLUTION * step, floor, watch.settings.smallest_mass)
        if vague or lead + match.evidence + CLEAR * bool(self._task.expected) < DECISIVE:
            return
        if match.alike:
            self._undecided(watch.active[-1], moving=True)
        else:
            tracker.settle(hypothesis=hypothesis)
            endings.conclude(watch)
            self._propose(match.tool, match.payload, verified=True)

    def _propose(self, tool: Tool, payload: Gaussian, verified: bool) -> None:
        watch = self._watch
        method = "declared" if tool is self._task.expected else "known_tool"
        fields: dict[str, Any] = {"method": method, "tool": tool.name, "verified": verified}
        candidate = with_payload(watch.history.adopted, payload, watch.settings, **fields)
        if method == "declared":
            tool = replace(
                tool, doubts=tuple(d for d in tool.doubts if ON_LAST_AXIS not in d), ties=()
            )
        adoption.propose(watch, Offer(with_doubts(candidate, tool), frozenset(self._loads)))

    def _judge_declaration(self) -> None:
        """The declared load was not recognised. It is believed unless the rows contradict it."""
        watch, tracker, tool = self._watch, self._tracker, self._task.expected
        assert tool is not None
        twin, change = watch.history.twin, self._weighed()
        if change is not None:
            mean, covariance = sum_of([tracker.anchor.payload, change])
            blind = tracker.auditor.detectable(tracker.threshold)[twin.arm.joints - 1]
            blind = blind / 3.5 if np.isfinite(blind) and not self._in_doubt else 0.0
            covariance += tool_covariance(np.hypot(blind, tracker.auditor.alternatives.mimicked[0]))
            if same_load(tool, Tool("", twin.flange_load - twin.payload + mean, covariance)):
                tracker.settle(as_load=True)
                endings.conclude(watch)
                self._propose(tool, as_payload(twin, tool), verified=False)
                return
        self._task.pending = False
        silent = (c for c, label in watch.labels.items() if not (label.alarms or label.accepted))
        self._alarm(next(silent, None), never_came=True)
