"""The published state and status. Both are read off what stands, and never assigned."""

from __future__ import annotations

from enum import Enum

import numpy as np

from simgap_ros.monitoring import phrases
from simgap_ros.monitoring.events import SERVICE, JointStatus, Status, wear_of
from simgap_ros.monitoring.investigation import MORE_MOTION
from simgap_ros.monitoring.labels import LONGEST_TOUCH
from simgap_ros.monitoring.run import Run
from simgap_ros.noise.process import NEW_RUN_GAP
from simgap_ros.signals.buffers import StartupBuffer
from simgap_ros.signals.diagnosis import Diagnosis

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


def startup_status(buffer: StartupBuffer, commissioning: bool, fault: str, time: float) -> Status:
    if fault or not (buffer.gathered and commissioning):
        return Status(
            State.WAITING.value, fault or "Waiting for the first second of samples.", time
        )
    message = f"{buffer.gathered:.0f} of {buffer.needed:.0f} s gathered."
    if not buffer.moved:
        message += " Move each joint both ways, or lead the arm to twelve poses and let go in each."
    return Status(State.COMMISSIONING.value, message, time)


def run_status(run: Run, diagnosis: Diagnosis, time: float) -> Status:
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
    zeroed = tracker.zero.is_known and not watch.history.is_provisional
    notes = () if zeroed else ("The force's zero is unknown until the arm has moved freely.",)
    in_doubt = run.slow.disagrees or run.slow.in_doubt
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
        warnings=(*diagnosis.warnings, *warnings),
        notes=(*diagnosis.notes, *notes),
        provisional=watch.history.is_provisional,
        routine=state is State.WATCHING and bool(watch.active) and not in_doubt,
        zeroed=zeroed,
    )


def _state(run: Run, time: float) -> tuple[State, str]:
    watch, current, asked = run.watch, run.fits.current, run.fits.asked
    routine, labels = bool(watch.settings.routine), {c: watch.label(c) for c in watch.active}
    told = {c: each for c, each in labels.items() if each.alarms or not (routine or each.unproven)}
    reasons = [label.unexplained for label in told.values() if label.unexplained]
    ages = [change.age(time) for change, label in told.items() if not label.unexplained]
    if watch.offer is not None:
        return State.VERIFYING, "A verified candidate waits for the accept service."
    if max(ages, default=0.0) >= LONGEST_TOUCH:
        state = State.VERIFYING if current and current.ticket else State.COLLECTING
    else:
        state = State.UNEXPLAINED if reasons else State.SUSPECT if ages else State.WATCHING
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
