"""How far a baseline can be trusted away from the motion that it saw."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.calibration.by_hand.advice import next_pose
from simgap_ros.calibration.by_hand.poses import POSES_WANTED, Pose, distinct
from simgap_ros.calibration.commissioning.dense import DenseFit
from simgap_ros.model.arm import Arm
from simgap_ros.model.probes import probe_regressor
from simgap_ros.signals.rows import ROW_PERIOD, Rows
from simgap_ros.twin.twin import ENOUGH_MOTION

_PROBE_SPEED = 0.5  # rad/s
_PROBE_ACCELERATION = 1.0  # rad/s²
_ENOUGH_SWING = 0.5  # rad
_ENOUGH_EACH_WAY = 0.25  # s


def workspace_uncertainty(arm: Arm, covariance: Array) -> Array:
    """Each joint's RMS torque uncertainty (N m) over the whole workspace, at moderate speed."""
    probes = workspace_regressor(arm)
    return np.sqrt(np.sum((probes @ covariance) * probes, axis=2).mean(axis=0))


def coverage_notes(arm: Arm, rows: Rows, fit: DenseFit) -> list[str]:
    spread = np.hypot(workspace_uncertainty(arm, fit.covariance), fit.noise.misfit)
    elsewhere = max(spread.max(), fit.held_out.max())
    if fit.motion_time < ENOUGH_MOTION:
        if np.ptp(rows.position, axis=0).max() < _ENOUGH_SWING:
            cause = "The arm hardly moved, so the baseline holds for this pose only"
        else:
            cause = (
                f"The arm moved for only {fit.motion_time:.1f} s, and {ENOUGH_MOTION:g} s are "
                "needed to learn its noise, so the baseline holds for this path only"
            )
        return [
            f"{cause} (elsewhere to about {elsewhere:.1f} N m). It is provisional: a monitor "
            "learns it again once the arm has moved freely, every joint both ways if it can."
        ]
    notes = [
        f"The baseline predicts held-out motion to {fit.held_out.max():.2f} N m RMS on the worst "
        f"joint, and the rest of the workspace to about {elsewhere:.2f} N m."
    ]
    if idle := idle_joints(rows):
        notes.append(f"To improve it, swing joint {', '.join(map(str, idle))} further, both ways.")
    return notes


def pose_notes(arm: Arm, poses: Sequence[Pose], scatter: Array) -> list[str]:
    count = distinct(poses)
    notes = [
        f"It rests on {count} still poses, which scatter by up to {scatter.max():.2f} N m. That "
        "serves for weighing. Inertia and friction in motion are not measured: a monitor learns "
        "them once the arm has moved by itself."
    ]
    if count < POSES_WANTED:
        notes.append(f"{POSES_WANTED} poses are better. {next_pose(arm, poses)}")
    return notes


def idle_joints(rows: Rows) -> list[int]:
    """Joints, from 1, that moved too little or only one way."""
    cramped = np.flatnonzero(np.ptp(rows.position, axis=0) < _ENOUGH_SWING).tolist()
    return [joint + 1 for joint in sorted({*cramped, *one_way_joints(rows)})]


def one_way_joints(rows: Rows) -> list[int]:
    """Joints, from 0, whose friction the rows cannot tell from an offset."""
    each_way = [np.sum(rows.sliding & (way * rows.velocity > 0), axis=0) for way in (1, -1)]
    return [int(j) for j in np.flatnonzero(np.minimum(*each_way) * ROW_PERIOD < _ENOUGH_EACH_WAY)]


def workspace_regressor(arm: Arm) -> Array:
    return probe_regressor(arm, _PROBE_SPEED, _PROBE_ACCELERATION)
