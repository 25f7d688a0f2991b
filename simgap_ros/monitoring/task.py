"""When an alarm is told, and what it says, given what the task has declared."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from simgap_ros.monitoring.auditor import Suspicion
from simgap_ros.monitoring.events import Event
from simgap_ros.signals.rows import ROW_PERIOD
from simgap_ros.twin.priors import given_tool_covariance
from simgap_ros.twin.result import Load
from simgap_ros.twin.tool import BARE, COMMISSIONED, Tool

_TOUCHES_APART = 2.0  # s; a change this soon after a touch is most likely another one
_LONGEST_TOUCH = 1.0  # s
_ONSET_ERROR = 0.15  # s
_NOTICE_TIME = 0.5  # s that a change needs to show
_JUDGING_MOTION = 1.5  # s of motion that tell a carried part from one left on the table


def is_same_load(tool: Tool, load: Load) -> bool:
    """Whether the tool's mass and first moments are the load's, within what a grasp varies."""
    spread = np.sqrt(np.diag(given_tool_covariance(tool.parameters)))[:4]
    return bool(np.all(np.abs(tool.parameters - load.parameters)[:4] <= 3.0 * spread + 1e-9))


@dataclass(eq=False)
class Declaration:
    tool: Tool
    time: float
    motion: float = 0.0  # s, since then or since the last change


class Task:
    """Holds an alarm back only while a touch may still end or a declaration may still come."""

    def __init__(self, grace_time: float) -> None:
        self._grace_time = grace_time
        self.expected: Tool | None = None  # None until the task first declares
        self.pending: Declaration | None = None  # declared, and not yet seen
        self.is_first = False  # the first declaration may name a load that was there all along
        self._emptier: set[str] = set()  # names of the loads that mean the expected part is gone
        self._held: Suspicion | None = None
        self._due = 0.0
        self._last_touch = -float("inf")

    def declare(self, tool: Tool, time: float, already_held: bool, unsettled: bool) -> None:
        """`unsettled` says that a change is under examination, which this may not be about."""
        before, self.expected = self.expected, tool
        if before is not None and np.array_equal(before.parameters, tool.parameters):
            return  # saying it again must not put off the verdict
        self._emptier, self.is_first = {BARE, COMMISSIONED}, before is None
        if before is not None and before.parameters[0] < tool.parameters[0]:
            self._emptier.add(before.name)
        self.pending = None if already_held else Declaration(tool, time)
        if already_held and not unsettled:
            self._held = None

    def suspect(self, suspicion: Suspicion) -> None:
        delay = _LONGEST_TOUCH if suspicion.onset - self._last_touch < _TOUCHES_APART else 0.0
        if self.expected is not None:
            delay = max(delay, self._grace_time + _ONSET_ERROR)
        if self._held is None:
            self._held, self._due = suspicion, suspicion.onset + delay
        if self.pending is not None:
            self.pending.motion = 0.0

    def touch_ended(self, time: float, onset: float) -> None:
        self._last_touch = time
        if self._held is not None and self._held.onset >= onset:
            self._held = None

    def forget_alarm(self) -> None:
        """The twin that it was raised against is gone."""
        self._held = None

    def load_changed(self, name: str, load: Load) -> None:
        expected = self.expected
        if expected is not None and (name == expected.name or is_same_load(expected, load)):
            self.pending = self._held = None
        elif self.expected is None:
            self._due = -float("inf")

    def wear_found(self, time: float, joint: int) -> list[Event]:
        """The held alarm is about a joint, whatever the task declares."""
        held, self._held = self._held, None
        if held is None:
            return []
        message = f"The friction of joint {joint + 1} has changed since {held.onset:.2f} s."
        return [Event(time, "alarm", message, held.onset, (f"joint{joint + 1}",), held.evidence)]

    def overdue(self, time: float, moving: bool) -> Tool | None:
        """The declared tool, once it should have been seen by now. Call it for every row."""
        pending = self.pending
        if pending is None:
            return None
        pending.motion += moving * ROW_PERIOD
        if (
            time < pending.time + self._grace_time + _NOTICE_TIME
            or pending.motion < _JUDGING_MOTION
        ):
            return None
        self.pending, self._due = None, -float("inf")
        return pending.tool

    def is_due(self, time: float) -> bool:
        return self._held is not None and self.pending is None and time >= self._due

    def alarm(self, time: float, load: str | None, never_came: bool = False) -> Event:
        """`load` names what the flange seems to carry now, if that is known."""
        held, self._held = self._held, None
        message, details = self._discrepancy(load, never_came)
        if held is None:
            return Event(time, "alarm", message, details=details)
        lead = f"The torques have left the twin since {held.onset:.2f} s."
        text = f"{lead} {message}".strip()
        return Event(time, "alarm", text, held.onset, held.suspects, held.evidence, details=details)

    def _discrepancy(self, load: str | None, never_came: bool) -> tuple[str, dict[str, str]]:
        if self.expected is None or (load == self.expected.name and not never_came):
            return "", {}
        expected = self.expected.name
        details = {"expected": expected, "found": load or ""}
        if never_came and expected != BARE and load in self._emptier:
            kind, text = "missed_grasp", f"Missed grasp: '{expected}' was declared, but never came."
        elif expected != BARE and load in self._emptier:
            kind, text = "dropped_part", f"Dropped part: '{expected}' is no longer held."
        elif load:
            kind, text = "wrong_part", f"Wrong part: the task expects '{expected}', not '{load}'."
        else:
            kind, text = "unexpected_load", f"The task expects '{expected}'; no known load fits."
        return text, {**details, "task": kind}
