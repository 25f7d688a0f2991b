"""Publishes a bag or a table as a driver would, without rosbag2.

The arm's joints go out with rising time, and otherwise as recorded: the monitor cleans what it
gets, and cleaning twice would give other events than `simgap replay`.
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rclpy.node import Node

from simgap_ros.errors import InputError, LogError
from simgap_ros.logs.log import Log, LogOptions
from simgap_ros.logs.open import open_log
from simgap_ros.model.arm import Arm
from simgap_ros.model.load import arm_from_text, load_arm
from simgap_ros.model.writeback import urdf_text
from simgap_ros.nodes.support import catalogue, topics
from simgap_ros.nodes.support.parameters import declare_all
from simgap_ros.nodes.support.process import run_node
from simgap_ros.nodes.support.stand_in import POLL, SLICE, StandIn
from simgap_ros.signals.clock import Clock
from simgap_ros.signals.joints import JointPicker
from simgap_ros.signals.series import Series

_LOOP_GAP = 1.0  # s between two passes, so that the jump back is a gap and not a motion


class Sample(NamedTuple):
    time: float  # s
    position: list[float]
    effort: list[float]


class Player(Node):
    def __init__(self) -> None:
        super().__init__("simgap_player")
        given = declare_all(self, catalogue.PLAYER)
        log = _open(given)
        arm = _choose_arm(given["robot"], log)
        self._samples = self._read(log, arm, given["loop"])
        self._next: Sample | None = next(self._samples)  # an unusable log fails before the wait
        description = log.description or urdf_text(arm, arm.nominal)
        self._driver = StandIn(self, given, topics.JOINT_STATES, arm.joint_names, description)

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

    def _read(self, log: Log, arm: Arm, loop: bool) -> Iterator[Sample]:
        latest = 0.0
        for sample in _playable(log, arm):
            latest = sample.time
            yield sample
        for warning in log.warnings:
            self.get_logger().warning(warning)
        while loop:
            for sample in _playable(log, arm, latest + _LOOP_GAP):
                latest = sample.time
                yield sample


def _open(given: dict[str, Any]) -> Log:
    if not given["log"]:
        raise InputError("There is no log to play.", "Give log:=<bag or table>.")
    names = tuple(name.strip() for name in given["joints"].split(",")) if given["joints"] else None
    chosen = {name: given[name] or None for name in ("rate", "topic", "start", "end")}
    return open_log(Path(given["log"]).expanduser(), LogOptions(joints=names, **chosen))


def _choose_arm(robot: str, log: Log) -> Arm:
    if robot:
        return load_arm(robot)
    if log.description is None:
        raise InputError(
            f"{log.path} holds no robot_description.", "Give robot:=<preset or model file>."
        )
    return arm_from_text(log.description)


def _playable(log: Log, arm: Arm, origin: float = 0.0) -> Iterator[Sample]:
    """The log's window, timed from `origin`. A JointState cannot mark a pause: it is a gap."""
    start, end = log.options.window
    first: float | None = None
    for time, values in _timed(log, arm):
        kept = (start <= time) & (time < end) & (values[:, -1] == 0.0)
        if kept.any():
            first = float(time[kept][0]) if first is None else first
            columns = (time[kept] - first + origin, *np.hsplit(values[kept, :-1], 2))
            yield from map(Sample, *(column.tolist() for column in columns))
        if len(time) and time[-1] >= end:
            break
    if first is None:
        raise LogError(
            f"{log.path} has no timed samples of free motion from {start:g} s to {end:g} s.",
            "Check start and end, and see what `simgap inspect` says of it.",
        )


def _timed(log: Log, arm: Arm) -> Iterator[Series]:
    """Each row of values holds the positions, the efforts, and 1 while the driver is paused."""
    picker, clock = JointPicker(arm.joint_names, log.options.joints), Clock()
    for raw in log.raw(arm):
        columns = picker.columns(raw.names)
        if columns is not None and len(raw):
            paused = np.zeros(len(raw)) if raw.paused is None else raw.paused.astype(float)
            values = np.column_stack([raw.position[:, columns], raw.effort[:, columns], paused])
            yield clock.push(raw.stamp, raw.received, values)
    picker.require_match()
    yield clock.flush(2 * arm.joints + 1)


def main() -> None:
    run_node(Player)


if __name__ == "__main__":
    main()
