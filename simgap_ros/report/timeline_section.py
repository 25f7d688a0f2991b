"""A run over time: the auditor's evidence, the events, and each joint's residual."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from simgap_ros.monitoring.events import Event
from simgap_ros.report import phrases
from simgap_ros.report.charts import Axis, Chart, Envelope, Mark, band, linear_axis, time_axis
from simgap_ros.report.record import RunRecord
from simgap_ros.report.residual_section import joint_charts

_MARKED_KINDS = ("commissioned", "alarm", "contact", "calibration", "unexplained", "rollback")
_LEAD_IN = 0.02  # of the time axis, so that the first event stands clear of the labels
_HEADROOM = 2.0  # thresholds; evidence grows without limit after a change, and would hide the rest
_SCALE_WITHOUT_THRESHOLD = 20.0  # about the default threshold


@dataclass(frozen=True)
class TimelineSection:
    evidence: Chart | None
    kinds: tuple[str, ...]  # those marked in the chart
    residuals: list[Chart]
    events: list[Event]
    left_out: str  # the events that are too many to list


def timeline_section(record: RunRecord, joints: int, threshold: float) -> TimelineSection:
    events, envelope = record.events(), record.envelope()
    listed = [event.kind for event in events]
    left_out = phrases.listing(
        phrases.count(total - listed.count(kind), f"earlier {kind} event")
        for kind, total in record.counts.items()
        if total > listed.count(kind)
    )
    if envelope is None:
        return TimelineSection(None, (), [], events, left_out)
    start = min([float(envelope.band(0)[0][:1].sum()), *(event.time for event in events)])
    start = max(0.0, start - _LEAD_IN * (record.end - start))
    x = time_axis(start, record.end)
    marks = [
        Mark(kind, x.percent(time), f"{kind} at {phrases.duration(time)}")
        for kind, time in record.marks()
        if kind in _MARKED_KINDS
    ]
    adoptions = [mark for mark in marks if mark.style == "calibration"]
    narrow = time_axis(start, record.end, ticks=4)
    return TimelineSection(
        _evidence(envelope, x, marks, threshold),
        tuple(kind for kind in _MARKED_KINDS if record.counts[kind]),
        joint_charts({"after": envelope}, range(1, joints + 1), narrow, adoptions),
        events,
        left_out,
    )


def _evidence(envelope: Envelope, x: Axis, marks: list[Mark], threshold: float) -> Chart:
    scale = threshold if threshold > 0 else _SCALE_WITHOUT_THRESHOLD
    time, low, high = envelope.band(0)
    lowest = max(-scale, float(np.fmin.reduce(low, initial=0.0)))
    y = linear_axis(lowest - 0.05 * scale, _HEADROOM * scale)
    levels = [Mark("threshold", y.percent(threshold), "alarm threshold")] if threshold > 0 else []
    curve = band("evidence", x, y, time, low, high)
    return Chart("Evidence of a change (natural logarithm)", x, y, [curve], marks, levels)
