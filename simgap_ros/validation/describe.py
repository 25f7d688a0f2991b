"""A validation as JSON and as terminal text."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from simgap_ros.validation.remarks import AT_ONCE, remedy
from simgap_ros.validation.result import Bound, Gap, MotionError, Validation

_WIDTH = 100
_BOUND_TITLES = {
    "lipschitz": "Open loop (Lipschitz)",
    "stable_linear": "Closed loop (stable linear)",
}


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


def _table(validation: Validation) -> Iterator[str]:
    gaps = {"model": validation.model_gap, "twin": validation.gap}
    columns = {name: _cells(gap, validation.open_loop_horizon) for name, gap in gaps.items() if gap}
    verdicts = {
        "flange, closed loop, mm" if c.joint is None else f"torque, joint {c.joint}, N m": c.verdict
        for c in validation.checks
    }
    yield f"{'RMS (largest) error':32}" + "".join(f"{name:20}" for name in columns).rstrip()
    for label in columns["twin"]:
        cells = "".join(f"{column[label]:20}" for column in columns.values())
        yield f"  {label:30}{cells}{verdicts.get(label, '')}".rstrip()


def _cells(gap: Gap, horizon: float) -> dict[str, str]:
    pairs = {
        f"torque, joint {index + 1}, N m": pair
        for index, pair in enumerate(zip(gap.torque_rms, gap.torque_max, strict=True))
    }
    for name, error in ((f"open {horizon:g} s", gap.open_loop), ("closed loop", gap.closed_loop)):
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
    return f"Gains: {stiffness} N m/rad, and {damping} N m s/rad."


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(text, _WIDTH, subsequent_indent=indent)
