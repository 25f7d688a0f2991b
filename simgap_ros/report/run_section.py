"""A run over time: the load, the force, the evidence, the events, and each joint's residual."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.monitoring.events import Event
from simgap_ros.report import phrases, record
from simgap_ros.report.charts import Axis, Chart, Mark, axis_around, band, linear_axis, time_axis
from simgap_ros.report.record import ROUTINE_KINDS, RunRecord
from simgap_ros.report.residual_section import joint_charts

Band = tuple[Array, Array, Array]  # times, and the lowest and the highest value at each

_MARKED_KINDS = ("commissioned", "alarm", *ROUTINE_KINDS, "calibration", "unexplained", "rollback")
_MOST_MARKS = 30  # of a kind; more lines would hide the curves, which show those events anyway
_LEAD_IN = 0.02  # of the time axis, so that the first event stands clear of the labels
_HEADROOM = 2.0  # thresholds; evidence grows without limit after a change, and would hide the rest
_SCALE_WITHOUT_THRESHOLD = 20.0  # about the default threshold
LEAST_MASS, _LEAST_FORCE = 0.2, 5.0  # kg and N that an axis spans, so that noise looks like noise


@dataclass(frozen=True)
class RunSection:
    charts: list[Chart]  # the load, the force and the evidence, on one time axis
    kinds: tuple[str, ...]  # those marked in them
    residuals: list[Chart]
    events: list[Event]  # without the parts and the contacts
    parts: list[Event]
    contacts: list[Event]
    left_out: str  # the events that are not listed


def run_section(run: RunRecord, joints: int, threshold: float) -> RunSection:
    kept, envelope = run.events(), run.envelope()
    events = [event for event in kept if event.kind not in ROUTINE_KINDS]
    parts, contacts = ([event for event in kept if event.kind == kind] for kind in ROUTINE_KINDS)
    left_out = phrases.listing(
        phrases.count(number, f"{kind} event")
        for kind, number in (run.counts - Counter(event.kind for event in kept)).items()
        if kind not in ROUTINE_KINDS
    )
    if envelope is None:
        return RunSection([], (), [], events, parts, contacts, left_out)
    start = min([float(envelope.band(0)[0][:1].sum()), *(event.time for event in kept)])
    start = max(0.0, start - _LEAD_IN * (run.end - start))
    x, narrow = time_axis(start, run.end), time_axis(start, run.end, ticks=4)
    kinds = tuple(kind for kind in _MARKED_KINDS if 0 < run.counts[kind] <= _MOST_MARKS)
    marks = [
        Mark(kind, x.percent(time), f"{kind} at {phrases.duration(time)}")
        for kind, time in run.marks()
        if kind in kinds
    ]
    adoptions = [mark for mark in marks if mark.style == "calibration"]
    time, least, _ = envelope.band(record.LEAST_MASS)
    interval = time, least, envelope.band(record.MOST_MASS)[2]
    charts = [
        load_chart(
            "Change of the load since commissioning in kg, parts included",
            x,
            envelope.band(record.MASS),
            interval,
        ),
        force_chart(x, envelope.band(record.FORCE), envelope.band(record.UNRELIABLE_FORCE)),
        evidence_chart(x, envelope.band(record.EVIDENCE), threshold, marks),
    ]
    channels = range(record.RESIDUALS, record.RESIDUALS + joints)
    residuals = joint_charts({"after": envelope}, channels, narrow, adoptions)
    return RunSection(charts, kinds, residuals, events, parts, contacts, left_out)


def load_chart(title: str, x: Axis, mass: Band, interval: Band) -> Chart:
    """The axis holds the estimates alone: an interval is wide for a moment after each jump."""
    y = axis_around([*mass[1:], np.array([LEAST_MASS])])
    return Chart(title, x, y, [band("interval", x, y, *interval), band("after", x, y, *mass)])


def force_chart(x: Axis, force: Band, unreliable: Band) -> Chart:
    y = axis_around([force[2], unreliable[2], np.array([_LEAST_FORCE])])
    curves = [band("before", x, y, *unreliable), band("force", x, y, *force)]
    return Chart("Force on the flange in N; grey where it is unreliable", x, y, curves)


def evidence_chart(x: Axis, evidence: Band, threshold: float, marks: list[Mark]) -> Chart:
    scale = threshold if threshold > 0 else _SCALE_WITHOUT_THRESHOLD
    lowest = max(-scale, float(np.fmin.reduce(evidence[1], initial=0.0)))
    y = linear_axis(lowest - 0.05 * scale, _HEADROOM * scale)
    levels = [Mark("threshold", y.percent(threshold), "alarm threshold")] if threshold > 0 else []
    curve = band("evidence", x, y, *evidence)
    return Chart(
        "Evidence of an unexplained change (natural logarithm)", x, y, [curve], marks, levels
    )
