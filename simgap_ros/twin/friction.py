"""A joint's friction as one figure, and by how much a calibration has changed it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model.layout import JOINT_TERMS, Layout
from simgap_ros.model.regressor import friction_terms
from simgap_ros.twin.priors import Z_95
from simgap_ros.twin.result import Calibration, Interval

FRICTION_SPEED = 0.5  # rad/s. The friction terms trade off, but their sum at a usual speed is known


@dataclass(frozen=True)
class JointChange:
    """In N m, against the commissioned arm. Friction is that at `FRICTION_SPEED`."""

    joint: int  # from 1
    friction: float
    friction_change: float
    friction_change_interval: Interval  # 95 %
    offset_change: float  # of its torque sensor

    def __str__(self) -> str:
        change = self.friction_change
        reach = self.friction_change_interval[1] - self.friction_change
        text = (
            f"joint {self.joint}: friction from {self.friction - change:.2f} to "
            f"{self.friction:.2f} N m at {FRICTION_SPEED:g} rad/s "
            f"({change:+.2f} ± {max(reach, 0.01):.2f})"
        )
        return text + f", offset {self.offset_change:+.2f} N m" * (abs(self.offset_change) >= 0.005)


def friction_matrix(layout: Layout, speed: Array | float = FRICTION_SPEED) -> Array:
    """F, (joints, coefficients): F · coefficients is each joint's friction in N m at `speed`."""
    matrix = np.zeros((layout.joints, layout.size))
    for name, term in zip(JOINT_TERMS, friction_terms(np.asarray(speed)), strict=True):
        matrix[np.arange(layout.joints), layout.term(name)] = 0.0 if name == "offset" else term
    return matrix


def joint_changes(calibration: Calibration) -> list[JointChange]:
    """For each joint in the support: wᵀθ in N m, its change, and that change ± 1.96·√(wᵀΣw)."""
    twin, changes = calibration.twin, []
    offsets = twin.change[twin.arm.layout.term("offset")].tolist()
    for index, weights in enumerate(friction_matrix(twin.arm.layout)):
        if f"joint{index + 1}" in twin.support:
            now, gain = float(weights @ twin.coefficients), float(weights @ twin.change)
            reach = Z_95 * max(float(weights @ calibration.covariance @ weights), 0.0) ** 0.5
            interval = (gain - reach, gain + reach)
            changes.append(JointChange(index + 1, now, gain, interval, offsets[index]))
    return changes
