"""Where the arm is, from joint states that are known to be fresh."""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Sequence

import numpy as np
from rclpy.node import Node

from simgap_ros.arrays import Array
from simgap_ros.errors import RefusedError
from simgap_ros.nodes.play.controller import DISCOVERY, POLL, drivers_names, other_joints
from simgap_ros.nodes.support.source import JointSource
from simgap_ros.signals.raw import NANOSECONDS, RawSamples

STALE = 0.5  # wall seconds without a newer stamp
_OLDEST_STAMP = 1.0  # s by which a stamp may differ from this computer's clock
_LOOK = 0.5  # wall seconds for which the arm is watched before it counts as at rest
_STILL = 0.01  # rad within that time
_SPEED_SPAN = 0.05  # s of samples over which the velocity is taken
_KEPT = 5000  # samples


class ArmState:
    def __init__(self, node: Node, candidates: tuple[str, ...], wanted: Sequence[str]) -> None:
        """Waits for joint states with the `wanted` joints, which may bear a prefix there."""
        self.names: tuple[str, ...] = ()
        self._node, self._source, self._wanted = node, JointSource(node, candidates), wanted
        self._samples: deque[tuple[float, Array]] = deque(maxlen=_KEPT)  # s by the stamps, and rad
        self._advanced = -math.inf
        self._seen: tuple[str, ...] = ()
        deadline = time.monotonic() + DISCOVERY
        while not self._samples and time.monotonic() < deadline:
            self._source.review()
            self.wait(10 * POLL)
        if self._seen and not self.names:
            raise other_joints(wanted, f"{self._source.topic} has {', '.join(self._seen)}")
        if not self._samples:
            raise RefusedError(
                f"No joint positions arrive on {' or '.join(candidates)}.",
                "Connect the driver to the robot, or name its joint states with --topic.",
            )

    @property
    def stamp(self) -> float:
        return self._samples[-1][0]

    @property
    def position(self) -> Array:
        return self._samples[-1][1]

    @property
    def velocity(self) -> Array:
        older = (each for each in reversed(self._samples) if self.stamp - each[0] >= _SPEED_SPAN)
        stamp, position = next(older, (-math.inf, self.position))
        return (self.position - position) / (self.stamp - stamp)

    @property
    def age(self) -> float:
        """Wall seconds since the stamps last advanced."""
        return time.time() - self._advanced

    def wait(self, seconds: float) -> None:
        time.sleep(seconds)
        for raw in self._source.take():
            self._add(raw)

    def is_still(self) -> bool:
        """Takes half a second."""
        self.wait(0.0)
        since = self.stamp
        self.wait(_LOOK)
        seen = [position for stamp, position in self._samples if stamp >= since]
        return len(seen) > 1 and self.age < STALE and np.ptp(seen, axis=0).max() < _STILL

    def resting_pose(self) -> Array:
        """Raises `RefusedError` unless fresh joint states show the arm at rest."""
        still, topic = self.is_still(), self._source.topic
        remedy = "Restart the driver, or name its own joint states with --topic."
        senders = [info.node_name for info in self._node.get_publishers_info_by_topic(topic)]
        if "joint_state_publisher" in senders:
            raise RefusedError(f"{topic} is stamped anew on a timer, and may be stale.", remedy)
        if self.age >= STALE:
            raise RefusedError(f"The joint states on {topic} are stale: none is newer.", remedy)
        offset = self._advanced - self.stamp
        if abs(offset) > _OLDEST_STAMP and not self._node.count_publishers("/clock"):
            raise RefusedError(
                f"The joint states on {topic} may be stale: their stamps are {abs(offset):.3g} s "
                f"{'behind' if offset > 0.0 else 'ahead of'} this computer's clock.",
                "Run this on the driver's computer, or synchronise the two clocks.",
            )
        if not still:
            raise RefusedError("The arm is moving.", "Wait until it rests, and let go of it.")
        return self.position

    def _add(self, raw: RawSamples) -> None:
        self._seen = raw.names
        self.names = self.names or drivers_names(self._wanted, raw.names)
        if not self.names or not {*self.names} <= {*raw.names}:
            return
        assert raw.received is not None
        positions = raw.position[:, [raw.names.index(name) for name in self.names]]
        for stamp, arrival, position in zip(raw.stamp, raw.received, positions, strict=True):
            newer = not self._samples or stamp / NANOSECONDS > self.stamp
            if newer and np.isfinite(position).all():
                self._samples.append((float(stamp / NANOSECONDS), position))
                self._advanced = float(arrival / NANOSECONDS)
