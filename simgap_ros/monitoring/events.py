"""What the loop tells the outside: events, its status and its trace."""

from __future__ import annotations

from dataclasses import dataclass, field

from simgap_ros.arrays import Array
from simgap_ros.twin.result import Calibration

EVENT_KINDS = (
    "commissioned",
    "alarm",
    "contact",
    "calibration",
    "undecided",
    "unexplained",
    "rollback",
    "candidate",
    "confirmed",
    "declared",
    "acknowledged",
    "warning",
)


@dataclass(frozen=True, eq=False)
class Event:
    time: float  # s since the first sample, of the newest sample consumed
    kind: str  # one of EVENT_KINDS
    message: str  # one or two plain sentences
    onset: float | None = None
    suspects: tuple[str, ...] = ()  # group names, likeliest first
    evidence: float | None = None  # natural logarithm of the e-detector
    calibration: Calibration | None = None  # with commissioned, calibration, candidate and rollback
    details: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class JointStatus:
    """One joint as the Kalman twin tracks it, in N m."""

    residual_rms: float
    noise: float  # the innovations' expected standard deviation
    whiteness: float  # their lag-1 correlation
    offset_drift: float  # against the adopted twin
    friction_drift: float


@dataclass(frozen=True)
class Status:
    state: str  # docs/alarm.md lists them
    message: str  # why, and what would move it on
    time: float = 0.0
    evidence: float = 0.0  # natural logarithms, like the threshold
    threshold: float = 0.0
    suspects: tuple[str, ...] = ()
    confirmed: bool = False  # motion has shown that the twin still fits since the start or a gap
    detectable_mass: float = float("inf")  # kg, the smallest payload change detectable now
    detectable: dict[str, float] = field(default_factory=dict)  # by group: kg or N m
    blind: tuple[str, ...] = ()  # groups that the present motion cannot see
    broken_assumptions: tuple[str, ...] = ()  # why the false-alarm promise does not hold now
    calibrator: str = "idle"  # or "working", "late", "failed"
    joints: tuple[JointStatus, ...] = ()  # empty until commissioned
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class TracePoint:
    """One audited row."""

    time: float
    position: Array  # rad
    residual: Array  # N m, measured minus the adopted twin
    evidence: float
