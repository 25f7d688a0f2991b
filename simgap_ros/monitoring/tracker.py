"""The Kalman twin and its auditor, row by row, while nothing is in doubt."""

from __future__ import annotations

from collections import deque

from simgap_ros.monitoring.auditor import YOUNGEST, Auditor, alarm_threshold
from simgap_ros.monitoring.bets import place_bets
from simgap_ros.monitoring.health import Health
from simgap_ros.monitoring.kalman import Belief, innovate
from simgap_ros.monitoring.swap import LONGEST_UNSEEN, SwapCheck
from simgap_ros.noise.known_poses import Poses
from simgap_ros.noise.process import Step, starts_run
from simgap_ros.settings import Settings
from simgap_ros.signals.rows import ROW_PERIOD

_RECALLED_ROWS = 200  # so that a fit can start at an onset that long ago
_CHECK_ROWS = 10


class Tracker:
    def __init__(self, belief: Belief, settings: Settings, confirmed: bool) -> None:
        self.belief, self.confirmed, self._settings = belief, confirmed, settings
        self.threshold = alarm_threshold(settings.false_alarm_days)
        self.health = Health(belief.space.arm.joints)
        self.recent: deque[Step] = deque(maxlen=_RECALLED_ROWS)
        self.auditor = self._new_auditor()
        self.swap = SwapCheck(0.0 if confirmed else LONGEST_UNSEEN)
        self.glimpses = 0  # of a possible swap that then faded; it may show again at any moment

    def observe(self, step: Step, known: Poses) -> None:
        """`known` are the baseline's poses."""
        before = self.belief
        if before.last is not None and starts_run(before.last, step):
            self.unconfirm(abs(step.time - before.last.time))
            self.resume(before)
            before = self.belief
        prediction = before.predict(step)
        innovation = innovate(prediction)
        self.auditor.observe(before, prediction, innovation)
        self.belief = innovation.belief
        self.health.observe_innovation(innovation)
        self.recent.append(step)
        looking = self.swap.unseen or not self.confirmed
        if looking and step.moving and self.auditor.motion_rows % _CHECK_ROWS == 0:
            self.swap.update(step, self.auditor, self._settings, known)
            self.confirmed = self.confirmed or self.swap.ruled_out

    def may_be_swap(self, onset: float) -> bool:
        """Whether a change dated to this onset may have come while nobody watched."""
        from_start = onset <= self.auditor.run_start[0] + YOUNGEST * ROW_PERIOD
        return not self.confirmed and (from_start or self.glimpses > 0)

    def unconfirm(self, gap: float) -> None:
        self.swap = SwapCheck(gap if self.confirmed else max(gap, self.swap.unseen))
        self.confirmed, self.glimpses = False, 0 if self.confirmed else self.glimpses

    def resume(self, belief: Belief) -> None:
        """Go on from another belief. Until confirmed, offsets may still hide a swapped tool."""
        new_noise = belief.noise is not self.belief.noise
        self.belief = belief if self.confirmed else belief.in_new_run()
        self.swap = SwapCheck(0.0 if self.confirmed else self.swap.unseen)
        if new_noise:
            self.auditor = self._new_auditor()
        self.auditor.restart()
        self.recent.clear()

    def _new_auditor(self) -> Auditor:
        space = self.belief.space
        return Auditor(place_bets(space.arm, self.belief.noise, self._settings), space.size)
