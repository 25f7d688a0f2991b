"""The payload: its two kinds of interval on one axis, its components, and the tied supports."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.report import phrases
from simgap_ros.report.charts import Axis, axis_around
from simgap_ros.report.conclusions import concerns_payload, mass_of
from simgap_ros.twin.result import Calibration, Interval, Load

_COMPONENTS = {
    "com_x": "Centre of mass, x",
    "com_y": "Centre of mass, y",
    "com_z": "Centre of mass, z",
    "ixx": "Inertia, xx",
    "iyy": "Inertia, yy",
    "izz": "Inertia, zz",
    "ixy": "Inertia, xy",
    "ixz": "Inertia, xz",
    "iyz": "Inertia, yz",
}
_UNDETERMINED = "not determined"
_WEIGHTLESS = 1e-6  # kg


@dataclass(frozen=True)
class Range:
    """A bar on the mass axis, in per cent of its length."""

    style: str
    name: str
    figure: str
    start: float
    end: float
    dots: tuple[float, ...]


@dataclass(frozen=True)
class PayloadSection:
    axis: Axis
    ranges: tuple[Range, ...]  # empty when no support changes the last link
    columns: tuple[str, ...]
    table: tuple[tuple[str, ...], ...]


def payload_section(calibration: Calibration) -> PayloadSection | None:
    """None for a flange that carries nothing, and did not before."""
    loads = {"Payload": calibration.payload} if concerns_payload(calibration) else {}
    beyond_payload = calibration.flange_load.mass - calibration.payload.mass
    if abs(beyond_payload) > _WEIGHTLESS:
        loads["Flange load"] = calibration.flange_load
    if not loads:
        return None
    axis, ranges = _ranges(calibration)
    cells = [_cells(load) for load in loads.values()]
    table = tuple(zip(["Mass", *_COMPONENTS.values()], *cells, strict=True))
    return PayloadSection(axis, ranges if "Payload" in loads else (), tuple(loads), table)


def _ranges(calibration: Calibration) -> tuple[Axis, tuple[Range, ...]]:
    payload, leakage = calibration.payload, calibration.leakage["payload_mass"]
    known = "mass" not in payload.undetermined
    confidence = payload.mass_interval if known else (-math.inf, math.inf)
    masses = [payload.mass, *(tie.payload_mass for tie in calibration.ties)]
    axis = axis_around([np.array([*confidence, *leakage, *masses])], ticks=6, unit="kg")

    def bar(style: str, name: str, figure: str, ends: Interval, dots: list[float]) -> Range:
        # An end that is not known is drawn as unbounded.
        low, high = np.nan_to_num(ends[0], nan=-np.inf), np.nan_to_num(ends[1], nan=np.inf)
        marks = tuple(sorted({axis.percent(dot) for dot in dots if math.isfinite(dot)}))
        return Range(style, name, figure, axis.percent(low), axis.percent(high), marks)

    best = [payload.mass] if known else []
    ranges = [bar("confidence", "95 % confidence interval", mass_of(payload), confidence, best)]
    if calibration.ties:
        ends = (min(masses), max(masses))
        ranges.append(bar("tied", "Over the tied supports", phrases.span(ends, "kg"), ends, masses))
    ranges.append(bar("leakage", "Leakage interval", phrases.span(leakage, "kg"), leakage, []))
    return axis, tuple(ranges)


def _cells(load: Load) -> list[str]:
    if abs(load.mass) < _WEIGHTLESS and "mass" not in load.undetermined:
        return [mass_of(load), *["–"] * len(_COMPONENTS)]
    figures = _thousandths(load.com, load.com_interval, "mm")
    figures += _thousandths(load.inertia, load.inertia_interval, "g m²")
    named = zip(_COMPONENTS, figures, strict=True)
    return [mass_of(load), *(_UNDETERMINED if key in load.undetermined else x for key, x in named)]


def _thousandths(values: Array, intervals: Array, unit: str) -> list[str]:
    pairs = zip(1e3 * values, 1e3 * intervals, strict=True)
    return [phrases.estimate(value, (low, high), unit) for value, (low, high) in pairs]
