"""An arm's drives under a joint-space PD controller."""

from __future__ import annotations

from dataclasses import dataclass, replace

from simgap_ros.arrays import Array
from simgap_ros.model.arm import Arm
from simgap_ros.simulation.engine import Drives

PER_JOINT = ("stiffness", "damping", "armature", "coulomb", "viscous", "bias")
SHARED = ("delay", "lag", "uncompensated_mass", "inertia_share")
UNITS = {
    "stiffness": "N m/rad",
    "damping": "N m s/rad",
    "armature": "kg m²",
    "coulomb": "N m",
    "viscous": "N m s/rad",
    "bias": "N m",
    "delay": "s",
    "lag": "s",
    "uncompensated_mass": "kg",
    "inertia_share": "",
    "latency": "s",
}


@dataclass(frozen=True)
class Structure:
    """The controller's choices that are no figures."""

    feedforward: bool = True  # it damps the error in velocity, and not the velocity itself
    gravity_compensation: bool = True
    inertia_feedforward: bool = False  # it adds a share of the torque that the motion needs
    double_lag: bool = False  # the lag is two equal ones in a row: a critically damped filter
    held: bool = False  # a slow log's targets stand until its next sample
    torque_limits: bool = True  # those of the model hold


@dataclass(frozen=True, eq=False)
class Servo:
    """K·(u − q) + D·(u̇ − q̇) + gravity = links + armature·q̈ + coulomb·sgn q̇ + viscous·q̇ + bias.

    u is the target after the delay and the lag. Units are in `UNITS`.
    """

    stiffness: Array
    damping: Array
    armature: Array
    coulomb: Array
    viscous: Array
    bias: Array
    delay: float = 0.0
    lag: float = 0.0
    uncompensated_mass: float = 0.0  # at the flange, which the gravity compensation leaves out
    inertia_share: float = 0.0  # of the links' inertial torque, which the controller feeds forward
    structure: Structure = Structure()

    @property
    def latency(self) -> float:
        """By how much slow targets come late in all, in s."""
        return self.delay + self.lag

    def as_plain_pd(self) -> Servo:
        """The stiffer servo that tracks alike in free motion, without feeding inertia forward."""
        factor = 1.0 / (1.0 - self.inertia_share)
        scaled = {name: factor * getattr(self, name) for name in (*PER_JOINT, "uncompensated_mass")}
        return replace(self, **scaled, inertia_share=0.0)


def stock_servo(
    arm: Arm,
    coefficients: Array,
    stiffness: Array,
    damping: Array,
    structure: Structure,
) -> Servo:
    """A controller on the drives that the coefficients hold, or else the maker's model."""
    drives = Drives.whole(arm, coefficients, Drives.hidden(arm))
    figures = drives.armature, drives.coulomb, drives.viscous, 0.0 * stiffness
    return Servo(stiffness, damping, *figures, structure=structure)
