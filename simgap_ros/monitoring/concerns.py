"""A change from its detection to its end, and the policy that says when it is worth an alarm."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum

from simgap_ros.detection.auditor import Suspicion
from simgap_ros.estimation.causes import FORCES, Cause, Kind
from simgap_ros.estimation.state_space import Reading
from simgap_ros.explanation.departure import Departure
from simgap_ros.settings import Settings
from simgap_ros.twin.result import Calibration

LONGEST_TOUCH = 1.0  # s; a change that lasts longer is no mere touch
_SORTING_TIME = 2.0  # s in which a grasp's own forces pass, before it counts as a contact
_TOUCHES = (*FORCES, Kind.RESTLESS)


class Proof(Enum):
    """What must bear out a change that something harmless can mimic."""

    SEGMENT = "segment"  # its own rows; so far only an inner link fits, as when a moving arm flexes
    FIT = "fit"  # a verified one; it may be a new work area's misfit, or the echo of a touch


@dataclass(eq=False)
class Concern:
    """First a departure, then the causes that it left standing."""

    suspicion: Suspicion  # its belief is the one from before the change
    adopted: Calibration  # then
    motion: int  # moving rows before it
    due: float  # s at which it is worth an alarm, unless it is routine
    departure: Departure | None = None
    causes: list[Cause] = field(default_factory=list)
    earlier: Sequence[Reading] = ()  # the last steady rows before it
    origin: str = ""  # "swap" or "wear"; empty if the auditor found it
    finding: str = ""  # what showed it, in that case
    awaits: Proof | None = None  # until then it raises no alarm
    peak: float = 0.0  # N m
    peak_force: float = 0.0  # N
    alarm: int | None = None
    undecided: bool = False  # that has been told
    unexplained: str = ""  # why, once that has been told
    tolerated: str = ""  # what the status says of it, once it is acknowledged

    @property
    def onset(self) -> float:
        return self.suspicion.onset

    @property
    def is_touch(self) -> bool:
        return bool(self.causes) and all(cause.kind in _TOUCHES for cause in self.causes)

    def continue_from(self, earlier: Concern) -> None:
        """It is the same contact, under another description."""
        self.suspicion, self.adopted = earlier.suspicion, earlier.adopted
        self.motion, self.earlier, self.awaits = earlier.motion, earlier.earlier, earlier.awaits
        self.unexplained, self.tolerated = earlier.unexplained, earlier.tolerated
        self.note_peak(earlier.peak_force, earlier.peak)

    def note_peak(self, force: float, torque: float) -> None:
        self.peak_force, self.peak = max(self.peak_force, force), max(self.peak, torque)


def routine_for(kind: Kind, mass: float) -> str:
    """What `expect` must hold for a cause to be routine. A press reads as a loss of mass."""
    if kind is Kind.LOAD:
        return "parts" if mass > 0.0 else "contact"
    return "contact" if kind in _TOUCHES else ""


def alarm_time(concern: Concern, needs: Iterable[str], settings: Settings) -> float:
    """When to raise the alarm, given what its causes need in order to be routine.

    In a cell, a change of the arm itself also waits, for a fit or for `longest_hold`: among
    hundreds of contacts an hour, a few are bound to look like one for a moment.
    """
    if concern.awaits:
        return float("inf")
    if not settings.routine or concern.origin == "wear":
        return concern.due
    passing = {*needs} <= {*settings.routine, ""}
    return max(concern.due, concern.onset + (settings.longest_hold if passing else _SORTING_TIME))
