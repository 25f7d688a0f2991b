"""What a trend comes to, and its readings over the calendar."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.report import phrases
from simgap_ros.report.charts import Axis, Chart, Mark, axis_around, date_axis, dots, line
from simgap_ros.report.conclusions import Conclusion
from simgap_ros.trend.drift import Drift
from simgap_ros.trend.readings import Estimate
from simgap_ros.trend.survey import Trend, stacked

_BLURRED = 0.25  # N m, or this share of a larger friction: such a spread would hide wear
_STEPS = {
    "wear": "Have the joint's gear, seals and cables looked at, and keep recording.",
    "friction_drop": "Unless the joint was serviced or is running in, check its torque sensor.",
    "sensor_bias": "Have the joint's torque sensor zeroed or recalibrated.",
}


def conclude_trend(trend: Trend) -> Conclusion:
    runs = trend.readings.runs
    joints = trend.twin.arm.joints
    grown = [drift for drift in trend.friction_drifts.values() if min(drift.gain, drift.first) > 0]
    if len(grown) > max(joints / 2, 1):
        growth = 100 * np.median([drift.gain / drift.first for drift in grown])
        text = (
            f"Friction has grown in {len(grown)} of {joints} joints, by about "
            f"{phrases.significant(growth, 2)} %, which is more than cold explains."
        )
        return Conclusion("caution", "Ageing", text, "Have the arm serviced, and keep recording.")
    if trend.findings:
        first, *others = trend.findings
        text = phrases.sentences(first.message)[0]
        text += f" {phrases.sentence(phrases.count(len(others), 'more finding'))}" * bool(others)
        return Conclusion("caution", "Drifting", text, _STEPS[first.kind])
    if len(runs) < 2 and trend.commissioned is None:
        text = "One recording shows no trend."
        return Conclusion("caution", "Too few", text, "Give more recordings, or a --baseline.")
    days = dict.fromkeys(phrases.date(run.start, "%Y-%m-%d") for run in (runs[0], runs[-1]))
    text = f"No drift was found in {phrases.count(len(runs), 'run')} of {' to '.join(days)}"
    value, spread = stacked(runs, "friction")
    sharp = spread < _BLURRED * np.maximum(np.abs(value), 1.0)
    seen = sharp.sum(axis=0) + (trend.commissioned is not None)
    if unseen := [f"joint{joint + 1}" for joint in np.flatnonzero(seen < 2)]:
        text += f", but {phrases.groups(unseen)} moved too little to be judged."
        return Conclusion("caution", "Incomplete", text, "Record work in which every joint moves.")
    return Conclusion("good", "Steady", text + ".")


def trend_charts(trend: Trend) -> dict[str, list[Chart]]:
    runs = trend.readings.runs
    time = np.array([run.start for run in runs])
    x = date_axis(time[0], time[-1])
    residual = np.array([run.residual for run in runs])
    friction = _by_joint(x, time, stacked(runs, "friction"), trend.friction_drifts)
    if trend.commissioned is not None:
        friction = [
            replace(chart, levels=[Mark("reference", chart.y.percent(level), "")])
            for chart, level in zip(friction, trend.commissioned.value, strict=True)
        ]
    return {
        "friction": friction,
        "offset": _by_joint(x, time, stacked(runs, "offset"), trend.offset_drifts),
        "load": [_chart("Mass in kg", x, time, stacked(runs, "flange_load"), None)],
        "fit": _by_joint(x, time, Estimate(residual, np.nan * residual), {}),
    }


def _by_joint(x: Axis, time: Array, series: Estimate, drifts: dict[int, Drift]) -> list[Chart]:
    return [
        _chart(f"Joint {joint + 1}", x, time, Estimate(*each), drifts.get(joint))
        for joint, each in enumerate(zip(series.value.T, series.spread.T, strict=True))
    ]


def _chart(title: str, x: Axis, time: Array, series: Estimate, drift: Drift | None) -> Chart:
    # One poor reading's interval should not flatten all the others.
    known = series.spread[np.isfinite(series.spread)]
    usual = Estimate(series.value, np.asarray(np.median(known) if len(known) else 0.0))
    levels = np.array([drift.first, drift.first + drift.gain] if drift else [])
    y = axis_around([usual.interval.ravel(), levels])
    curves = dots("after", x, y, time, series.value, series.interval)
    if drift is not None:
        along = np.linspace(x.low, x.high, 100)
        curves.append(line("fitted", x, y, along, drift.level(along)))
    return Chart(title, x, y, curves)
