"""From logs to the links and to the stretches that the drives are fitted on."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from simgap_ros.calibration.commissioning.baseline import commission_on_logs
from simgap_ros.calibration.sapc.calibrate import calibrate
from simgap_ros.calibration.sapc.screening import steady_rows
from simgap_ros.drives.stretches import slots, spread, targets, thinned, with_targets
from simgap_ros.errors import FitError, SignalError
from simgap_ros.logs.loading import load_rows
from simgap_ros.logs.log import Log
from simgap_ros.model.arm import Arm
from simgap_ros.settings import Settings
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.samples import Samples
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.summary import summarise
from simgap_ros.twin.twin import Baseline, Twin

SMALLEST_TRAVEL = 0.05  # rad; a joint that moves less has not been tested
RECORD_TARGETS = (
    "Record the position targets too: as columns q_cmd1, q_cmd2, ... of a table, or in a bag the "
    "trajectory controller's controller_state, desired_joint_states, FrankaRobotState or LBRState. "
    "Name other columns with --columns target=NAME."
)
MOST_LOGS = 24
_FITTED = 60.0  # s of all logs together
_MOST_STRETCHES = 12  # of one log
_ECHO_STEPS = 4  # samples by which a driver may hold back the targets that it reports as positions


def moving_stretches(logs: Sequence[Log], arm: Arm) -> list[Samples]:
    """About a minute in which the arm follows moving targets, in the logs' own units."""
    stretches: list[Samples] = []
    for log in logs:
        stretches += thinned(_moving(log, arm), _MOST_STRETCHES)[0]
    if not stretches:
        raise SignalError(
            "The arm or its targets hardly move, so the drives do not show.",
            "Record 20 s in which every joint follows its targets both ways, such as a motion "
            "from simgap excite. If it did, these are not the targets of the running controller.",
        )
    if all(map(_echoes_targets, stretches)):
        raise SignalError(
            "The logged positions are the targets themselves, so the tracking does not show.",
            "Record both what was sent and what was measured. On a KUKA, set the driver's "
            "open_loop to false. In a dataset, the action must not be just the next position.",
        )
    return spread(stretches, _FITTED)


def links_of(
    logs: Sequence[Log],
    arm: Arm,
    baseline: Baseline | None,
    progress: Callable[[float], None] | None = None,
) -> tuple[Calibration, Conditioning, tuple[str, ...]]:
    """The baseline with any load that has come since, or else one from the logs; and warnings.

    Raises `LoadChangedError` if the load changes within them.
    """
    if baseline is None:
        baseline, _, warnings = commission_on_logs(arm, logs, Settings(), None, progress)
        return _unchanged(arm, baseline), baseline.conditioning, warnings
    rows, conditioning, warnings = load_rows(logs, arm, baseline.conditioning, progress)
    warnings = (*arm.warnings, *warnings)
    twin = Twin.unchanged(arm, baseline)
    rows, left_out = steady_rows(twin, rows, Settings())
    warnings += left_out
    try:
        found = calibrate(twin, rows)
    except (FitError, SignalError):  # too little for a fit of its own, which a baseline is for
        return _unchanged(arm, baseline), conditioning, warnings
    if not found.support:
        return _unchanged(arm, baseline), conditioning, warnings
    changed = (
        f"The arm differs from the baseline in {', '.join(found.support)}, with a payload of "
        f"{found.payload.mass:.3f} kg. The twin holds that difference."
    )
    return found, conditioning, (*warnings, changed, *found.doubts)


def conditioned(stretch: Samples, arm: Arm, conditioning: Conditioning) -> Samples:
    """In rad, with the torque on time. A motor's own torque serves as its command."""
    later, scale = stretch.time + conditioning.lateness, conditioning.position_scale
    torque = conditioning.torque_factor * np.column_stack(
        [np.interp(later, stretch.time, column) for column in stretch.torque.T]
    )
    command = stretch.commanded_torque
    if command is None or not (np.isfinite(command).all() and np.ptp(command, axis=0).all()):
        command = torque if arm.torque == "motor" else None
    position, target = scale * stretch.position, scale * targets(stretch)
    return replace(
        stretch,
        position=position,
        torque=torque,
        commanded_position=target,
        commanded_torque=command,
    )


def _unchanged(arm: Arm, baseline: Baseline) -> Calibration:
    return summarise(Twin.unchanged(arm, baseline), method="commissioning")


def _moving(log: Log, arm: Arm) -> Iterator[Samples]:
    log.wants_targets, seen = True, False
    for slot in slots(log.samples(arm)):
        target = slot.commanded_position
        seen = seen or (target is not None and bool(np.isfinite(target).all(axis=1).any()))
        for stretch in with_targets(slot):
            travel = np.minimum(np.ptp(stretch.position, axis=0), np.ptp(targets(stretch), axis=0))
            if travel.max() > SMALLEST_TRAVEL:
                yield stretch
    if not seen:
        raise SignalError(f"{log.path.name} holds no position targets.", RECORD_TARGETS)


def _echoes_targets(stretch: Samples) -> bool:
    position, target = stretch.position[_ECHO_STEPS:], targets(stretch)
    return any(
        np.mean(np.abs(position - target[_ECHO_STEPS - late :][: len(position)]) < 1e-9) > 0.95
        for late in range(_ECHO_STEPS + 1)
    )
