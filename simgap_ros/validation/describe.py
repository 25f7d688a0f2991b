"""A validation in sentences, as JSON and as terminal text."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from simgap_ros.drives.following import STRIDE
from simgap_ros.drives.reading import SMALLEST_TRAVEL
from simgap_ros.logs.log import Log
from simgap_ros.model.arm import Arm
from simgap_ros.validation.closed_loop import ClosedLoop
from simgap_ros.validation.result import Bound, Check, Gap, MotionError, Validation
from simgap_ros.validation.tracks import STEP, Track
from simgap_ros.validation.verdict import overall

AT_ONCE = f"for less than {STRIDE * STEP:g} s"  # a horizon too short to measure
_REMEDIES = {
    "parametric": "The gap is mainly in the twin's coefficients: calibrate or commission it.",
    "structural": "The gap is mainly physics that the model lacks, which no calibration adds.",
    "numerical": "The gap is mainly the integrator's own error, which a shorter step removes.",
    "sensor": "The gap is mainly in the signals, not the twin: check the sensors and the driver.",
}
_IDENTIFY = (
    "The twin does not follow targets as the arm does: identify the drives and their controller, "
    "with the present load, by simgap drives."
)

_WIDTH = 100
_BOUND_TITLES = {
    "lipschitz": "Open loop (Lipschitz)",
    "stable_linear": "Torque replay (stable linear)",
}


def summary(checks: Sequence[Check], unchecked: str) -> str:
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
    if worst.joint is None and unchecked:
        return f"The closed loop is not checked. {unchecked}"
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
    """What to do after a fail. The shares are of the torque, and say nothing of the drives."""
    failed = {check.quantity for check in validation.checks if check.verdict == "fail"}
    if "torque" not in failed:
        return [_IDENTIFY] * bool(failed)
    return [_REMEDIES[each.name] for each in validation.shares if each.fraction > 0.5]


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


def notes(arm: Arm, tracks: Sequence[Track], loop: ClosedLoop | None) -> tuple[str, ...]:
    """`loop` is the one that was checked."""
    commanded = all(track.command is not None for track in tracks)
    replayed = "the logged torque commands" if commanded else "the measured torque"
    replay = f"a replay of {replayed}, plus PD with the stated gains"
    if loop is None:
        told = f"The closed loop is only {replay}, which are not the arm's."
        told += " The actuation path is unvalidated." * (not commanded)
    else:
        told = (
            "In the closed loop the twin follows the logged targets under the "
            f"{'identified' if loop.identified else 'given'} controller. The stable linear "
            f"bound is for {replay}."
        )
    side = "The torque is link-side, so rotor inertia and gear friction are unvalidated."
    return (told, side) if arm.torque == "link" and loop is None else (told,)


def motion_warnings(tracks: Sequence[Track]) -> tuple[str, ...]:
    travel = np.ptp(np.concatenate([track.position for track in tracks]), axis=0)
    still = [str(index + 1) for index in np.flatnonzero(travel < SMALLEST_TRAVEL)]
    if not still:
        return ()
    if len(still) == len(travel):
        return ("The arm hardly moves, so the verdict holds only for this pose, at rest.",)
    return (f"These joints hardly move, so their dynamics are not tested: {', '.join(still)}.",)


def validation_json(validation: Validation) -> dict[str, Any]:
    """Plain values only. An infinite limit or horizon is null."""
    before = validation.model_gap
    return {
        "verdict": validation.verdict,
        "summary": validation.summary,
        "duration": validation.duration,
        "checks": [_entry(asdict(check)) for check in validation.checks],
        "findings": [_entry(asdict(finding)) for finding in validation.findings],
        "gap": _gap(validation.gap),
        "model_gap": None if before is None else _gap(before),
        "closed_loop_checked": not validation.unchecked,
        "open_loop_horizon": validation.open_loop_horizon,
        "gains": {
            "stiffness": validation.stiffness.tolist(),
            "damping": validation.damping.tolist(),
        },
        "shares": {s.name: {"torque": s.torque, "fraction": s.fraction} for s in validation.shares},
        "bounds": {bound.name: _bound(bound) for bound in validation.bounds},
        "notes": list(validation.notes),
        "warnings": list(validation.warnings),
    }


def tell_validation(validation: Validation) -> str:
    sections = [
        _wrapped(f"{validation.verdict.upper()}: {validation.summary}"),
        "\n".join(_table(validation)),
        "\n".join(_explanation(validation)),
        "\n".join(_wrapped(_horizon(bound), "  ") for bound in validation.bounds),
        "\n".join(_wrapped(note) for note in (*validation.notes, _gains(validation))),
    ]
    return "\n\n".join(sections)


def _entry(fields: dict[str, Any]) -> dict[str, Any]:
    """Without `joint` where there is none."""
    return {key: _finite(value) for key, value in fields.items() if value is not None}


def _finite(value: Any) -> Any:
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value


def _gap(gap: Gap) -> dict[str, Any]:
    def motion(error: MotionError) -> dict[str, Any]:
        return {
            "joint_rms": error.joint_rms.tolist(),
            "joint_max": error.joint_max.tolist(),
            "flange_rms_mm": error.flange_rms,
            "flange_max_mm": error.flange_max,
        }

    return {
        "torque_rms": gap.torque_rms.tolist(),
        "torque_max": gap.torque_max.tolist(),
        "open_loop": motion(gap.open_loop),
        "closed_loop": motion(gap.closed_loop),
    }


def _bound(bound: Bound) -> dict[str, Any]:
    return {
        "tolerance_mm": bound.tolerance,
        "horizon": _finite(bound.horizon),
        "measured_horizon": _finite(bound.measured_horizon),
        "largest_mm": _finite(float(bound.bound.max())),
        "looseness": _finite(bound.looseness),
        "usable": bound.usable,
        "note": bound.note,
    }


def loop_name(validation: Validation) -> str:
    return "torque replay" if validation.unchecked else "closed loop"


def _table(validation: Validation) -> Iterator[str]:
    loop = loop_name(validation)
    gaps = {"model": validation.model_gap, "twin": validation.gap}
    columns = {
        name: _cells(gap, validation.open_loop_horizon, loop) for name, gap in gaps.items() if gap
    }
    verdicts = {
        f"flange, {loop}, mm" if c.joint is None else f"torque, joint {c.joint}, N m": c.verdict
        for c in validation.checks
    }
    yield f"{'RMS (largest) error':32}" + "".join(f"{name:20}" for name in columns).rstrip()
    for label in columns["twin"]:
        cells = "".join(f"{column[label]:20}" for column in columns.values())
        yield f"  {label:30}{cells}{verdicts.get(label, '')}".rstrip()


def _cells(gap: Gap, horizon: float, loop: str) -> dict[str, str]:
    pairs = {
        f"torque, joint {index + 1}, N m": pair
        for index, pair in enumerate(zip(gap.torque_rms, gap.torque_max, strict=True))
    }
    for name, error in ((f"open {horizon:g} s", gap.open_loop), (loop, gap.closed_loop)):
        pairs[f"joints, {name}, mrad"] = 1e3 * error.joint_rms.max(), 1e3 * error.joint_max.max()
        pairs[f"flange, {name}, mm"] = error.flange_rms, error.flange_max
    return {label: f"{rms:.3f} ({largest:.3f})" for label, (rms, largest) in pairs.items()}


def _explanation(validation: Validation) -> Iterator[str]:
    if validation.shares:
        parts = ", ".join(
            f"{share.name} {100 * share.fraction:.0f} %" for share in validation.shares
        )
        yield f"Shares of the gap: {parts}."
        yield from remedy(validation)
    yield "Findings:" if validation.findings else "No fault is named, which rules none out."
    for finding in validation.findings:
        yield _wrapped(
            f"  {finding.kind}: {finding.message} (evidence {finding.evidence:.0f})", "    "
        )


def _horizon(bound: Bound) -> str:
    def lasting(seconds: float) -> str:
        if seconds == 0.0:
            return AT_ONCE
        return f"for {seconds:.3g} s" if math.isfinite(seconds) else "throughout"

    return (
        f"{_BOUND_TITLES[bound.name]}: the bound stays within {bound.tolerance:g} mm "
        f"{lasting(bound.horizon)}, and the measured error {lasting(bound.measured_horizon)}. "
        f"{bound.note}"
    )


def _gains(validation: Validation) -> str:
    stiffness, damping = (
        " ".join(f"{gain:.3g}" for gain in gains)
        for gains in (validation.stiffness, validation.damping)
    )
    return f"Gains of the replay: {stiffness} N m/rad, and {damping} N m s/rad."


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(text, _WIDTH, subsequent_indent=indent)
