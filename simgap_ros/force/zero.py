"""A force sensor's zero, and how far its external torques may be off."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.force.compensation import Compensation
from simgap_ros.force.external import PRESLIDING
from simgap_ros.model.arm import Arm
from simgap_ros.noise.process import misfit_correlation, stiction_loading
from simgap_ros.signals.cells import stillness_at

_STICTION_LEFT = 0.3  # of a slow joint's stiction, once the side that it came from is allowed for
_PLAIN = 3.0  # standard deviations


@dataclass(frozen=True, eq=False)
class Posture:
    """Where the arm is and how it moves."""

    state: Array  # (3, joints): rad, rad/s and rad/s²
    windup: Array  # from −1 to 1: the side that each joint came from, as far as it is known
    regressor: Array  # (joints, coefficients)

    def stiction(self, compensation: Compensation) -> Array:
        """(N m)² of friction that the twin cannot know."""
        share = 1.0 - (1.0 - _STICTION_LEFT) * np.abs(self.windup)
        loading = stiction_loading(stillness_at(self.state[1]))
        return (share * loading * compensation.stiction) ** 2


@dataclass(frozen=True, eq=False)
class Tare:
    torque: Array  # N m that count as none
    posture: Posture
    holds_load: bool = True  # the present load was on already, so its error is in the tare

    def after(self, arm: Arm, old: Compensation, new: Compensation) -> Tare:
        """What the same tare would have been against another twin, so that nothing counts twice.

        A new load came after the tare, unless the tare plainly held its weight.
        """
        regressor = self.posture.regressor
        torque = self.torque + regressor @ (new.bare.mean - old.bare.mean)
        if not (weight := _of_load(arm, regressor) @ (new.load.mean - old.load.mean)).any():
            return replace(self, torque=torque)
        usual = np.diag(new.variance + self.posture.stiction(new))
        weighted = np.linalg.solve(new.bare.mapped(regressor).covariance + usual, weight)
        held = bool(-weighted @ (2.0 * torque + weight) > _PLAIN**2)
        return Tare(torque + held * weight, self.posture, held)


def errors(
    arm: Arm, compensation: Compensation, now: Posture, tare: Tare | None
) -> tuple[Array, Array]:
    """The `variance` and the `doubt` of a `WrenchFit`, vibration aside.

    They are the noise with the stiction, and Y·C·Yᵀ. A tare at Y₀ leaves (Y − Y₀)·C·(Y − Y₀)ᵀ, and
    of the misfit and the stiction only what has changed since.
    """
    variance, stiction = compensation.variance, now.stiction(compensation)
    of_arm = of_load = now.regressor
    if tare is not None:
        moved = now.state[0] - tare.posture.state[0]
        alike = misfit_correlation(np.hypot.reduce(moved))
        variance = variance + (1.0 - 2.0 * alike) * compensation.misfit**2
        slipped = np.minimum(np.abs(moved) / PRESLIDING, 1.0)
        stiction = slipped * (stiction + tare.posture.stiction(compensation))
        of_arm = now.regressor - tare.posture.regressor
        of_load = of_arm if tare.holds_load else of_load
    doubt = compensation.load.mapped(_of_load(arm, of_load)).covariance
    return variance + stiction, doubt + compensation.bare.mapped(of_arm).covariance


def _of_load(arm: Arm, regressor: Array) -> Array:
    return regressor[:, arm.layout.link(-1)] @ arm.flange_to_link
