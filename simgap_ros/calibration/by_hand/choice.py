"""Whether data are fitted by their motion or by their still poses."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from simgap_ros.calibration.by_hand.guiding import free_of_hands
from simgap_ros.calibration.by_hand.poses import (
    FEWEST_POSES,
    POSES_WANTED,
    Pose,
    PoseFinder,
    distinct,
    poses_in,
)
from simgap_ros.calibration.errors import GuidedError
from simgap_ros.logs.loading import load_rows
from simgap_ros.logs.log import Log
from simgap_ros.model.arm import Arm
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.diagnosis import COMPENSATED
from simgap_ros.signals.rows import ROW_PERIOD, Rows
from simgap_ros.twin.twin import ENOUGH_MOTION

_OF_MOTION = ("The motion is timed", COMPENSATED, "To bound the memory")


class Usable(NamedTuple):
    rows: Rows  # without any motion in a hand
    poses: Sequence[Pose]  # to fit in their place, unless there are none
    notes: tuple[str, ...] = ()
    guided: bool = False  # so that nothing but the poses is left

    def motion(self) -> Rows:
        """The rows, for a fit that cannot work from poses."""
        if self.guided:
            raise GuidedError(
                "A hand is guiding the arm, and still poses cannot show which part has changed.",
                "Weigh the load with simgap weigh, or record the arm while it moves by itself.",
            )
        return self.rows

    def scaled(self, factor: float) -> Usable:
        """With all torques multiplied."""
        poses = [replace(pose, torque=factor * pose.torque) for pose in self.poses]
        return self._replace(rows=replace(self.rows, torque=factor * self.rows.torque), poses=poses)


class Loaded(NamedTuple):
    usable: Usable
    conditioning: Conditioning
    warnings: tuple[str, ...]


def load_usable(
    logs: Sequence[Log],
    arm: Arm,
    expected: Conditioning | None = None,
    progress: Callable[[float], None] | None = None,
) -> Loaded:
    """As `load_rows`, with every pose of a log that is too long to keep whole."""
    finder = PoseFinder()
    rows, conditioning, warnings = load_rows(logs, arm, expected, progress, watch=finder.add)
    found = usable(arm, rows, finder.poses)
    return Loaded(found, conditioning, without_timing(warnings) if found.poses else warnings)


def without_timing(remarks: Sequence[str]) -> tuple[str, ...]:
    """A hand passes for a wrong clock or a delay, and neither matters to a still pose."""
    return tuple(text for text in remarks if not any(words in text for words in _OF_MOTION))


def usable(arm: Arm, rows: Rows, poses: Sequence[Pose] | None = None) -> Usable:
    """Free motion shows more than poses do, if there is enough. `poses` default to the rows'."""
    free, guided = free_of_hands(arm, rows)
    kept = rows if free.all() else rows[free]
    if kept.motion_time < ENOUGH_MOTION:
        poses = poses_in(rows) if poses is None else poses
        if distinct(poses) >= FEWEST_POSES:
            return Usable(kept, poses, guided=guided)
        if guided:
            raise GuidedError(
                f"A hand is guiding the arm, and lets go in {distinct(poses) or 'none'} of its "
                "poses. The hand's force would pass for the arm's own.",
                f"Let go for two seconds in each of about {POSES_WANTED} poses.",
            )
    seconds = (rows.moving & ~free).sum() * ROW_PERIOD
    note = f"{seconds:.0f} s in which a hand seems to be guiding the arm are left out."
    return Usable(kept, (), (note,) * (not free.all()))
