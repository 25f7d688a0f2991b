"""The driver's own state, beside its joint states: its mode, and Franka's configured load."""

from __future__ import annotations

import time
from typing import Any

from rclpy.node import Node

from simgap_ros.arrays import Array
from simgap_ros.errors import InstallError
from simgap_ros.logs.bags.messages import JOINT_STATE, STATE_TYPES, from_messages
from simgap_ros.nodes.support import topics
from simgap_ros.nodes.support.inbox import Inbox
from simgap_ros.nodes.support.interfaces import interface_type, unpack
from simgap_ros.nodes.support.messages import inertia_parameters

# These messages are large and come at 1 kHz, so only the newest is unpacked, once a row.
_PERIOD = 0.05  # wall seconds
_STALE = 2.0  # wall seconds, after which the last message no longer speaks for the driver
_UNREADABLE = "The driver's mode and configured load cannot be read."


class DriverState:
    def __init__(self, node: Node, candidates: tuple[str, ...]) -> None:
        self.warnings: tuple[str, ...] = ()
        self._node = node
        self._candidates = tuple(map(node.resolve_topic_name, candidates))
        self._inbox: Inbox | None = None
        self._latest: Any = None
        self.paused = False  # the driver is in no free motion
        self._heard = 0.0

    def review(self) -> None:
        """Subscribe once a driver publishes its state."""
        for topic in self._candidates:
            if self._inbox is not None:
                return
            for publisher in self._node.get_publishers_info_by_topic(topic)[:1]:
                if publisher.topic_type in STATE_TYPES and publisher.topic_type != JOINT_STATE:
                    self._subscribe(topic, publisher.topic_type)

    def poll(self) -> None:
        now = time.monotonic()
        if self._inbox is None or now - self._heard < _PERIOD:
            return
        if taken := self._inbox.take():
            self._heard = now
            self._read(taken[-1][0], self._inbox.message_type)
        elif now - self._heard > _STALE:
            self._latest, self.paused = None, False

    def end_effector(self) -> Array | None:
        return self._configured("inertia_ee")

    def total_load(self) -> Array | None:
        return self._configured("inertia_total")

    def _read(self, data: bytes, message_type: Any) -> None:
        try:
            (self._latest,) = unpack([data], message_type)
        except InstallError as error:
            self.warnings = (f"{_UNREADABLE} {error}",)
            return
        paused = from_messages([self._latest])[0].paused
        self.paused = paused is not None and bool(paused[0])

    def _configured(self, field: str) -> Array | None:
        """In the flange frame, whatever the message's frame_id says."""
        stamped = getattr(self._latest, field, None)
        return None if stamped is None else inertia_parameters(stamped.inertia)

    def _subscribe(self, topic: str, type_name: str) -> None:
        try:
            self._inbox = Inbox(self._node, interface_type(type_name), topic, topics.NEWEST_ONLY)
        except InstallError as error:
            self.warnings = (f"{_UNREADABLE} {error}",)
