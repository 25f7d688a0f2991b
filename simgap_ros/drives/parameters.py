"""The vector that is fitted, and what is believed of it beforehand.

Tracking shows each joint's figures relative to its stiffness K, and K itself only through the
links' torques. So a joint's entries are ln K, ln(D/K), ln(armature/K), ln(coulomb/K), viscous/K and
bias/K. The shared figures follow, then the nuisances: how late the controller's velocities are, how
much of the sensors' residual is real torque, and the links' errors in standard deviations.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.drives.servo import PER_JOINT, SHARED, Servo, Structure
from simgap_ros.errors import InputError
from simgap_ros.model.arm import Arm
from simgap_ros.signals.probe import torque_scales
from simgap_ros.simulation.engine import DEFAULT_ROTOR

LOGARITHMIC = 4  # of `PER_JOINT`
NUISANCES = 2  # between the figures and the links' errors
LONGEST_DELAY, LONGEST_LAG = 0.25, 0.15  # s
_FREE = (-np.inf, np.inf)
_GIVEN = 1e-4  # the relative error that a given figure is allowed

# Spreads are standard deviations, and "per N m" is of a joint's torque scale.
_STIFFNESS, _STIFFNESS_SPREAD = 10.0, np.log(6.0)  # 1/rad, per N m
_DERIVATIVE_TIME, _DAMPING_SPREAD = 0.05, np.log(3.0)  # s, damping over stiffness
_DRIVE_SPREAD = np.log(3.0)  # about the model's armature and dry friction
_LEAST_COULOMB = 0.5  # N m, where the model has none
_VISCOUS_SPREAD, _BIAS_SPREAD = 0.03, 0.01  # per N m
_DELAY_SPREAD, _LAG_SPREAD = 0.03, 0.02  # s
_MASS_SPREAD = 0.5  # kg
_MOST_INERTIA_SHARE = 0.95
_VELOCITY_LATENESS = 0.001  # s: a difference quotient at 500 Hz, or a driver's filter


@dataclass(frozen=True, eq=False)
class Known:
    """What the user knows of the controller."""

    stiffness: Array | None = None
    damping: Array | None = None
    delay: float | None = None
    feedforward: bool | None = None

    def check(self, arm: Arm) -> None:
        for name, gains in (("stiffness", self.stiffness), ("damping", self.damping)):
            if gains is not None and not (
                np.shape(gains) == (arm.joints,) and np.all((gains > 0.0) & (gains < 1e7))
            ):
                raise InputError(
                    f"The {name} is given as {np.ravel(gains).tolist()}.",
                    f"Give {arm.joints} positive numbers, from the base up.",
                )
        if self.delay is not None and not 0.0 <= self.delay <= LONGEST_DELAY:
            raise InputError(
                f"The delay is given as {self.delay:g} s.", f"Give 0 to {LONGEST_DELAY:g} seconds."
            )


def figures_of(vector: Array, joints: int) -> Array:
    """The same without the ratios: ln K, ln D, ..., viscous, bias. Leading axes are stacks."""
    figures, first = vector.copy(), vector[..., :joints]
    logarithms, size = LOGARITHMIC * joints, len(PER_JOINT) * joints
    figures[..., joints:logarithms] += np.tile(first, LOGARITHMIC - 1)
    figures[..., logarithms:size] *= np.tile(np.exp(first), len(PER_JOINT) - LOGARITHMIC)
    return figures


def figures_slope(vector: Array, joints: int) -> Array:
    """The derivative of `figures_of`."""
    slope, at = np.eye(len(vector)), np.arange(joints, len(PER_JOINT) * joints)
    linear = at[at >= LOGARITHMIC * joints]
    slope[at, at % joints] = 1.0
    slope[linear, linear] = stiffness = np.exp(vector[linear % joints])
    slope[linear, linear % joints] = stiffness * vector[linear]
    return slope


def bounds(joints: int, link_errors: int) -> tuple[Array, Array]:
    """The least and the most of each entry."""
    own = np.repeat([_FREE] * LOGARITHMIC + [(0.0, np.inf), _FREE], joints, axis=0)
    shared = [(0.0, LONGEST_DELAY), (0.0, LONGEST_LAG), _FREE, (0.0, _MOST_INERTIA_SHARE)]
    lower, upper = np.vstack([own, shared, _FREE, (0.0, 1.0), *[_FREE] * link_errors]).T
    return lower, upper


def lag_as_delay(vector: Array, joints: int) -> Array:
    moved, delay = vector.copy(), len(PER_JOINT) * joints
    moved[delay : delay + 2] = min(vector[delay] + vector[delay + 1], LONGEST_DELAY), 0.0
    return moved


def servo_of(figures: Array, joints: int, structure: Structure) -> Servo:
    own = figures[: len(PER_JOINT) * joints].reshape(-1, joints)
    delay, lag, mass, share = figures[own.size : own.size + len(SHARED)].tolist()
    stiffness, damping, armature, coulomb = np.exp(own[:LOGARITHMIC])
    viscous, bias = own[LOGARITHMIC:]
    shared = delay, lag, mass, share * structure.inertia_feedforward
    return Servo(stiffness, damping, armature, coulomb, viscous, bias, *shared, structure)


@dataclass(frozen=True, eq=False)
class Prior:
    """whitening·(figures − mean) is standard normal. The bounds hold for the fitted vector."""

    mean: Array
    whitening: Array
    lower: Array
    upper: Array
    start: Array

    @classmethod
    def of(cls, arm: Arm, known: Known, link_errors: int) -> Prior:
        n, scale = arm.joints, torque_scales(arm)
        stiffness = _STIFFNESS * scale if known.stiffness is None else known.stiffness
        own = np.zeros((len(PER_JOINT), n))
        own[:LOGARITHMIC] = np.log(
            [
                stiffness,
                _DERIVATIVE_TIME * stiffness if known.damping is None else known.damping,
                np.maximum(arm.drives("armature"), 2.0 * DEFAULT_ROTOR),
                np.maximum(arm.drives("coulomb"), _LEAST_COULOMB),
            ]
        )
        spreads = np.broadcast_arrays(
            _STIFFNESS_SPREAD if known.stiffness is None else _GIVEN,
            _DAMPING_SPREAD if known.damping is None else _GIVEN,
            _DRIVE_SPREAD,
            _DRIVE_SPREAD,
            _VISCOUS_SPREAD * scale,
            _BIAS_SPREAD * scale,
        )
        delay = _DELAY_SPREAD * (1.0 if known.delay is None else _GIVEN)
        mean = np.r_[own.ravel(), known.delay or 0.0, 0.0, 0.0, 0.5, 0.0, 0.5, [0.0] * link_errors]
        common = delay, _LAG_SPREAD, _MASS_SPREAD, 0.5, _VELOCITY_LATENESS, 0.5
        spread = np.r_[np.ravel(spreads), common, [1.0] * link_errors]
        whitening = np.diag(1.0 / spread)
        if known.damping is None:  # damping is tuned to the stiffness, whatever that is
            whitening[n + np.arange(n), np.arange(n)] = -1.0 / _DAMPING_SPREAD
        start = mean.copy()
        start[n : LOGARITHMIC * n] -= np.tile(own[0], LOGARITHMIC - 1)
        return cls(mean, whitening, *bounds(n, link_errors), start)

    def without_lag(self, joints: int) -> Prior:
        whitening = self.whitening.copy()
        whitening[len(PER_JOINT) * joints + 1] /= _GIVEN
        return replace(self, whitening=whitening)
