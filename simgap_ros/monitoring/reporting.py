"""The status of a commissioned arm."""

from __future__ import annotations

import numpy as np

from simgap_ros.monitoring.bets import MASS_SCALE, TORQUE_SCALE
from simgap_ros.monitoring.case import PERSISTS
from simgap_ros.monitoring.events import Status
from simgap_ros.monitoring.ledger import Ledger
from simgap_ros.monitoring.watch import Watch
from simgap_ros.noise.process import NEW_RUN_GAP

_BLIND = 5.0 * max(MASS_SCALE, TORQUE_SCALE)  # kg or N m; no real change is larger


def watch_status(watch: Watch, ledger: Ledger, time: float) -> Status:
    tracker, case, layout = watch.tracker, watch.case, ledger.twin.arm.layout
    sizes = tracker.auditor.detectable(tracker.threshold).tolist()
    detectable = dict(zip(layout.groups, sizes, strict=False))
    last, swapped = tracker.belief.last, watch.upkeep.swapped
    recent = last is None or time - last.time < NEW_RUN_GAP
    return Status(
        *_state(watch, time),
        time=time,
        evidence=max(tracker.auditor.evidence, 0.0),
        threshold=tracker.threshold,
        suspects=() if case is None else case.suspicion.suspects,
        confirmed=tracker.confirmed and case is None and recent and swapped is None,
        detectable_mass=detectable[layout.last_link],
        detectable={group: size for group, size in detectable.items() if size < _BLIND},
        blind=tuple(
            g for g, size in detectable.items() if size >= _BLIND and np.isfinite(sizes).any()
        ),
        broken_assumptions=tracker.health.broken_assumptions(tracker.belief),
        joints=tracker.health.joints(watch.belief, ledger.twin, watch.upkeep.wear),
        warnings=(swapped.standing,) if swapped and not watch.upkeep.asked else (),
    )


def _state(watch: Watch, time: float) -> tuple[str, str]:
    case = watch.case
    if watch.candidate is not None:
        return "verifying", "A verified candidate waits for the accept service."
    if case is None:
        if watch.upkeep.inquiry is not None and watch.upkeep.asked:
            return "watching", f"Refitting in the background. {watch.upkeep.inquiry.missing}"
        if watch.upkeep.swapped:
            return "watching", "Unconfirmed: the tool seems to have been swapped."
        if not watch.tracker.confirmed:
            return "watching", "Unconfirmed: move the arm, to tell new offsets from a swapped tool."
        return "watching", "The twin agrees with the arm."
    if case.standing:
        return (
            "unexplained",
            f"{case.standing} Remove the cause, acknowledge it, or commission anew.",
        )
    if time - case.suspicion.onset < PERSISTS:
        return "suspect", "The torques have left the twin; waiting to see whether it is a touch."
    return "collecting" if case.inquiry.ticket is None else "verifying", case.inquiry.missing
