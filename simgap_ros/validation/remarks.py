"""A validation's sentences."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from simgap_ros.logs.log import Log
from simgap_ros.model.arm import Arm
from simgap_ros.validation.resimulation import STRIDE
from simgap_ros.validation.result import Check, Validation
from simgap_ros.validation.tracks import STEP, Track
from simgap_ros.validation.verdict import overall

_SMALLEST_TRAVEL = 0.05  # rad; a joint that moves less has not been tested
AT_ONCE = f"for less than {STRIDE * STEP:g} s"  # a horizon too short to measure
_REMEDIES = {
    "parametric": "The gap is mainly in the twin's coefficients: calibrate or commission it.",
    "structural": "The gap is mainly physics that the model lacks, which no calibration adds.",
    "numerical": "The gap is mainly the integrator's own error, which a shorter step removes.",
    "sensor": "The gap is mainly in the signals, not the twin: check the sensors and the driver.",
}


def summary(checks: Sequence[Check]) -> str:
    verdict = overall(check.verdict for check in checks)
    deciding = [check for check in checks if check.verdict == verdict]
    worst = max(
        deciding,
        key=lambda check: (check.rms if verdict == "fail" else check.high) / check.tolerance,
    )
    name = "the flange" if worst.joint is None else f"joint {worst.joint}"
    figure = f"{name}, with {worst.rms:.3g} {worst.unit} RMS"
    allowed = f"{worst.tolerance:g} {worst.unit}"
    if verdict == "pass":
        return (
            f"The twin is within the tolerance on this motion. Closest to it is {figure} "
            f"(at most {worst.high:.3g}) against {allowed}."
        )
    if verdict == "fail":
        return (
            f"The twin is outside the tolerance. Furthest out is {figure} "
            f"(at least {worst.low:.3g}) against {allowed}."
        )
    spread = (
        f"from {worst.low:.3g} to {worst.high:.3g}"
        if np.isfinite(worst.high)
        else "from too few samples"
    )
    return (
        f"The data cannot tell whether the twin is within the tolerance. Least certain is {figure} "
        f"({spread}) against {allowed}. Record a longer run."
    )


def remedy(validation: Validation) -> list[str]:
    """For a twin that failed, what to do about the greater part of its gap, if there is one."""
    failed = validation.verdict == "fail"
    return [_REMEDIES[each.name] for each in validation.shares if failed and each.fraction > 0.5]


def fitted_warning(log: Log) -> str:
    part = (
        " Unless --start and --end leave out the fitted part,"
        if log.options.window != (0.0, np.inf)
        else ""
    )
    advice = "validate on another run." if part else "Validate on another run."
    return (
        f"The twin was fitted on {log.path.name}, so its error there is too small.{part} {advice}"
    )


def notes(arm: Arm, tracks: Sequence[Track]) -> tuple[str, ...]:
    if all(track.command is not None for track in tracks):
        loop = (
            "The closed loop runs under the logged torque commands, plus PD with the stated gains."
        )
    else:
        loop = (
            "The log holds no usable torque commands, so the closed loop runs under the measured "
            "torque plus PD with the stated gains. The actuation path is unvalidated."
        )
    side = (
        "The torque is link-side, so the twin's rotors are given the torque that the logged motion "
        "needs. Rotor inertia and gear friction are unvalidated."
    )
    return (loop, side) if arm.torque == "link" else (loop,)


def motion_warnings(tracks: Sequence[Track]) -> tuple[str, ...]:
    travel = np.ptp(np.concatenate([track.position for track in tracks]), axis=0)
    still = [str(index + 1) for index in np.flatnonzero(travel < _SMALLEST_TRAVEL)]
    if not still:
        return ()
    if len(still) == len(travel):
        return ("The arm hardly moves, so the verdict holds only for this pose, at rest.",)
    return (f"These joints hardly move, so their dynamics are not tested: {', '.join(still)}.",)
