"""What the loop tells the outside: events, its status and its running estimates."""

from __future__ import annotations

from dataclasses import dataclass, field

from simgap_ros.arrays import Array
from simgap_ros.twin.result import Calibration, Interval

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
    "carry",
    "configured",
)
SERVICE = "Have the joint inspected, or accept the wear so far with `simgap acknowledge`."


def wear_of(number: int, friction: float) -> str:
    """`friction` is the N m that the joint has gained."""
    size = f"{abs(friction):.2f} N m {'more' if friction > 0 else 'less'}"
    return f"Joint {number} has {size} friction than at commissioning."


@dataclass(frozen=True)
class Part:
    """What the flange held for a while, beyond its load before."""

    end: float  # s since the first sample
    mass: float  # kg
    mass_interval: Interval  # 95 %
    com: tuple[float, ...]  # m, in the flange frame
    mass_at_end: float | None = None  # kg, if it changed while it was held; `mass` is at the lift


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
    alarm_id: int | None = None  # of an alarm; unique within a state folder
    closes: tuple[int, ...] = ()  # the alarms that this event ends
    part: Part | None = None  # of a carry
    peak_force: float | None = None  # N, of a contact
    advice: str = ""  # what to do next

    def figures(self) -> dict[str, object]:
        """The keys that only some kinds have, as JSON carries them."""
        keys = {"alarm_id": self.alarm_id, "closes": list(self.closes) or None}
        more = {"peak_force": self.peak_force, "advice": self.advice or None}
        part = {} if self.part is None else vars(self.part)
        return {
            key: list(value) if isinstance(value, tuple) else value
            for key, value in {**keys, **part, **more}.items()
            if value is not None
        }

    def extra(self) -> dict[str, str]:
        """The details and the figures as text, with commas between a list's items."""
        return self.details | {
            key: ",".join(map(str, value)) if isinstance(value, list) else str(value)
            for key, value in self.figures().items()
        }


@dataclass(frozen=True)
class OpenAlarm:
    """Open until it has ended and, unless a contact or a carry ended it, been acknowledged."""

    alarm_id: int
    raised: float  # Unix time
    message: str
    advice: str
    cause: str = ""  # "wear", "swap", "creep" or "task"; empty for a sudden change
    ended_by: str = ""  # the kind of its closing event; empty while it goes on
    outcome: str = ""  # that event's message


@dataclass(frozen=True)
class JointStatus:
    """One joint as the Kalman twin tracks it, in N m."""

    residual_rms: float
    noise: float  # the innovations' expected standard deviation
    whiteness: float  # their lag-1 correlation
    offset_drift: float  # against the adopted twin
    friction_drift: float
    wear: float = 0.0  # the friction gained since commissioning, adopted or not
    worn: bool = False  # that is more than anybody has acknowledged


@dataclass(frozen=True)
class Status:
    state: str  # docs/states.md lists them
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
    warnings: tuple[str, ...] = ()  # each with its remedy
    notes: tuple[str, ...] = ()  # what was found in the signals, and is compensated
    alarms: tuple[OpenAlarm, ...] = ()
    tolerated: tuple[str, ...] = ()  # accepted changes that still stand
    provisional: bool = False  # the baseline was learnt at rest, and will be learnt again
    routine: bool = False  # it is unconfirmed only because an expected part or contact is under way
    zeroed: bool = False  # free motion has shown the sensors' offsets, and so the force's zero


@dataclass(frozen=True, eq=False)
class TracePoint:
    """One audited row."""

    time: float
    position: Array  # rad
    residual: Array  # N m, measured minus the adopted twin
    evidence: float
    payload_mass: float = 0.0  # kg, a carried part included
    payload_mass_sd: float = 0.0
    wrench: Array | None = None  # (6,) N and N m on the arm, at the flange, in the base's axes
    external: Array | None = None  # N m that the surroundings put on each joint
    unreliable: str = ""  # why the wrench is: "pose" or "link"
    force_sd: Array | None = None  # (3,) N, the standard deviations of the wrench's force
