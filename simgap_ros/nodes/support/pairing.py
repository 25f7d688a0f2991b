"""Positions and torques that come on two topics, paired by their stamps with message_filters."""

from __future__ import annotations

import math
from importlib import import_module

from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState

from simgap_ros.executable import require
from simgap_ros.nodes.support.inbox import Inbox

SLOP = 0.005  # s between stamps that still count as one moment; the loop measures a steady offset
_QUEUE = 200  # messages by which one topic may lead; the synchroniser's cost grows with a lead


class Pairing:
    """Gives one JointState for each pair: the first topic's positions, the second's efforts."""

    def __init__(self, node: Node, position_topic: str, torque_topic: str, qos: QoSProfile) -> None:
        require("message_filters")
        filters = import_module("message_filters")
        names = (position_topic, torque_topic)
        self._inboxes = [Inbox(node, JointState, name, qos) for name in names]
        self._filters = [filters.SimpleFilter() for _ in names]
        self._synchroniser = filters.ApproximateTimeSynchronizer(
            self._filters, queue_size=_QUEUE, slop=SLOP
        )
        self._synchroniser.registerCallback(self._pair)
        self._pairs: list[tuple[JointState, float]] = []
        self._arrival = 0.0
        self._newest = [0, 0]  # ns, by topic
        self._counts = [0, 0]
        self._paired = 0

    @property
    def lost(self) -> int:
        """Messages of the slower topic that found no partner, or never came."""
        slower = self._counts.index(min(self._counts))
        unpaired = self._counts[slower] - self._paired - len(self._synchroniser.queues[slower])
        return max(unpaired, 0) + self._inboxes[slower].lost

    @property
    def never_pairs(self) -> bool:
        return self._paired == 0 and min(self._counts) > 1

    def take(self) -> list[tuple[JointState, float]]:
        arrivals = [
            (deserialize_message(data, JointState), arrival, side)
            for side, inbox in enumerate(self._inboxes)
            for data, arrival in inbox.take()
        ]
        for message, arrival, side in sorted(arrivals, key=lambda each: each[1]):
            self._add(message, arrival, side)
        pairs, self._pairs = self._pairs, []
        return pairs

    def close(self) -> None:
        for inbox in self._inboxes:
            inbox.close()

    def _add(self, message: JointState, arrival: float, side: int) -> None:
        if _stamp(message) < self._newest[side]:
            # Time has jumped back. A full queue evicts its smallest stamp: every new message.
            self._synchroniser.queues[side].clear()
        self._newest[side], self._arrival = _stamp(message), arrival
        self._counts[side] += 1
        self._filters[side].signalMessage(message)

    def _pair(self, positions: JointState, torques: JointState) -> None:
        # What is older has missed its partner, and would otherwise take that of a later message.
        for queue, message in zip(self._synchroniser.queues, (positions, torques), strict=True):
            for stale in [moment for moment in queue if moment < _stamp(message)]:
                del queue[stale]
        efforts = dict(zip(torques.name, torques.effort, strict=False))
        positions.effort = [efforts.get(name, math.nan) for name in positions.name]
        self._pairs.append((positions, self._arrival))
        self._paired += 1


def _stamp(message: JointState) -> int:
    return int(message.header.stamp.sec * 10**9 + message.header.stamp.nanosec)
