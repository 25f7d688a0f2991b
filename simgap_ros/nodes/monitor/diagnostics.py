"""Publish the monitor's health for rqt_runtime_monitor and rqt_robot_monitor."""

from __future__ import annotations

import time
from collections.abc import Sequence

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from rclpy.serialization import deserialize_message

from simgap_ros.nodes.monitor.health import Check, Level
from simgap_ros.nodes.support import topics
from simgap_ros.nodes.support.inbox import Inbox

DIAGNOSTICS = "/diagnostics"
AGGREGATED = "/diagnostics_agg"
_PREFIX = "simgap"
_DEPTH = 10  # a bare depth is reliable, which both rqt plugins require
_DISCOVERY_TIME = 2.0  # s for a running aggregator to show on the graph
_STALE_AFTER = 5.0  # s
# rqt_robot_monitor keeps a group with exactly these words out of its list of faults.
_GROUP_MESSAGES = {
    Level.OK: "OK",
    Level.WARN: "Warning",
    Level.ERROR: "Error",
    Level.STALE: "Error",
}


class DiagnosticsPublisher:
    """Publishes on /diagnostics, and stands in for an aggregator while there is none.

    rqt_robot_monitor reads only the aggregated topic, and redraws its whole tree from each message.
    So every monitor sends the same tree of all arms, and none does beside a real aggregator.
    """

    def __init__(self, node: Node) -> None:
        self._node = node
        self._name = f"{_PREFIX} {node.get_namespace().replace('/', ' ').strip()}".strip()
        self._started = time.monotonic()
        self._heard: dict[str, tuple[float, list[DiagnosticStatus]]] = {}
        self._publisher = node.create_publisher(DiagnosticArray, DIAGNOSTICS, _DEPTH)
        self._aggregated = node.create_publisher(DiagnosticArray, AGGREGATED, _DEPTH)
        self._inbox = Inbox(node, DiagnosticArray, DIAGNOSTICS, topics.RELIABLE)

    def publish(self, checks: Sequence[Check], robot: str) -> None:
        """Call at least once a second."""
        message = DiagnosticArray(status=[self._status(check, robot) for check in checks])
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(message)
        self._hear(message)
        # The topic is the whole robot's, so only what may be another monitor's is unpacked.
        for data, _ in self._inbox.take():
            if _PREFIX.encode() in data and f"{self._name}: ".encode() not in data:
                self._hear(deserialize_message(data, DiagnosticArray))
        if self._aggregated.get_subscription_count() and self._stands_in():
            tree = [entry for name in sorted(self._heard) for entry in self._branch(name)]
            self._aggregated.publish(DiagnosticArray(header=message.header, status=tree))

    def other_monitors(self) -> list[str]:
        """The namespaces of those that have lately published their health."""
        since = time.monotonic() - _STALE_AFTER
        names = (name for name, (at, _) in self._heard.items() if at > since and name != self._name)
        return ["/" + "/".join(name.split()[1:]) for name in names]

    def _status(self, check: Check, robot: str) -> DiagnosticStatus:
        return DiagnosticStatus(
            level=bytes([check.level]),
            name=f"{self._name}: {check.name}",
            message=check.message,
            hardware_id=robot,
            values=[KeyValue(key=key, value=value) for key, value in check.values.items()],
        )

    def _hear(self, message: DiagnosticArray) -> None:
        name = message.status[0].name.partition(": ")[0] if message.status else ""
        if name.partition(" ")[0] == _PREFIX:
            self._heard[name] = (time.monotonic(), message.status)

    def _stands_in(self) -> bool:
        if time.monotonic() - self._started < _DISCOVERY_TIME:
            return False
        publishers = self._node.get_publishers_info_by_topic(AGGREGATED)
        return all(info.node_name == self._node.get_name() for info in publishers)

    def _branch(self, name: str) -> list[DiagnosticStatus]:
        """One arm's entries under their group, without which rqt would prune them."""
        heard_at, statuses = self._heard[name]
        stale = time.monotonic() - heard_at > _STALE_AFTER
        leaves = [
            DiagnosticStatus(
                level=DiagnosticStatus.STALE if stale else status.level,
                name=f"/{name}/{status.name.partition(': ')[2]}",
                message="This monitor has stopped. Restart it." if stale else status.message,
                hardware_id=status.hardware_id,
                values=status.values,
            )
            for status in statuses
        ]
        worst = (
            Level.STALE if stale else Level(min(max(leaf.level[0] for leaf in leaves), Level.ERROR))
        )
        group = DiagnosticStatus(
            level=bytes([worst]), name=f"/{name}", message=_GROUP_MESSAGES[worst]
        )
        return [group, *leaves]
