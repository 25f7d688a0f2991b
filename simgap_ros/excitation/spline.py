"""Smooth motions from a pose back to rest there, and the files that a controller plays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import yaml
from scipy.interpolate import BSpline

from simgap_ros.arrays import Array
from simgap_ros.outputs import FileKind
from simgap_ros.simulation.motion import State

_DEGREE = 5  # joint_trajectory_controller joins points with quintics, and so plays these exactly
_HELD = 4  # control points at each end: speed, acceleration and jerk are zero there
KNOT_SPACING = 0.5  # s
SLOW_FACTOR = 5.0
_TABLE_RATE = 100.0  # Hz
_DIGITS = 9
# A trajectory that was written without the comment is known by its lead-in at rest.
TRAJECTORY = FileKind(
    "designed trajectory",
    rb"\A# simgap: a traj|\Ajoint_names: .*\npoints:\n- positions: .*\n  velocities: \[0\.0[],].*\n"
    rb"  accelerations: \[0\.0[],].*\n  time_from_start: \{sec: [15], nanosec: 0\}\n",
)
TABLE = FileKind(
    "designed motion", rb"\Atime,q1,(q\d+,)*dq1,(dq\d+,)*ddq1(,ddq\d+)*\n0\.0,.*,0\.0\n0\.01"
)


@dataclass(frozen=True, eq=False)
class SplineMotion:
    """A B-spline about `start`. It rests there before time zero and after `duration`."""

    start: Array  # (joints,) rad
    duration: float  # s
    offsets: Array  # (free control points, joints) rad
    spacing: float = KNOT_SPACING  # s, about

    @property
    def knots(self) -> Array:
        """The times between which the motion is one polynomial."""
        return _knots(self.duration, self.spacing)

    def at(self, time: Array) -> State:
        position, velocity, acceleration = (
            basis(self.duration, time, self.spacing)[:3] @ self.offsets
        )
        return State(self.start + position, velocity, acceleration)


def basis(duration: float, time: Array, spacing: float = KNOT_SPACING) -> Array:
    """What each free control point adds to position, speed, acceleration and jerk at each time."""
    knots = np.pad(_knots(duration, spacing), _DEGREE, mode="edge")
    free = np.eye(len(knots) - _DEGREE - 1)[:, _HELD:-_HELD]
    spline = BSpline(knots, free, _DEGREE)
    return np.array([spline(np.clip(time, 0.0, duration), order) for order in range(4)])


def _knots(duration: float, spacing: float) -> Array:
    return np.linspace(0.0, duration, round(duration / spacing) + 1)


def table_text(motion: SplineMotion) -> str:
    """Columns time, q1…, dq1… and ddq1…, in s and rad."""
    time = np.linspace(0.0, motion.duration, round(motion.duration * _TABLE_RATE) + 1)
    joints = range(1, len(motion.start) + 1)
    header = ["time", *(f"{name}{joint}" for name in ("q", "dq", "ddq") for joint in joints)]
    rows = (np.column_stack([time, *motion.at(time)]).round(_DIGITS) + 0.0).tolist()
    return "".join(",".join(map(str, row)) + "\n" for row in (header, *rows))


def trajectory_text(motion: SplineMotion, joint_names: Sequence[str], slower: float = 1.0) -> str:
    """One point at each knot: the controller's quintics between them are the motion itself."""
    states = np.array(motion.at(motion.knots)) / (slower ** np.arange(3))[:, None, None]
    points = []
    for time, state in zip(motion.knots * slower, states.swapaxes(0, 1), strict=True):
        positions, velocities, accelerations = (state.round(_DIGITS) + 0.0).tolist()
        # The lead-in lets the controller take up the small error of the arm's present pose.
        sec, nanosec = divmod(round((time + slower) * 1e9), 10**9)
        points.append(
            {
                "positions": positions,
                "velocities": velocities,
                "accelerations": accelerations,
                "time_from_start": {"sec": sec, "nanosec": nanosec},
            }
        )
    message = {"joint_names": list(joint_names), "points": points}
    text = yaml.safe_dump(message, sort_keys=False, default_flow_style=None, width=1000)
    return f"# simgap: a trajectory_msgs/JointTrajectory from excite\n{text}"
