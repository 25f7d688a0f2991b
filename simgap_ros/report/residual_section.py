"""Torque residuals before and after a calibration, by joint and over time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.report import phrases
from simgap_ros.report.charts import Axis, Chart, Envelope, Mark, axis_around, band, time_axis
from simgap_ros.report.record import CloseUp
from simgap_ros.signals.rows import ROW_PERIOD, Rows
from simgap_ros.twin.result import Calibration

_FEWEST_ROWS = 10  # half a second; an RMS of fewer would mislead


@dataclass(frozen=True)
class Bar:
    style: str
    length: float  # per cent
    figure: str


@dataclass(frozen=True)
class Comparison:
    """A bar before and a bar after, for each joint, all on one scale."""

    rows: tuple[tuple[str, tuple[Bar, ...]], ...]


def compare(before: Array | None, after: Array) -> Comparison:
    series = {"after": after} if before is None else {"before": before, "after": after}
    values = np.concatenate([[0.0], *series.values()])
    scale = 100 / (float(values[np.isfinite(values)].max()) or 1.0)

    def bar(style: str, value: float) -> Bar:
        length = min(100.0, scale * value) if np.isfinite(value) else 100.0
        return Bar(style, round(length, 1), phrases.significant(value, 2))

    rows = tuple(
        (
            f"Joint {joint + 1}",
            tuple(bar(style, float(rms[joint])) for style, rms in series.items()),
        )
        for joint in range(len(after))
    )
    return Comparison(rows)


def compare_close_up(close_up: CloseUp | None) -> Comparison | None:
    if close_up is None or min(len(close_up.before), len(close_up.after)) < _FEWEST_ROWS:
        return None
    before, after = ([row.residual for row in rows] for rows in (close_up.before, close_up.after))
    return compare(rms(np.array(before)), rms(np.array(after)))


def rms(residual: Array) -> Array:
    return np.asarray(np.sqrt(np.mean(residual**2, axis=0)))


def fitted_charts(calibration: Calibration, rows: Rows) -> list[Chart]:
    """Residuals on the rows of the fit, laid end to end, since they may come from several logs."""
    twin, time = calibration.twin, ROW_PERIOD * np.arange(len(rows))
    series = {"after": Envelope.of(time, rows.residual(twin.coefficients))}
    if twin.support:
        series = {"before": Envelope.of(time, rows.residual(twin.commissioned)), **series}
    return joint_charts(series, range(twin.arm.joints), time_axis(0.0, float(time[-1]), ticks=4))


def joint_charts(
    series: dict[str, Envelope], channels: Sequence[int], x: Axis, events: Sequence[Mark] = ()
) -> list[Chart]:
    charts = []
    for joint, channel in enumerate(channels, 1):
        bands = {style: envelope.band(channel) for style, envelope in series.items()}
        y = axis_around([edge for _, *edges in bands.values() for edge in edges])
        curves = [band(style, x, y, *edges) for style, edges in bands.items()]
        charts.append(Chart(f"Joint {joint}", x, y, curves, events))
    return charts
