"""An inquiry that runs beside the auditor: into wear, a swap, a rough payload, or on request."""

from __future__ import annotations

from collections import deque
from dataclasses import replace

from simgap_ros.monitoring.inquiry import Inquiry
from simgap_ros.monitoring.verification import Verdict
from simgap_ros.noise.process import Step
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.summary import summarise
from simgap_ros.twin.twin import Twin

_CLEARANCE = 10  # rows that the auditor must pass before an earlier one counts as undisturbed


class Background:
    """Takes only rows that the auditor has passed, and takes known tool changes out of them."""

    def __init__(
        self, inquiry: Inquiry, adopted: Twin, refining: bool = False, into_wear: bool = False
    ) -> None:
        self.inquiry, self.refining, self.into_wear = inquiry, refining, into_wear
        self._last = adopted.arm.layout.link(-1)
        self._payload = adopted.change[self._last]
        self._waiting: deque[Step] = deque()
        self._tool_changed = False

    def interrupt(self) -> None:
        self._waiting.clear()

    def add(self, step: Step, adopted: Twin) -> Verdict | None:
        swapped = adopted.change[self._last] - self._payload
        if swapped.any():
            self._tool_changed = True
            torque = step.row.torque - step.row.regressor[:, :, self._last] @ swapped
            step = replace(step, row=replace(step.row, torque=torque))
        self._waiting.append(step)
        if len(self._waiting) <= _CLEARANCE:
            return None
        step = self._waiting.popleft()
        self.inquiry.episode.add(step, same_run=True)
        return self.inquiry.add(step)

    def merged(self, candidate: Calibration, adopted: Calibration) -> Calibration | None:
        """The candidate on today's baseline. Across tool changes, only its joints are believed."""
        if not self._tool_changed:
            return replace(candidate, twin=replace(candidate.twin, baseline=adopted.twin.baseline))
        layout = adopted.twin.arm.layout
        joints = tuple(group for group in candidate.selected if group.startswith("joint"))
        if not joints:
            return None
        columns = layout.columns(*joints)
        change, covariance = adopted.twin.change.copy(), adopted.covariance.copy()
        change[columns] = candidate.twin.change[columns]
        covariance[columns] = covariance[:, columns] = 0.0
        block = columns[:, None], columns
        covariance[block] = candidate.covariance[block]
        support = tuple(name for name, part in layout.groups.items() if change[part].any())
        twin = replace(adopted.twin, change=change, support=support)
        return summarise(twin, covariance, selected=joints)
