"""One monitor to a namespace: two would mix their arms' loads and alarms on the same topics."""

from __future__ import annotations

import hashlib
import os
import socket
import sys
import time

from rclpy.node import Node
from rclpy.serialization import deserialize_message
from std_msgs.msg import String

from simgap_ros.errors import RefusedError
from simgap_ros.nodes.support import topics
from simgap_ros.nodes.support.inbox import Inbox

_PROBATION = 10.0  # wall seconds in which a monitor yields to an older one; later both only warn
_REMEDY = (
    "Give each arm a namespace, and so its own topics and state folder: namespace:=NAME for a "
    "launch file, or --ros-args -r __ns:=/NAME for simgap run. For the arms of one driver, give "
    "arm_prefix:=left,right."
)


class Claim:
    """Each monitor latches when it started and who it is, as text that sorts by that time.

    Discovery can take seconds, in which both would publish. On one computer a lock decides first.
    """

    def __init__(self, node: Node, robot: str) -> None:
        self.warning = ""  # while a rival runs
        self._node, self._made, self._rival = node, time.monotonic(), ""
        self._names = f"{node.resolve_topic_name('simgap')}/*"
        self._lock = socket.socket(socket.AF_UNIX)
        if sys.platform == "linux":
            place = f"{node.context.get_domain_id()}{self._names}".encode()
            try:  # an abstract address leaves no file, and is free again however its process ends
                self._lock.bind(f"\0simgap-{hashlib.sha256(place).hexdigest()}")
            except OSError as error:
                cause = f"Another monitor on this computer already publishes {self._names}."
                raise RefusedError(cause, _REMEDY) from error
        who = f"{robot or 'robot_description'}, process {os.getpid()} on {socket.gethostname()}"
        self._own = f"{time.time_ns():020d} {who}"
        self._inbox = Inbox(node, String, topics.CLAIM, topics.EXCHANGE)
        node.create_publisher(String, topics.CLAIM, topics.EXCHANGE).publish(String(data=self._own))

    def review(self) -> None:
        """Raises `RefusedError` in the younger of two monitors, while it is new."""
        claims = {deserialize_message(data, String).data for data, _ in self._inbox.take()}
        if rivals := claims - {self._own}:
            self._rival = min(rivals)
        elif self._rival and self._node.count_publishers(topics.CLAIM) < 2:
            self._rival = self.warning = ""
        if not self._rival:
            return
        cause = (
            f"Another monitor ({self._rival.partition(' ')[2]}) already publishes {self._names}."
        )
        if self._rival < self._own and time.monotonic() - self._made < _PROBATION:
            raise RefusedError(cause, _REMEDY)
        self.warning = f"{cause} The outputs of the two are mixed. {_REMEDY}"
