"""One alarm's course: a touch that ends, a known tool, a fit, or an unexplained change."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from simgap_ros.monitoring.auditor import Suspicion
from simgap_ros.monitoring.bets import Bets
from simgap_ros.monitoring.episode import Episode
from simgap_ros.monitoring.inquiry import BLUR, Inquiry, Services
from simgap_ros.monitoring.kalman import Belief, innovate
from simgap_ros.monitoring.recognition import Match, Recogniser
from simgap_ros.monitoring.verification import Verdict, score_candidate
from simgap_ros.noise.process import Step
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.tool import Tool
from simgap_ros.twin.twin import Twin

PERSISTS = 1.0  # s; a change that lasts longer is no mere touch
_SHORT_WINDOW, _LONG_WINDOW = 10, 30  # rows
_CONFIRMING_ROWS = 5  # of motion
_WEAR_ROWS = 14  # of motion, before a joint's wear may be part of the explanation
_CONFIRMING_TRAVEL = 0.03  # rad
_EAGER_ROWS = 40  # of unbroken motion in which every second row is tested against the tools
_LAZY_PERIOD = 20  # rows
_LONG_CALM = 400  # rows
_UNMISTAKABLE = 8.0  # standard deviations


@dataclass(frozen=True)
class Released:
    """The cause has gone."""


Outcome = Released | Match | Verdict


class Case:
    def __init__(
        self, suspicion: Suspicion, twin: Twin, bets: Bets, services: Services, past: Sequence[Step]
    ) -> None:
        self.suspicion, self._twin, self._bets = suspicion, twin, bets
        self.episode = Episode(suspicion.before, suspicion.onset)
        self.inquiry = Inquiry(twin, self.episode, services, past)
        self.standing = ""  # why it is unexplained, once that has been told
        self.told_undecided = False
        self.tentative = False  # no alarm yet: this may be only the misfit of a new work area
        self.recurring = False  # it keeps fading and coming back, so only a long calm ends it
        self._rows = self._unbroken_motion = 0
        start = -float("inf") if suspicion.before.last is None else suspicion.before.last.time
        for step in past:
            if step.time > start:
                self.episode.add(step, same_run=self._rows == 0)
                self.inquiry.gather(step)
                self._rows += 1

    def add(self, step: Step, tools: Sequence[Tool], at_work: bool) -> Outcome | None:
        """`at_work` says that known tools have been coming and going."""
        self.episode.add(step)
        self._rows += 1
        self._unbroken_motion = self._unbroken_motion + 1 if step.moving else 0
        if self.recurring:
            if self.episode.calm_rows >= _LONG_CALM and step.moving:
                return Released()
        elif not (at_work and self._may_hold_a_light_part) and self.episode.has_ended(self._bets):
            return Released()
        if match := self._confirmed_match(tools, at_work):
            return match
        verdict = self.inquiry.add(step)
        if self.recurring and verdict is not None and verdict.outcome == "gone":
            return self.inquiry.refute("It comes and goes with the pose, as a cable's pull does.")
        return verdict

    @property
    def _may_hold_a_light_part(self) -> bool:
        """As a part leaves the table, what remains may look like the end of a touch."""
        if not self._unbroken_motion:
            return self.episode.stands_out()
        return min(self.episode.calm_rows, self._unbroken_motion) < _SHORT_WINDOW + _CONFIRMING_ROWS

    def is_borne_out(self, outcome: Outcome | None) -> bool:
        """Of a tentative case. Inner links do not creep, but they do fit a new area's misfit."""
        if isinstance(outcome, Match) or self.episode.stands_out(_UNMISTAKABLE):
            return True
        if not isinstance(outcome, Verdict) or outcome.outcome != "verified":
            return False
        assert outcome.candidate is not None
        links = {group for group in outcome.candidate.selected if group.startswith("link")}
        return links <= {self._twin.arm.layout.last_link}

    def having_learnt(self, belief: Belief) -> Belief:
        """The belief from when the case opened, brought up to its newest row."""
        assert belief.last is not None and self.episode.belief.last is not None
        opened, newest = belief.last.time, self.episode.belief.last
        for step in self.inquiry.steps:
            if opened < step.time < newest.time:
                belief = innovate(belief.predict(step)).belief
        # Rows at rest or of a failed fit are left out, which must not pass for a gap.
        return belief.predict(newest).belief

    def still_fits(self, candidate: Calibration) -> bool:
        belief, window = self.episode.belief, self.episode.window(_SHORT_WINDOW)
        return score_candidate(
            self._twin, belief.mean[belief.space.payload], candidate, window
        ).fits

    def provisional_match(self, tools: Sequence[Tool]) -> Match | None:
        return self._match(tools, _SHORT_WINDOW, worn_too=False)

    def _confirmed_match(self, tools: Sequence[Tool], worn_too: bool) -> Match | None:
        seen = [s for s in self.episode.sightings if s.time > self.suspicion.onset + BLUR][
            -_SHORT_WINDOW:
        ]
        period = 2 if self._unbroken_motion <= _EAGER_ROWS or worn_too else _LAZY_PERIOD
        if (
            len(seen) < _SHORT_WINDOW
            or self._rows % period
            or not all(each.moving for each in seen[-_CONFIRMING_ROWS:])
            or seen[-1].odometer - seen[0].odometer < _CONFIRMING_TRAVEL
        ):
            return None
        match = self._match(
            tools, _SHORT_WINDOW, worn_too and self.episode.moving_rows > _WEAR_ROWS
        )
        if (match is None or match.alike) and self._rows % _SHORT_WINDOW == 0:
            return self._match(tools, _LONG_WINDOW, worn_too=False) or match
        return match

    def _match(self, tools: Sequence[Tool], rows: int, worn_too: bool) -> Match | None:
        belief = self.episode.belief
        held = belief.mean[belief.space.payload]
        return Recogniser(self._twin, self._bets, self.episode.window(rows), held).match(
            tools, worn_too
        )
