"""What a report shows of a twin: the arm with its changed parts, and the payload's intervals."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model.arm import Arm
from simgap_ros.model.layout import JOINT_TERMS
from simgap_ros.report import phrases
from simgap_ros.report.charts import Axis, axis_around
from simgap_ros.report.conclusions import OWN_MASS, changes_last_link, mass_of, own_mass_of
from simgap_ros.report.parts import PartState, part_states, skeleton
from simgap_ros.twin.leakage import shared_directions
from simgap_ros.twin.result import Calibration, Interval, Load
from simgap_ros.twin.summary import Z_95

_SIZE = 300.0  # of the drawing's longer side, in its own units
_MARGIN = 24.0
_HIDDEN = 1e-6  # a null direction's component beyond this is no rounding
_FRICTION = (
    ("coulomb", "Coulomb friction", "N m"),
    ("viscous", "viscous friction", "N m s/rad"),
)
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
class Segment:
    """One joint and the link that it moves, in the drawing's units."""

    start: tuple[float, float]
    end: tuple[float, float]
    radius: float
    link_state: PartState
    joint_state: PartState


@dataclass(frozen=True)
class Change:
    group: str
    name: str  # in the user's model
    state: PartState
    sizes: tuple[str, ...]


@dataclass(frozen=True)
class ArmSection:
    width: float
    height: float
    foot: tuple[float, float]
    segments: tuple[Segment, ...]
    changes: tuple[Change, ...]


def arm_section(arm: Arm, calibration: Calibration | None, suspects: tuple[str, ...]) -> ArmSection:
    if calibration is None:
        states = part_states((), (), suspects)
    else:
        ties = [tie.support for tie in calibration.ties]
        states = part_states(calibration.twin.support, ties, suspects, calibration.explained)
    shape = skeleton(arm, arm.home)
    flat, scale = _side_view(np.vstack([shape.foot, shape.points]))
    foot, *points = [(round(float(x), 1), round(float(y), 1)) for x, y in flat]
    segments = tuple(
        Segment(
            points[index],
            points[index + 1],
            round(0.62 * scale * float(radius), 1),
            states.get(f"link{index + 1}", "unchanged"),
            states.get(f"joint{index + 1}", "unchanged"),
        )
        for index, radius in enumerate(shape.radii)
    )
    changes = tuple(
        Change(group, _model_name(arm, group), states[group], _sizes(calibration, group, states))
        for group in arm.layout.groups
        if group in states
    )
    width, height = np.round(flat.max(axis=0) + _MARGIN)
    return ArmSection(float(width), float(height), foot, segments, changes)


def _side_view(points: Array) -> tuple[Array, float]:
    """The points on the upright plane in which they spread most, and the drawing's units per m."""
    level = points[:, :2] - points[0, :2]
    across = level @ np.linalg.svd(level, full_matrices=False)[2][0]
    flat = np.column_stack([across if across[-1] >= 0 else -across, -points[:, 2]])
    scale = _SIZE / (float(np.ptp(flat, axis=0).max()) or 1.0)
    return _MARGIN + scale * (flat - flat.min(axis=0)), scale


def _model_name(arm: Arm, group: str) -> str:
    names = {f"link{index}": link.name for index, link in enumerate(arm.links, 1)}
    names |= {f"joint{index}": link.joint_name for index, link in enumerate(arm.links, 1)}
    return names.get(group, "")


def _sizes(
    calibration: Calibration | None, group: str, states: dict[str, PartState]
) -> tuple[str, ...]:
    if calibration is None or states[group] == "suspect":
        return ("named by an alarm that is still open",)
    if group not in calibration.twin.support:
        return ("changed only in a tied support",)
    layout = calibration.twin.arm.layout
    first = layout.groups[group].start
    if group == layout.last_link:
        return (f"mass {phrases.signed(mass_of(calibration.payload))}",)
    if group.startswith("link"):
        if _mass_is_hidden(calibration, first):
            return ("its inertia differs; no torque determines by what mass",)
        return (f"mass {_change(calibration, first, 'kg')}",)
    if group.startswith("joint"):
        columns = [(first + JOINT_TERMS.index(term), name, unit) for term, name, unit in _FRICTION]
    else:
        columns = [(first + index, f"rotor {index + 1}", "kg m²") for index in range(layout.joints)]
    return tuple(f"{name} {_change(calibration, column, unit)}" for column, name, unit in columns)


