"""Count the poses of a live stream, and say what is still missing."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from simgap_ros.calibration.by_hand.advice import next_pose
from simgap_ros.calibration.by_hand.guiding import free_of_hands
from simgap_ros.calibration.by_hand.poses import POSES_WANTED, Pose, PoseFinder, distinct
from simgap_ros.model.arm import Arm
from simgap_ros.signals.builder import RowBuilder
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.rows import Rows, join_rows, no_rows
from simgap_ros.signals.samples import Samples, join_samples
from simgap_ros.twin.twin import ENOUGH_MOTION

_PERIOD = 0.25  # s between looks, counted from time zero so that batching changes nothing
_JUDGED = 1.5  # s of motion that are judged together
_UNSEEN = 0.5  # s of motion, with less of which the arm came to its pose in a gap or a pause
_MOVED = 0.1  # rad in joint space
_PATIENCE = 30.0  # s without a new pose, after which the owner seems to have stopped


class PoseCollector:
    """Samples in. It builds its own rows, so that it works whatever a monitor is doing."""

    def __init__(self, arm: Arm, conditioning: Conditioning) -> None:
        self._arm = arm
        # A hand makes any motion seem late or early.
        self.conditioning = replace(conditioning, torque_delay=0.0, torque_lag=0.0)
        self._builder, self._finder = RowBuilder(arm, self.conditioning), PoseFinder()
        self._held: list[Samples] = []
        self._start: Samples | None = None
        self._motion: Rows = no_rows(arm.joints)  # not yet judged
        self._seen_motion = self._own_motion = self._counted_at = self._time = 0.0  # s
        self.count = 0  # of distinct poses that the arm has been brought to
        self.by_hand = False  # it is being guided, and has not moved by itself since

    @property
    def poses(self) -> list[Pose]:
        return self._finder.poses

    @property
    def is_idle(self) -> bool:
        return self._time - self._counted_at > _PATIENCE

    @property
    def is_complete(self) -> bool:
        """With all the poses, or with half of them once no more are coming."""
        return self.count >= (POSES_WANTED // 2 if self.is_idle else POSES_WANTED)

    @property
    def hint(self) -> str:
        return f"{self.count} of {POSES_WANTED} poses. {next_pose(self._arm, self.poses)}"

    def reads_like(self, other: Conditioning) -> bool:
        """Whether its poses have the other's sign and units."""
        return replace(other, torque_delay=0.0, torque_lag=0.0) == self.conditioning

    def add(self, samples: Samples) -> None:
        if self._start is None:
            self._start, self._counted_at = samples[:1], float(samples.time[0])
        self._held.append(samples)
        due = samples.time[-1] // _PERIOD * _PERIOD
        if self._held[0].time[0] < due:
            held = join_samples(self._held)
            self._held, self._time = [held.between(due, np.inf)], float(due)
            self._look(self._builder.push(held.between(-np.inf, due)))

    def _look(self, rows: Rows) -> None:
        assert self._start is not None
        self._finder.add(rows)
        if rows.moving.any():
            self._motion = join_rows([self._motion, rows[rows.moving]])
            self._seen_motion += rows.motion_time
        start = self._start.position[0] * self.conditioning.position_scale
        reached = [pose for pose in self.poses if np.linalg.norm(pose.position - start) > _MOVED]
        unseen = bool(reached) and self._seen_motion < _UNSEEN
        # Across gaps, the first that is seen of the arm may be a pose that it was led to.
        count = distinct(self.poses if unseen else reached)
        if count > self.count:
            self.by_hand |= unseen
            self.count, self._counted_at = count, self._time
        if self._motion.motion_time >= _JUDGED:
            guided = free_of_hands(self._arm, self._motion)[1]
            self._own_motion = 0.0 if guided else self._own_motion + self._motion.motion_time
            self.by_hand = guided or (self.by_hand and self._own_motion < ENOUGH_MOTION)
            self._motion = self._motion[:0]
