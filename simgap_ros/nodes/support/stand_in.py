"""The driver's side of the graph, for a source of samples that is no real arm."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from typing import Any

from builtin_interfaces.msg import Time
from rclpy.duration import Duration
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from simgap_ros.errors import SimgapError
from simgap_ros.msg import Status
from simgap_ros.nodes.support import topics

SLICE = 0.02  # s of samples that go out between two looks at the monitor

# In wall seconds.
POLL = 0.02  # between looks at a monitor that is not ready
_LONGEST_BURST = 0.1  # of lateness that is made up for; more is let go
_WELCOME = 180.0  # that the other nodes get to start
_FAREWELL = 10.0  # that they get to take the last samples

# Both in seconds of sample time. Their sum stays under the default `verifying_time`,
# so that every fit takes effect when it would in `simgap replay`.
_LEAD = 0.8  # ahead of the newest sample that the monitor has reported
_FIT_ALLOWANCE = 0.3  # ahead of the sample at which the monitor reported a fit under way
_FIRST_LEAD = 3.0  # s; a monitor that is `waiting` holds samples back until it can judge them
_PATIENCE = 30.0  # wall seconds; a monitor or a fit that is stuck for longer is left behind
_TRICKLE = 1.0  # wall seconds; a few samples go out that often, or the driver would seem dead


class _Pacer:
    """Keeps the samples from outrunning the monitor on a busy computer."""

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


class StandIn:
    """Publishes samples at their times, which count from the first, so that none is lost."""

    def __init__(
        self,
        node: Node,
        given: Mapping[str, Any],
        topic: str,
        names: Sequence[str],
        description: str,
    ) -> None:
        self.published = 0
        self._node, self._speed, self._subscribers = node, given["speed"], given["subscribers"]
        self._pacer = _Pacer(node) if given["wait_for_monitor"] else None
        self._publisher = node.create_publisher(JointState, topic, topics.STREAM)
        self._description = node.create_publisher(String, topics.DESCRIPTION, topics.LATCHED)
        self._description.publish(String(data=description))
        self._message = JointState(name=list(names))
        self._latest = 0.0  # the time of the latest sample published
        self._first_stamp = 0  # ns
        self._wall_origin = 0.0
        self._deadline = time.monotonic() + _WELCOME
        self._ended: float | None = None

    def may_go_on(self, held: bool = False) -> bool:
        """Whether the next slice may go out. `held` is the caller's own reason to wait."""
        if self.published:
            # Not the next sample's time: the monitor could never catch up across a gap.
            return self._pacer is None or self._pacer.may_publish(self._latest, held)
        heard = self._publisher.get_subscription_count() >= self._subscribers
        if heard and (self._pacer is None or self._pacer.ready):
            return True
        if time.monotonic() > self._deadline:
            raise SimgapError(
                f"{self._node.get_name()} found no monitor and calibrator to play to.",
                "Start them in the same domain and namespace, or set wait_for_monitor:=false "
                "and subscribers:=0.",
            )
        return False

    def time_until(self, moment: float) -> float:
        """Wall seconds until the sample of this time is due."""
        return self._wall_origin + moment / self._speed - time.monotonic()

    def publish(
        self,
        moment: float,
        position: Sequence[float],
        effort: Sequence[float],
        velocity: Sequence[float] = (),
    ) -> None:
        """Sleeps until the sample is due."""
        early = self.time_until(moment)
        if early > 0.0:
            time.sleep(early)
        elif early < -_LONGEST_BURST:
            self._wall_origin -= early
        if not self.published:
            self._first_stamp = self._node.get_clock().now().nanoseconds
        seconds, nanoseconds = divmod(self._first_stamp + round(moment * 1e9), 10**9)
        message = self._message
        message.header.stamp = Time(sec=seconds, nanosec=nanoseconds)
        message.position, message.effort, message.velocity = position, effort, velocity
        self._publisher.publish(message)
        self.published += 1
        self._latest = moment

    def take_leave(self) -> float | None:
        """A node's last steps: samples that are still on their way when it ends would be lost."""
        self._ended = self._ended or time.monotonic()
        taken = self._pacer is None or self._pacer.received >= self.published
        if self._pacer is None or self._subscribers > 1:  # else the monitor's word is quicker
            taken = taken and self._publisher.wait_for_all_acked(Duration(seconds=POLL))
        return None if taken or time.monotonic() - self._ended > _FAREWELL else POLL
