"""The published state and status. Both are read off what stands, and never assigned."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

import numpy as np

from simgap_ros.monitoring import phrases
from simgap_ros.monitoring.events import SERVICE, JointStatus, Status, wear_of
from simgap_ros.monitoring.investigation import MORE_MOTION
from simgap_ros.monitoring.labels import LONGEST_TOUCH
from simgap_ros.monitoring.run import Run
from simgap_ros.noise.process import NEW_RUN_GAP
from simgap_ros.twin.twin import ENOUGH_MOTION

_BLIND = 5.0  # kg or N m; no real change is larger
_NO_ZERO = "The force's zero is unknown until the arm has moved freely."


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
    sizes = tracker.auditor.detectable(tracker.threshold).tolist()
    detectable = dict(zip(twin.arm.layout.groups, sizes, strict=False))
    recent = run.last is None or time - run.last.time < NEW_RUN_GAP
    measured = bool(np.isfinite(sizes).any())
    warnings = [
        f"{wear_of(index, joint.wear)} {SERVICE}"
        for index, joint in enumerate(joints, 1)
        if joint.worn
    ]
    if tracker.health.skipped:
        warnings.append(
            f"The Kalman twin had to repair its covariance on {tracker.health.skipped} rows. "
            "Check the stream with simgap inspect, and commission anew if this goes on."
        )
    state, message = _state(run, time)
    provisional = watch.history.baseline.motion_time < ENOUGH_MOTION
    zeroed = tracker.zero.is_known and not provisional
    return Status(
        state.value,
        message,
        time=time,
        evidence=run.evidence,
        threshold=tracker.threshold,
        suspects=next((c.suspects for c in watch.active[::-1] if watch.label(c).alarms), ()),
        confirmed=run.is_confirmed and recent,
        detectable_mass=detectable[twin.arm.layout.last_link],
        detectable={group: size for group, size in detectable.items() if size < _BLIND},
        blind=tuple(group for group, size in detectable.items() if size >= _BLIND and measured),
        broken_assumptions=tracker.health.broken_assumptions(tracker.belief.retuner),
        joints=joints,
        warnings=tuple(warnings),
        notes=() if zeroed else (_NO_ZERO,),
        provisional=provisional,
        routine=state is State.WATCHING
        and bool(watch.active)
        and not run.slow.disagrees
        and not run.slow.in_doubt,
        zeroed=zeroed,
    )


def _state(run: Run, time: float) -> tuple[State, str]:
    watch, current, asked = run.watch, run.fits.current, run.fits.asked
    routine, labels = bool(watch.settings.routine), {c: watch.label(c) for c in watch.active}
    told = {c: each for c, each in labels.items() if each.alarms or not (routine or each.unproven)}
    reasons = [label.unexplained for label in told.values() if label.unexplained]
    ages = tuple(change.age(time) for change, label in told.items() if not label.unexplained)
    scoring = current is not None and current.ticket is not None
    state = state_of(Facts(ages, bool(reasons), scoring, watch.offer is not None))
    if watch.offer is not None:
        return state, "A verified candidate waits for the accept service."
    if asked is not None and run.fits.is_weighing:
        by_hand = "Or lead the arm by hand to twelve poses, and let go in each."
        return state, f"Weighing the load. {asked.missing} {by_hand}"
    if state is State.UNEXPLAINED:
        return state, f"The change is unexplained. {' '.join(reasons)} {phrases.UNEXPLAINED}"
    if state is State.SUSPECT:
        return state, "Joint torques differ from the model; waiting to see whether it is a touch."
    if state is not State.WATCHING:
        if any(change.is_load and change.is_drifting for change in told):
            return state, "The load's mass is changing. It is followed until it is steady."
        return state, MORE_MOTION if current is None else current.missing
    if asked is not None and not asked.refining:
        return state, f"Refitting in the background. {asked.missing}"
    if routine and labels:
        return state, "The arm carries a part or is in contact, as expected."
    if run.slow.disagrees:
        return state, "Unconfirmed: the load seems to differ from the twin's. Run simgap weigh."
    if run.slow.in_doubt:
        return state, "Unconfirmed: move the arm, to tell new offsets from a swapped tool."
    if not run.is_confirmed and not labels:
        return state, "An accepted load is not in the twin. Run simgap weigh to adopt it."
    return state, "The twin agrees with the arm."


def _joints(run: Run) -> tuple[JointStatus, ...]:
    tracker, history, wear = run.tracker, run.watch.history, run.slow.wear
    belief, twin = tracker.anchor, history.twin
    drift = belief.drift(twin)
    friction = wear.friction(drift + tracker.library.coefficients @ tracker.expectation().changes)
    adopted = wear.friction(twin.change)
    unaccepted = np.minimum(adopted, adopted + friction) - (history.attention.wear or 0.0)
    figures = (
        np.sqrt(tracker.health.power),
        tracker.health.spread,
        belief.retuner.whiteness,
        drift[belief.space.offsets],
        friction,
        adopted + friction,
    )
    worn = (unaccepted > tracker.settings.smallest_torque).tolist()
    return tuple(map(JointStatus, *(column.tolist() for column in figures), worn))
