"""Publishes a bag or a table as a driver would, without rosbag2."""

from __future__ import annotations

import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from builtin_interfaces.msg import Time
from rclpy.duration import Duration
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from simgap_ros.errors import InputError, LogError
from simgap_ros.logs.log import Log, LogOptions
from simgap_ros.logs.open import open_log
from simgap_ros.model.arm import Arm
from simgap_ros.model.load import arm_from_text, load_arm
from simgap_ros.model.writeback import urdf_text
from simgap_ros.nodes import topics
from simgap_ros.nodes.pacing import Pacer
from simgap_ros.nodes.parameters import declare
from simgap_ros.nodes.process import run_node

_POLL = 0.02  # wall seconds between looks at a monitor that is not ready
_SLICE = 0.02  # s of the log that go out between two looks at the monitor
_LONGEST_BURST = 0.1  # wall seconds of lateness that are made up for; more is let go
_FAREWELL = 10.0  # wall seconds that the subscribers get to take the last samples
_LOOP_GAP = 1.0  # s between two passes, so that the jump back is a gap and not a motion
_FOREVER = 1e9  # s


class _Sample(NamedTuple):
    time: float  # s since the first one played
    position: list[float]
    effort: list[float]


class Player(Node):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("simgap_player")
        log = self._declare_log()
        robot = declare(self, "robot", "", "A preset or a model file; empty takes the bag's own.")
        loop = declare(self, "loop", False, "Start again at the end, with rising stamps.")
        self._speed = declare(self, "speed", 1.0, "The log's time over real time.", (0.01, 1000.0))
        self._subscribers = declare(
            self, "subscribers", 1, "How many subscribers to wait for.", (0, 100)
        )
        waits = declare(
            self,
            "wait_for_monitor",
            True,
            "Start once a monitor and its calibrator are up, and never outrun them.",
        )
        arm = _choose_arm(robot, log)
        self._samples = self._read(log, arm, loop)
        self._next: _Sample | None = next(self._samples)  # an unusable log fails before the wait
        self._pacer = Pacer(self) if waits else None
        self._publisher = self.create_publisher(JointState, topics.JOINT_STATES, topics.STREAM)
        self._description = self.create_publisher(String, topics.DESCRIPTION, topics.LATCHED)
        self._description.publish(String(data=log.description or urdf_text(arm, arm.nominal)))
        self._message = JointState(name=list(arm.joint_names))
        self._published = 0
        self._played = 0.0  # the time of the latest sample published
        self._first_stamp = 0  # ns
        self._wall_origin = 0.0
        self._ended: float | None = None

    def step(self) -> float | None:
        if self._next is None:
            return self._take_leave()
        if not self._may_go_on():
            return _POLL
        if not self._published:
            self._first_stamp = self.get_clock().now().nanoseconds
        late = -self._wait_for(self._next)
        if late > _LONGEST_BURST:
            self._wall_origin += late
        until = self._next.time + _SLICE
        while self._next is not None and self._next.time < until:
            wait = self._wait_for(self._next)
            if wait > _POLL:
                return wait - _POLL
            time.sleep(max(wait, 0.0))
            self._publish(self._next)
            self._next = next(self._samples, None)
        return 0.0

    def _declare_log(self) -> Log:
        path = declare(self, "log", "", "The bag or table to play.")
        topic = declare(self, "topic", "", "Which of a bag's topics; empty picks the arm's.")
        rate = declare(self, "rate", 0.0, "Hz of a table without stamps.", (0.0, 1e6))
        start = declare(self, "start", 0.0, "Seconds to skip.", (0.0, _FOREVER))
        end = declare(self, "end", 0.0, "Second at which to stop; 0 is the end.", (0.0, _FOREVER))
        joints = declare(self, "joints", "", "The log's joint names from the base up, with commas.")
        if not path:
            raise InputError("There is no log to play.", "Give log:=<bag or table>.")
        names = tuple(name.strip() for name in joints.split(",")) if joints else None
        options = LogOptions(rate or None, topic or None, start or None, end or None, names)
        return open_log(Path(path).expanduser(), options)

    def _read(self, log: Log, arm: Arm, loop: bool) -> Iterator[_Sample]:
        latest = 0.0
        for sample in _one_pass(log, arm, 0.0):
            latest = sample.time
            yield sample
        for warning in log.warnings:
            self.get_logger().warning(warning)
        while loop:
            for sample in _one_pass(log, arm, latest + _LOOP_GAP):
                latest = sample.time
                yield sample

    def _may_go_on(self) -> bool:
        if not self._published:
            heard = self._publisher.get_subscription_count() >= self._subscribers
            return heard and (self._pacer is None or self._pacer.ready)
        # Not the next sample's time: the monitor could never catch up across a gap in the log.
        return self._pacer is None or self._pacer.may_publish(self._played)

    def _wait_for(self, sample: _Sample) -> float:
        return self._wall_origin + sample.time / self._speed - time.monotonic()

    def _publish(self, sample: _Sample) -> None:
        seconds, nanoseconds = divmod(self._first_stamp + round(sample.time * 1e9), 10**9)
        self._message.header.stamp = Time(sec=seconds, nanosec=nanoseconds)
        self._message.position, self._message.effort = sample.position, sample.effort
        self._publisher.publish(self._message)
        self._published += 1
        self._played = sample.time

    def _take_leave(self) -> float | None:
        """Stay until the subscribers have every sample: those still on their way would be lost."""
        self._ended = self._ended or time.monotonic()
        taken = self._publisher.wait_for_all_acked(Duration(seconds=_POLL)) and (
            self._pacer is None or self._pacer.received >= self._published
        )
        return None if taken or time.monotonic() - self._ended > _FAREWELL else _POLL


def _choose_arm(robot: str, log: Log) -> Arm:
    if robot:
        return load_arm(robot)
    if log.description is None:
        raise InputError(
            f"{log.path} holds no robot_description.", "Give robot:=<preset or model file>."
        )
    return arm_from_text(log.description)


def _one_pass(log: Log, arm: Arm, start: float) -> Iterator[_Sample]:
    """The samples of free motion, timed from `start`. A JointState cannot mark the others."""
    first: float | None = None
    for batch in log.samples(arm):
        free = batch if batch.paused is None else batch[~batch.paused]
        if len(free):
            first = float(free.time[0]) if first is None else first
            columns = (free.time - first + start, free.position, free.torque)
            yield from map(_Sample, *(column.tolist() for column in columns))
    if first is None:
        raise LogError(
            f"The driver reports no free motion anywhere in {log.path}.",
            "Record while the arm moves under its own controller.",
        )


def main() -> None:
    run_node(Player)


if __name__ == "__main__":
    main()
