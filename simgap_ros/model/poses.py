"""Homogeneous transforms. Written out because importing SciPy's rotations slows every start."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from simgap_ros.arrays import Array


def pose(translation: ArrayLike = (0.0, 0.0, 0.0), rotation: ArrayLike | None = None) -> Array:
    """The 4×4 pose with this translation (m) and 3×3 rotation."""
    matrix = np.eye(4)
    matrix[:3, 3] = translation
    if rotation is not None:
        matrix[:3, :3] = rotation
    return matrix


def axis_rotation(axis: ArrayLike, angle: ArrayLike) -> Array:
    """R = I + sin θ [a]× + (1 − cos θ)[a]×², for a unit axis a; angles (...) give (..., 3, 3)."""
    x, y, z = np.asarray(axis, dtype=float).tolist()
    cross = np.array([[0.0, -z, y], [z, 0.0, -x], [-y, x, 0.0]])
    angles = np.asarray(angle, dtype=float)[..., None, None]
    return np.eye(3) + np.sin(angles) * cross + (1.0 - np.cos(angles)) * (cross @ cross)


def rpy_rotation(rpy: ArrayLike) -> Array:
    """R = Rz(yaw) Ry(pitch) Rx(roll), for URDF's fixed-axis angles in rad."""
    roll, pitch, yaw = np.asarray(rpy, dtype=float)
    x, y, z = np.eye(3)
    return axis_rotation(z, yaw) @ axis_rotation(y, pitch) @ axis_rotation(x, roll)


def rotation_rpy(rotation: Array) -> Array:
    """The inverse of `rpy_rotation`, exact at a pitch of ±90° too."""
    yaw = np.arctan2(rotation[1, 0], rotation[0, 0])
    rest = axis_rotation((0.0, 0.0, 1.0), -yaw) @ rotation
    return np.array([np.arctan2(-rest[1, 2], rest[1, 1]), np.arctan2(-rest[2, 0], rest[0, 0]), yaw])


def quaternion_rotation(quaternion: Array) -> Array:
    """R = I + 2w[v]× + 2[v]×², for a quaternion (w, v), which is normalised first."""
    w, x, y, z = quaternion / np.linalg.norm(quaternion)
    cross = np.array([[0.0, -z, y], [z, 0.0, -x], [-y, x, 0.0]])
    return np.eye(3) + 2.0 * w * cross + 2.0 * cross @ cross


def rotation_quaternion(rotation: Array) -> Array:
    """The unit quaternion (w, x, y, z) of a rotation matrix."""
    trace, skew = np.trace(rotation), rotation - rotation.T
    outer = np.empty((4, 4))  # four times the quaternion's outer product with itself
    outer[0, 0] = 1.0 + trace
    outer[0, 1:] = outer[1:, 0] = skew[2, 1], skew[0, 2], skew[1, 0]
    outer[1:, 1:] = rotation + rotation.T + (1.0 - trace) * np.eye(3)
    column = outer[np.argmax(np.diag(outer))]
    return column / np.linalg.norm(column)