def _change(calibration: Calibration, column: int, unit: str) -> str:
    value = float(calibration.twin.change[column])
    half = Z_95 * float(np.sqrt(max(calibration.covariance[column, column], 0.0)))
    return phrases.signed(phrases.estimate(value, (value - half, value + half), unit))


def _mass_is_hidden(calibration: Calibration, column: int) -> bool:
    """Whether some change within the support moves this mass and no torque."""
    shared = shared_directions(calibration.twin.arm, calibration.twin.support)
    return bool(np.linalg.norm(shared[column]) > _HIDDEN)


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
    loads = {"Payload": calibration.payload} if changes_last_link(calibration) else {}
    beyond_payload = calibration.flange_load.apparent_mass - calibration.payload.apparent_mass
    if abs(beyond_payload) > _WEIGHTLESS and calibration.twin.flange_load_known:
        loads["Flange load"] = calibration.flange_load
    if not loads:
        return None
    tied = [tie.payload_mass for tie in calibration.ties]
    axis, ranges = mass_ranges(calibration.payload, calibration.leakage["payload_mass"], tied)
    cells = [_cells(load) for load in loads.values()]
    table = list(zip(["Mass", *_COMPONENTS.values()], *cells, strict=True))
    if any(own := [own_mass_of(load) for load in loads.values()]):
        table.insert(1, (OWN_MASS.capitalize(), *(figure or "the same" for figure in own)))
    return PayloadSection(axis, ranges if "Payload" in loads else (), tuple(loads), tuple(table))


def mass_ranges(
    payload: Load, leakage: Interval, tied: list[float]
) -> tuple[Axis, tuple[Range, ...]]:
    """The confidence interval, the tied supports' masses and the leakage, on one axis in kg."""
    known = math.isfinite(sum(payload.apparent_mass_interval))
    confidence = payload.apparent_mass_interval if known else (-math.inf, math.inf)
    masses = [payload.apparent_mass, *tied]
    axis = axis_around([np.array([*confidence, *leakage, *masses])], ticks=6, unit="kg")

    def bar(style: str, name: str, figure: str, ends: Interval, dots: list[float]) -> Range:
        # An end that is not known is drawn as unbounded.
        low, high = np.nan_to_num(ends[0], nan=-np.inf), np.nan_to_num(ends[1], nan=np.inf)
        marks = tuple(sorted({axis.percent(dot) for dot in dots if math.isfinite(dot)}))
        return Range(style, name, figure, axis.percent(low), axis.percent(high), marks)

    best = [payload.apparent_mass] if known else []
    ranges = [bar("confidence", "95 % confidence interval", mass_of(payload), confidence, best)]
    if tied:
        ends = (min(masses), max(masses))
        ranges.append(bar("tied", "Over the tied supports", phrases.span(ends, "kg"), ends, masses))
    ranges.append(bar("leakage", "Leakage interval", phrases.span(leakage, "kg"), leakage, []))
    return axis, tuple(ranges)


def _cells(load: Load) -> list[str]:
    if abs(load.apparent_mass) < _WEIGHTLESS:
        return [mass_of(load), *["–"] * len(_COMPONENTS)]
    figures = _thousandths(load.com, load.com_interval, "mm")
    figures += _thousandths(load.inertia, load.inertia_interval, "g m²")
    named = zip(_COMPONENTS, figures, strict=True)
    return [mass_of(load), *(_UNDETERMINED if key in load.undetermined else x for key, x in named)]


def _thousandths(values: Array, intervals: Array, unit: str) -> list[str]:
    pairs = zip(1e3 * values, 1e3 * intervals, strict=True)
    return [phrases.estimate(value, (low, high), unit) for value, (low, high) in pairs]
