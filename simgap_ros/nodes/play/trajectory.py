"""A motion as joint_trajectory_controller plays it: quintics from point to point. No ROS."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from scipy.interpolate import BPoly

from simgap_ros.arrays import Array
from simgap_ros.errors import InputError, RefusedError
from simgap_ros.model.arm import Drive
from simgap_ros.text import decode_text

APPROACH_SPEED = 0.2  # rad/s, at its peak
MOST_ACCELERATION = 10.0  # rad/s², Franka's limit; no URDF gives one
_QUINTIC_PEAK = 1.875  # a rest-to-rest quintic's top speed over its mean
_SHORTEST_APPROACH, _LEAD_IN, _PAUSE = 2.0, 0.5, 1.0  # s; the pause is at the motion's start
_BRAKING, _SHORTEST_STOP = 2.0, 0.3  # rad/s² on average, and s
_AT_REST = 1e-6  # rad/s and rad/s², for rounding in a file
_CHECKS = 20  # instants in each segment
_LARGEST_FILE = 1_000_000  # bytes; a minute of motion takes 50 kB
_FIELDS = ("positions", "velocities", "accelerations")
_FROM_EXCITE = "Give the .yaml file that `simgap excite` wrote."


@dataclass(frozen=True, eq=False)
class Trajectory:
    names: tuple[str, ...]
    time: Array  # (points,) s, rising
    states: Array  # (points, 3, joints): rad, rad/s and rad/s²

    @property
    def duration(self) -> float:
        return float(self.time[-1] - self.time[0])

    def at(self, time: Array | float, derivative: int = 0) -> Array:
        """It rests before the first point and after the last."""
        return np.asarray(self._curve(np.clip(time, self.time[0], self.time[-1]), derivative))

    def extremes(self, derivative: int) -> tuple[Array, Array]:
        """Each joint's least and greatest value, between the points too."""
        values = self.at(np.linspace(self.time[:-1], self.time[1:], _CHECKS).ravel(), derivative)
        return values.min(axis=0), values.max(axis=0)

    def peak(self, derivative: int) -> Array:
        return np.asarray(np.abs(self.extremes(derivative)).max(axis=0))

    def scaled(self, speed: float) -> Trajectory:
        """The same path, q(speed · t)."""
        factors = speed ** np.arange(3)[:, None]
        return replace(self, time=self.time / speed, states=self.states * factors)

    def approached_from(self, pose: Array) -> Trajectory:
        """With a straight line in joint space from rest at `pose` to its start, and a pause."""
        distance = float(np.abs(self.states[0, 0] - pose).max())
        arrival = _LEAD_IN + max(_QUINTIC_PEAK * distance / APPROACH_SPEED, _SHORTEST_APPROACH)
        time = np.r_[_LEAD_IN, arrival, self.time - self.time[0] + arrival + _PAUSE]
        return Trajectory(self.names, time, np.r_[_resting(pose), self.states[:1], self.states])

    def check(self, drives: Sequence[Drive]) -> None:
        """Raises `RefusedError` if it passes a joint's limits."""
        figures = (*self.extremes(0), self.peak(1), self.peak(2))
        for name, drive, low, high, speed, push in zip(self.names, drives, *figures, strict=True):
            if low < drive.lower or high > drive.upper:
                raise RefusedError(
                    f"The motion takes {name} from {low:.3f} to {high:.3f} rad, beyond its limits "
                    f"of {drive.lower:.3f} and {drive.upper:.3f} rad.",
                    "Design it for this arm with `simgap excite`.",
                )
            if speed > drive.speed_limit or push > MOST_ACCELERATION:
                raise RefusedError(
                    f"The motion takes {name} to {speed:.2f} rad/s and {push:.1f} rad/s², beyond "
                    f"its limits of {drive.speed_limit:g} rad/s and {MOST_ACCELERATION:g} rad/s².",
                    "Give a lower --speed.",
                )

    @cached_property
    def _curve(self) -> BPoly:
        return BPoly.from_derivatives(self.time, self.states)


def stop_from(
    names: tuple[str, ...], position: Array, velocity: Array, drives: Sequence[Drive]
) -> Trajectory:
    """Rest at q + v T / 2 after T s: from there the controller's quintic never turns back."""
    time = max(float(np.abs(velocity).max()) / _BRAKING, _SHORTEST_STOP)
    lower, upper = np.transpose([(drive.lower, drive.upper) for drive in drives])
    rest = np.clip(position + velocity * time / 2.0, lower, upper)
    return Trajectory(names, np.array([time]), _resting(rest))


def _resting(pose: Array) -> Array:
    return np.array([[pose, 0.0 * pose, 0.0 * pose]])


def read_trajectory(path: Path) -> Trajectory:
    """A `JointTrajectory` in YAML that goes from rest to rest, with all three derivatives."""
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", _FROM_EXCITE) from error
    if len(content) > _LARGEST_FILE:
        raise InputError(f"{path} is larger than {_LARGEST_FILE // 10**6} MB.", _FROM_EXCITE)
    try:
        # Every value stays text, since YAML 1.1 would not take 1e-05 for a number.
        motion = _trajectory(yaml.load(decode_text(content), yaml.BaseLoader))
    except (yaml.YAMLError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is no JointTrajectory with joint_names, and with positions, velocities, "
            "accelerations and a rising time_from_start at each of its points.",
            _FROM_EXCITE,
        ) from error
    if np.abs(motion.states[[0, -1], 1:]).max() > _AT_REST:
        raise InputError(f"The motion in {path} does not start and end at rest.", _FROM_EXCITE)
    motion.states[[0, -1], 1:] = 0.0  # the controller refuses any speed at the end
    return motion


def _trajectory(message: Any) -> Trajectory:
    names, points = tuple(message["joint_names"]), message["points"]
    spans = [point["time_from_start"] for point in points]
    time = np.array([int(span["sec"]) + int(span["nanosec"]) * 1e-9 for span in spans])
    states = np.array([[[*map(float, point[key])] for key in _FIELDS] for point in points])
    named = len({name for name in names if isinstance(name, str)})
    if states.shape[1:] != (3, named) or named != len(names) or not named or len(time) < 2:
        raise ValueError("the points do not fit the names")
    if not (np.isfinite(states).all() and (np.diff(time) > 0.0).all()):
        raise ValueError("a value is not finite, or time does not rise")
    return Trajectory(names, time, states)
