"""The monitor and the recorder begin a stream with the same message.

Time, the rows and the commissioning all count from the first sample, so a bag that began earlier
or later than the run would replay to other events.
"""

from __future__ import annotations

import hashlib
import time

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.serialization import deserialize_message
from std_msgs.msg import String

from simgap_ros.nodes.support import topics
from simgap_ros.nodes.support.inbox import Inbox, Received

_PATIENCE = 10.0  # wall seconds for the other side to start
_QOS = QoSProfile(depth=20, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class SharedStart:
    """Each side latches a digest of its first message. The earlier drops what the other missed."""

    def __init__(self, node: Node) -> None:
        self._side = node.get_name()
        self._publisher = node.create_publisher(String, topics.FIRST_MESSAGE, _QOS)
        self._inbox = Inbox(node, String, topics.FIRST_MESSAGE, _QOS)
        self._theirs: dict[str, str] = {}  # by topic
        self._held: dict[str, tuple[list[Received], float]] = {}  # with a deadline
        self._begun: set[str] = set()

    def admit(self, topic: str, taken: list[Received], final: bool = False) -> list[Received]:
        """The messages of `topic` that are due now, given those that have just been taken."""
        if topic in self._begun or not (taken or topic in self._held):
            return taken
        if topic not in self._held:
            self._held[topic] = [], time.monotonic() + _PATIENCE
            self._publisher.publish(String(data=f"{self._side} {topic} {_digest(taken[0])}"))
        held, deadline = self._held[topic]
        held += taken
        if topic not in self._theirs and not final and time.monotonic() < deadline:
            self._listen()  # for the next call, by when the message that it names has come
            return []
        del self._held[topic]
        self._begun.add(topic)
        theirs = self._theirs.get(topic)
        return held[next((at for at, each in enumerate(held) if _digest(each) == theirs), 0) :]

    def _listen(self) -> None:
        for data, _ in self._inbox.take():
            side, topic, digest = deserialize_message(data, String).data.split()
            if side != self._side:
                self._theirs[topic] = digest


def _digest(message: Received) -> str:
    return hashlib.sha256(message[0]).hexdigest()
