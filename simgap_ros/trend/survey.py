"""An arm's trend: its readings, what drifts in them, and both as JSON and as a table."""

from __future__ import annotations

import csv
import io
from dataclasses import asdict, dataclass
from datetime import datetime, timezone
from typing import Any

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.findings.finding import Finding
from simgap_ros.trend.drift import DAY, Drift, friction_drifts, offset_drifts
from simgap_ros.trend.readings import Estimate, Reading, Readings
from simgap_ros.twin.friction import friction_matrix
from simgap_ros.twin.summary import Z_95
from simgap_ros.twin.twin import Twin


@dataclass(frozen=True, eq=False)
class Trend:
    twin: Twin
    readings: Readings
    commissioned: Estimate | None  # the baseline's friction
    friction_drifts: dict[int, Drift]  # by joint from 0
    offset_drifts: dict[int, Drift]
    findings: list[Finding]  # the clearest first


def stacked(runs: list[Reading], quantity: str) -> Estimate:
    """One of the runs' estimates, with the runs on the first axis."""
    return Estimate(*map(np.array, zip(*(getattr(run, quantity) for run in runs), strict=True)))


def survey(twin: Twin, readings: Readings) -> Trend:
    """Friction is judged against the baseline or, without one, against the oldest readings."""
    runs, commissioned = readings.runs, None
    time = np.array([run.start for run in runs])
    offsets = offset_drifts(time, *stacked(runs, "offset"))
    friction: tuple[Array, Array] = stacked(runs, "friction")
    if twin.baseline is not None:
        matrix = friction_matrix(twin.arm.layout, readings.speed)
        spread = np.sqrt(np.diag(matrix @ twin.baseline.covariance @ matrix.T))
        commissioned = Estimate(matrix @ twin.commissioned, spread)
        # A baseline has no date, so it stands one usual step before the first reading.
        time = np.insert(time, 0, time[0] - (np.ptp(time) / len(time) or DAY))
        friction = np.vstack([commissioned.value, friction[0]]), np.vstack([spread, friction[1]])
    frictions = friction_drifts(time, *friction)
    since = "the first recordings" if commissioned is None else "commissioning"
    findings = [_friction(joint + 1, drift, since, runs) for joint, drift in frictions.items()]
    findings += [_offset(joint + 1, drift, runs) for joint, drift in offsets.items()]
    findings.sort(key=lambda finding: -finding.evidence)
    return Trend(twin, readings, commissioned, frictions, offsets, findings)


def _friction(joint: int, drift: Drift, since: str, runs: list[Reading]) -> Finding:
    kind, verb = ("wear", "gained") if drift.gain > 0 else ("friction_drop", "lost")
    message = (
        f"Joint {joint} has {verb} {_amount(drift)} of friction since {since}, from "
        f"{drift.first:.2f} to {drift.last:.2f} N m. {_pace(drift, runs)}"
    )
    return Finding(kind, joint, drift.gain, "N m", drift.evidence, message, abs(drift.gain))


def _offset(joint: int, drift: Drift, runs: list[Reading]) -> Finding:
    verb = "risen" if drift.gain > 0 else "fallen"
    message = f"Joint {joint}'s sensor offset has {verb} by {_amount(drift)}. {_pace(drift, runs)}"
    return Finding(
        "sensor_bias", joint, drift.gain, "N m", drift.evidence, message, abs(drift.gain)
    )


def _amount(drift: Drift) -> str:
    return f"{abs(drift.gain):.2f} ± {max(Z_95 * drift.spread, 0.01):.2f} N m"


def _pace(drift: Drift, runs: list[Reading]) -> str:
    if drift.ended <= runs[0].start:
        return "That happened before the first recording."
    began, ended = (
        f"{datetime.fromtimestamp(at):%Y-%m-%d}"
        for at in (max(drift.began, runs[0].start), drift.ended)
    )
    between = sum(drift.began < run.start < drift.ended for run in runs)
    if not between or began == ended:
        when = f"on {ended}" if began == ended else f"between {began} and {ended}"
        alone = not between and drift.ended == runs[-1].start
        return f"It changed {when}{', and only the last recording shows it' if alone else ''}."
    rate = abs(drift.gain) * 7.0 * DAY / (drift.ended - drift.began)
    if drift.order > 1:
        return f"It sped up from {began} to {ended}, to about {2.0 * rate:.2g} N m a week."
    return f"That is about {rate:.2g} N m a week, from {began} to {ended}."


def trend_json(trend: Trend) -> dict[str, Any]:
    readings = trend.readings
    runs = [
        {"name": run.name, "start": run.start, "duration": run.duration}
        | {key: each.value for key, each in _estimates(run).items()}
        | {f"{key}_interval": each.interval for key, each in _estimates(run).items()}
        | {"residual_rms": run.residual}
        for run in readings.runs
    ]
    return {
        "runs": runs,
        "findings": [asdict(finding) for finding in trend.findings],
        "friction_speed": readings.speed,
        "skipped": [{"path": path, "reason": why} for path, why in readings.skipped.items()],
        "notes": readings.notes,
    }


def trend_table(trend: Trend) -> str:
    """A CSV with a row for each run, in N m and kg. What was not seen is left empty."""
    rows = [_row(run) for run in trend.readings.runs]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _estimates(run: Reading) -> dict[str, Estimate]:
    return {"friction": run.friction, "offset": run.offset, "flange_load_mass": run.flange_load}


def _row(run: Reading) -> dict[str, str]:
    figures = {"duration": run.duration}
    for key, each in _estimates(run).items():
        cells = np.column_stack([np.atleast_1d(each.value), np.atleast_2d(each.interval)])
        for joint, three in enumerate(cells, 1):
            name = f"{key}{joint}" if np.ndim(each.value) else key
            figures |= zip((name, f"{name}_low", f"{name}_high"), three, strict=True)
    figures |= {f"residual_rms{joint}": rms for joint, rms in enumerate(run.residual, 1)}
    date = datetime.fromtimestamp(run.start, timezone.utc).isoformat(timespec="seconds")
    name = run.name if run.name[:1].isalnum() else f"./{run.name}"  # never a spreadsheet's formula
    return {"start": f"{run.start:.3f}", "date": date, "name": name} | {
        key: f"{value:.4f}" if np.isfinite(value) else "" for key, value in figures.items()
    }
