"""Keeps a simulated or replayed arm from outrunning the monitor on a busy computer."""

from __future__ import annotations

import time

from rclpy.node import Node

from simgap_ros.msg import Status
from simgap_ros.nodes.support import topics

# Both in seconds of sample time. Their sum stays under the default `verifying_time`,
# so that every fit takes effect when it would in `simgap replay`.
_LEAD = 0.8  # ahead of the newest sample that the monitor has reported
_FIT_ALLOWANCE = 0.3  # ahead of the sample at which the monitor reported a fit under way
_FIRST_LEAD = 3.0  # s; a monitor that is `waiting` holds samples back until it can judge them
_PATIENCE = 30.0  # wall seconds; a monitor or a fit that is stuck for longer is left behind
_TRICKLE = 1.0  # wall seconds; a few samples go out that often, or the driver would seem dead


class Pacer:
    def __init__(self, node: Node) -> None:
        self._status: Status | None = None
        self._fit_began: float | None = None
        self._kept_up = self._released = time.monotonic()
        node.create_subscription(Status, topics.STATUS, self._receive, topics.RELIABLE)

    @property
    def ready(self) -> bool:
        """A monitor and its calibrator are up."""
        return self._status is not None and self._status.calibrator != "absent"

    @property
    def received(self) -> int:
        """How many samples the monitor has reported."""
        return 0 if self._status is None else int(self._status.samples)

    def may_publish(self, sample_time: float, held: bool = False) -> bool:
        """Whether the sample of this time, in s since the first, may go out now.

        `held` is the caller's own reason to wait, which is given up on like the others.
        """
        now = time.monotonic()
        if not held and self._keeps_up(sample_time):
            self._kept_up = self._released = now
            return True
        if now - self._kept_up > _PATIENCE or now - self._released > _TRICKLE:
            self._released = now
            return True
        return False

    def _keeps_up(self, sample_time: float) -> bool:
        status = self._status
        if status is None:
            return False
        if self._fit_began is not None and sample_time - self._fit_began > _FIT_ALLOWANCE:
            return False
        lead = _FIRST_LEAD if status.state == "waiting" else _LEAD
        return bool(sample_time - status.time <= lead)

    def _receive(self, status: Status) -> None:
        self._status = status
        if status.calibrator not in ("working", "late"):
            self._fit_began = None
        elif self._fit_began is None:
            self._fit_began = status.time
