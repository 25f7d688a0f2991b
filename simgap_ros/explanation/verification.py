"""Decide on a candidate twin, by the score that explains segments, on rows that it has not seen."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from simgap_ros.estimation.belief import Belief
from simgap_ros.estimation.causes import BODILY, Cause, Kind
from simgap_ros.estimation.kalman import filtered
from simgap_ros.estimation.state_space import Reading
from simgap_ros.explanation.scores import MARGIN, Explanation, Hypothesis
from simgap_ros.explanation.tracker import Tracker
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.twin import Twin

_CYCLE_ROWS = 200  # of motion, after which an arm is likely to be showing the same misfit again
_CONTRADICTS = 3.0 * MARGIN  # the score of a further change that refutes a candidate


def explain_rows(tracker: Tracker, before: Belief, readings: Sequence[Reading]) -> Explanation:
    """What came between a belief and all these rows. The belief's own causes stay."""
    belief = before.with_cause(Cause(before.space.library.everything, readings[0].time))
    belief = filtered(belief, readings)
    motion = sum(reading.step.moving for reading in readings)
    return tracker.explain(belief, motion, max(motion / _CYCLE_ROWS, 1.0), standing=())


@dataclass(frozen=True, eq=False)
class Trial:
    """The rows that came after a fit's, with the belief from before the change."""

    tracker: Tracker
    twin: Twin
    before: Belief
    fresh: Sequence[Reading]

    def predicts(self, candidate: Calibration) -> bool:
        belief = self.before.holding(self.twin, candidate)
        return explain_rows(self.tracker, belief, self.fresh).score < _CONTRADICTS

    @cached_property
    def alone(self) -> Explanation:
        """What these rows come to by themselves."""
        return explain_rows(self.tracker, self.before, self.fresh)

    def shows_again(self, found: Hypothesis) -> bool:
        return bool({*self.alone.best.came} & {*found.came})

    def support_for(self, found: Explanation) -> float:
        """Their log likelihood ratio for what was found, against the adopted twin."""
        return self.alone.support_for(found.effect(found.best, list(Kind)).mean)


def agrees(found: Explanation, candidate: Calibration) -> bool:
    """Whether SAPC, which knows only links and joints, has not been misled by something else."""
    layout, best = candidate.twin.arm.layout, found.best
    if not found.fits:
        return True
    if any(shape.kind not in BODILY for shape in best.came):
        return False
    links = {group for group in candidate.selected if group.startswith("link")}
    inner, decided = bool(links - {layout.last_link}), found.rival[1] >= MARGIN
    if best.has(Kind.LOAD) and not links:
        return False
    return inner == best.has(Kind.LINK) or not (inner or decided)


def in_words(kind: Kind, group: str = "") -> str:
    """What a shape is, and why no twin can hold it."""
    number = group.lstrip("jointlk")
    return {
        Kind.LOAD: "It may be a load, but the motion does not weigh it.",
        Kind.LINK: f"It looks like a mass on link {number}, but no fit bears that out.",
        Kind.FRICTION: f"It looks like friction in joint {number}, but no fit bears that out.",
        Kind.PULL: "It has no inertia: a hand or a cable, not a mass.",
        Kind.PUSH: f"It has no inertia: something pushes or pulls on link {number}.",
        Kind.OFFSET: f"Joint {number}'s torque has shifted: it leans on something, or its "
        "sensor's offset has jumped.",
        Kind.GAIN: f"A wrong gain of joint {number}'s sensor fits best.",
    }.get(kind, "No few links or joints account for it.")
