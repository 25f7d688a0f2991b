"""Say which pose would add most to those that the arm has been in."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.calibration.by_hand.poses import Pose
from simgap_ros.model.arm import Arm

# Where the flange points, as (outwards, left, up) seen from the base.
_TILTS = {
    "point the flange down": (0.0, 0.0, -1.0),
    "tilt the flange away from the base": (0.87, 0.0, -0.5),
    "tilt the flange to the arm's left": (0.0, 0.87, -0.5),
    "tilt the flange towards the base": (-0.87, 0.0, -0.5),
    "tilt the flange to the arm's right": (0.0, -0.87, -0.5),
}
_ENOUGH_ROLL = 1.5  # rad of the last joint


def next_pose(arm: Arm, poses: Sequence[Pose]) -> str:
    """Tilts show the centre of mass, and changes of reach tell the mass from the offsets."""
    if not poses:
        return "Lead the arm to a pose, and let go for two seconds."
    position = np.array([pose.position for pose in poses])
    flange, up = arm.flange_pose(position), -_unit(arm.gravity)
    place = flange[:, :3, 3] - arm.links[0].placement[:3, 3]
    level = place - np.outer(place @ up, up)
    outwards, axis = _unit(level), flange[:, :3, 2]
    seen = np.column_stack(
        [(axis * way).sum(axis=1) for way in (outwards, np.cross(up, outwards), up)]
    )
    tilt = min(_TILTS, key=lambda words: np.exp(4.0 * seen @ _TILTS[words]).sum())
    reach = np.linalg.norm(level, axis=1)
    where = "Come closer to the base" if reach[-1] > np.median(reach) else "Reach further out"
    roll = ", turn the last joint" * bool(np.ptp(position[:, -1]) < _ENOUGH_ROLL)
    return f"{where}, {tilt}{roll}, and let go."


def _unit(vectors: Array) -> Array:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12)
