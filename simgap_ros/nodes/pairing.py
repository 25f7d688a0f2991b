"""Positions and torques that come on two topics, paired by their stamps with message_filters."""

from __future__ import annotations

import time
from importlib import import_module
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile
from sensor_msgs.msg import JointState

from simgap_ros.executable import require

SLOP = 0.005  # s between stamps that still count as one moment; the loop measures a steady offset
_QUEUE = 100  # messages; the synchroniser's cost grows with it


class Pairing:
    """Gives one JointState for each pair: the first topic's positions, the second's efforts."""

    def __init__(self, node: Node, position_topic: str, torque_topic: str, qos: QoSProfile) -> None:
        require("message_filters")
        filters = import_module("message_filters")
        self._node = node
        self._pairs: list[tuple[JointState, float]] = []
        self._newest = [0, 0]  # ns, by topic
        self._counts = [0, 0]
        self._paired = 0
        self._subscribers = [
            filters.Subscriber(node, JointState, topic, qos_profile=qos)
            for topic in (position_topic, torque_topic)
        ]
        # Registered ahead of the synchroniser, so that these see each message first.
        for index, subscriber in enumerate(self._subscribers):
            subscriber.registerCallback(self._note, index)
        self._synchroniser = filters.ApproximateTimeSynchronizer(
            self._subscribers, queue_size=_QUEUE, slop=SLOP
        )
        self._synchroniser.registerCallback(self._pair)

    @property
    def lost(self) -> int:
        """Messages of the slower topic that found no partner, and are no longer waiting for one."""
        waiting = min(len(queue) for queue in self._synchroniser.queues)
        return max(min(self._counts) - self._paired - waiting, 0)

    @property
    def never_pairs(self) -> bool:
        return self._paired == 0 and min(self._counts) > _QUEUE

    def take(self) -> list[tuple[JointState, float]]:
        pairs, self._pairs = self._pairs, []
        return pairs

    def close(self) -> None:
        for subscriber in self._subscribers:
            self._node.destroy_subscription(subscriber.sub)

    def _note(self, message: JointState, index: int) -> None:
        moment = message.header.stamp.sec * 10**9 + message.header.stamp.nanosec
        if moment < self._newest[index]:
            # Time has jumped back. A full queue evicts its smallest stamp: every new message.
            self._synchroniser.queues[index].clear()
        self._newest[index] = moment
        self._counts[index] += 1

    def _pair(self, positions: JointState, torques: JointState) -> None:
        efforts: dict[str, Any] = dict(zip(torques.name, torques.effort, strict=False))
        positions.effort = [efforts.get(name, float("nan")) for name in positions.name]
        self._pairs.append((positions, time.time()))
        self._paired += 1
