"""What the task has declared, and how what happens differs from that."""

from __future__ import annotations

import numpy as np

from simgap_ros.signals.rows import ROW_PERIOD
from simgap_ros.tracking.open_change import LEAST_MOTION, STEADY_ROWS
from simgap_ros.twin.doubts import as_tool
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.tool import BARE, COMMISSIONED, Tool, same_load


class Task:
    def __init__(self) -> None:
        self.expected: Tool | None = None  # None until the task first declares
        self.pending = False  # it is declared, and has been neither seen nor judged
        self._emptier: set[str] = set()  # names of the loads that mean the expected part is gone
        self._declared_at = self._motion = 0.0

    def declare(self, tool: Tool, time: float, already_held: bool) -> None:
        before, self.expected = self.expected, tool
        repeated = before is not None and np.array_equal(before.parameters, tool.parameters)
        if repeated and self.pending:
            return  # saying it again must not put off the verdict
        if not repeated:
            self._emptier = {BARE, COMMISSIONED}
            if before is not None and before.parameters[0] < tool.parameters[0]:
                self._emptier.add(before.name)
        self.pending, self._declared_at, self._motion = not already_held, time, 0.0

    def is_met_by(self, calibration: Calibration) -> bool:
        """By its figures alone, since a name says nothing of figures that the task gives."""
        return self.expected is not None and same_load(self.expected, as_tool(calibration))

    def something_changed(self) -> None:
        self._motion = 0.0

    def is_overdue(self, time: float, moved: int, grace_time: float) -> bool:
        """Whether the declared load should have been seen by now, after `moved` more rows."""
        self._motion += moved
        late = time >= self._declared_at + grace_time + LEAST_MOTION * ROW_PERIOD
        return self.pending and late and self._motion >= STEADY_ROWS

    def discrepancy(self, load: str | None, never_came: bool) -> tuple[str, dict[str, str]]:
        """`load` names what the flange seems to carry now, if that is known."""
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
