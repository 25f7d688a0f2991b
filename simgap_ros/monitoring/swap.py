"""Whether a tool was swapped while nobody watched: before a start, or during a gap."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.monitoring.auditor import LONGEST_RUN, Auditor, Suspicion
from simgap_ros.monitoring.bets import MISFIT_REACH
from simgap_ros.monitoring.kalman import Belief
from simgap_ros.noise.known_poses import Poses, is_known
from simgap_ros.noise.process import Step
from simgap_ros.settings import Settings
from simgap_ros.signals.rows import ROW_PERIOD

LONGEST_UNSEEN = 3600.0  # s that a gap counts for at most, and that a start counts for
_FIRST_ROWS = 160  # of motion; a swap that shows sooner is plain enough for an ordinary alarm
_CONFIRMING = 3.0  # times the smallest mass that matters: a swap that large must be ruled out
_FAMILIAR = 1.0 / 3.0  # of the misfit; a baseline that is less sure of the poses extrapolates
_WARY = 2.0 * _FAMILIAR  # a baseline that is surer of new poses has counted one cycle many times
_MOSTLY = 0.75  # of the motion, among the baseline's own poses
_SURE = 3.0  # standard deviations, with the misfit's
_LIKELY = 4.0  # those of the noise alone


class SwapCheck:
    """The run's first onset stands for every row that went unseen, and weighs as much as they.

    So the mean time between false alarms still holds, in time by the clock. That is only trusted in
    familiar poses: elsewhere, links that were fitted to one area's misfit can mimic a light tool.
    """

    def __init__(self, unseen: float = 0.0) -> None:
        self.unseen = min(unseen, LONGEST_UNSEEN)  # s; zero once there is nothing more to learn
        self.mass, self.spread = 0.0, float("inf")  # kg
        self.suspicion: Suspicion | None = None  # while the data favour a swap
        self.ruled_out = self.likely = False
        self._novelty = _Novelty()

    def update(self, step: Step, auditor: Auditor, settings: Settings, known: Poses) -> None:
        self._novelty.add(step, auditor.run_start[1], known)
        share, was_here = self._novelty.share, self._novelty.in_known_poses
        auditor.overconfident = not was_here and share < _WARY
        self.mass, noise = auditor.payload_since_start()
        tolerance, ended = auditor.bets.mass_tolerance, auditor.motion_rows >= LONGEST_RUN
        # A repeated cycle averages the noise away, but not what its misfit mimics.
        self.spread = float(np.hypot(noise, tolerance / MISFIT_REACH))
        limit = max(_CONFIRMING * settings.smallest_mass, 2.0 * tolerance)
        # A vague baseline may never rule out a small swap, and waiting longer will not help.
        self.ruled_out = ended or abs(self.mass) + 2.0 * noise < limit
        self.likely = abs(self.mass) > max(_LIKELY * noise, _SURE * self.spread)
        self.suspicion = None
        if auditor.motion_rows >= _FIRST_ROWS and was_here and share < _FAMILIAR:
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

    def allows(self, mass: float) -> bool:
        """Whether a swap of this many kg agrees with the data."""
        return abs(mass - self.mass) < _SURE * self.spread

    @property
    def finding(self) -> str:
        return (
            f"The payload seems {self.mass:+.2f} ± {2.0 * self.spread:.2f} kg off "
            "since the arm was last watched."
        )

    @property
    def hint(self) -> str:
        return (
            f"{self.finding} On this arm a new work area can look the same, so there is no alarm. "
            "If a tool was swapped, recalibrate."
        )

    @property
    def standing(self) -> str:
        return (
            f"{self.finding} This motion cannot weigh that, so the twin stays unconfirmed. "
            "Acknowledge it, commission anew, or put the old tool back and restart."
        )


class _Novelty:
    """How unsure a belief is of the links' torque in the poses so far, an offset aside.

    Widening on one cycle makes it sure of other poses too, so its own are looked up as well.
    """

    def __init__(self) -> None:
        self.share = float("inf")  # of the misfit, RMS over the joints
        self._count, self._square = 0, 0.0
        self._sum: Array | float = 0.0
        self._known: Array | None = None
        self._strays = 0

    @property
    def in_known_poses(self) -> bool:
        return self._count - self._strays >= _MOSTLY * self._count

    def add(self, step: Step, belief: Belief, known: Poses) -> None:
        if self._known is None:  # as at the run's start, since widening adds this run's
            self._known = np.array(known)
        # A baseline that never widened has no poses, and is judged by its covariance alone.
        self._strays += len(self._known) > 0 and not is_known(self._known, step.row.position[0])
        links = belief.space.arm.layout.links
        covariance = belief.covariance[links, links]
        row = step.row.regressor[0][:, links] / belief.noise.misfit[:, None]
        self._count, self._sum = self._count + 1, self._sum + row
        self._square += float(np.sum(row @ covariance * row))
        mean = self._sum / self._count
        variance = self._square / self._count - float(np.sum(mean @ covariance * mean))
        self.share = float(np.sqrt(max(variance, 0.0) / len(row)))
