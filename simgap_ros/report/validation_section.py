"""A validation's verdict, its checks on one scale, and its bounds over the measured error."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from simgap_ros.report import phrases
from simgap_ros.report.charts import (
    Chart,
    Envelope,
    Mark,
    line,
    linear_axis,
    logarithmic_axis,
    time_axis,
)
from simgap_ros.report.conclusions import Conclusion, Tone
from simgap_ros.report.residual_section import Comparison, compare, joint_charts
from simgap_ros.validation.describe import AT_ONCE, loop_name, remedy
from simgap_ros.validation.result import Bound, Check, Gap, Validation

_TONES: dict[str, Tone] = {"pass": "good", "fail": "bad", "inconclusive": "caution"}
_BOUND_TITLES = {
    "lipschitz": "Open loop: the Lipschitz bound",
    "stable_linear": "Torque replay: the stable-linear bound",
}
_CHECK_SPAN = 2.0  # tolerances across a check's scale, so that every tolerance is in the middle
_DECADES_BELOW, _DECADES_ABOVE = 2, 3  # around the tolerance and the measured error


@dataclass(frozen=True)
class CheckBar:
    check: Check
    start: float  # per cent
    rms: float
    end: float


@dataclass(frozen=True)
class ValidationSection:
    conclusion: Conclusion
    reason: str  # what the summary says after its first sentence
    checks: list[CheckBar]
    torques: Comparison
    errors: list[tuple[str, ...]]
    residuals: list[Chart]
    bounds: list[tuple[Bound, Chart, str]]


def validation_section(validation: Validation) -> ValidationSection:
    first, *rest = phrases.sentences(validation.summary)
    verdict, before = validation.verdict, validation.model_gap
    gaps = [validation.gap] if before is None else [before, validation.gap]
    errors = [_errors(gap, loop_name(validation).capitalize()) for gap in gaps]
    return ValidationSection(
        Conclusion(_TONES[verdict], verdict.capitalize(), first),
        " ".join([*rest, *remedy(validation)]),
        [_check_bar(check) for check in validation.checks],
        compare(None if before is None else before.torque_rms, validation.gap.torque_rms),
        [(name, *(each[name] for each in errors)) for name in errors[0]],
        _residuals(validation),
        [(bound, _bound_chart(bound), _horizons(bound)) for bound in validation.bounds],
    )


def _check_bar(check: Check) -> CheckBar:
    axis = linear_axis(0.0, _CHECK_SPAN)
    values = np.nan_to_num([check.low, check.rms, check.high], nan=np.inf, posinf=np.inf)
    return CheckBar(check, *(axis.percent(value / check.tolerance) for value in values))


def _errors(gap: Gap, loop: str) -> dict[str, str]:
    def pair(rms: float, largest: float) -> str:
        return f"{phrases.significant(rms, 2)} ({phrases.significant(largest, 2)})"

    errors = {"Torque, worst joint, N m": pair(gap.torque_rms.max(), gap.torque_max.max())}
    for name, motion in (("Open loop", gap.open_loop), (loop, gap.closed_loop)):
        worst = pair(1e3 * motion.joint_rms.max(), 1e3 * motion.joint_max.max())
        errors[f"{name}, flange, mm"] = pair(motion.flange_rms, motion.flange_max)
        errors[f"{name}, worst joint, mrad"] = worst
    return errors


def _residuals(validation: Validation) -> list[Chart]:
    time, residual = validation.residual_time, validation.residual
    if len(time) < 2:
        return []
    # The points are thinned, and narrower buckets than their spacing would show gaps.
    envelope = Envelope(float(time[0]), residual.shape[1], 2 * float(np.median(np.diff(time))))
    envelope.add(time, residual)
    x = time_axis(float(time[0]), float(time[-1]), ticks=4)
    return joint_charts({"after": envelope}, range(residual.shape[1]), x)


def _bound_chart(bound: Bound) -> Chart:
    measured = float(bound.measured[np.isfinite(bound.measured)].max(initial=0.0))
    small, large = sorted((measured or bound.tolerance, bound.tolerance))
    highest = min(float(np.fmax.reduce(bound.bound, initial=large)), large * 10**_DECADES_ABOVE)
    x = time_axis(0.0, float(bound.time[-1]), ticks=4)
    y = logarithmic_axis(small / 10**_DECADES_BELOW, highest)
    curves = [
        line("bound", x, y, bound.time, bound.bound),
        line("after", x, y, bound.time, bound.measured),
    ]
    level = Mark("threshold", y.percent(bound.tolerance), f"{bound.tolerance:g} mm")
    return Chart(_BOUND_TITLES[bound.name], x, y, curves, levels=[level])


def _horizons(bound: Bound) -> str:
    def lasting(seconds: float, otherwise: str) -> str:
        if seconds == 0.0:
            return AT_ONCE
        return f"for {phrases.significant(seconds, 2)} s" if math.isfinite(seconds) else otherwise

    return (
        f"The bound stays within {bound.tolerance:g} mm {lasting(bound.horizon, 'at all times')}, "
        f"and the measured error {lasting(bound.measured_horizon, 'throughout')}."
    )
