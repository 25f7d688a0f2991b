"""Publishes a bag or a table as a driver would, without rosbag2."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from rclpy.node import Node

from simgap_ros.errors import InputError
from simgap_ros.logs.log import Log, LogOptions
from simgap_ros.logs.open import open_log
from simgap_ros.model.arm import Arm
from simgap_ros.model.load import arm_from_text, load_arm
from simgap_ros.model.writeback import urdf_text
from simgap_ros.nodes.player.samples import Sample, playable
from simgap_ros.nodes.support import topics
from simgap_ros.nodes.support.parameters import declare
from simgap_ros.nodes.support.process import run_node
from simgap_ros.nodes.support.stand_in import POLL, SLICE, StandIn

_LOOP_GAP = 1.0  # s between two passes, so that the jump back is a gap and not a motion
_FOREVER = 1e9  # s


class Player(Node):
    def __init__(self) -> None:
        super().__init__("simgap_player")
        log = self._declare_log()
        robot = declare(self, "robot", "", "A preset or a model file; empty takes the bag's own.")
        loop = declare(self, "loop", False, "Start again at the end, with rising stamps.")
        arm = _choose_arm(robot, log)
        self._samples = self._read(log, arm, loop)
        self._next: Sample | None = next(self._samples)  # an unusable log fails before the wait
        description = log.description or urdf_text(arm, arm.nominal)
        self._driver = StandIn(self, topics.JOINT_STATES, arm.joint_names, description)

    def step(self) -> float | None:
        if self._next is None:
            return self._driver.take_leave()
        if not self._driver.may_go_on():
            return POLL
        until = self._next.time + SLICE
        while self._next is not None and self._next.time < until:
            if self._driver.time_until(self._next.time) > 2.0 * POLL:  # a gap, or a slow log
                return POLL
            self._driver.publish(*self._next)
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

    def _read(self, log: Log, arm: Arm, loop: bool) -> Iterator[Sample]:
        latest = 0.0
        for sample in playable(log, arm):
            latest = sample.time
            yield sample
        for warning in log.warnings:
            self.get_logger().warning(warning)
        while loop:
            for sample in playable(log, arm, latest + _LOOP_GAP):
                latest = sample.time
                yield sample


def _choose_arm(robot: str, log: Log) -> Arm:
    if robot:
        return load_arm(robot)
    if log.description is None:
        raise InputError(
            f"{log.path} holds no robot_description.", "Give robot:=<preset or model file>."
        )
    return arm_from_text(log.description)


def main() -> None:
    run_node(Player)
