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
    """Rotation about a unit `axis`; an array of angles gives a stack of matrices."""
    cross = np.cross(np.eye(3), np.asarray(axis, dtype=float))
    angles = np.asarray(angle, dtype=float)[..., None, None]
    return np.eye(3) + np.sin(angles) * cross + (1.0 - np.cos(angles)) * (cross @ cross)


def rpy_rotation(rpy: ArrayLike) -> Array:
    """URDF's fixed-axis roll, pitch and yaw as a rotation matrix."""
    roll, pitch, yaw = np.asarray(rpy, dtype=float)
    x, y, z = np.eye(3)
    return axis_rotation(z, yaw) @ axis_rotation(y, pitch) @ axis_rotation(x, roll)
