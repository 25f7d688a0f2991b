"""Whether a tool was swapped while nobody watched: before a start, or during a gap."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from simgap_ros.monitoring.auditor import LONGEST_RUN, Auditor, Suspicion
from simgap_ros.monitoring.bets import MISFIT_REACH
from simgap_ros.settings import Settings
from simgap_ros.signals.rows import ROW_PERIOD

LONGEST_UNSEEN = 3600.0  # s that a gap counts for at most, and that a start counts for
_FIRST_ROWS = 160  # of motion; a swap that shows sooner is plain enough for an ordinary alarm
_CONFIRMING = 3.0  # times the smallest mass that matters: a swap that large must be ruled out
_SURE = 3.0  # standard deviations, with the misfit's
_LIKELY = 4.0  # those of the noise alone


class SwapCheck:
    """The run's first onset stands for every row that went unseen, and weighs as much as they.

    So the mean time between false alarms still holds, in time by the clock.
    """

    def __init__(self, unseen: float = 0.0) -> None:
        self.unseen = min(unseen, LONGEST_UNSEEN)  # s; zero once there is nothing more to learn
        self.mass, self.spread = 0.0, float("inf")  # kg
        self.suspicion: Suspicion | None = None  # while the data favour a swap
        self.ruled_out = self.likely = False

    def update(self, auditor: Auditor, settings: Settings) -> None:
        self.mass, noise = auditor.payload_since_start()
        tolerance, ended = auditor.bets.mass_tolerance, auditor.motion_rows >= LONGEST_RUN
        # A repeated cycle averages the noise away, but not what its misfit mimics.
        self.spread = float(np.hypot(noise, tolerance / MISFIT_REACH))
        limit = max(_CONFIRMING * settings.smallest_mass, 2.0 * tolerance)
        # A vague baseline may never rule out a small swap, and waiting longer will not help.
        self.ruled_out = ended or abs(self.mass) + 2.0 * noise < limit
        self.likely = abs(self.mass) > max(_LIKELY * noise, _SURE * self.spread)
        self.suspicion = None
        if auditor.motion_rows >= _FIRST_ROWS:
            found = auditor.tool_since_start()
            if found.evidence > 0.0:
                weight = float(np.log(max(self.unseen / ROW_PERIOD, 1.0)))
                self.suspicion = replace(found, evidence=found.evidence + weight)
        if ended:
            self.unseen = 0.0

    @property
    def looms(self) -> bool:
        """Whether it may yet come to an alarm."""
        return bool(self.unseen and (self.suspicion or self.likely))

    @property
    def largest(self) -> float:
        """The heaviest swap that the data allow, in kg."""
        return abs(self.mass) + _SURE * self.spread

    @property
    def finding(self) -> str:
        return (
            f"The payload seems {self.mass:+.2f} ± {2.0 * self.spread:.2f} kg off "
            "since the arm was last watched."
        )

    @property
    def standing(self) -> str:
        return (
            f"{self.finding} This motion cannot weigh that, so the twin stays unconfirmed. "
            "Acknowledge it, commission anew, or put the old tool back and restart."
        )
