"""The driver's side of the graph, for a source of samples that is no real arm."""

from __future__ import annotations

import time
from collections.abc import Sequence

from builtin_interfaces.msg import Time
from rclpy.duration import Duration
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from simgap_ros.errors import SimgapError
from simgap_ros.nodes.support import topics
from simgap_ros.nodes.support.pacing import Pacer
from simgap_ros.nodes.support.parameters import declare

SLICE = 0.02  # s of samples that go out between two looks at the monitor

# In wall seconds.
POLL = 0.02  # between looks at a monitor that is not ready
_LONGEST_BURST = 0.1  # of lateness that is made up for; more is let go
_WELCOME = 180.0  # that the other nodes get to start
_FAREWELL = 10.0  # that they get to take the last samples


class StandIn:
    """Publishes samples at their times, which count from the first, so that none is lost."""

    def __init__(self, node: Node, topic: str, names: Sequence[str], description: str) -> None:
        self.published = 0
        self._node = node
        self._speed = declare(node, "speed", 1.0, "Sample time over real time.", (0.01, 1000.0))
        self._subscribers = declare(
            node, "subscribers", 1, "How many subscribers to wait for.", (0, 100)
        )
        waits = declare(
            node,
            "wait_for_monitor",
            True,
            "Start once a monitor and its calibrator are up, and never outrun them.",
        )
        self._pacer = Pacer(node) if waits else None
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
