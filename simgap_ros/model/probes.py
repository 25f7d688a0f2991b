"""States all over the workspace, on which two twins' torques are compared."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model.arm import Arm
from simgap_ros.model.regressor import regressor

_PROBES = 64
BRISK_SPEED = 1.0  # rad/s, standard deviation
BRISK_ACCELERATION = 3.0  # rad/s², likewise


def probe_states(arm: Arm, speed: float, acceleration: float) -> Array:
    """Fixed positions, velocities and accelerations, of shape (3, probes, joints)."""
    rng, shape = np.random.default_rng(0), (_PROBES, arm.joints)
    lower, upper = (np.clip(arm.drives(end), -2 * np.pi, 2 * np.pi) for end in ("lower", "upper"))
    position = rng.uniform(lower, upper, shape)
    return np.array([position, rng.normal(0.0, speed, shape), rng.normal(0.0, acceleration, shape)])


@lru_cache(maxsize=8)
def probe_regressor(
    arm: Arm, speed: float = BRISK_SPEED, acceleration: float = BRISK_ACCELERATION
) -> Array:
    matrix = regressor(arm, *probe_states(arm, speed, acceleration))
    matrix.flags.writeable = False
    return matrix


def probe_gram(arm: Arm, scales: Array | float = 1.0) -> Array:
    """G = mean over probes of Yᵀ diag(scales)⁻² Y, so that xᵀGx is a mean squared scaled torque."""
    scaled = probe_regressor(arm) / np.reshape(scales, (-1, 1))
    stacked = scaled.reshape(-1, arm.layout.size)
    return stacked.T @ stacked / _PROBES


def torque_size(arm: Arm, difference: Array) -> float:
    """The RMS torque (N m) of a difference of coefficients in brisk motion, on the worst joint."""
    return float(np.sqrt(np.mean((probe_regressor(arm) @ difference) ** 2, axis=0)).max())
