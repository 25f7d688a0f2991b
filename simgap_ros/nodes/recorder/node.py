"""Bags what the monitor of its namespace reads and publishes, without rosbag2."""

from __future__ import annotations

import os
import time
from pathlib import Path

from rclpy.node import Node, NodeNameNonExistentError
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from simgap_ros.errors import InstallError
from simgap_ros.logs.bags.messages import STATE_TYPES
from simgap_ros.nodes.recorder.bag import BagWriter
from simgap_ros.nodes.support import catalogue, topics
from simgap_ros.nodes.support.inbox import Inbox, Received
from simgap_ros.nodes.support.interfaces import interface_type
from simgap_ros.nodes.support.parameters import declare_all
from simgap_ros.nodes.support.shared_start import SharedStart

_PERIOD = 0.05  # s between two writes
_SURVEY_PERIOD = 0.5  # s between two looks at the graph, and two saves
_LINGER = 3.0  # s that a monitor gets to say its last words; `ros2 launch` is patient for 5 s
_OWN_TOPICS = (topics.DESCRIPTION, *topics.OUTPUTS)
_NO_INPUTS = ("/clock", "/parameter_events", "/diagnostics_agg", topics.FIT_ANSWER)
_HIDDEN = "simgap/_"


class Recorder(Node):
    def __init__(self) -> None:
        super().__init__("simgap_recorder")
        given = declare_all(self, catalogue.RECORDER)
        # Each distribution's rosbag2 comes with the plugin of its own default only.
        native = "sqlite3" if os.environ.get("ROS_DISTRO") == "humble" else "mcap"
        self._monitor, folder = given["monitor"], given["bag"]
        path = Path(folder or time.strftime("simgap_%Y_%m_%d-%H_%M_%S")).expanduser().absolute()
        self._bag = BagWriter(path, given["storage"] or native)
        self._inboxes: dict[str, Inbox] = {}
        self._log_times: dict[str, int] = {}  # ns, of each topic's last message
        self._unknown: set[str] = set()
        self._start = SharedStart(self)
        self._streams: set[str] = set()  # the topics that the monitor may be auditing
        self._surveyed = 0.0
        self._written = 0
        self.get_logger().info(f"Recording to {path}.")

    def step(self) -> float:
        self._write()
        if time.monotonic() - self._surveyed > _SURVEY_PERIOD:
            self._surveyed = time.monotonic()
            self._survey()
            self._bag.save()
        return _PERIOD

    def close(self) -> None:
        deadline = time.monotonic() + _LINGER
        while self.count_publishers(topics.STATUS) and time.monotonic() < deadline:
            time.sleep(_PERIOD)
        self._write(final=True)
        self._bag.close()
        self.get_logger().info(f"Recorded {self._written} messages in {self._bag.path}.")
        for topic, inbox in self._inboxes.items():
            if inbox.lost:
                self.get_logger().warning(f"{inbox.lost} messages of {topic} were lost.")

    def _write(self, final: bool = False) -> None:
        messages = [
            (self._log_time(topic, received), topic, data)
            for topic in self._inboxes
            for data, received in self._take(topic, final)
        ]
        self._bag.write(sorted(messages, key=lambda message: message[0]))
        self._written += len(messages)

    def _take(self, topic: str, final: bool) -> list[Received]:
        taken = self._inboxes[topic].take()
        return self._start.admit(topic, taken, final) if topic in self._streams else taken

    def _log_time(self, topic: str, received: float) -> int:
        """A resent message is received after its successors, and bags are read in order of time."""
        self._log_times[topic] = max(round(received * 1e9), self._log_times.get(topic, 0) + 1)
        return self._log_times[topic]

    def _survey(self) -> None:
        # Inputs come last: a source that waits for its subscribers then waits for all of this.
        for topic in (*map(self.resolve_topic_name, _OWN_TOPICS), *self._monitored()):
            if topic not in self._inboxes and topic not in self._unknown:
                self._subscribe(topic)

    def _monitored(self) -> list[str]:
        """Asked of the graph, since presets, remappings and split topics all move the inputs."""
        try:
            read = self.get_subscriber_names_and_types_by_node(self._monitor, self.get_namespace())
        except NodeNameNonExistentError:
            return []
        return [name for name, _ in read if not name.endswith(_NO_INPUTS) and _HIDDEN not in name]

    def _subscribe(self, topic: str) -> None:
        publishers = self.get_publishers_info_by_topic(topic)
        if not publishers:
            return
        type_name = publishers[0].topic_type
        try:
            message_type = interface_type(type_name)
        except InstallError:
            self._unknown.add(topic)
            self.get_logger().warning(f"{topic} is left out: {type_name} is not installed.")
            return
        qos = _matching([publisher.qos_profile for publisher in publishers])
        if type_name in STATE_TYPES and not topic.endswith(topics.RESIDUAL):
            self._streams.add(topic)
        self._bag.add_topic(topic, type_name, qos)
        self._inboxes[topic] = Inbox(self, message_type, topic, qos)


def _matching(offers: list[QoSProfile]) -> QoSProfile:
    """The most that every one of the publishers offers."""
    reliable = all(offer.reliability == ReliabilityPolicy.RELIABLE for offer in offers)
    latched = all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers)
    return QoSProfile(
        depth=topics.STREAM_DEPTH,
        reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
        durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
    )
