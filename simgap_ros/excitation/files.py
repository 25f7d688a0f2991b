"""A designed motion as a table, and as the YAML of a trajectory_msgs/JointTrajectory."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import yaml

from simgap_ros.excitation.spline import SplineMotion

SLOW_FACTOR = 5.0
_TABLE_RATE = 100.0  # Hz
_DIGITS = 9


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
    return yaml.safe_dump(message, sort_keys=False, default_flow_style=None, width=1000)
