"""The published state and status. Both are read off what stands, and never assigned."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

import numpy as np

from simgap_ros.monitoring import phrases
from simgap_ros.monitoring.concerns import LONGEST_TOUCH
from simgap_ros.monitoring.events import JointStatus, Status
from simgap_ros.monitoring.run import Run
from simgap_ros.noise.fit import ENOUGH_MOTION
from simgap_ros.noise.process import NEW_RUN_GAP

_BLIND = 5.0  # kg or N m; no real change is larger


class State(Enum):
    WAITING = "waiting"
    COMMISSIONING = "commissioning"
    WATCHING = "watching"
    SUSPECT = "suspect"
    COLLECTING = "collecting"
    VERIFYING = "verifying"
    UNEXPLAINED = "unexplained"
    PAUSED = "paused"


@dataclass(frozen=True)
class Facts:
    """Of the changes that are neither routine nor accepted."""

    ages: tuple[float, ...]  # s, of those that are still being worked out
    unexplained: bool
    scoring: bool  # a fit awaits fresh motion
    offered: bool  # a candidate awaits `accept`


def state_of(facts: Facts) -> State:
    if facts.offered:
        return State.VERIFYING
    if facts.ages and max(facts.ages) >= LONGEST_TOUCH:
        return State.VERIFYING if facts.scoring else State.COLLECTING
    if facts.unexplained:
        return State.UNEXPLAINED
    return State.SUSPECT if facts.ages else State.WATCHING


def run_status(run: Run, time: float) -> Status:
    tracker, watch = run.tracker, run.watch
    twin, joints = watch.history.twin, _joints(run)
    sizes = tracker.detectable().tolist()
    detectable = dict(zip(twin.arm.layout.groups, sizes, strict=False))
    recent = run.last is None or time - run.last.time < NEW_RUN_GAP
    measured = bool(np.isfinite(sizes).any())
    warnings = [
        f"Joint {index + 1} has {joint.wear:.2f} N m more friction than at commissioning. "
        + phrases.SERVICE
        for index, joint in enumerate(joints)
        if joint.worn
    ]
    if tracker.health.skipped:
        warnings.append(
            f"The Kalman twin had to repair its covariance on {tracker.health.skipped} rows. "
            "Check the stream with simgap inspect, and commission anew if this goes on."
        )
    state, message = _state(run, time)
    return Status(
        state.value,
        message,
        time=time,
        evidence=tracker.evidence_now,
        threshold=tracker.threshold,
        suspects=next((c.suspicion.suspects for c in watch.active[::-1] if c.alarm), ()),
        confirmed=run.is_confirmed and recent,
        detectable_mass=detectable[twin.arm.layout.last_link],
        detectable={group: size for group, size in detectable.items() if size < _BLIND},
        blind=tuple(group for group, size in detectable.items() if size >= _BLIND and measured),
        broken_assumptions=tracker.health.broken_assumptions(tracker.belief.retuner),
        joints=joints,
        warnings=tuple(warnings),
        provisional=watch.history.baseline.motion_time < ENOUGH_MOTION,
    )


def _state(run: Run, time: float) -> tuple[State, str]:
    watch, current = run.watch, run.lasting.current
    routine = bool(watch.settings.routine)
    open_ = [c for c in watch.active if c.alarm is not None or not (routine or c.awaits)]
    reasons = [concern.unexplained for concern in open_ if concern.unexplained]
    ages = tuple(time - concern.onset for concern in open_ if not concern.unexplained)
    scoring = current is not None and current.ticket is not None
    state = state_of(Facts(ages, bool(reasons), scoring, watch.offer is not None))
    asked = run.lasting.asked
    if watch.offer is not None:
        return state, "A verified candidate waits for the accept service."
    if asked is not None and asked.question.tool_only and not asked.refining:
        return state, f"Weighing the load. {asked.missing}"
    if state is State.UNEXPLAINED:
        return state, f"The change is unexplained. {' '.join(reasons)} {phrases.UNEXPLAINED}"
    if state is State.SUSPECT:
        return state, "The torques have left the twin; waiting to see whether it is a touch."
    if state is not State.WATCHING:
        if current is not None:
            return state, current.missing
        moved = run.last is not None and any(run.last.motion > c.motion for c in open_)
        return (
            state,
            "Gathering motion." if moved else "Move the arm: only motion can decide what it is.",
        )
    if asked is not None and not asked.refining:
        return state, f"Refitting in the background. {asked.missing}"
    if routine and watch.active:
        return state, "The arm carries a part or is in contact, as expected."
    if not run.is_confirmed and not watch.active:
        return state, "Unconfirmed: move the arm, to tell new offsets from a swapped tool."
    return state, "The twin agrees with the arm."


def _joints(run: Run) -> tuple[JointStatus, ...]:
    tracker, history, wear = run.tracker, run.watch.history, run.wear
    belief, twin = tracker.anchor, history.twin
    drift = belief.drift(twin)
    standing = tracker.expectation.coefficients - belief.mean[belief.space.coefficients]
    adopted = wear.friction(twin.change)
    unaccepted = adopted - (history.attention.wear or 0.0)
    figures = (
        np.sqrt(tracker.health.power),
        tracker.health.spread,
        belief.retuner.whiteness,
        drift[belief.space.offsets],
        wear.friction(drift + standing),
        adopted + wear.friction(drift + standing),
    )
    worn = (unaccepted > tracker.settings.smallest_torque).tolist()
    return tuple(map(JointStatus, *(column.tolist() for column in figures), worn))
