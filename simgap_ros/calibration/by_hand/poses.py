"""Find the poses in which the arm has been let go, in a stream of rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from simgap_ros.arrays import Array
from simgap_ros.logs.loading import SEGMENTS_PER_LOG
from simgap_ros.model.arm import Arm
from simgap_ros.model.regressor import regressor
from simgap_ros.noise.process import windup_after
from simgap_ros.signals.rows import ROW_PERIOD, Rows, join_rows

POSES_WANTED = 12
FEWEST_POSES = 3  # that show more than a rest at the start and one at the end
_STEADY_ROWS = 14
POSE_TIME = _STEADY_ROWS * ROW_PERIOD  # s for which a pose must be steady
_CREEP = 0.005  # rad that a joint may move meanwhile
_WAVER = 0.08  # N m RMS; a hand cannot hold its force so still, but a resting sensor does
_NOISY = 2.0  # times the noise from row to row, where that is more
_SAME_REST = 0.05  # rad in joint space
_SAME_POSE = 0.2  # rad, within which the model's error is much the same
_MOST_POSES = 200  # the latest are kept


@dataclass(frozen=True, eq=False)
class Pose:
    time: float  # s, when it was last steady
    log: int  # each has sensor offsets of its own
    position: Array  # rad
    torque: Array  # N m
    side: Array  # from −1 to 1: the way that each joint last moved, which its friction keeps


class PoseFinder:
    """Rows in, poses out. Gaps and pauses may lie between them, and batching changes nothing.

    A rest gives the last stretch in which the torques were steady, since a hand lets go late.
    """

    def __init__(self) -> None:
        self.poses: list[Pose] = []
        self._tail: Rows | None = None
        self._side: Array | None = None

    def add(self, rows: Rows) -> None:
        if not len(rows):
            return
        held = rows[:1] if self._tail is None else self._tail
        sides = self._sides(held.position[-1], rows)
        rows = rows if self._tail is None else join_rows([held, rows])
        self._tail = rows[1 - _STEADY_ROWS :]
        if len(rows) < _STEADY_ROWS:
            return
        position, torque, segment = (
            sliding_window_view(values, _STEADY_ROWS, axis=0)
            for values in (rows.position, rows.torque, rows.segment)
        )
        noise = np.diff(torque).std(axis=2) / np.sqrt(2.0)
        calm = torque.std(axis=2) <= np.maximum(_WAVER, _NOISY * noise)
        steady = (calm & (np.ptp(position, axis=2) < _CREEP)).all(axis=1)
        steady &= segment[:, 0] == segment[:, -1]
        for index in np.flatnonzero(steady & ~np.append(steady[1:], False)):
            last = index - len(steady)
            log = int(rows.segment[last] // SEGMENTS_PER_LOG)
            middle = np.median(position[index], axis=1), np.median(torque[index], axis=1)
            self._keep(Pose(float(rows.time[last]), log, *middle, sides[last]))

    def _sides(self, before: Array, rows: Rows) -> Array:
        """Across a gap, a joint is taken to have gone straight to where it is."""
        sides = np.diff(rows.position, axis=0, prepend=before[None])
        side = np.zeros_like(before) if self._side is None else self._side
        for stride in sides:
            stride[:] = side = windup_after(side, stride)
        self._side = side
        return sides

    def _keep(self, pose: Pose) -> None:
        if self.poses:
            last = self.poses[-1]
            if last.log == pose.log and np.linalg.norm(last.position - pose.position) < _SAME_REST:
                self.poses.pop()
        self.poses = [*self.poses[1 - _MOST_POSES :], pose]


def poses_in(rows: Rows) -> list[Pose]:
    finder = PoseFinder()
    finder.add(rows)
    return finder.poses


def shares(poses: Sequence[Pose]) -> Array:
    """What each pose counts for: one that is visited n times counts 1/n each time."""
    position = np.array([pose.position for pose in poses]).reshape(len(poses), -1 if poses else 0)
    near = np.linalg.norm(position[:, None] - position, axis=2) < _SAME_POSE
    return 1.0 / near.sum(axis=1)


def distinct(poses: Sequence[Pose]) -> int:
    return round(shares(poses).sum())


def pose_rows(arm: Arm, poses: Sequence[Pose]) -> Rows:
    """One row for each pose, with Coulomb friction on the side that each joint came from."""
    time, log, position, torque, side = (
        np.array(values) for values in zip(*(vars(pose).values() for pose in poses), strict=True)
    )
    still = np.zeros_like(position)
    matrix = regressor(arm, position, still, still)
    matrix[:, np.arange(arm.joints), arm.layout.term("coulomb")] = side
    segment = log * SEGMENTS_PER_LOG + np.arange(len(poses))
    return Rows(time, time, segment, matrix, torque, position, still, still, still + 1.0, still)
